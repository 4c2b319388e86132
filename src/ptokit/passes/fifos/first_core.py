"""Keeps A5's second vector core from constructing an unsplit FIFO, where it would wait for credits for ever."""

from __future__ import annotations

from ptokit.ops.layouts import constant
from ptokit.ops.structure import kernel_kind

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.ir.nodes import Block, Op, Value
    from ptokit.passes.fifos.peers import Fifo


def move_to_first_core(fifo: Fifo) -> None:
    """An end that only the first vector core's branch uses is constructed in that branch."""
    for end in fifo.ends:
        users = [op for op in fifo.transfers if op["pipe_handle"].owner is end]
        if not (users and end.attr("nosplit") and kernel_kind(end) == "vector"):
            continue
        block = block_of(end)
        for branch in block.ops:
            if _picks_first_core(branch) and all(_is_inside(op, branch.blocks[0]) for op in users):
                block.set_ops([op for op in block.ops if op is not end])
                branch.blocks[0].set_ops([end, *branch.blocks[0].ops])
                break


def is_on_first_core(op: Op) -> bool:
    return any(_picks_first_core(outer) and _is_inside(op, outer.blocks[0]) for outer in op.ancestors())


def block_of(op: Op) -> Block:
    assert op.parent
    return next(block for block in op.parent.blocks if op in block.ops)


def _is_inside(op: Op, block: Block) -> bool:
    return any(outer.parent is block.owner and outer in block.ops for outer in (op, *op.ancestors()))


def _picks_first_core(op: Op) -> bool:
    if op.decl.flow != "if":
        return False
    test = op["condition"].owner
    if test.decl.algebra != "compare" or test.attr("predicate") != "eq":
        return False
    return any(_is_lane(lane) and constant(other) == 0 for lane, other in (test.operands, test.operands[::-1]))


def _is_lane(value: Value) -> bool:
    while value.owner.decl.algebra == "cast":
        value = value.owner.operands[0]
    return value.owner.decl.query == "subblock_idx"
