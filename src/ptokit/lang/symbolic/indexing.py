"""NumPy's rules for indices and slices.

A position that is known to be negative counts from the end. One whose sign is open must not be negative, since
choosing at run time would cost every kernel its plain addresses, by which automatic sync tells accesses apart.
"""

from __future__ import annotations

from math import inf
from typing import Any, NamedTuple

from ptokit.ir.types import I1
from ptokit.lang.symbolic.checks import either, expect
from ptokit.lang.symbolic.scalars import Scalar, Size, bounds, greatest, integer, is_number, kind_of, least, same
from ptokit.lang.symbolic.shapes import UNBOUNDED, RaggedSize, Shape, SliceSize, is_one, show
from ptokit.lang.tracing.source import Refusal

_NEGATIVE = "is {}; a run-time position must not be negative, so count from the end with len(x) - n"


class AxisIndex(NamedTuple):
    """What an index takes of one dimension. `axis` is None for a new one, and `kept` false for a single position."""

    axis: int | None
    start: Size
    size: Size
    step: int = 1
    kept: bool = True


def cuts(shape: Shape, index: Any) -> list[AxisIndex]:
    items = list(index) if isinstance(index, tuple) else [index]
    if sum(item is ... for item in items) > 1:
        raise Refusal("an index can have only one '...'")
    spare = len(shape) - sum(item is not None and item is not ... for item in items)
    if spare < 0:
        raise Refusal(f"there are too many indices for the shape {show(shape)}")
    at = next((i for i, item in enumerate(items) if item is ...), len(items))
    items[at : at + 1] = [slice(None)] * spare
    axes = iter(enumerate(shape))
    return [AxisIndex(None, 0, 1) if item is None else _cut(item, *next(axes)) for item in items]


def _cut(item: Any, axis: int, extent: Size) -> AxisIndex:
    if not isinstance(item, slice):
        return AxisIndex(axis, _index(item, extent), 1, kept=False)
    step = 1 if item.step is None else integer(item.step, "a step")
    if not isinstance(step, int) or not step:
        raise Refusal("a slice's step must be a constant other than 0")
    start, size = (_ascending if step > 0 else _descending)(item, step, extent)
    return AxisIndex(axis, start, size, step)


def _from_end(position: Size, extent: Size) -> bool:
    if bounds(position)[1] < 0 and same(extent, UNBOUNDED):
        raise Refusal("a pointer has no end to count from; take a view of it first")
    return bounds(position)[1] < 0


def _index(item: Any, extent: Size) -> Size:
    if is_number(item) and kind_of(item) is I1:
        raise Refusal("NumPy takes a boolean index as a mask, which a kernel cannot; write int(...) for a position")
    given = integer(item, "an index")
    from_end = _from_end(given, extent)
    position: Size = extent + given if from_end else given
    if not from_end:
        expect(given >= 0, "out_of_bounds", f"this index {_NEGATIVE}", given)
    if not same(extent, UNBOUNDED):
        holds = position >= 0 if from_end else position < extent
        expect(holds, "out_of_bounds", "the index {} is outside a dimension of {}", given, extent)
    return position


def _bound(item: Any, extent: Size, lowest: int) -> Size:
    """A slice's start, or the stop of one that descends."""
    given = integer(item, "an index")
    if _from_end(given, extent):
        position: Size = greatest(extent + given, lowest)
        return position
    expect(given >= 0, "out_of_bounds", f"an end of this slice {_NEGATIVE}", given)
    return given


def _ascending(item: slice, step: int, extent: Size) -> tuple[Size, Size]:
    start = 0 if item.start is None else _bound(item.start, extent, 0)
    is_endless = same(extent, UNBOUNDED)
    if item.stop is None and is_endless:
        return start, UNBOUNDED
    stop = extent if item.stop is None else integer(item.stop, "an index")
    if item.stop is not None and _from_end(stop, extent):
        stop = extent + stop
    elif item.stop is not None and bounds(stop - start)[0] < 0:  # if both readings give nothing, they agree
        holds = either(stop >= 0, not is_endless and extent + stop <= start)
        expect(holds, "out_of_bounds", f"an end of this slice {_NEGATIVE}", stop)
    size = asked = stop - start
    if is_one(size) and isinstance(extent - start, Scalar):  # kept as a constant, so that it broadcasts
        if not is_endless:
            message = "a slice of one element must lie within its dimension, but this starts at {} of {}"
            expect(start < extent, "out_of_bounds", message, start, extent)
    elif not is_endless:
        size = least(size, extent - start)
        if bounds(size)[1] == inf > bounds(extent)[1]:  # a tile needs a limit
            size = least(size, extent)
    size = _steps(size, step)
    if same(size, extent) and same(start, 0) and item.stop is None:
        return start, extent
    moves = isinstance(start, Scalar)
    if not isinstance(size, Scalar):
        return start, SliceSize(size, moves)
    if item.stop is None or bounds(asked)[1] == inf:
        return start, RaggedSize(size, inf, inf)
    full = _steps(int(bounds(asked)[1]), step)
    return start, RaggedSize(size, full, inf if isinstance(asked, Scalar) else full, moves)


def _descending(item: slice, step: int, extent: Size) -> tuple[Size, Size]:
    if item.start is None and same(extent, UNBOUNDED):
        raise Refusal("a pointer has no end to count from; take a view of it first")
    if step == -1 and item.start is None and item.stop is None:
        return extent - 1, extent
    start = extent - 1 if item.start is None else least(_bound(item.start, extent, -1), extent - 1)
    size = _steps(start - (-1 if item.stop is None else _bound(item.stop, extent, -1)), -step)
    return start, RaggedSize(size, inf, inf) if isinstance(size, Scalar) else size


def _steps(length: Size, step: int) -> Any:
    return (greatest(length, 0) + (step - 1)) // step
