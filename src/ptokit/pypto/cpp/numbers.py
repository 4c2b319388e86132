"""C++'s numbers: their types, conversions and operators."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ptokit.ir.types import SCALARS
from ptokit.numbers.dtypes import dtype_of


class CannotRun(Exception):
    """What keeps a construct from being run. The interpreter adds where it stands."""


class NumberType(NamedTuple):
    """`element` is PTO's name for a floating-point type, and empty for an integer."""

    name: str
    bits: int
    is_signed: bool = True
    element: str = ""

    @property
    def bytes(self) -> int:
        return -(-self.bits // 8)

    def of(self, value: float) -> Number:
        """The value, converted to this type."""
        if self.element:
            with np.errstate(all="ignore"):
                return Number(self, float(dtype_of(SCALARS[self.element]).type(float(value))))
        if self.bits == 1:
            return Number(self, int(value != 0))
        if not math.isfinite(value):
            raise CannotRun(f"{value} cannot become an integer")
        half = 1 << self.bits - 1 if self.is_signed else 0
        return Number(self, (int(value) + half) % (1 << self.bits) - half)

    def from_bits(self, bits: int) -> Number:
        """The number that the low bytes of `bits` hold."""
        low = bits % (1 << 8 * self.bytes)
        if self.element:
            with np.errstate(all="ignore"):
                return Number(self, float(np.array(low, f"u{self.bytes}").view(dtype_of(SCALARS[self.element]))))
        return self.of(low)


class Number(NamedTuple):
    """A value, which is an int unless its type is floating-point."""

    type: NumberType
    value: Any

    @property
    def bits(self) -> int:
        """Its bytes, as an unsigned integer."""
        if self.type.element:
            return int(np.array(self.value, dtype_of(SCALARS[self.type.element])).view(f"u{self.type.bytes}"))
        return int(self.value) % (1 << 8 * self.type.bytes)


NUMBER_TYPES = {
    type_.name: type_
    for type_ in (
        NumberType("bool", 1, False),
        *(NumberType(f"int{bits}_t", bits) for bits in (8, 16, 32, 64)),
        *(NumberType(f"uint{bits}_t", bits, False) for bits in (8, 16, 32, 64)),
        NumberType("half", 16, element="f16"),
        NumberType("bfloat16_t", 16, element="bf16"),
        NumberType("float", 32, element="f32"),
        NumberType("double", 64, element="f64"),
    )
}
BOOL, INT32, INT64, UINT32, UINT64, FLOAT, DOUBLE = (
    NUMBER_TYPES[name] for name in ("bool", "int32_t", "int64_t", "uint32_t", "uint64_t", "float", "double")
)
NUMBER_TYPES |= {"int": INT32, "size_t": UINT64}

_INTEGER = re.compile(r"(?:(0x[0-9a-f]{1,16})|(0|[1-9][0-9]{0,19}))(u?)(l{0,2})")
_REAL = re.compile(r"((?:[0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=e))(?:e[+-]?[0-9]+)?)(f?)")
_Operator = Callable[[Any, Any], Any]
_COMPARISONS: dict[str, _Operator] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_ARITHMETIC: dict[str, _Operator] = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_BITWISE: dict[str, _Operator] = {"&": operator.and_, "|": operator.or_, "^": operator.xor}


def literal(text: str) -> Number | None:
    """An integer has the first type that holds it, among those that its suffix allows."""
    if match := _REAL.fullmatch(text.lower()):
        return (FLOAT if match[2] else DOUBLE).of(float(match[1]))
    if not (match := _INTEGER.fullmatch(text.lower())):
        return None
    hexadecimal, decimal, unsigned, long = match.groups()
    value = int(hexadecimal or decimal, 0)
    types = (UINT32, UINT64) if unsigned else (INT32, UINT32, INT64, UINT64) if hexadecimal else (INT32, INT64, UINT64)
    allowed = (type_.of(value) for type_ in types if type_.bits == 64 or not long)
    return next((number for number in allowed if number.value == value), None)


def common_type(a: NumberType, b: NumberType = INT32) -> NumberType:
    """The one in which an operator works on both."""
    return max(a, b, INT32, key=lambda type_: (bool(type_.element), type_.bits, not type_.is_signed))


def unary(symbol: str, operand: Number) -> Number:
    type_ = common_type(operand.type)
    if symbol == "!":
        return BOOL.of(not operand.value)
    if symbol == "~":
        return binary("^", operand, type_.of(-1))
    return type_.of(-operand.value if symbol == "-" else operand.value)


def binary(symbol: str, left: Number, right: Number) -> Number:
    type_ = common_type(left.type, right.type)
    a, b = type_.of(left.value).value, type_.of(right.value).value
    if symbol in _COMPARISONS:
        return BOOL.of(_COMPARISONS[symbol](a, b))
    if symbol in _ARITHMETIC:
        return type_.of(_ARITHMETIC[symbol](a, b))
    if type_.element:
        if symbol != "/":
            raise CannotRun(f"{symbol} needs integers, not {type_.name}")
        with np.errstate(all="ignore"):
            return type_.of(np.divide(a, b))
    if symbol in _BITWISE:
        return type_.of(_BITWISE[symbol](a, b))
    if symbol in ("<<", ">>"):
        type_ = common_type(left.type)
        if not 0 <= right.value < type_.bits:
            raise CannotRun(f"this shifts a number of {type_.bits} bits by {right.value}")
        return type_.of(left.value << right.value if symbol == "<<" else left.value >> right.value)
    if not b:
        raise CannotRun("this divides by zero")
    quotient = abs(a) // abs(b) if (a < 0) == (b < 0) else -(abs(a) // abs(b))
    return type_.of(quotient if symbol == "/" else a - quotient * b)
