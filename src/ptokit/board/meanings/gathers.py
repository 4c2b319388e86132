"""An index counts elements from the start of its tile as it lies in memory, so it steps over a row's unused tail."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ptokit.board.journal import Fault
from ptokit.board.meaning import computes
from ptokit.board.numeric import Array, like
from ptokit.ir.types import BLOCK_BYTES
from ptokit.ops.extents import COLS
from ptokit.ops.families.gathers import PATTERNS, masked_axis
from ptokit.ops.layouts import storage

if TYPE_CHECKING:
    from ptokit.ir.nodes import Op


def _lines(op: Op, role: str, window: Array) -> tuple[Array, int]:
    """The window with its contiguous side last, and the elements from one line to the next."""
    tile = storage(op[role])
    return (window, tile.stored_cols) if tile.row_major else (window.T, tile.stored_rows)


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


def _covers(role: str, window: Array, shape: tuple[int, ...]) -> None:
    if window.shape != shape:
        raise Fault("out-of-bounds", f"{shape[0]}x{shape[1]} elements of {role} are needed, more than it has")


def _masked(op: Op, spread: Array) -> Array:
    first, period = PATTERNS[op.attr("maskPattern")]
    return spread[:, first::period] if masked_axis(op) == COLS else spread[first::period]


def _copy_overlap(src: Array, dst: Array) -> None:
    rows, cols = map(min, src.shape, dst.shape)
    dst[:rows, :cols] = src[:rows, :cols].view(dst.dtype)


def _gather_matches(op: Op, src: Array, k: float, dst: Array, counts: Array) -> None:
    matches = src > like(src, k) if op.attr("cmpMode") == "gt" else src == like(src, k)
    found = matches.sum(axis=1)
    if len(src) > min(len(dst), counts.size) or found.max() > dst.shape[1]:
        raise Fault("out-of-bounds", f"{len(src)} rows of up to {found.max()} matches do not fit in dst and cdst")
    pitch = storage(op["src"]).stored_cols
    for row, (chosen, indices) in enumerate(zip(matches, dst)):
        indices[: found[row]] = op.attr("offset") + row * pitch + np.flatnonzero(chosen)
    counts.flat[: len(src)] = found


@computes("pto.tgather")
def gather(op: Op, src: Array, dst: Array, indices: Array | None, cdst: Array | None, kValue: float) -> None:
    if indices is not None:
        _covers("indices", indices, dst.shape)
        lines, pitch = _lines(op, "src", src)
        dst[...] = lines[_locate(indices, lines, pitch, "the index")]
    elif cdst is not None:
        _gather_matches(op, src, kValue, dst, cdst)
    elif masked_axis(op) == COLS and len(dst) > 1 and dst.shape[1] != (pitch := storage(op["dst"]).stored_cols):
        raise Fault(
            "invalid-shape",
            f"a gather by mask packs its rows end to end, but dst has {dst.shape[1]} valid columns of {pitch}",
            "gather whole rows, and then shrink the valid shape",
        )
    else:
        _copy_overlap(_masked(op, src), dst)


@computes("pto.tgatherb")
def gather_blocks(op: Op, src: Array, offsets: Array, dst: Array) -> None:
    """Each offset is the first byte of a block of 32."""
    width = dst.shape[1] * dst.itemsize
    _covers("offsets", offsets, (len(dst), -(-width // BLOCK_BYTES)))
    lines, pitch = _lines(op, "src", src)
    source = np.ascontiguousarray(lines).view(np.uint8)
    positions = (offsets[..., None].astype(np.int64) + np.arange(BLOCK_BYTES)).reshape(len(dst), -1)[:, :width]
    dst[...] = np.ascontiguousarray(source[_locate(positions, source, pitch * src.itemsize, "byte")]).view(dst.dtype)


@computes("pto.tscatter")
def scatter(op: Op, src: Array, dst: Array, indexes: Array | None) -> None:
    """Of equal indexes, the last wins."""
    values = src.copy()
    dst[...] = 0
    if indexes is None:
        _copy_overlap(values, _masked(op, dst))
    else:
        _covers("src", values, indexes.shape)
        dst[_locate(indexes, *_lines(op, "dst", dst), "the index")] = values
