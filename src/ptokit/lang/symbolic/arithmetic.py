"""An author's arithmetic on run-time numbers, held to Python's results.

A kernel's numbers are narrower than Python's, so an overflow is an error. A number that comes from an element keeps
note of the type that NumPy would give it, which decides how it meets a tile.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import reduce
from math import inf
from typing import Any

import numpy as np

from ptokit.ir.types import F32, I1, I64
from ptokit.lang.symbolic.checks import (
    INT64,
    all_of,
    either,
    expect,
    expect_all_digits,
    expect_to_fit,
    expect_within,
    is_double,
    numpy_type,
)
from ptokit.lang.symbolic.scalars import Scalar, bounds, integer, kind_of, power, select, to_value, truth
from ptokit.lang.tracing.source import Refusal

_GROWING: dict[str, tuple[str, Callable[[Any, Any], Any]]] = {
    "add": ("add", operator.add),
    "sub": ("sub", operator.sub),
    "mul": ("mul", operator.mul),
    "lshift": ("shl", lambda x, count: x * 2 ** min(max(count, 0), 64)),
}


def calculate(name: str, *operands: Any) -> Any:
    """`name` is that of a function of `operator`, and at least one operand is a run-time number."""
    first, last, dtype = operands[0], operands[-1], common_type(*operands)
    if name == "pow":
        return power(first, last, lambda a, b: calculate("mul", a, b))
    if kind_of(*operands) is not F32:
        if name == "invert" and kind_of(first) is I1 and dtype is None:
            raise Refusal("'~' makes -1 or -2 of Python's booleans; write 'not'")
        if name == "invert" and dtype is not None and dtype.kind == "u" and dtype.itemsize < 8:
            return with_type(first ^ int(np.iinfo(dtype).max), dtype)
        if name in ("lshift", "rshift"):
            expect(all_of(last >= 0, last < 64), "trap", "a shift needs a count from 0 to 63, not {}", last)
        if name in ("neg", "abs") and dtype is None:
            _expect_no_overflow("sub", 0, first)
        elif name in _GROWING and dtype is None:
            _expect_no_overflow(name, first, last)
        elif name == "floordiv" and dtype is None and bounds(integer(last, "an operand"))[0] < 0:
            expect(either(first != INT64[0], last != -1), "trap", "this is 2**63, and a kernel's integers have 64 bits")
    if name == "truediv" and dtype is None:
        expect(last != 0, "trap", "this divides by zero")
    result = getattr(operator, f"__{name}__")(*operands)
    if name in ("add", "sub", "mul", "truediv") and dtype is None and kind_of(result) is F32:
        holds = reduce(either, (abs(x) == inf for x in operands if kind_of(x) is F32), abs(result) != inf)
        expect(holds, "trap", "this overflows, since a kernel's floats have 32 bits")
    if dtype is not None and isinstance(result, Scalar):
        result = with_type(result, dtype)
    return result


def _expect_no_overflow(name: str, a: Any, b: Any) -> None:
    a, b, (function, exact) = integer(a, "an operand"), integer(b, "an operand"), _GROWING[name]
    ends = [[max(low, INT64[0]), min(high, INT64[1])] for low, high in (bounds(a), bounds(b))]
    if not all(INT64[0] <= exact(int(x), int(y)) <= INT64[1] for x in ends[0] for y in ends[1]):
        expect_within(INT64, "this is {}, and a kernel's integers have 64 bits", function, to_value(a), to_value(b))


def common_type(*numbers: Any) -> np.dtype[Any] | None:
    """NumPy's for a result of these numbers, or None if they are all Python's own."""
    dtypes = [dtype for number in numbers if (dtype := numpy_type(number)) is not None]
    if any(dtype.kind not in "biuf" for dtype in dtypes):
        return np.dtype(np.float32)
    return np.result_type(*dtypes) if dtypes else None


def with_type(number: Scalar, dtype: np.dtype[Any] | None) -> Scalar:
    """The type gives way where the number is of another kind, as after a comparison or a division."""
    if dtype is not None and kind_of(number) is I1:
        dtype = np.dtype(bool)
    elif dtype is not None and dtype.kind in ("biu" if kind_of(number) is F32 else "b"):
        dtype = np.dtype(float if kind_of(number) is F32 else np.int64)
    return Scalar(number._value, dtype)


def to_integer(x: Any) -> Any:
    """Python's `int`."""
    if isinstance(x, Scalar) and is_double(x):
        expect_all_digits(x)
    elif kind_of(x) is F32:
        expect_to_fit(x, I64)
    return Scalar(to_value(x))


def extreme(name: str, a: Any, b: Any) -> Any:
    """Python's `min` or `max` of two floats, which keeps the first unless the second compares as better."""
    chosen = select(truth(b < a if name == "min" else b > a), b, a)
    return with_type(chosen, common_type(a, b)) if isinstance(chosen, Scalar) else chosen
