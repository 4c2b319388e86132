"""Records the launches of a call, and lays them out as one case."""

from __future__ import annotations

import os
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ptokit.blas.checks import leaves
from ptokit.blas.constants import ELEMENTS, Status
from ptokit.blas.handle import Handle, KernelLaunch
from ptokit.blas.pointers import Distances
from ptokit.blas.suite.tolerances import MIXED
from ptokit.board.from_ir.kernel import find_entries, parameters
from ptokit.cases.save import case_files, entry_of, scalar_argument, write_files
from ptokit.cases.schema import Argument, Case, CaseStep, Output
from ptokit.numbers.dtypes import Array, dtype_of
from ptokit.ops.shared.rules import element
from ptokit.target import CACHE_LINE

if TYPE_CHECKING:
    from ptokit.findings.finding import Report
    from ptokit.ir.nodes import Value
    from ptokit.lang.kernels import KernelProgram

_TOLERANCES = {ELEMENTS[type_]: {"rtol": limits[0], "atol": limits[1]} for type_, limits in MIXED.items()}


def _bytes(array: Array) -> Array:
    return array.reshape(-1, order="A").view(np.uint8)


@dataclass
class _HostSpan:
    """Host memory that arrays cover without a break, and where in which of the case's buffers it goes."""

    start: int
    stop: int
    buffer: str = ""
    offset: int = 0


class Recording:
    """A record of a handle's launches, and of what each array held when a kernel first got it."""

    def __init__(self, handle: Handle) -> None:
        self._device, handle._device = handle._device, self._record
        self.launches: list[KernelLaunch] = []
        self._first: dict[tuple[int, int], tuple[Array, Array]] = {}

    def _record(self, launch: KernelLaunch) -> Report:
        self.launches.append(launch)
        for _, array, _ in _arrays(launch):
            if (key := (array.ctypes.data, array.nbytes)) not in self._first:
                self._first[key] = array, array.copy()
        return self._device(launch)

    def take(self) -> RecordedCall:
        """What has been recorded since the last time."""
        call, self.launches, self._first = RecordedCall(self.launches, list(self._first.values())), [], {}
        return call


def _parameters(program: KernelProgram) -> list[Value]:
    return parameters(find_entries(program._translation, None))


def _arrays(launch: KernelLaunch) -> Iterator[tuple[str, Array, bool]]:
    """Each array with its parameter's name, and whether it is one of an array of pointers."""
    for parameter, argument in zip(_parameters(launch.program), launch.arguments):
        if isinstance(argument, Distances):
            yield from ((f"batch_{array.dtype}", array, True) for array in argument.arrays)
        elif isinstance(argument, np.ndarray):
            yield parameter.name, argument, False


