"""Shapes, whose sizes may be known only at run time, and NumPy's rules for broadcasting them."""

from __future__ import annotations

from math import inf
from typing import Any

from ptokit.lang.symbolic.checks import expect
from ptokit.lang.symbolic.scalars import Scalar, Size, bounds, integer, least, same
from ptokit.lang.tracing.source import Refusal
from ptokit.lang.tracing.trace import Cell, current

Shape = tuple[Size, ...]
UNBOUNDED = 1 << 62  # the size of what a pointer points at


class SliceSize(int):
    """The constant size of a slice. Only if it stays in place can it meet the tail of a slice that `moves`."""

    moves: bool

    def __new__(cls, size: int, moves: bool = True) -> SliceSize:
        sliced = super().__new__(cls, size)
        sliced.moves = moves
        return sliced


class RaggedSize(Scalar):
    """The run-time size of a slice. It is a tail for a tile whose constant size is within `_fits`."""

    def __init__(self, size: Scalar, least: float, most: float, moves: bool = False) -> None:
        super().__init__(size._value)
        self._fits, self._moves = (least, most), moves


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
    return max(int(high), 1)


def show(shape: Shape) -> str:
    def size_text(size: Size) -> str:
        if isinstance(size, Scalar) and (high := bounds(size)[1]) < inf:
            return f"at most {int(high)}"
        return "?" if isinstance(size, Scalar) or size == UNBOUNDED else str(size)

    sizes = ", ".join(map(size_text, shape))
    return f"({sizes},)" if len(shape) == 1 else f"({sizes})"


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


def meet(a: Size, b: Size, are_tiles: tuple[bool, bool], problem: str) -> Size:
    """The size of a result of two operands, whose sizes must be equal, unless a tile meets a ragged tail.

    It is the smaller, so that a device, which checks nothing, stays within both.
    """
    if same(a, b):
        return max(a, b, key=lambda size: (_fits(size), isinstance(size, SliceSize) and 1 + size.moves))
    if isinstance(a, int) and isinstance(b, int):
        raise Refusal(problem)
    common = least(a, b)
    for whole, tail, is_tile in (a, b, are_tiles[0]), (b, a, are_tiles[1]):
        if is_tile and isinstance(whole, int) and _is_tail(tail, whole):
            return tail if same(common, tail) else common
    if (holds := a == b) is False:
        raise Refusal(problem)
    expect(holds, "invalid_shape", f"{problem}: one has {{}} where the other has {{}}", a, b)
    if not isinstance(common, Scalar):
        return SliceSize(common)
    return RaggedSize(common, *max(_fits(a), _fits(b)), _moves(a) and _moves(b))


def _is_tail(size: Size, whole: int) -> bool:
    if isinstance(whole, SliceSize) and (whole.moves or not _moves(size)):
        return False
    return _fits(size)[0] <= whole <= _fits(size)[1]


def _moves(size: Size) -> bool:
    return not isinstance(size, RaggedSize) or size._moves


def _fits(size: Size) -> tuple[float, float]:
    """The least and the most of a tile's constant size that this can be a tail of."""
    if isinstance(size, RaggedSize):
        return size._fits
    return (bounds(size)[1], inf) if isinstance(size, Scalar) else (inf, inf)


def broadcast(a: Shape, b: Shape, are_tiles: tuple[bool, bool] = (True, True)) -> Shape:
    if not (a and b):
        return a or b
    rank = max(len(a), len(b))
    pairs = zip((1,) * (rank - len(a)) + a, (1,) * (rank - len(b)) + b)
    problem = f"the shapes {show(a)} and {show(b)} do not match"
    if {len(a), len(b)} == {1, 2} and same(a[0], b[0]):
        problem += "; for a column, use keepdims=True or [:, None]"
    return tuple(y if is_one(x) else x if is_one(y) else meet(x, y, are_tiles, problem) for x, y in pairs)
