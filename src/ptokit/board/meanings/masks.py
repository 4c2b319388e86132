"""Comparisons, which pack their results into bits, and the selects that read them."""

from __future__ import annotations

import operator

import numpy as np

from ptokit.board.meaning import computes
from ptokit.board.numeric import Array, like


@computes("pto.tcmp")
def compare(src0: Array, src1: Array, dst: Array, cmpMode: str) -> None:
    """The bits from the last valid column to the end of its repeat are cleared."""
    bits = np.zeros((len(dst), dst.shape[1] * dst.itemsize * 8), bool)
    bits[:, : src0.shape[1]] = getattr(operator, cmpMode)(src0, src1)[: len(bits), : bits.shape[1]]
    dst[...] = np.packbits(bits, axis=1, bitorder="little").view(dst.dtype)


@computes("pto.tsel")
def select(mask: Array, src0: Array, src1: Array, dst: Array) -> None:
    bits = np.unpackbits(np.ascontiguousarray(mask).view(np.uint8), axis=1, count=dst.shape[1], bitorder="little")
    dst[: len(bits)] = np.where(bits, src0[: len(bits)], np.broadcast_to(src1, dst.shape)[: len(bits)])


computes("pto.tcmps")(lambda src, scalar, dst, cmpMode: compare(src, like(src, scalar), dst, cmpMode))
computes("pto.tsels")(lambda mask, src, scalar, dst: select(mask, src, like(dst, scalar), dst))
