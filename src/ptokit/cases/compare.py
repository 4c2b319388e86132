"""An output against its golden: which elements are wrong, and by how much."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ptokit.numbers.dtypes import Array, widened

if TYPE_CHECKING:
    from ptokit.cases.schema import Output
    from ptokit.ir.types import ScalarType

_CHUNK = 1 << 20


@dataclass
class Comparison:
    """One output against its golden.

    `got` and `want` are flat and of the output's type. `wrong` holds the flat indices that fail `rule`.
    """

    rule: Output
    element: ScalarType
    got: Array
    want: Array
    mask: Array | None
    wrong: Array

    @property
    def ok(self) -> bool:
        return not self.wrong.size

    @property
    def compared(self) -> int:
        return self.want.size if self.mask is None else int(np.count_nonzero(self.mask))

    def errors(self, at: Array) -> Array:
        """The absolute errors at these indices: infinite where only one side is finite."""
        with np.errstate(invalid="ignore", over="ignore"):
            error = np.abs(_numbers(self.got[at], self.element) - _numbers(self.want[at], self.element))
        return np.where(np.isnan(error), np.inf, error)

    @cached_property
    def worst(self) -> int:
        """The index of the wrong element with the largest error."""
        leaders = np.array([at[self.errors(at).argmax()] for at in _chunks(self.wrong)])
        return int(leaders[self.errors(leaders).argmax()])

    def summary(self) -> dict[str, Any]:
        """As JSON can hold it."""
        found: dict[str, Any] = {"buffer": self.rule.buffer, "compared": self.compared, "wrong": self.wrong.size}
        if not self.ok:
            at = np.array([self.worst])
            got, want = (_plain(_numbers(side[at], self.element)[0], self.element) for side in (self.got, self.want))
            error, ulps = self.errors(at)[0], ulps_between(self.got[at], self.want[at], self.element)[0]
            found["first"] = int(self.wrong[0])
            found["worst"] = {"index": self.worst, "got": got, "want": want, "error": _plain(error, self.element)}
            found["worst"]["ulps"] = int(ulps) if np.isfinite(ulps) else None
        return found

    def __str__(self) -> str:
        if not self.compared:
            return f"{self.rule.buffer}: no element is compared"
        if self.ok:
            return f"{self.rule.buffer}: all {self.compared} elements match"
        worst = self.summary()["worst"]
        text = (
            f"{self.rule.buffer}: {self.wrong.size} of {self.compared} elements are wrong, the first at "
            f"[{self.wrong[0]}]; the worst is [{self.worst}] = {worst['got']}, expected {worst['want']}"
        )
        if worst["ulps"] is not None:
            text += f", off by {worst['error']} = {worst['ulps']} ulps of {self.element.name}"
        return text


def compare(rule: Output, element: ScalarType, got: Array, want: Array, mask: Array | None = None) -> Comparison:
    """An element passes if `abs(want - got) <= atol + rtol * abs(got)`, or is within `max_ulp`. NaN equals NaN."""
    got = got.reshape(-1).view(want.dtype)
    bits = f"u{want.itemsize}"
    wrong = [np.zeros(0, np.intp)]
    for start in range(0, want.size, _CHUNK):
        part = slice(start, start + _CHUNK)
        differs = got[part].view(bits) != want[part].view(bits)
        at = start + np.flatnonzero(differs if mask is None else differs & mask[part])
        if at.size:
            with np.errstate(invalid="ignore", over="ignore"):
                wanted, found = _numbers(want[at], element), _numbers(got[at], element)
                close = np.isclose(wanted, found, rule.rtol, rule.atol, equal_nan=True)
            if rule.max_ulp is not None:
                close |= ulps_between(got[at], want[at], element) <= rule.max_ulp
            wrong.append(at[~close])
    return Comparison(rule, element, got, want, mask, np.concatenate(wrong))


def ulps_between(a: Array, b: Array, element: ScalarType) -> Array:
    """How many values of the type lie from each of `a` to each of `b`. Infinite if either is NaN."""
    x, y = _numbers(a, element), _numbers(b, element)
    distance = np.abs(_ordinals(a, element) - _ordinals(b, element))
    return np.asarray(np.where(np.isnan(x) | np.isnan(y), np.inf, distance))


def _ordinals(array: Array, element: ScalarType) -> Array:
    if element.name == "hif8":  # its codes are not in the order of their values
        scale = np.unique(_numbers(np.arange(256, dtype=np.uint8), element))
        return np.asarray(np.searchsorted(scale, _numbers(array, element)), np.longdouble)
    bits: Array = array.view(f"u{array.itemsize}")
    if array.dtype.kind in "iu" or element.name == "f8E8M0":
        return np.asarray(array if array.dtype.kind == "i" else bits, np.longdouble)
    sign = 1 << 8 * array.itemsize - 1
    magnitude = (bits & sign - 1).astype(np.longdouble)
    return np.asarray(np.where(bits >= sign, -magnitude, magnitude))


def _numbers(array: Array, element: ScalarType) -> Array:
    """Wide enough for 64-bit integers. A packed pair counts as its bits."""
    if element.name == "hif8":
        from ptokit.numbers.formats import decode

        array = decode(array, element)
    with np.errstate(invalid="ignore"):
        return widened(array).astype(np.longdouble)


def _plain(number: Any, element: ScalarType) -> float | str:
    if not np.isfinite(number):
        return str(float(number))
    if element.is_integer:
        return int(number)
    return float(number) if element.bits > 32 else float(f"{float(number):.9g}")


def _chunks(indices: Array) -> list[Array]:
    return [indices[start : start + _CHUNK] for start in range(0, indices.size, _CHUNK)]
