"""Shapes, whose sizes may be known only at run time, and NumPy's rules for indexing and broadcasting them."""

from __future__ import annotations

from math import inf
from typing import Any, NamedTuple

from ptokit.lang.scalars import Scalar, Size, bounds, greatest, integer, least, same
from ptokit.lang.source import Refusal
from ptokit.lang.trace import Cell, current

Shape = tuple[Size, ...]
UNBOUNDED = 1 << 62  # the size of what a pointer points at


def as_shape(sizes: Any) -> Shape:
    shape = tuple(integer(size, "a size") for size in (sizes if isinstance(sizes, tuple | list) else [sizes]))
    if any(bounds(size)[1] < 0 for size in shape):
        raise Refusal(f"the shape {show(shape)} has a negative size")
    return shape


def most(size: Size) -> int:
    """How much room a size needs in a tile."""
    high = bounds(size)[1]
    if high >= UNBOUNDED // 2:
        raise Refusal("a tile's size needs a constant limit; take a slice such as x[i : i + 64], or use min(n, 64)")
    if high < 1:
        raise Refusal("this tile is always empty")
    return int(high)


def show(shape: Shape) -> str:
    def size_text(size: Size) -> str:
        if isinstance(size, Scalar) and (high := bounds(size)[1]) < inf:
            return f"at most {int(high)}"
        return "?" if isinstance(size, Scalar) or size == UNBOUNDED else str(size)

    return f"({', '.join(map(size_text, shape))}{',' * (len(shape) == 1)})"


def is_one(size: Size) -> bool:
    return same(size, 1)


def same_shape(a: Shape, b: Shape) -> bool:
    return len(a) == len(b) and all(map(same, a, b))


def is_like(a: Shape, b: Shape) -> bool:
    """Whether two shapes that match do so with no broadcast."""
    return [*map(is_one, as_matrix(a))] == [*map(is_one, as_matrix(b))]


def is_known_at(shape: Shape, cell: Cell) -> bool:
    homes = [current().cells[size._value] for size in shape if isinstance(size, Scalar)]
    return all(home.serial <= cell.serial and home.scope in cell.scope.chain for home in homes)


def as_matrix(shape: Shape) -> tuple[Size, Size]:
    rows, cols = (1, 1, *shape)[-2:]
    return rows, cols


def meet(a: Size, b: Size) -> Size | None:
    """The size over which two operands are both valid, or None if they are constants that differ."""
    if isinstance(a, int) and isinstance(b, int):
        return a if a == b else None
    common: Size = least(a, b)
    return common


def broadcast(a: Shape, b: Shape) -> Shape:
    rank = max(len(a), len(b))
    pairs = zip((1,) * (rank - len(a)) + a, (1,) * (rank - len(b)) + b)
    sizes = [y if is_one(x) else x if is_one(y) else meet(x, y) for x, y in pairs]
    if any(size is None for size in sizes):
        is_reduced = {len(a), len(b)} == {1, 2} and same(a[0], b[0])
        advice = "; for a column, use keepdims=True or [:, None]" * is_reduced
        raise Refusal(f"the shapes {show(a)} and {show(b)} do not match{advice}")
    return tuple(size for size in sizes if size is not None)


class Cut(NamedTuple):
    """What an index takes of one dimension. `axis` is None for a new one, and `kept` false for a single position."""

    axis: int | None
    start: Size
    size: Size
    step: int = 1
    kept: bool = True


def cuts(shape: Shape, index: Any) -> list[Cut]:
    items = list(index) if isinstance(index, tuple) else [index]
    spare = len(shape) - sum(item is not None and item is not ... for item in items)
    if spare < 0:
        raise Refusal(f"there are too many indices for the shape {show(shape)}")
    at = next((i for i, item in enumerate(items) if item is ...), len(items))
    items[at : at + 1] = [slice(None)] * spare
    axes = iter(enumerate(shape))
    return [Cut(None, 0, 1) if item is None else _cut(item, *next(axes)) for item in items]


def _position(given: Any, extent: Size) -> Size:
    position = integer(given, "an index")
    return extent + position if isinstance(position, int) and position < 0 else position


def _cut(item: Any, axis: int, extent: Size) -> Cut:
    if not isinstance(item, slice):
        position = _position(item, extent)
        if isinstance(position, int) and isinstance(extent, int) and not 0 <= position < extent:
            raise Refusal(f"the index {item} is outside a dimension of {extent}")
        return Cut(axis, position, 1, kept=False)
    step = 1 if item.step is None else integer(item.step, "a step")
    if same(step, -1) and item.start is None and item.stop is None:
        return Cut(axis, extent - 1, extent, -1)
    if not isinstance(step, int) or step < 1:
        raise Refusal("a slice's step must be a positive constant, or else the slice must be ::-1")
    start = 0 if item.start is None else _position(item.start, extent)
    start = max(start, 0) if isinstance(start, int) else start
    size = (extent if item.stop is None else _position(item.stop, extent)) - start
    if not (same(extent, UNBOUNDED) or (is_one(size) and isinstance(extent - start, Scalar))):
        size = least(size, extent - start)
    if same(extent, UNBOUNDED) and item.stop is None:
        return Cut(axis, start, UNBOUNDED, step)
    return Cut(axis, start, (greatest(size, 0) + (step - 1)) // step, step)
