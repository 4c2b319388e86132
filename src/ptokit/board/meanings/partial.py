"""Ops that combine two tiles where both are valid, and copy where only one is."""

from __future__ import annotations

import numpy as np

from ptokit.board.issue.registry import Function, computes
from ptokit.numbers.dtypes import Array
from ptokit.target import Target


def _corner(*arrays: Array) -> tuple[slice, ...]:
    """The rows and columns that all the arrays have."""
    return tuple(slice(min(sizes)) for sizes in zip(*(array.shape for array in arrays)))


def _merge(first: Array, second: Array, both: Array, dst: Array) -> None:
    """Where neither source is valid, `dst` stays as it is."""
    for part in first.copy(), second.copy(), both:  # dst may share its bytes with a source
        dst[_corner(part, dst)] = part[_corner(part, dst)]


def _combining(name: str, function: Function) -> None:
    @computes(f"pto.tpart{name}")
    def combine(src0: Array, src1: Array, dst: Array) -> None:
        shared = _corner(src0, src1)
        _merge(src0, src1, function(src0[shared], src1[shared]), dst)


def _choosing(name: str, beats: Function) -> None:
    @computes(f"pto.tpart{name}")
    def choose(
        target: Target, src0: Array, src1: Array, src0Idx: Array, src1Idx: Array, dst: Array, dstIdx: Array
    ) -> None:
        shared = _corner(src0, src1)
        kept = ~beats(src1[shared], src0[shared])  # a tie goes to src0
        if target.is_a3:  # and a NaN on either side to src1
            kept &= ~(np.isnan(src0[shared]) | np.isnan(src1[shared]))
        for first, second, result in (src0, src1, dst), (src0Idx, src1Idx, dstIdx):
            _merge(first, second, np.where(kept, first[shared], second[shared]), result)


_combining("add", np.add)
_combining("mul", np.multiply)
_combining("max", np.maximum)
_combining("min", np.minimum)
_choosing("argmax", np.greater)
_choosing("argmin", np.less)
