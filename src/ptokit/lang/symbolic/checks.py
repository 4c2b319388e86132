"""Errors that NumPy would raise: at compile time if constants decide them, and else on the board, at no cost in C++."""

from __future__ import annotations

import operator
from functools import reduce
from typing import Any

import numpy as np

from ptokit.ir.nodes import Value
from ptokit.ir.types import F32, I1, INDEX, ScalarType
from ptokit.lang.symbolic.scalars import Scalar, bounds, kind_of, to_value
from ptokit.lang.tracing.source import Refusal
from ptokit.lang.tracing.trace import current
from ptokit.numbers.dtypes import dtype_of

INT64 = -(1 << 63), (1 << 63) - 1
_EXACT_FLOATS = 2.0**24


def expect(holds: Any, kind: str, message: str, *numbers: Any) -> None:
    """Each `{}` in the message stands for the next number. `kind` is that of the board's finding."""
    if not isinstance(holds, Scalar) and holds:
        return
    trace = current()
    if not isinstance(holds, Scalar):
        may_be_skipped = not all(scope.certain for scope in trace.scope.chain)
        if not (may_be_skipped and any(isinstance(x, Scalar) for x in numbers)):
            raise Refusal(message.format(*map(_shown, numbers)))
        holds = Scalar(to_value(False, I1))  # a branch may keep out the very numbers for which it fails
    earlier = trace.known.get(("expected", holds._value))
    if not (earlier and earlier.scope in trace.scope.chain and earlier.serial <= trace.cell.serial):
        trace.known["expected", holds._value] = trace.cell
        operands = [to_value(x, F32 if kind_of(x) is F32 else INDEX) for x in numbers]
        trace.op("pto.expect", condition=holds._value, numbers=operands, kind=kind, message=message)


def _shown(number: Any) -> str:
    if not isinstance(number, Scalar):
        return str(number)
    low, high = bounds(number)
    return f"{low} to {high}" if np.isfinite([low, high]).all() else "?"


def all_of(*conditions: Any) -> Any:
    """Their conjunction, which is a constant if the constants among them decide it."""
    if not all(holds for holds in conditions if not isinstance(holds, Scalar)):
        return False
    undecided = [holds for holds in conditions if isinstance(holds, Scalar)]
    return reduce(operator.and_, undecided) if undecided else True


def either(a: Any, b: Any) -> Any:
    if not isinstance(a, Scalar):
        return a or b
    return a | b if isinstance(b, Scalar) else b or a


def range_of(element: ScalarType) -> tuple[int, int]:
    """Of an integer type as far as a run-time number reaches, or of float16."""
    if not element.is_integer:
        return -65519, 65519  # what does not round to an infinity
    limits = np.iinfo(dtype_of(element))
    return limits.min, min(limits.max, INT64[1])


def expect_within(limits: tuple[int, int], message: str, function: str, *operands: Value, **attributes: Any) -> None:
    """That the exact result of a function of numbers or tiles lies within limits."""
    fields = {"function": function, "low": limits[0], "high": limits[1], "message": message, **attributes}
    has_tiles = not all(isinstance(value.type, ScalarType) for value in operands)
    current().op("pto.expect_within", core="vector" if has_tiles else "", operands=list(operands), **fields)


def expect_to_fit(number: Any, element: ScalarType) -> None:
    """A float is cut towards zero first."""
    low, high = range_of(element)
    if kind_of(number) is F32:  # the float32 just below the lowest may be far from it
        below = min(float(low - 1), float(np.nextafter(np.float32(low), np.float32(-np.inf))))
        holds = all_of(number > below, number < float(high + 1))
    elif not isinstance(number, Scalar):
        holds = np.iinfo(dtype_of(element)).min <= number <= np.iinfo(dtype_of(element)).max
    else:
        holds = all_of(low == INT64[0] or number >= low, high == INT64[1] or number <= high)
    expect(holds, "trap", f"{element.name} cannot hold {{}}", number)


def is_double(number: Scalar) -> bool:
    """Whether it is a float that Python or NumPy would hold in 64 bits."""
    return kind_of(number) is F32 and (number._dtype is None or number._dtype == np.float64)


def expect_all_digits(number: Scalar) -> None:
    """That a float which Python would hold in 64 bits gives the same integer from its 32."""
    message = "Python would have all the digits of this float, but a float32 of {} has lost some; use integers"
    expect(abs(number) < _EXACT_FLOATS, "trap", message, number)


def as_element(number: Any, element: ScalarType) -> Value:
    """A number that is assigned to an element or combined with one.

    NumPy refuses one that does not fit, but its arithmetic on numbers of the elements' own type wraps.
    """
    dtype = numpy_type(number)
    wraps = dtype is not None and dtype == dtype_of(element)
    if element.is_integer and element.bits >= 8 and kind_of(number) is not I1 and not wraps:
        expect_to_fit(number, element)
        if element.bits >= 32 and isinstance(number, Scalar) and is_double(number):
            expect_all_digits(number)
    return to_value(number, element)


def numpy_type(number: Any) -> np.dtype[Any] | None:
    """None for a number that would be one of Python's own."""
    return number._dtype if isinstance(number, Scalar) else number.dtype if isinstance(number, np.generic) else None
