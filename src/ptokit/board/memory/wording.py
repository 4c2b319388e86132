"""Words for the part of a tile that a finding is about: which rows and columns."""

from __future__ import annotations

from bisect import bisect_left
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from ptokit.board.memory.window import WindowFrame
    from ptokit.numbers.dtypes import Array
    from ptokit.ops.regions import Axes

_MAX_SIZE = 1 << 62


def describe_span(noun: str, first: int, last: int) -> str:
    return f"{noun} {first}" if first == last else f"{noun}s {first} to {last}"


def describe_elements(chosen: Array) -> str:
    """The smallest rectangle around the true elements of a matrix."""
    rows, cols = (np.flatnonzero(chosen.any(axis)) for axis in (1, 0))
    box = f"{describe_span('row', rows[0], rows[-1])}, {describe_span('column', cols[0], cols[-1])}"
    count = int(chosen.sum())
    return box if count == (rows[-1] - rows[0] + 1) * (cols[-1] - cols[0] + 1) else f"{count} elements in {box}"


def describe_overrun(frame: WindowFrame, offset: int, size: int) -> str:
    """The edge of a window that lies outside `size` bytes, with its verb. `offset` is that of its first box."""
    axes, skipped, shape = frame.axes, frame.skipped, frame.shape
    whole = f"{shape[0]}x{shape[1]} elements"
    if max(shape) > _MAX_SIZE or any(stride < 0 for side in axes for _, stride in side):
        return f"part of {whole} lies"

    def outside(side: int) -> range:
        """The rows (side 0) or columns that have an element outside."""
        items, across = range(shape[side]), 1 - side
        corner = _step(axes[across], skipped[across] + (0 if offset < 0 else shape[across] - 1)) + offset
        limit = 0 if offset < 0 else size
        split = bisect_left(items, limit, key=lambda i: corner + _step(axes[side], skipped[side] + i))
        return items[:split] if offset < 0 else items[split:]

    rows, cols = outside(0), outside(1)
    noun, edge = ("column", cols) if len(rows) == shape[0] and len(cols) < shape[1] else ("row", rows)
    if not edge:
        return f"the last box of {whole} lies"
    return f"{describe_span(noun, edge[0], edge[-1])} of {whole} {'lies' if len(edge) == 1 else 'lie'}"


def _step(axes: Axes, index: int) -> int:
    """The bytes from item 0 to item `index`."""
    total = 0
    for count, stride in reversed(axes):
        index, place = divmod(index, count)
        total += place * stride
    return total
