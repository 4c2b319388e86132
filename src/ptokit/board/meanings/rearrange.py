from __future__ import annotations

import numpy as np

from ptokit.board.journal import Fault
from ptokit.board.meaning import computes
from ptokit.board.numeric import Array
from ptokit.board.padding import copy_padded
from ptokit.ir.nodes import Op


def _put(values: Array, dst: Array) -> None:
    if values.shape != dst.shape:
        rows, cols = values.shape
        raise Fault("out-of-bounds", f"a result of {rows}x{cols} does not fit dst", "make dst larger")
    dst[...] = values


@computes("pto.ttrans")
def transpose(src: Array, dst: Array) -> None:
    _put(src.T, dst)


@computes("pto.tconcat")
def concat(src0: Array, src1: Array, dst: Array) -> None:
    rows = min(len(src0), len(src1))
    _put(np.hstack([src0[:rows], src1[:rows]]), dst)


@computes("pto.tconcatidx")
def concat_by_counts(src0: Array, src1: Array, src0Idx: Array, src1Idx: Array, dst: Array) -> None:
    """Each row takes as many elements of each source as its count, divided by the count's own size in bytes."""
    counts = (np.maximum(index[:, 0], 0) // index.itemsize for index in (src0Idx, src1Idx))
    for row, left, right, left_count, right_count in zip(dst, src0, src1, *counts):
        joined = np.concatenate([left[:left_count], right[:right_count]])[: len(row)]
        row[: len(joined)] = joined


@computes("pto.tfillpad", "pto.tfillpad_expand")
def fill_pad(op: Op, src: Array, dst: Array) -> None:
    copy_padded(src, dst, op.tile("dst"))
