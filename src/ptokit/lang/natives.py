"""What Python's own functions do when they are given run-time values."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial, reduce
from itertools import zip_longest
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
    """A tile starts a line of its own."""
    trace = current()
    for value, following in zip_longest(values, values[1:]):
        if isinstance(value, Array):
            trace.op("pto.tprint", src=value._read().value)
            continue
        if not isinstance(value, Scalar):  # the op takes a number even if its format does not
            text, number = str(value).replace("%", "%%"), to_value(0, I32)
        elif kind_of(value) is F32:
            text, number = "%f", to_value(value, F32)
        else:
            text, number = "%d", to_value(value, I32)
        end = "\n" if following is None or isinstance(following, Array) else " "
        trace.op("pto.print", core="vector", format=text + end, scalar=number)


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