class RecordedCall:
    """The launches of one call of a routine, with its arrays laid out as the buffers of a case.

    Arrays that overlap share a buffer, and so do those that a kernel finds by their distances.
    """

    def __init__(self, launches: list[KernelLaunch], first: list[tuple[Array, Array]]) -> None:
        self.launches, self._first = launches, first
        self._spans: list[_HostSpan] = []
        for start, size in sorted((array.ctypes.data, array.nbytes) for array, _ in first):
            if self._spans and start < self._spans[-1].stop:
                self._spans[-1].stop = max(self._spans[-1].stop, start + size)
            else:
                self._spans.append(_HostSpan(start, start + size))
        self._sizes, uses = Counter[str](), Counter[str]()
        found = (item for launch in launches for item in _arrays(launch))
        for name, array, is_listed in sorted(found, key=lambda item: not item[2]):
            if not (span := self._span(array)).buffer:
                if not is_listed:
                    uses[name] += 1
                span.buffer = f"{name}.{uses[name]}" if uses[name] > 1 else name
                span.offset = self._sizes[span.buffer] + -self._sizes[span.buffer] % CACHE_LINE
                self._sizes[span.buffer] = span.offset + span.stop - span.start

    def _span(self, array: Array) -> _HostSpan:
        return self._spans[bisect_right(self._spans, array.ctypes.data, key=lambda item: item.start) - 1]

    def _place(self, array: Array) -> tuple[str, int]:
        """The buffer, and the byte in it."""
        span = self._span(array)
        return span.buffer, span.offset + array.ctypes.data - span.start

    def _part(self, buffers: Mapping[str, Array], array: Array) -> Array:
        name, start = self._place(array)
        return _bytes(buffers[name])[start : start + array.nbytes]

    def files(self, path: str, compared: Sequence[Array]) -> dict[str, bytes]:
        """The files of the case `path`. What the `compared` arrays hold now is its golden."""
        before, after = ({name: np.zeros(size, np.uint8) for name, size in self._sizes.items()} for _ in range(2))
        for array, first in reversed(self._first):
            self._part(before, array)[:], self._part(after, array)[:] = _bytes(first), _bytes(array)
        programs, stem = dict.fromkeys(launch.program for launch in self.launches), Path(path).stem
        names = {program: f"{stem}_{i}" if len(programs) > 1 else stem for i, program in enumerate(programs)}
        steps = [self._step(launch, f"{names[launch.program]}.pto", before) for launch in self.launches]
        keys = steps[0] if len(steps) == 1 else {"steps": [CaseStep(**step) for step in steps]}
        arch = next(iter(programs))._compiled.target.name
        case = Case(arch=arch, flags=["--enable-insert-sync"], golden="virtual", **keys)
        elements = case.elements
        outputs = dict.fromkeys(
            span.buffer
            for array in compared
            for start in [array.ctypes.data]
            for span in self._spans
            if span.start < start + array.nbytes and start < span.stop
        )
        case.outputs = [Output(buffer=name, **_TOLERANCES.get(elements[name].name, {})) for name in outputs]
        buffers = {name: content.view(dtype_of(elements[name])) for name, content in before.items()}
        goldens = {name: after[name].view(buffers[name].dtype) for name in outputs}
        kernels: dict[str, bytes] = {}
        for program, name in names.items():
            kernels |= {f"{name}.pto": program.pto.encode(), f"{name}.cpp": program.cpp.encode()}
        return case_files(path, case, buffers, goldens, kernels)

    def _step(self, launch: KernelLaunch, kernel: str, buffers: dict[str, Array]) -> dict[str, Any]:
        """Its tables of distances are added to `buffers`."""
        listed = []
        for parameter, argument in zip(_parameters(launch.program), launch.arguments):
            type_ = element(parameter)
            if isinstance(argument, Distances):
                starts = np.array([self._place(array)[1] for array in argument.arrays], np.int64)
                buffers[name := f"distances.{len(buffers)}"] = (starts - starts[0]) // argument.arrays[0].itemsize
                listed.append(Argument(buffer=name, dtype=type_.name))
            elif isinstance(argument, np.ndarray):
                name, start = self._place(argument)
                listed.append(Argument(buffer=name, dtype=type_.name, offset=start // type_.bytes))
            else:
                listed.append(scalar_argument(argument, type_))
        entry = entry_of(find_entries(launch.program._translation, None))
        return {"kernel": kernel, "entry": entry, "block_dim": int(launch.blocks), "args": listed}

    def read_back(self, buffers: Mapping[str, Array]) -> None:
        """Gives the call's arrays what a run of its case has left."""
        for array, _ in self._first:
            _bytes(array)[:] = self._part(buffers, array)


def export(path: str | os.PathLike[str], routine: Callable[..., Status], *arguments: Any, arch: str = "a3") -> None:
    """Makes a call, less its handle, and writes it as the case `path`, with its arrays, kernels and C++ beside it."""
    handle = Handle(arch)
    recording = Recording(handle)
    if (status := routine(handle, *arguments)) != Status.SUCCESS:
        raise ValueError(f"{status.name}: {handle.reason}")
    if not recording.launches:
        raise ValueError("this call launches no kernel")
    arrays = [item for item in leaves(arguments) if isinstance(item, np.ndarray)]
    write_files(recording.take().files(os.fspath(path).removesuffix(".json") + ".json", arrays))
