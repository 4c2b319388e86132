"""Python kernels as tasks of a board, and the operands that `pl.op` writes."""

import numpy as np
import pytest

import ptokit
import ptokit.lang as pl
from ptokit.ops.registry import every_op, lookup


@pl.kernel
def add_one(x, y):
    y[...] = x + 1


@pytest.mark.parametrize("is_ordered", [True, False])
def test_a_launch_is_a_task(is_ordered):
    board, (x, y, z) = ptokit.Board(), (np.zeros(64, np.float32) for _ in range(3))
    first = add_one.launch(board, x, y, name="first")
    add_one.launch(board, y, z, after=[first] if is_ordered else [], name="second")
    findings = board.run().findings
    if is_ordered:
        assert not findings and (z == 2).all()
    else:
        assert [finding.kind for finding in findings] == ["race"]
        assert "task 'first'" in str(findings[0]) and "task 'second'" in str(findings[0])
        assert "pto.tload reads %x, " in str(findings[0]) and "pto.tstore writes %y, " in str(findings[0])


def test_a_kernels_own_parameters_keep_their_names():
    @pl.kernel
    def kernel(y, after, *, name):
        y[...] = after + len(name)

    board, y = ptokit.Board(), np.zeros(8, np.float32)
    kernel.launch(board, y, after=10, name="abc")
    assert board.run() and (y == 13).all()
    kernel(y, after=1, name="")
    assert (y == 1).all()


def test_a_direct_call_is_no_task():
    with pytest.raises(ptokit.CompileError, match="name"):
        add_one(np.zeros(8, np.float32), np.zeros(8, np.float32), name="x")


@pytest.mark.parametrize("arch", ["a3", "a5"])
def test_unordered_launches_do_not_share_a_fifo(arch):
    @pl.kernel
    def kernel(a, c):
        c[...] = a @ a + 1

    board, a = ptokit.Board(), np.ones((16, 16), np.float16)
    results = [np.zeros((16, 16), np.float32) for _ in range(4)]
    for c, after in zip(results, [None, None, [], None]):
        kernel.launch(board, a, c, arch=arch, after=after)
    assert not board.run().findings and (np.array(results) == 17).all()


def test_op_writes_only_whole_tiles():
    @pl.kernel
    def kernel(x, y):
        pl.op("tinterleave", x, x, y, pl.empty(x.shape))

    with pytest.raises(ptokit.CompileError, match="writes dst0, which must be a whole tile"):
        kernel(np.zeros((1, 64), np.float32), np.zeros((1, 64), np.float32), arch="a5")


def test_what_an_op_writes_is_declared_as_its_output():
    fixed = [decl for decl in map(lookup, every_op()) if not callable(decl._steps)]
    written = [(decl, use.role) for decl in fixed for step in decl._steps for use in step.writes]
    tiles = [(decl, role) for decl, role in written if role in decl.operands and "tile" in decl.operands[role].kinds]
    assert tiles and not [(decl.name, role) for decl, role in tiles if not decl.is_output(role)]
