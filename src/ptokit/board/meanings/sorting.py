"""Sorts and merges put the highest score first. Records move as raw bits, since an index may look like a NaN."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ptokit.board.issue.registry import computes
from ptokit.board.meanings._padding import copy_poisoned
from ptokit.numbers.dtypes import Array
from ptokit.ops.families.sorting import counted_byte
from ptokit.ops.limits.sorting import BINS, MERGED_BLOCKS, RECORD_BYTES, RUN

if TYPE_CHECKING:
    from ptokit.ir.nodes import Op


def _records(row: Array) -> Array:
    """A live view of the whole records in a row of elements."""
    per_record = RECORD_BYTES // row.itemsize
    return row[..., : row.shape[-1] // per_record * per_record].view(np.uint64)


@computes("pto.tsort32")
def sort_runs(src: Array, idx: Array, dst: Array) -> None:
    """Of equal scores, the one with the lower index comes first."""
    indices = np.broadcast_to(idx, src.shape) if idx.shape == src[:1].shape else np.resize(idx, src.shape)
    runs = np.broadcast_to(np.arange(src.shape[1]) // RUN, src.shape)
    unsorted = indices.astype(np.uint64) << 32 | src.view(f"u{src.itemsize}")
    copy_poisoned(np.take_along_axis(unsorted, np.lexsort((indices, -src, runs)), axis=1), _records(dst))


def _merge_keys(lists: Array) -> Array:
    """A stable sort by these is a merge, even of lists out of order: no record passes one ahead of it."""
    scores = lists[..., :: RECORD_BYTES // lists.itemsize][..., : _records(lists).shape[-1]]
    return -np.minimum.accumulate(scores, axis=-1)


def _merge_blocks(src: Array, dst: Array, length: int) -> None:
    groups = src.size // (MERGED_BLOCKS * length) if length > 0 and length * src.itemsize % RECORD_BYTES == 0 else 0
    if groups:
        src = src[: groups * MERGED_BLOCKS * length]
        order = np.argsort(_merge_keys(src.reshape(-1, length)).reshape(groups, -1), kind="stable")
        merged = np.take_along_axis(_records(src).reshape(groups, -1), order, axis=1)
        copy_poisoned(merged.reshape(1, -1), _records(dst)[None])


@computes("pto.tmrgsort")
def merge(srcs: list[Array], dsts: list[Array], blockLen: int | None, excuted: list[int], exhausted: bool) -> None:
    """With `exhausted` it stops when a list runs out, and says how many records it took from each."""
    lists, dst = [src.ravel() for src in srcs], dsts[0][0]
    if blockLen is not None:
        _merge_blocks(lists[0], dst, blockLen)
        return
    keys = [_merge_keys(row) for row in lists]
    order = np.argsort(np.concatenate(keys), kind="stable")
    if exhausted:
        sizes = [len(row) for row in keys]
        ends = np.cumsum(sizes)
        order = order[: np.isin(order, ends - 1).argmax() + 1 if all(sizes) else 0]
        excuted[:] = np.bincount(np.searchsorted(ends, order, side="right"), minlength=len(excuted)).tolist()
    merged = np.concatenate([_records(row) for row in lists])[order[: len(_records(dst))]]
    copy_poisoned(merged[None], _records(dst)[None])


@computes("pto.thistogram")
def histogram(op: Op, src: Array, dst: Array, idx: Array | None = None) -> None:
    """Each bin counts the elements of its row whose byte is at most the bin's number."""
    shift = 8 * counted_byte(op)
    chosen = np.ones(src.shape, bool)
    if idx is not None:
        # 16-bit data have one high byte for each row; 32-bit data share theirs, the highest first.
        prefix = idx if src.itemsize == 2 else int.from_bytes(idx.tobytes(), "big")
        chosen = src >> shift + 8 == prefix
    for bins, values, mask in zip(dst, src >> shift & BINS - 1, chosen):
        bins[:] = np.bincount(values[mask], minlength=BINS).cumsum()
