"""Tiles on their way between a block's cube core and its vector core.

They go through a ring of slots in global memory, which both targets have, and where a store and a load can change
the layout and keep a ragged shape.
"""

from __future__ import annotations

from ptokit.ir.nodes import Value
from ptokit.ir.types import I64, PointerType, ScalarType, ViewType, intern
from ptokit.lang.lower import buffers, multi_buffers
from ptokit.lang.lower.buffers import COLUMN_UNIT, TileBuffer, emit, round_up
from ptokit.lang.lower.transfers import advance, boxed_type, partition, whole_view
from ptokit.lang.symbolic.flow import unless_empty
from ptokit.lang.symbolic.scalars import bounds, from_value
from ptokit.lang.symbolic.shapes import most
from ptokit.lang.tracing.trace import current
from ptokit.ops.shared.fifo_rings import TO_CUBE, TO_VECTOR

_SLOTS = 2
_CORES = {TO_VECTOR: ("aic", "aiv"), TO_CUBE: ("aiv", "aic")}  # the sender and the receiver


def _fifo(direction: int, rows: int, cols: int, element: ScalarType) -> tuple[int, ViewType]:
    """The id and the slot of the FIFO for such tiles. Its ring is a hidden parameter, with a part for each block."""
    trace = current()
    fifos: dict[object, tuple[int, ViewType]] = trace.known.setdefault("fifos", {})
    key = direction, rows, cols, element
    if key not in fifos:
        rings = trace.add_argument(trace.root, intern(PointerType(element)), f"ring{len(fifos)}")
        trace.hidden[rings] = _SLOTS * rows * cols
        block = from_value(trace.pure("pto.get_block_idx", I64))
        slot = whole_view(advance(rings, block * trace.hidden[rings]), [rows, cols], [cols, 1])
        assert isinstance(slot.type, ViewType)
        ring = {"id": len(fifos), "dir_mask": direction, "slot_size": rows * cols * element.bytes, "slot_num": _SLOTS}
        with trace.at(trace.root.first):
            for core in _CORES[direction]:
                emit(f"{core}_initialize_pipe", gm_slot_tensor=slot, nosplit=True, **ring)
        fifos[key] = len(fifos), slot.type
    return fifos[key]


def _transfer(direction: int, source: TileBuffer, destination: TileBuffer) -> TileBuffer:
    trace, (sender, receiver), sizes = current(), _CORES[direction], [source.rows, source.cols]
    if any(bounds(size)[1] <= 0 for size in sizes):  # a FIFO that nothing uses would still wait at its end
        return destination
    fifo, slot = _fifo(direction, most(source.rows), round_up(most(source.cols), COLUMN_UNIT), source.element)

    def part(entry: Value) -> Value:
        return partition(entry, [0, 0], sizes)

    def send() -> None:
        entry = trace.value(f"pto.talloc_to_{receiver}", slot, id=fifo, split=0)
        emit("tstore", src=source, dst=part(entry))
        emit(f"tpush_to_{receiver}", tile=entry, id=fifo, split=0)
        entry = trace.value(f"pto.tpop_from_{sender}", slot, id=fifo, split=0)
        emit("tload", src=part(entry), dst=destination)
        emit(f"tfree_from_{sender}", entry=entry, id=fifo, split=0)

    unless_empty(source.rows, source.cols, send)
    return destination


def to_vector(acc: TileBuffer) -> TileBuffer:
    type_ = buffers.vec_type(acc.rows, acc.cols, acc.element)
    return _transfer(TO_VECTOR, acc, multi_buffers.for_load(type_, acc.rows, acc.cols))


def to_cube(vec: TileBuffer) -> TileBuffer:
    type_ = boxed_type("mat", vec.rows, vec.cols, vec.element)
    return _transfer(TO_CUBE, vec, multi_buffers.for_load(type_, vec.rows, vec.cols))
