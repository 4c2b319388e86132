"""The board runs a kernel that has no module, function or block behind it."""

import numpy as np
import pytest
from kit import compile, kernel, kinds

import ptokit
from ptokit.board.issue.instruction import Instruction
from ptokit.board.machine.kernel import Kernel, KernelParameter
from ptokit.board.order.trips import LoopLabel
from ptokit.ir.diagnostics import Location, Source
from ptokit.ir.nodes import Value
from ptokit.ir.types import F32, I64, INDEX, PointerType, ViewType, intern, vec_tile
from ptokit.ops.builder import Builder
from ptokit.target import find_target

WIDTH = 64
LINES = ["tile", "view", "rows", "load", "loaded", "awaitload", "double", "drain", "store", "end"]
SOURCE = Source("\n".join(LINES), "double.cpp")
POINTER = intern(PointerType(F32))


class Double(Kernel):
    """Doubles the rows of x in place, without the lines that it is told to leave out."""

    names, kinds, whole_chip = ("double",), ("vector",), False
    parameters = KernelParameter("x", POINTER), KernelParameter("rows", INDEX)

    def __init__(self, *left_out, is_endless=False):
        self.target, self.left_out, self.instructions = find_target("a3"), left_out, {}
        self.end = self.add("end", "pto.barrier", pipe="PIPE_ALL")
        self.loop = LoopLabel(self.add("rows", "pto.barrier", pipe="PIPE_ALL"), "row", is_endless)
        address, size, pointer = (Value(type_, "", self.end) for type_ in (I64, INDEX, POINTER))
        tile = self.add("tile", "pto.alloc_tile", [vec_tile(1, WIDTH, F32)], addr=address).result
        view_type = intern(ViewType("!pto.tensor_view", (1, WIDTH), F32))
        dimensions = {"shape": [size] * 2, "strides": [size] * 2}
        view = self.add("view", "pto.make_tensor_view", [view_type], ptr=pointer, layout="nd", **dimensions).result
        tile.name, view.name = "t", "x"
        flag = {"src_pipe": "PIPE_MTE2", "dst_pipe": "PIPE_V", "event_id": "EVENT_ID0"}
        self.add("load", "pto.tload", src=view, dst=tile)
        self.add("loaded", "pto.set_flag", **flag)
        self.add("awaitload", "pto.wait_flag", **flag)
        self.add("double", "pto.tadd", src0=tile, src1=tile, dst=tile)
        self.add("drain", "pto.barrier", pipe="PIPE_ALL")
        self.add("store", "pto.tstore", src=tile, dst=view)

    def add(self, line, name, results=(), **fields):
        op = Builder(Location(SOURCE, LINES.index(line))).op(name, results, **fields)
        assert op.parent is None
        self.instructions[line] = Instruction(op, self.target)
        return op

    def issue(self, core, line, *operands):
        if line not in self.left_out:
            return (yield from self.instructions[line].issue(core, *operands))

    def body(self, core, arguments):
        x, rows = arguments
        tile = yield from self.issue(core, "tile", 0)
        for row in range(1 << 62 if self.loop.is_open_ended else rows):
            if core.trip(self.loop, row, None):
                yield core.backlog(self.loop.op)
            view = yield from self.issue(core, "view", x + row % rows * WIDTH * F32.bytes, 1, WIDTH, WIDTH, 1)
            yield from self.issue(core, "load", view, tile)
            yield from self.issue(core, "loaded")
            yield from self.issue(core, "awaitload")
            yield from self.issue(core, "double", tile, tile, tile)
            yield from self.issue(core, "drain")
            yield from self.issue(core, "store", tile, view)
            yield from self.issue(core, "drain")
        core.scalar.trips = None

    def first_op(self, kind):
        return self.instructions["tile"].op

    def last_op(self, kind):
        return self.end


def run(kernel, rows=3, **options):
    board, x = ptokit.Board(**options), np.arange(3 * WIDTH, dtype=np.float32)
    board.launch(kernel, x, rows)
    return board.run(), x


def test_it_gives_values_and_cycles():
    report, x = run(Double())
    assert not report.findings and report.cycles > 0
    np.testing.assert_array_equal(x, 2 * np.arange(3 * WIDTH))


def test_a_race_names_its_lines_and_its_trip():
    [finding] = run(Double("loaded", "awaitload"))[0].findings
    lines = [at.line for at in finding.locations]
    assert (finding.kind, finding.count, lines) == ("race", 9, [7, 4])  # 3 operands in each of 3 trips
    assert "double.cpp:4:1: pto.tload writes %t" in finding.message and "%row = 0" in finding.message


def test_a_hang_names_the_wait():
    [finding] = run(Double("loaded"))[0].findings
    assert (finding.kind, finding.locations[0].line) == ("deadlock", 6)
    assert "nothing is left that could provide flag 0 from MTE2 to V" in finding.message


def test_an_endless_loop_is_named_by_its_label():
    [finding] = run(Double("double", "awaitload", "loaded", is_endless=True), max_steps=1000)[0].findings
    assert "the loop at line 3 does not end within the step budget" in finding.message


def test_a_fault_is_reported_with_the_parameters_name():
    report, _ = run(Double(), rows=4)
    assert kinds(report) == ["out-of-bounds"] and "outside x, which has 768 bytes" in report.findings[0].message


@pytest.mark.parametrize(("is_ordered", "found"), [(True, []), (False, ["race"])])
def test_it_is_a_task_like_any_other(is_ordered, found):
    reader = compile(
        kernel(
            '%v = pto.load_scalar %x[%c0] : !pto.ptr<f32> -> f32\npto.print ins("%f", %v : f32)', "%x: !pto.ptr<f32>"
        )
    )
    board, x = ptokit.Board(), np.ones(WIDTH, np.float32)
    first = board.launch(Double(), x, 1)
    board.launch(reader, x, after=[first] if is_ordered else [])
    assert kinds(board.run()) == found


def test_wrong_arguments_are_refused():
    x = np.ones(WIDTH, np.float32)
    with pytest.raises(TypeError, match=r"double takes 2 arguments \(x: !pto.ptr<f32>, rows: index\), not 1"):
        ptokit.Board().launch(Double(), x)
    with pytest.raises(ValueError, match="this is a single kernel"):
        ptokit.Board().launch(Double(), x, 1, entry="double")
