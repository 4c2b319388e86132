"""Sets of bytes that a strided access touches, and whether two of them meet."""

from __future__ import annotations

from math import prod

from ptokit.caching import cache
from ptokit.ops.layouts import tile_strides

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from ptokit.ir.types import TileType

    Axes = list[tuple[int, int]]  # (count, stride in bytes), outermost first

_MAX_RUNS = 1 << 16


class Region:
    """A strided set of bytes.

    Runs of `width` bytes, starting at `low` and repeated along `axes`. `high` is one past the last byte.
    """

    __slots__ = ("low", "high", "width", "axes", "key")

    def __init__(self, start: int, width: int, axes: Iterable[tuple[int, int]] = ()) -> None:
        kept: Axes = []
        for stride, count, backwards in sorted([(abs(s), n, s < 0) for n, s in axes if n > 1 and s]):
            if backwards:
                start -= stride * (count - 1)
            if not kept and stride <= width:
                width += stride * (count - 1)
            elif kept and stride == kept[-1][0] * kept[-1][1]:
                kept[-1] = kept[-1][0] * count, kept[-1][1]
            else:
                kept.append((count, stride))
        self.low, self.width, self.axes = start, width, tuple(kept[::-1])
        self.high = start + width + sum([stride * (count - 1) for count, stride in kept])
        self.key = start, width, self.axes

    @property
    def size(self) -> int:
        return self.width * prod(count for count, _ in self.axes)

    def shifted(self, offset: int) -> Region:
        moved = Region.__new__(Region)  # already in normal form, and the board shifts one for every load
        moved.low, moved.high, moved.width, moved.axes = self.low + offset, self.high + offset, self.width, self.axes
        moved.key = moved.low, self.width, self.axes
        return moved

    def overlaps(self, other: Region) -> bool:
        return self.low < other.high and other.low < self.high and self.first_shared(other) is not None

    def first_shared(self, other: Region) -> range | None:
        """The first run of bytes in both. Past 65,536 irregular runs, gaps are taken to be filled."""
        a, b = (self, other) if self.low <= other.low else (other, self)
        if b.low >= a.high:
            return None
        if not a.axes:
            return range(b.low, min(a.high, b.low + b.width))
        if len(a.axes) == 1 and (not b.axes or (len(b.axes) == 1 and a.axes[0][1] == b.axes[0][1])):
            # Both repeat at one pitch, so b's first run decides: it meets the run it starts in, or the next.
            pitch = a.axes[0][1]
            start = b.low - (b.low - a.low) % pitch
            for run in start, start + pitch:
                if run < a.high and (shared := _meet(run, a.width, b.low, b.width)):
                    return shared
            return None
        if max(a.size // a.width, b.size // b.width) > _MAX_RUNS:
            return range(b.low, min(a.high, b.high))
        starts, others = a.starts(), b.starts()
        i = j = 0
        while i < len(starts) and j < len(others):
            if shared := _meet(starts[i], a.width, others[j], b.width):
                return shared
            if starts[i] < others[j]:
                i += 1
            else:
                j += 1
        return None

    def outside(self, other: Region) -> list[Region] | None:
        """Its bytes that are not the other's, if one lies within the other and both are runs of one pitch."""
        if not other.axes and other.low <= self.low and self.high <= other.high:
            return []
        pitches = {pitch for region in (self, other) for _, pitch in region.axes}
        if len(pitches) > 1 or len(self.axes) > 1 or len(other.axes) > 1:
            return None
        if other._position_in(self, *pitches) is None:
            return None if self._position_in(other, *pitches) is None else []
        pitch, rows, inner_rows = max(pitches, default=0), self.size // self.width, other.size // other.width
        row, col = other._position_in(self, *pitches) or (0, 0)
        pieces = [
            (0, 0, row, self.width),
            (row, 0, inner_rows, col),
            (row, col + other.width, inner_rows, self.width - col - other.width),
            (row + inner_rows, 0, rows - row - inner_rows, self.width),
        ]
        return [Region(self.low + r * pitch + c, width, [(n, pitch)]) for r, c, n, width in pieces if n and width]

    def _position_in(self, outer: Region, pitch: int = 0) -> tuple[int, int] | None:
        """The run of `outer` and the byte in it at which this starts, if all its runs lie in runs of `outer`."""
        if self.low < outer.low or self.high > outer.high or (self.axes and not outer.axes):
            return None
        row, col = divmod(self.low - outer.low, pitch) if outer.axes else (0, self.low - outer.low)
        return (row, col) if col + self.width <= outer.width else None

    def starts(self) -> list[int]:
        starts = [self.low]
        for count, stride in self.axes:
            starts = [start + i * stride for start in starts for i in range(count)]
        return sorted(starts)

    def __repr__(self) -> str:
        runs = f" ({self.size // self.width} runs of {self.width})" if self.axes else ""
        return f"bytes {self.low} to {self.high - 1}{runs}"


def _meet(start: int, width: int, other: int, other_width: int) -> range:
    return range(max(start, other), min(start + width, other + other_width))


@cache
def tile_axes(tile: TileType) -> tuple[Axes, Axes]:
    """The axes that make up a tile's rows, and those that make up its columns."""
    down, across, inner_down, inner_across = (stride * tile.element.bytes for stride in tile_strides(tile))
    box_rows, box_cols = tile.box
    rows = [(-(-tile.rows // box_rows), down), (box_rows, inner_down)]
    cols = [(-(-tile.cols // box_cols), across), (box_cols, inner_across)]
    return merged(rows), merged(cols)


def merged(axes: Axes) -> Axes:
    """The same walk through memory in as few axes as possible."""
    kept: Axes = []
    for count, stride in axes:
        if kept and kept[-1][1] == count * stride:
            kept[-1] = kept[-1][0] * count, stride
        elif count != 1:
            kept.append((count, stride))
    return kept or [(1, 0)]


def cut(axes: Axes, start: int, length: int) -> tuple[int, Axes, int]:
    """Narrow `axes` to the whole boxes that hold `length` items from `start`.

    Returns the byte offset, the narrowed axes, and the place of item `start` within them.
    """
    (_, stride), inner = axes[0], axes[1:]
    if not inner:
        return start * stride, [(length, stride)], 0
    unit = prod(count for count, _ in inner)
    first, last = start // unit, -(-(start + length) // unit)
    if last - first > 1:
        return first * stride, [(last - first, stride), *inner], start - first * unit
    offset, narrowed, skip = cut(inner, start - first * unit, length)
    return first * stride + offset, narrowed, skip


def tile_region(tile: TileType, address: int, rows: int, cols: int, row: int = 0, col: int = 0) -> Region:
    """The bytes of a window of a tile."""
    row_axes, col_axes = tile_axes(tile)
    (down, row_axes, _), (across, col_axes, _) = cut(row_axes, row, rows), cut(col_axes, col, cols)
    return Region(address + down + across, tile.element.bytes, row_axes + col_axes)
