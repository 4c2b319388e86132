"""What Python's own functions do when they are given run-time values."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any

from ptokit.ir.types import F32, I32, INDEX, ScalarType
from ptokit.lang import functions
from ptokit.lang.arrays import Array
from ptokit.lang.scalars import Scalar, bounds, integer, kind_of, to_value, truth
from ptokit.lang.source import Refusal
from ptokit.lang.trace import current

_MAX_BUFFERS = 16


class Range:
    """Python's `range`, as a run-time loop. With `buffers=2`, one trip's loads overlap the work of the trip before."""

    def __init__(self, start: Any, stop: Any = None, step: Any = 1, /, *, buffers: int = 1) -> None:
        start, stop = (0, start) if stop is None else (start, stop)
        self.start, self.stop, self.step = (integer(x, "an argument of range") for x in (start, stop, step))
        if bounds(self.step) == (0, 0):
            raise Refusal("the step of a range cannot be 0")
        if type(buffers) is not int or not 1 <= buffers <= _MAX_BUFFERS:
            raise Refusal(f"buffers must be a constant from 1 to {_MAX_BUFFERS}, not {buffers!r}")
        self.buffers = buffers

    def __iter__(self) -> Iterator[Any]:
        return iter(range(self.start, self.stop, self.step))

    def __reversed__(self) -> Iterator[Any]:
        return reversed(range(self.start, self.stop, self.step))


def _cast(kind: ScalarType, x: Any) -> Scalar:
    return Scalar(to_value(x, kind))


def _print(*values: Any) -> None:
    trace = current()
    for value in values:
        if isinstance(value, Array):
            trace.op("pto.tprint", src=value._read().value)
        elif isinstance(value, Scalar):
            is_float = kind_of(value) is F32
            number = to_value(value, F32 if is_float else I32)
            trace.op("pto.print", core="vector", format="%f\n" if is_float else "%d\n", scalar=number)
        else:
            raise Refusal(f"print takes only tiles and run-time numbers, or else only constants, not {value!r}")


BUILTINS: dict[object, Callable[..., Any]] = {
    min: lambda *values: reduce(functions.minimum, values[0] if len(values) == 1 else values),
    max: lambda *values: reduce(functions.maximum, values[0] if len(values) == 1 else values),
    int: partial(_cast, INDEX),
    float: partial(_cast, F32),
    bool: truth,
    len: lambda x: x.shape[0] if isinstance(x, Array) else len(x),
    divmod: lambda a, b: (a // b, a % b),
    print: _print,
}
