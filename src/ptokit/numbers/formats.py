"""Numbers into and out of every element type, including those that NumPy holds only as raw bits."""

from __future__ import annotations

from functools import cache

import numpy as np

from ptokit.ir.types import ScalarType
from ptokit.numbers.dtypes import Array, dtype_of, widened
from ptokit.numbers.rounding import NEAREST_EVEN, FloatGrid, HiFloatGrid, to_whole
from ptokit.ops.families.convert import is_packed

_GRIDS = {
    "hif8": HiFloatGrid(),
    "f4E2M1x2": FloatGrid(1, 0, 6.0, beyond=6.0),
    "f4E1M2x2": FloatGrid(2, 0, 1.75, beyond=1.75),
}
_HIF8_NAN = 0x80
_EXACT = 1 << 24  # f32 holds every integer up to here


def decode(array: Array, element: ScalarType) -> Array:
    """The numbers in `array`, exactly: floats as f32 or wider, integers as integers. Pairs unpack along the rows."""
    if is_packed(element):
        array = np.stack([array & 15, array >> 4], axis=-1).reshape(*array.shape[:-1], 2 * array.shape[-1])
    if element.name in _GRIDS:
        return _values(element.name).take(array)
    return (array << 4).view(np.int8) >> 4 if element.bits == 4 else widened(array)


def encode(numbers: Array, element: ScalarType, mode: str = "RINT", saturate: bool = False) -> Array:
    """The inverse of `decode`, rounding once. `mode` is a keyword of `round_mode`, other than NONE.

    Out of range, `saturate` clamps; otherwise an integer wraps and a float overflows as its format does.
    """
    convert = _to_float if element.is_float else _to_integer
    codes = convert(widened(numbers), element, mode, saturate)
    if not is_packed(element):
        return codes
    nibbles = codes.view(np.uint8) & 15
    packed: Array = nibbles[..., 0::2].copy()
    packed[..., : nibbles.shape[-1] // 2] |= nibbles[..., 1::2] << 4
    return packed


def _to_integer(numbers: Array, element: ScalarType, mode: str, saturate: bool) -> Array:
    low = 0 if element.kind == "unsigned" else -(1 << element.bits - 1)
    high = low + (1 << element.bits) - 1
    if numbers.dtype.kind == "f":
        numbers = _to_int64(to_whole(numbers, mode), saturate)
    if saturate:
        own = np.iinfo(numbers.dtype)
        numbers = numbers.clip(max(low, own.min), min(high, own.max))
    return numbers.astype(dtype_of(element))


def _to_int64(whole: Array, saturate: bool) -> Array:
    """NaN becomes 0, and so does anything too large unless it saturates. +inf always does, so that it wraps to -1."""
    fits = np.abs(whole) < 2.0**63
    if fits.all():
        return whole.astype(np.int64)
    result = np.where(fits, whole, 0).astype(np.int64)
    limits = np.iinfo(np.int64)
    result[whole == limits.min], result[whole == np.inf] = limits.min, limits.max
    if saturate:
        result[whole >= 2.0**63], result[whole < -(2.0**63)] = limits.max, limits.min
    return result


def _to_float(numbers: Array, element: ScalarType, mode: str, saturate: bool) -> Array:
    dtype = dtype_of(element)
    if numbers.dtype.kind in "iu" and numbers.min(initial=0) >= -_EXACT and numbers.max(initial=0) <= _EXACT:
        numbers = numbers.astype(np.float32)
    if numbers.dtype == np.float32 and not saturate:
        if dtype == np.float32 or (mode in NEAREST_EVEN and element.bits == 16):
            return numbers.astype(dtype)
        if mode == "ROUND" and element.name == "bf16" and not np.isnan(numbers).any():
            # A bf16 is the top half of an f32, and PyPTO's casts round this way by default.
            return ((numbers.view(np.uint32) + 0x8000) >> 16).astype(np.uint16).view(dtype)
    rounded = _grid(element).round(_as_double(numbers), mode, saturate)
    if element.name not in _GRIDS:
        return rounded.astype(dtype)
    values = _values(element.name)
    sign = len(values) // 2
    order = np.argsort(values[:sign]).astype(np.uint8)
    codes: Array = order.take(np.searchsorted(values[order], np.abs(rounded)), mode="clip")
    if element.name == "hif8":  # it has one zero, and NaN in place of the other
        return np.where(np.isnan(rounded), np.uint8(_HIF8_NAN), codes + np.uint8(sign) * (rounded < 0))
    return np.where(np.isnan(rounded), np.uint8(0), codes + np.uint8(sign) * np.signbit(rounded))


def _as_double(numbers: Array) -> Array:
    """An integer too long for f64 keeps a sticky bit for those it loses, so that it is not rounded twice."""
    if numbers.dtype.kind in "iu" and numbers.itemsize == 8:
        lost = numbers & 0x7FF
        numbers = np.where((np.abs(numbers) > 1 << 53) & (lost != 0), (numbers - lost) | 0x800, numbers)
    return numbers.astype(np.float64)


@cache
def _grid(element: ScalarType) -> FloatGrid:
    if element.name in _GRIDS:
        return _GRIDS[element.name]
    import ml_dtypes

    info = ml_dtypes.finfo(dtype_of(element))  # type: ignore[no-untyped-call]
    return FloatGrid(info.nmant, info.minexp, float(info.max))


@cache
def _values(name: str) -> Array:
    """The value of each code. The top bit is the sign."""
    if name == "hif8":
        magnitudes = [_hif8_magnitude(code) for code in range(128)]
    else:
        magnitudes = [0, 0.5, 1, 1.5, 2, 3, 4, 6] if name == "f4E2M1x2" else [code / 4 for code in range(8)]
    values = np.array(magnitudes, np.float32)
    values = np.concatenate([values, -values])
    if name == "hif8":
        values[_HIF8_NAN] = np.nan
    return values


def _hif8_magnitude(code: int) -> float:
    """A prefix gives the width of the exponent, which is a sign and a magnitude without its leading 1."""
    if code < 8:
        return 2.0 ** (code - 23) if code else 0.0
    width = 0 if code < 16 else 1 if code < 32 else (code >> 5) + 1
    steps = 1 << min(3, 5 - width)
    field, fraction = divmod(code, steps)
    exponent = 0
    if width:
        leading = 1 << width - 1
        exponent = (leading + field % leading) * (-1 if field & leading else 1)
    magnitude = 2.0**exponent * (1 + fraction / steps)
    return magnitude if magnitude <= _GRIDS["hif8"].largest else np.inf
