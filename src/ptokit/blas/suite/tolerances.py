"""The vendor's ways to compare a result with its reference. In all of them equal elements, and two NaNs, match."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ptokit.blas.constants import DataType
from ptokit.blas.suite.rows import Row
from ptokit.numbers.dtypes import Array

# Given the unequal elements as float64, the number of all elements, and their type: what is wrong, or None.
Tolerance = Callable[[Array, Array, int, DataType], str | None]

# rtol, atol, cap, bits of significand
MIXED = {
    DataType.FP32: (2**-10, 2**-16, 0.01, 23),
    DataType.FP16: (2**-9, 2**-9, 0.1, 10),
    DataType.BF16: (2**-6, 2**-6, 1.0, 7),
    DataType.FP8_E4M3: (2**-2, 2**-4, 1.0, 3),
    DataType.FP8_E5M2: (2**-1, 2**-3, 0.1, 2),
}
_MERE = {
    DataType.FP32: 2**-13,
    DataType.FP16: 2**-10,
    DataType.BF16: 2**-7,
    DataType.FP8_E4M3: 2**-3,
    DataType.FP8_E5M2: 2**-2,
}
_SHARE_WITHIN = 0.99
_CAP_ULPS = 32
_MERE_FLOOR = 2**-14
_RELATIVE_FLOOR = 1e-7


def exact(got: Array, want: Array, total: int, type_: DataType) -> str | None:
    return f"{got.size} of {total} elements differ, and none may"


def mixed(got: Array, want: Array, total: int, type_: DataType) -> str | None:
    rtol, atol, cap, bits = MIXED[type_]
    error = abs(got - want)
    if unmatched := _unmatched(error):
        return unmatched
    if (outside := int((error > atol + rtol * abs(want)).sum())) > (1 - _SHARE_WITHIN) * total:
        return f"{outside} of {total} elements are outside {atol:.3g} + {rtol:.3g} * |reference|; 1% may be"
    ulp = np.ldexp(1.0, np.frexp(want)[1] - 1 - bits)
    if beyond := int((error > np.maximum(cap, _CAP_ULPS * ulp)).sum()):
        return f"{beyond} elements are off by more than both {cap} and {_CAP_ULPS} ulps"
    return None


def mere_mare(threshold: float | None = None, multiplier: float = 10) -> Tolerance:
    """The mean and the maximum of the relative error, over the unequal elements only."""

    def judge(got: Array, want: Array, total: int, type_: DataType) -> str | None:
        limit = threshold or _MERE[type_]
        error = abs(got - want) / (abs(want) + _MERE_FLOOR)
        if unmatched := _unmatched(error):
            return unmatched
        if error.mean() < limit and error.max() < multiplier * limit:
            return None
        return (
            f"over {got.size} unequal elements the mean relative error is {error.mean():.3g} (limit {limit:.3g}) "
            f"and the largest {error.max():.3g} (limit {multiplier * limit:.3g})"
        )

    return judge


def of_row(row: Row) -> Tolerance:
    """MERE and MARE with the row's own limits, where it has them."""
    return mere_mare(row.real("mere_threshold", default=0), row.real("mare_multiplier", default=0) or 10)


def within(absolute: float = 0, relative: float = 0) -> Tolerance:
    """Either bound suffices. Unlike the vendor's ABS, REL and COMBINED, it lets no NaN pass."""

    def judge(got: Array, want: Array, total: int, type_: DataType) -> str | None:
        inside = abs(got - want) <= np.maximum(absolute, relative * (abs(want) + _RELATIVE_FLOOR))
        outside = f"{(~inside).sum()} of {total} elements are off by more than {absolute:g}, and {relative:g} relative"
        return _unmatched(got - want) or (None if inside.all() else outside)

    return judge


def _unmatched(error: Array) -> str | None:
    count = int((~np.isfinite(error)).sum())
    return f"{count} infinities or NaNs are not matched" if count else None


def breach(tolerance: Tolerance, got: Array, want: Array, type_: DataType) -> str | None:
    """`got` and `want` are flat float64."""
    unequal = (got != want) & ~(np.isnan(got) & np.isnan(want))
    with np.errstate(all="ignore"):
        return tolerance(got[unequal], want[unequal], got.size, type_) if unequal.any() else None
