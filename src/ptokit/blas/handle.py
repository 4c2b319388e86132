"""The handle that every routine takes, and how a routine turns a bad argument into the vendor's status."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import wraps
from inspect import signature
from numbers import Complex, Integral
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

import numpy as np

from ptokit.analysis.findings import Finding, Report
from ptokit.blas.constants import DataType, Status
from ptokit.blas.pointers import Distances, with_tables
from ptokit.board.host import Board
from ptokit.board.numeric import Array
from ptokit.target import CACHE_LINE, find_target

if TYPE_CHECKING:
    from ptokit.lang.kernels import Built, Kernel

P = ParamSpec("P")
E = TypeVar("E", bound=IntEnum)

MAX_WORKSPACE_BYTES = 2 << 30


class Refused(Exception):
    """Ends a routine with a status. A routine makes all of its checks before it launches anything."""

    def __init__(self, status: Status, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class MissingType(Refused):
    """The call is valid, but this chip has no such type."""

    def __init__(self, handle: Handle, type_: DataType) -> None:
        super().__init__(Status.ARCH_MISMATCH, f"{handle.arch.upper()} has no {type_.name}")


@dataclass(frozen=True)
class Launch:
    program: Built
    arguments: tuple[Any, ...]
    blocks: int

    def run(self) -> Report:
        board = Board()
        board.launch(self.program, *with_tables(board, self.arguments), blocks=self.blocks)
        return board.run()


class Handle:
    """One virtual device. After a call, `cycles` and `findings` are that call's, and `reason` says why it failed."""

    def __init__(self, arch: str = "a3") -> None:
        self._target = find_target(arch)
        self.arch = self._target.name
        self._device: Callable[[Launch], Report] = Launch.run  # replaced to record launches, or to run them elsewhere
        self._lent: Array | None = None  # the caller's own workspace, as bytes
        self._stream: object = None
        self._is_destroyed = False
        self._begin()

    def _begin(self) -> None:
        self.cycles = self._lent_used = 0
        self.findings: list[Finding] = []
        self.reason = ""

    def _launch(self, kernel: Kernel, /, *arguments: Any, blocks: int = 1, **constants: Any) -> None:
        """Runs a kernel to its end. A complex array is passed as its floats."""
        values = [*map(_as_passed, arguments)]
        tables = {id(value): given for value, given in zip(values, arguments) if isinstance(given, Distances)}
        program, passed = kernel._prepare(values, constants, self.arch)
        passed = [tables.get(id(value), value) for value in passed] + program._hidden(blocks, {})
        try:
            report = self._device(Launch(program, tuple(passed), blocks))
        except ValueError as problem:  # arrays that partly overlap
            raise Refused(Status.INVALID_VALUE, str(problem)) from problem
        self.cycles += report.cycles
        self.findings += report.findings
        if error := next((finding for finding in report.findings if finding.severity == "error"), None):
            raise Refused(Status.EXECUTION_FAILED, str(error))

    def _workspace(self, size: int, type_: DataType = DataType.FP32) -> Array:
        """Zeroed device memory for the length of a call."""
        start = self._lent_used + -self._lent_used % CACHE_LINE if self._lent is not None else 0
        stop, room = start + size * type_.dtype.itemsize, MAX_WORKSPACE_BYTES if self._lent is None else self._lent.size
        require(stop <= room, f"the call needs {stop} bytes of workspace or more, and has {room}", Status.ALLOC_FAILED)
        if self._lent is None:
            return np.zeros(size, type_.dtype)
        self._lent[start:stop], self._lent_used = 0, stop
        return self._lent[start:stop].view(type_.dtype)


def _as_passed(argument: Any) -> Any:
    if isinstance(argument, Distances):
        return np.zeros(len(argument.arrays), np.int64)
    return argument.view(np.float32) if isinstance(argument, np.ndarray) and argument.dtype.kind == "c" else argument


