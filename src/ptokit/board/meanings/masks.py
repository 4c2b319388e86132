"""Comparisons, which pack their results into bits, and the selects that read them."""

from __future__ import annotations

import operator

import numpy as np

from ptokit.board.journal import Fault
from ptokit.board.meaning import computes
from ptokit.board.numeric import Array, like


def _check_room(mask: Array, shape: tuple[int, ...]) -> None:
    rows, bits = len(mask), mask.shape[1] * mask.itemsize * 8
    if rows < shape[0] or bits < shape[1]:
        raise Fault(
            "out-of-bounds",
            f"a mask of {rows} rows of {bits} bits is too small for {shape[0]}x{shape[1]} elements",
            "give the mask a row for each valid row, and a bit for each valid column",
        )


@computes("pto.tcmp")
def compare(src0: Array, src1: Array, dst: Array, cmpMode: str) -> None:
    """The bits from the last valid column to the end of its repeat are cleared."""
    _check_room(dst, src0.shape)
    bits = np.zeros((len(dst), dst.shape[1] * dst.itemsize * 8), bool)
    bits[:, : src0.shape[1]] = getattr(operator, cmpMode)(src0, src1)
    dst[...] = np.packbits(bits, axis=1, bitorder="little").view(dst.dtype)


@computes("pto.tsel")
def select(mask: Array, src0: Array, src1: Array, dst: Array) -> None:
    _check_room(mask, dst.shape)
    bits = np.unpackbits(np.ascontiguousarray(mask).view(np.uint8), axis=1, count=dst.shape[1], bitorder="little")
    dst[...] = np.where(bits, src0, src1)


computes("pto.tcmps")(lambda src, scalar, dst, cmpMode: compare(src, like(src, scalar), dst, cmpMode))
computes("pto.tsels")(lambda mask, src, scalar, dst: select(mask, src, like(dst, scalar), dst))
