"""The rounding modes, to whole numbers and to the numbers that a float format can hold."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ptokit.numbers.dtypes import Array

NEAREST_EVEN = ("RINT", "CAST_RINT")


def _half_away(numbers: Array) -> Array:
    fraction, whole = np.modf(numbers)
    rounded: Array = whole + np.trunc(2 * fraction)
    return rounded


def _to_odd(numbers: Array) -> Array:
    """Towards zero, then the last bit is set if anything was lost."""
    fraction, whole = np.modf(numbers)
    return np.where((fraction != 0) & (np.modf(whole / 2)[0] == 0), whole + np.sign(fraction), whole)


_MODES: dict[str, Callable[[Array], Array]] = {
    **dict.fromkeys(NEAREST_EVEN, np.rint),
    "ROUND": _half_away,
    "FLOOR": np.floor,
    "CEIL": np.ceil,
    "TRUNC": np.trunc,
    "ODD": _to_odd,
}


def to_whole(numbers: Array, mode: str) -> Array:
    """Floats rounded to whole numbers of the same type."""
    return _MODES[mode](numbers)


class FloatGrid:
    """The numbers of a binary float format. `beyond` stands for a magnitude past the `largest`."""

    def __init__(self, fraction_bits: int, least_exponent: int, largest: float, beyond: float | None = None) -> None:
        self.fraction_bits, self.least_exponent = fraction_bits, least_exponent
        self.largest, self.beyond = largest, beyond

    def last_place(self, exponent: Array) -> Array:
        """The exponent of the gap between neighbours, among the numbers with this exponent."""
        place: Array = np.maximum(exponent, self.least_exponent) - self.fraction_bits
        return place

    def round(self, numbers: Array, mode: str, saturate: bool) -> Array:
        """From f64 to f64. With no `beyond`, what overflows is left large, for a cast to the format to report."""
        place = self.last_place(np.frexp(numbers)[1] - 1)
        rounded: Array = np.ldexp(to_whole(np.ldexp(numbers, -place), mode), place)
        over = np.abs(rounded) > self.largest
        if not over.any():
            return rounded
        inwards = {"TRUNC": True, "ODD": True, "FLOOR": numbers > 0, "CEIL": numbers < 0}.get(mode, False)
        clamped = saturate | (np.isfinite(numbers) & inwards)
        limit = np.where(clamped, self.largest, self.beyond or np.abs(rounded))
        return np.where(over, np.copysign(limit, numbers), rounded)


class HiFloatGrid(FloatGrid):
    """HiFloat8 trades fraction bits for range: three near 1, and none below 2**-15."""

    def __init__(self) -> None:
        super().__init__(3, -22, 2.0**15, beyond=np.inf)

    def last_place(self, exponent: Array) -> Array:
        fewer = np.searchsorted([4, 8, 16], np.abs(exponent), side="right")
        place: Array = super().last_place(exponent) + fewer.astype(exponent.dtype)
        return place