def routine(
    no_handle: Status = Status.HANDLE_IS_NULLPTR,
) -> Callable[[Callable[Concatenate[Handle, P], None]], Callable[Concatenate[Handle | None, P], Status]]:
    """Gives a function the vendor's face: it returns a status and raises nothing for a bad argument.

    A parameter that is annotated `int` gets a Python integer. Routines share work through plain functions and
    never call each other, since each call starts afresh.
    """

    def decorate(body: Callable[Concatenate[Handle, P], None]) -> Callable[Concatenate[Handle | None, P], Status]:
        parameters = signature(body)
        integers = [name for name, parameter in parameters.parameters.items() if parameter.annotation in (int, "int")]

        @wraps(body)
        def call(handle: Handle | None, /, *arguments: P.args, **keywords: P.kwargs) -> Status:
            bound = parameters.bind(handle, *arguments, **keywords)
            if not isinstance(handle, Handle):
                return no_handle
            bound.apply_defaults()
            handle._begin()
            try:
                require(not handle._is_destroyed, "the handle has been destroyed", Status.NOT_INITIALIZED)
                bound.arguments |= {name: integer(bound.arguments[name], name) for name in integers}
                body(*bound.args, **bound.kwargs)
            except Refused as refusal:
                handle.reason = str(refusal)
                return refusal.status
            return Status.SUCCESS

        return call

    return decorate


def integer(value: Any, name: str) -> int:
    require(isinstance(value, Integral), f"{name} is {value!r}, not an integer")
    require(int(value).bit_length() < 64, f"{name} does not fit in 64 bits")
    return value if isinstance(value, int) else int(value)


def require(holds: object, reason: str, status: Status = Status.INVALID_VALUE) -> None:
    if not holds:
        raise Refused(status, reason)


def member(kind: type[E], value: int, name: str, status: Status = Status.INVALID_VALUE) -> E:
    require(value in list(kind), f"{name} is {value!r}, which is no {kind.__name__}", status)
    return kind(value)


def scalar(value: Any, name: str) -> float:
    """A real number, given as itself or as a one-item array, and rounded to fp32."""
    number = complex_scalar(value, name)
    require(not number.imag, f"{name} is {number}, not a real number")
    return number.real


def complex_scalar(value: Any, name: str) -> complex:
    require(value is not None, f"{name} is null")
    if isinstance(value, np.ndarray | np.generic) and value.size == 1:
        value = value.item()
    require(isinstance(value, Complex), f"{name} is not a number or a one-item array")
    require(not isinstance(value, int) or value.bit_length() <= 128, f"{name} is too large for fp32")
    with np.errstate(over="ignore"):
        return complex(np.complex64(complex(value)))


def buffer(array: Any, name: str, size: int, type_: DataType = DataType.FP32) -> Array:
    """A device pointer: an array of at least `size` items that are contiguous in memory, seen flat."""
    require(isinstance(array, np.ndarray), f"{name} is {'null' if array is None else 'not an array'}")
    require(array.dtype == type_.dtype, f"{name} holds {array.dtype}, not {type_.dtype}")
    require(array.flags.c_contiguous or array.flags.f_contiguous, f"{name} is not contiguous")
    require(array.flags.writeable, f"{name} is read-only, and device memory never is; pass a copy")
    require(array.size >= size, f"{name} has {array.size} items, and the call reaches {size}")
    flat: Array = array.reshape(-1, order="A")
    return flat


def buffers(arrays: Any, name: str, count: int, size: int, type_: DataType = DataType.FP32) -> list[Array]:
    """The first `count` of an array of device pointers."""
    return [buffer(array, f"{name}[{i}]", size, type_) for i, array in enumerate(listed(arrays, name, count))]


def listed(items: Any, name: str, count: int) -> list[Any]:
    """The first `count` items of an array on the host."""
    require(items is not None, f"{name} is null")
    require(isinstance(items, list | tuple) or (isinstance(items, np.ndarray) and items.ndim), f"{name} is not a list")
    require(len(items) >= count, f"{name} has {len(items)} items, and the call reaches {count}")
    return list(items[:count])


def leaves(items: Any) -> Iterator[Any]:
    """A call's arguments, with each array of pointers replaced by its items."""
    for item in items:
        yield from leaves(item) if isinstance(item, list | tuple) else [item]


def vector_span(n: int, increment: int) -> int:
    return (n - 1) * abs(increment) + 1 if n > 0 else 0


def matrix_span(rows: int, cols: int, leading: int) -> int:
    """Of a column-major matrix."""
    return (cols - 1) * leading + rows if rows > 0 and cols > 0 else 0
