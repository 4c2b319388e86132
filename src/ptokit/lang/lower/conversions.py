"""From any element type to any other, with NumPy's values, out of the few conversions that the chips have.

A float is cut towards zero to make an integer, and saturates where NumPy's result is undefined. An integer wraps.
No route rounds twice.
"""

from __future__ import annotations

from ptokit.ir.types import F32, I32, I64, SCALARS, ScalarType
from ptokit.lang.lower import buffers
from ptokit.lang.lower.buffers import TileBuffer, like, run
from ptokit.lang.tracing.source import Refusal
from ptokit.lang.tracing.trace import current

_F16, _I16 = SCALARS["f16"], SCALARS["i16"]
_LARGEST_UI32 = 4294967040.0  # as a float32


def convert(source: TileBuffer, element: ScalarType) -> TileBuffer:
    """The result may share the source's bytes only if that has the type already."""
    if element is source.element:
        return source
    if source.element.is_integer and element.is_integer:
        if source.element.bits == element.bits:
            return buffers.copy(source, like(source)).as_bits_of(element)
        return _resized(source, element.bits).as_bits_of(element)
    if element.is_integer:
        return _truncated(source, element)
    if source.element.is_integer:
        source = _as_float(source)
    if source.element is not element and F32 not in (source.element, element):
        source = _cast(source, F32)
    return _cast(source, element)


def as_halves(source: TileBuffer) -> TileBuffer:
    """Bytes of any type as float16, for an op that only moves elements and takes no bytes."""
    return _cast(source.movable(), _F16)


def as_bytes(halves: TileBuffer, element: ScalarType) -> TileBuffer:
    """The inverse of `as_halves`."""
    return _cast(halves, _signed(8)).as_bits_of(element)


def with_other_sign(source: TileBuffer) -> TileBuffer:
    """Unsigned integers as signed ones in the same order, or the reverse, for an op that takes only one kind."""
    bits = source.element.bits
    moved = _with("tadds", source.as_bits_of(_signed(bits)), -(1 << bits - 1))
    return moved if _is_unsigned(source) else moved.as_bits_of(SCALARS[f"ui{bits}"])


def _cast(source: TileBuffer, element: ScalarType) -> TileBuffer:
    """One instruction."""
    if element is source.element:
        return source
    modes = {"rmode": "TRUNC", "sat_mode": "ON"} if source.element.is_float and element.is_integer else {}
    return run("tcvt", like(source, element), source, **modes)


def _with(name: str, source: TileBuffer, other: TileBuffer | float) -> TileBuffer:
    return run(name, like(source), source, other)


def _signed(bits: int) -> ScalarType:
    return SCALARS[f"i{bits}"]


def _is_unsigned(source: TileBuffer) -> bool:
    return source.element.kind == "unsigned"


def _refuse(source: ScalarType, result: str) -> Refusal:
    return Refusal(f"{current().target} cannot convert {source.name} to {result}")


def _as_float(source: TileBuffer) -> TileBuffer:
    """In a float type that holds it exactly, or else rounded to float32."""
    bits = source.element.bits
    if bits <= 8:
        return _cast(source, _F16)
    if not _is_unsigned(source):
        return _cast(source, F32)
    if bits == 64:
        raise _refuse(source.element, "a float")
    if bits == 16:
        return _cast(_resized(source, 32), F32)
    whole = source.as_bits_of(I32)
    high, low = (_cast(_low_half(half), F32) for half in (_with("tshrs", whole, 16), whole))
    return _with("tadd", _with("tmuls", high, 65536.0), low)


def _low_half(source: TileBuffer) -> TileBuffer:
    """Of int32, with shifts, since A3 cannot mask 32 bits."""
    return _with("tsub", source, _with("tshls", _with("tshrs", source, 16), 16))


def _resized(source: TileBuffer, bits: int) -> TileBuffer:
    """An integer's lowest bits, or all of them extended, as the signed type of another width."""
    own = source.element.bits
    if own > bits:
        source = source.as_bits_of(_signed(own))
        for width in 32, 16:
            if source.element.bits > width >= bits:
                source = _cast(source, _signed(width))
        if bits == 8:  # bytes come only from f16, which holds them exactly once their sign is extended
            source = _cast(_cast(_with("tshrs", _with("tshls", source, 8), 8), _F16), _signed(8))
        return source
    if own == 32 and _is_unsigned(source):
        raise _refuse(source.element, "64 bits")
    if own <= 8:
        source = _cast(_cast(source, _F16), _signed(min(bits, 32)))
    elif own == 16:
        extended = _cast(_cast(source.as_bits_of(_I16), F32), I32)
        source = _low_half(extended) if _is_unsigned(source) else extended
    return _cast(source, _signed(bits))


def _truncated(source: TileBuffer, element: ScalarType) -> TileBuffer:
    if element.bits <= 8:  # rounding to f16 must not come before the cut
        return _cast(source if source.element is _F16 else _cast(_truncated(source, _I16), _F16), element)
    source = _cast(source, F32)
    if element.kind != "unsigned":
        return _cast(source, element)
    if element.bits == 64:
        raise _refuse(source.element, element.name)
    clipped = _with("tmins", _with("tmaxs", source, 0.0), 65535.0 if element.bits == 16 else _LARGEST_UI32)
    return _resized(_cast(clipped, I32 if element.bits == 16 else I64), element.bits).as_bits_of(element)
