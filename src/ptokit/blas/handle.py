"""The handle that every routine takes, and how a routine turns a bad argument into the vendor's status."""

from __future__ import annotations

from collections.abc import Callable
from enum import IntEnum
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np

from ptokit.analysis.findings import Finding
from ptokit.blas.constants import DataType, Status
from ptokit.board.numeric import Array
from ptokit.target import find_target

P = ParamSpec("P")
E = TypeVar("E", bound=IntEnum)


class Refused(Exception):
    """Ends a routine with a status. A routine makes all of its checks before it launches anything."""

    def __init__(self, status: Status, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class MissingType(Refused):
    """The call is valid, but this chip has no such type."""

    def __init__(self, handle: Handle, type_: DataType) -> None:
        super().__init__(Status.ARCH_MISMATCH, f"{handle.arch.upper()} has no {type_.name}")


class Handle:
    """One virtual device. After a call, `cycles` and `findings` are that call's, and `reason` says why it failed."""

    def __init__(self, arch: str = "a3") -> None:
        self._target = find_target(arch)
        self.arch = self._target.name
        self._begin()

    def _begin(self) -> None:
        self.cycles = 0
        self.findings: list[Finding] = []
        self.reason = ""


def routine(
    no_handle: Status = Status.HANDLE_IS_NULLPTR,
) -> Callable[[Callable[Concatenate[Handle, P], None]], Callable[Concatenate[Handle | None, P], Status]]:
    """Gives a function the vendor's face: it returns a status and raises nothing for a bad argument.

    Routines share work through plain functions and never call each other, since each call starts afresh.
    """

    def decorate(body: Callable[Concatenate[Handle, P], None]) -> Callable[Concatenate[Handle | None, P], Status]:
        @wraps(body)
        def call(handle: Handle | None, /, *arguments: P.args, **keywords: P.kwargs) -> Status:
            if handle is None:
                return no_handle
            handle._begin()
            try:
                body(handle, *arguments, **keywords)
            except Refused as refusal:
                handle.reason = str(refusal)
                return refusal.status
            return Status.SUCCESS

        return call

    return decorate


def require(holds: object, reason: str, status: Status = Status.INVALID_VALUE) -> None:
    if not holds:
        raise Refused(status, reason)


def member(kind: type[E], value: int, name: str, status: Status = Status.INVALID_VALUE) -> E:
    require(value in list(kind), f"{name} is {value!r}, which is no {kind.__name__}", status)
    return kind(value)


def buffer(array: Any, name: str, size: int, type_: DataType = DataType.FP32) -> Array:
    """A device pointer: an array of at least `size` items that are contiguous in memory, seen flat."""
    require(isinstance(array, np.ndarray), f"{name} is {'null' if array is None else 'not an array'}")
    require(array.dtype == type_.dtype, f"{name} holds {array.dtype}, not {type_.dtype}")
    require(array.flags.c_contiguous or array.flags.f_contiguous, f"{name} is not contiguous")
    require(array.size >= size, f"{name} has {array.size} items, and the call reaches {size}")
    flat: Array = array.reshape(-1, order="A")
    return flat


def vector_span(n: int, increment: int) -> int:
    return (n - 1) * abs(increment) + 1 if n > 0 else 0


def matrix_span(rows: int, cols: int, leading: int) -> int:
    """Of a column-major matrix."""
    return (cols - 1) * leading + rows if rows > 0 and cols > 0 else 0
