"""A tile's numbers in one line."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ptokit.numbers.formats import decode

if TYPE_CHECKING:
    from ptokit.board.memory.window import Window
    from ptokit.numbers.dtypes import Array


def numbers_in(window: Window) -> Array:
    """A copy, by logical row and column, whatever the layout and the format in memory."""
    with np.errstate(all="ignore"):
        return np.array(decode(window.load(), window.frame.element))


class Summary(NamedTuple):
    """A tile's shape and the spread of its values. The range and the mean are of the finite elements."""

    rows: int
    cols: int
    element: str
    least: float
    most: float
    mean: float
    nans: int
    infinities: int

    @staticmethod
    def of(window: Window) -> Summary:
        numbers = numbers_in(window)
        with np.errstate(all="ignore"):  # the board would take these for the kernel's own overflows
            usable = np.isfinite(numbers)
            finite = numbers if usable.all() else numbers[usable]
            spread = [finite.min(), finite.max(), finite.mean(dtype=np.float64)] if finite.size else [0, 0, 0]
            nans = 0 if finite is numbers else int(np.isnan(numbers).sum())
        (rows, cols), (least, most, mean) = numbers.shape, map(float, spread)
        return Summary(
            rows, cols, window.frame.element.name, least, most, mean, nans, numbers.size - finite.size - nans
        )

    def __str__(self) -> str:
        parts = [f"{self.rows}x{self.cols}x{self.element}"]
        if self.nans + self.infinities < self.rows * self.cols:
            spread = f"{self.least:.6g} to {self.most:.6g}, mean {self.mean:.6g}"
            parts.append(f"all {self.least:.6g}" if self.least == self.most else spread)
        parts += [f"{count} {what}" for count, what in ((self.nans, "NaN"), (self.infinities, "infinite")) if count]
        return ", ".join(parts)
