"""The handle that every routine takes, and how a routine turns a bad argument into the vendor's status."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from inspect import signature
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec

import numpy as np

from ptokit.blas.checks import Refused, TooShort, integer, require, require_apart_or_nested
from ptokit.blas.constants import FP4, FP8, DataType, Status
from ptokit.blas.pointers import Distances, with_tables
from ptokit.board.host import Board
from ptokit.findings.finding import Finding, Report
from ptokit.lang import cdiv
from ptokit.numbers.dtypes import Array
from ptokit.target import CACHE_LINE, find_target

if TYPE_CHECKING:
    from ptokit.lang.kernels import Kernel, KernelProgram

P = ParamSpec("P")

MAX_WORKSPACE_BYTES = 2 << 30


@dataclass(frozen=True)
class KernelLaunch:
    """A compiled kernel with its arguments and its number of blocks."""

    program: KernelProgram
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
        # Replaced to record launches, or to run them elsewhere.
        self._device: Callable[[KernelLaunch], Report] = KernelLaunch.run
        self._lent: Array | None = None  # the caller's own workspace, as bytes
        self._stream: object = None
        self._is_destroyed = False
        self._begin()

    def _begin(self) -> None:
        self.cycles = self._lent_used = 0
        self.findings: list[Finding] = []
        self.reason = ""
        self._was_too_short = False

    def _launch(self, kernel: Kernel, /, *arguments: Any, blocks: int = 1, **constants: Any) -> None:
        """Runs a kernel to its end. A complex array is passed as its floats."""
        values = [*map(_as_passed, arguments)]
        tables = {id(value): given for value, given in zip(values, arguments) if isinstance(given, Distances)}
        program, passed = kernel._prepare(values, constants, self.arch)
        passed = [tables.get(id(value), value) for value in passed] + program._hidden(blocks, {})
        try:
            report = self._device(KernelLaunch(program, tuple(passed), blocks))
        except ValueError as problem:  # more arrays than a board holds, or a part of one that ends within another
            raise Refused(Status.INVALID_VALUE, str(problem)) from problem
        self.cycles += report.cycles
        self.findings += report.findings
        if error := next((finding for finding in report.findings if finding.severity == "error"), None):
            raise Refused(Status.EXECUTION_FAILED, str(error))

    def _require_types(self, *types: DataType) -> None:
        for type_ in types:
            has_it = self._target.is_a5 or type_ not in (*FP8, FP4)
            require(has_it, f"{self.arch.upper()} has no {type_.name}", Status.ARCH_MISMATCH)

    def _blocks(self, jobs: int) -> int:
        """The fewest vector cores that finish so many equal jobs as soon as all the cores would."""
        return int(cdiv(jobs, cdiv(jobs, self._target.vector_cores)))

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
    """Gives a function the vendor's interface: it returns a status and raises nothing for a bad argument.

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
                require_apart_or_nested(bound.args)
                body(*bound.args, **bound.kwargs)
            except Refused as refusal:
                handle.reason, handle._was_too_short = str(refusal), isinstance(refusal, TooShort)
                return refusal.status
            return Status.SUCCESS

        return call

    return decorate
