"""An index counts elements from the start of its tile as it lies in memory, so it steps over a row's unused tail."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ptokit.board.fault import Fault
from ptokit.board.issue.registry import computes
from ptokit.board.meanings._padding import copy_poisoned
from ptokit.ir.types import BLOCK_BYTES
from ptokit.numbers.dtypes import Array
from ptokit.ops.layouts import storage
from ptokit.ops.limits.gathers import PATTERNS, masked_axis
from ptokit.ops.shared.extents import COLS

if TYPE_CHECKING:
    from ptokit.ir.nodes import Op
    from ptokit.ops.steps import Shapes
    from ptokit.target import Target


def _lines(op: Op, role: str, window: Array) -> tuple[Array, int]:
    """The window with its contiguous side last, and the elements from one line to the next."""
    tile = storage(op[role])
    return (window, tile.cols) if tile.row_major else (window.T, tile.rows)


def _locate(positions: Array, lines: Array, pitch: int, what: str) -> tuple[Array, Array]:
    line, place = np.divmod(positions.astype(np.int64), pitch)
    outside = (line < 0) | (line >= lines.shape[0]) | (place >= lines.shape[1])
    if outside.any():
        raise Fault(
            "out-of-bounds",
            f"{what} {positions[outside][0]} is outside a tile of {lines.shape[0]} lines of {lines.shape[1]}",
            "give every valid element of the indices a value within the tile",
        )
    return line, place


def _as_read(indices: Array, target: Target) -> Array:
    """A5 takes indices of 16 bits as unsigned."""
    return indices.view(np.uint16) if target.is_a5 and indices.itemsize == 2 else indices


def _masked(op: Op, spread: Array) -> Array:
    first, period = PATTERNS[op.attr("maskPattern")]
    return spread[:, first::period] if masked_axis(op) == COLS else spread[first::period]


@computes("pto.tgather")
def gather(op: Op, target: Target, src: Array, dst: Array, indices: Array | None) -> None:
    if indices is None:
        copy_poisoned(_masked(op, src).view(dst.dtype), dst)
    else:
        lines, pitch = _lines(op, "src", src)
        copy_poisoned(lines[_locate(_as_read(indices, target), lines, pitch, "the index")], dst)


@computes("pto.tgatherb")
def gather_blocks(op: Op, shapes: Shapes, src: Array, offsets: Array, dst: Array) -> None:
    """Each offset is the first byte of a block of 32."""
    lines, pitch = _lines(op, "src", src)
    source, width = np.ascontiguousarray(lines).view(np.uint8), shapes["dst"][1] * dst.itemsize
    positions = (offsets[..., None].astype(np.int64) + np.arange(BLOCK_BYTES)).reshape(len(offsets), -1)[:, :width]
    gathered = source[_locate(positions, source, pitch * src.itemsize, "byte")]
    copy_poisoned(np.ascontiguousarray(gathered).view(dst.dtype), dst)


@computes("pto.tscatter")
def scatter(op: Op, target: Target, src: Array, dst: Array, indexes: Array | None) -> None:
    """Of equal indexes, the last wins."""
    values = src.copy()
    if op.attr("maskPattern") == "P1111":
        copy_poisoned(values, dst)
        return
    dst[...] = 0
    if indexes is None:
        picked = _masked(op, dst)[: len(values), : values.shape[1]]
        picked[...] = values[: len(picked), : picked.shape[1]]
    else:
        places = _as_read(indexes, target)[: len(values), : values.shape[1]]
        dst[_locate(places, *_lines(op, "dst", dst), "the index")] = values
