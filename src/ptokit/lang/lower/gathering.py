"""Rows of consecutive numbers, and gathers by them."""

from __future__ import annotations

from ptokit.ir.types import I32
from ptokit.lang.lower.buffers import COLUMN_UNIT, TileBuffer, emit, like, new, round_up
from ptokit.lang.lower.conversions import as_bytes, as_halves
from ptokit.lang.symbolic.scalars import Size, as_run_time, same, to_value
from ptokit.lang.symbolic.shapes import most
from ptokit.lang.tracing.trace import current


def count(start: Size, cols: Size, descending: bool = False) -> TileBuffer:
    """A row of int32 from `start`."""
    whole = new(1, round_up(most(cols), COLUMN_UNIT), I32)
    # With no tmp the library counts in a scalar loop. A3 is given its own by the compiler, and A5 touches none.
    tmp = new(1, COLUMN_UNIT, I32) if current().target.is_a5 else None
    emit("tci", S=to_value(0, I32), tmp=tmp, dst=whole)
    if descending:
        emit("tneg", src=whole, dst=whole)
    if not same(start, 0):
        emit("tadds", src=whole, scalar=to_value(start, I32), dst=whole)
    return whole.corner(1, cols)


def gather(source: TileBuffer, indices: TileBuffer) -> TileBuffer:
    """`indices` count elements from the start of `source`."""
    if source.element.bits == 8:  # the library gathers bytes by narrower indices, if at all
        return as_bytes(gather(as_halves(source), indices), source.element)
    rows, cols = indices.rows, indices.cols
    indices = indices.resized(rows, as_run_time(cols))  # a constant would have to be the whole width
    result = like(indices, source.element)
    emit("tgather", src=source.movable(), indices=indices, tmp=like(indices), dst=result.movable())
    return result.resized(rows, cols)


def reverse(row: TileBuffer) -> TileBuffer:
    return gather(row, count(row.cols - 1, row.cols, descending=True))
