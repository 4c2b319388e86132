"""Ops that combine two tiles where both are valid, and copy where only one is."""

from __future__ import annotations

import numpy as np

from ptokit.board.meaning import Function, computes
from ptokit.board.numeric import Array


def _corner(*arrays: Array) -> tuple[slice, ...]:
    """The rows and columns that all the arrays have."""
    return tuple(slice(min(sizes)) for sizes in zip(*(array.shape for array in arrays)))


def _merge(first: Array, second: Array, both: Array, dst: Array, neither: float = 0) -> None:
    merged = np.full(dst.shape, neither, dst.dtype)  # dst may share its bytes with a source
    for part in first, second, both:
        merged[_corner(part, dst)] = part[_corner(part, dst)]
    dst[...] = merged


def _limit(dtype: np.dtype[np.generic], sign: int) -> float:
    if dtype.kind not in "iu":
        return sign * np.inf
    limits = np.iinfo(dtype.name)
    return limits.max if sign > 0 else limits.min


def _combining(name: str, function: Function, neither: Function) -> None:
    """`neither` gives, for an element type, what A5 leaves where no source is valid."""

    @computes(f"pto.tpart{name}")
    def combine(src0: Array, src1: Array, dst: Array) -> None:
        shared = _corner(src0, src1)
        _merge(src0, src1, function(src0[shared], src1[shared]), dst, neither(dst.dtype))


def _choosing(name: str, keeps_first: Function) -> None:
    @computes(f"pto.tpart{name}")
    def choose(src0: Array, src1: Array, src0Idx: Array, src1Idx: Array, dst: Array, dstIdx: Array) -> None:
        shared = _corner(src0, src1)
        kept = keeps_first(src0[shared], src1[shared])
        for first, second, result in (src0, src1, dst), (src0Idx, src1Idx, dstIdx):
            _merge(first, second, np.where(kept, first[shared], second[shared]), result)


_combining("add", np.add, lambda dtype: 0)
_combining("mul", np.multiply, lambda dtype: 0)
_combining("max", np.maximum, lambda dtype: _limit(dtype, -1))
_combining("min", np.minimum, lambda dtype: _limit(dtype, 1))
# A tie goes to src0, as in the headers of both targets.
_choosing("argmax", np.greater_equal)
_choosing("argmin", np.less_equal)
