"""Records the launches of a call, and lays them out as one case."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ptokit.blas.checks import leaves
from ptokit.blas.constants import ELEMENTS, Status
from ptokit.blas.handle import Handle, Launch
from ptokit.blas.pointers import Distances
from ptokit.blas.suite.tolerances import MIXED
from ptokit.board.arguments import RuntimeArgument
from ptokit.board.from_ir.kernel import find_entries, parameters
from ptokit.cases.arrays import pack_npz
from ptokit.cases.schema import Case
from ptokit.numbers.dtypes import Array, dtype_of
from ptokit.ops.shared.rules import element
from ptokit.output import write_output
from ptokit.target import CACHE_LINE

if TYPE_CHECKING:
    import os

    from ptokit.findings.finding import Report
    from ptokit.ir.nodes import Value
    from ptokit.lang.kernels import Built

_TOLERANCES = {ELEMENTS[type_]: {"rtol": limits[0], "atol": limits[1]} for type_, limits in MIXED.items()}


def _bytes(array: Array) -> Array:
    return array.reshape(-1, order="A").view(np.uint8)


@dataclass
class _Stretch:
    """Host memory that arrays cover without a break, and where in which of the case's buffers it goes."""

    start: int
    stop: int
    buffer: str = ""
    offset: int = 0


class Recording:
    """Stands between a handle and its device. It keeps what each array held when a kernel first got it."""

    def __init__(self, handle: Handle) -> None:
        self._device, handle._device = handle._device, self._record
        self.launches: list[Launch] = []
        self._first: dict[tuple[int, int], tuple[Array, Array]] = {}

    def _record(self, launch: Launch) -> Report:
        self.launches.append(launch)
        for _, array, _ in _arrays(launch):
            if (key := (array.ctypes.data, array.nbytes)) not in self._first:
                self._first[key] = array, array.copy()
        return self._device(launch)

    def take(self) -> Call:
        """What has been recorded since the last time."""
        call, self.launches, self._first = Call(self.launches, list(self._first.values())), [], {}
        return call


def _parameters(program: Built) -> list[Value]:
    return parameters(find_entries(program._translation, None))


def _arrays(launch: Launch) -> Iterator[tuple[str, Array, bool]]:
    """Each array with its parameter's name, and whether it is one of an array of pointers."""
    for parameter, argument in zip(_parameters(launch.program), launch.arguments):
        if isinstance(argument, Distances):
            yield from ((f"batch_{array.dtype}", array, True) for array in argument.arrays)
        elif isinstance(argument, np.ndarray):
            yield parameter.name, argument, False


class Call:
    """Arrays that overlap share a buffer, and so do those that a kernel finds by their distances."""

    def __init__(self, launches: list[Launch], first: list[tuple[Array, Array]]) -> None:
        self.launches, self._first = launches, first
        self._stretches: list[_Stretch] = []
        for start, size in sorted((array.ctypes.data, array.nbytes) for array, _ in first):
            if self._stretches and start < self._stretches[-1].stop:
                self._stretches[-1].stop = max(self._stretches[-1].stop, start + size)
            else:
                self._stretches.append(_Stretch(start, start + size))
        self._sizes, uses = Counter[str](), Counter[str]()
        found = (item for launch in launches for item in _arrays(launch))
        for name, array, is_listed in sorted(found, key=lambda item: not item[2]):
            if not (stretch := self._stretch(array)).buffer:
                uses[name] += not is_listed
                stretch.buffer = name + f".{uses[name]}" * (uses[name] > 1)
                stretch.offset = self._sizes[stretch.buffer] + -self._sizes[stretch.buffer] % CACHE_LINE
                self._sizes[stretch.buffer] = stretch.offset + stretch.stop - stretch.start

    def _stretch(self, array: Array) -> _Stretch:
        return self._stretches[bisect_right(self._stretches, array.ctypes.data, key=lambda item: item.start) - 1]

    def _place(self, array: Array) -> tuple[str, int]:
        """The buffer, and the byte in it."""
        stretch = self._stretch(array)
        return stretch.buffer, stretch.offset + array.ctypes.data - stretch.start

    def _part(self, buffers: Mapping[str, Array], array: Array) -> Array:
        name, start = self._place(array)
        return _bytes(buffers[name])[start : start + array.nbytes]

    def files(self, stem: str, compared: Sequence[Array]) -> dict[str, bytes]:
        """The case, by file name. What the `compared` arrays hold now is its golden."""
        before, after = ({name: np.zeros(size, np.uint8) for name, size in self._sizes.items()} for _ in range(2))
        for array, first in reversed(self._first):
            self._part(before, array)[:], self._part(after, array)[:] = _bytes(first), _bytes(array)
        programs = dict.fromkeys(launch.program for launch in self.launches)
        names = {program: stem + f"_{i}" * (len(programs) > 1) for i, program in enumerate(programs)}
        steps = [self._step(launch, f"{names[launch.program]}.pto", before) for launch in self.launches]
        keys = {"version": 1, "arch": next(iter(programs))._compiled.target.name, "flags": ["--enable-insert-sync"]}
        keys |= steps[0] if len(steps) == 1 else {"steps": steps}
        elements = Case.of(keys).elements
        outputs = dict.fromkeys(
            stretch.buffer
            for array in compared
            for start in [array.ctypes.data]
            for stretch in self._stretches
            if stretch.start < start + array.nbytes and start < stretch.stop
        )
        keys["outputs"] = [{"buffer": name, **_TOLERANCES.get(elements[name].name, {})} for name in outputs]
        arrays = {name: content.view(dtype_of(elements[name])) for name, content in before.items()}
        arrays |= {f"golden_{name}": after[name].view(arrays[name].dtype) for name in outputs}
        texts = {f"{stem}.json": Case.of(keys | {"golden": "virtual"}).to_json()}
        for program, name in names.items():
            texts |= {f"{name}.pto": program.pto, f"{name}.cpp": program.cpp}
        return {name: text.encode() for name, text in texts.items()} | {f"{stem}.npz": pack_npz(arrays)}

    def _step(self, launch: Launch, kernel: str, buffers: dict[str, Array]) -> dict[str, Any]:
        """Its tables of distances are added to `buffers`."""
        listed: list[dict[str, Any]] = []
        for parameter, argument in zip(_parameters(launch.program), launch.arguments):
            type_ = element(parameter)
            if isinstance(argument, Distances):
                starts = np.array([self._place(array)[1] for array in argument.arrays], np.int64)
                buffers[name := f"distances.{len(buffers)}"] = (starts - starts[0]) // argument.arrays[0].itemsize
                listed.append({"buffer": name, "dtype": type_.name})
            elif isinstance(argument, np.ndarray):
                name, start = self._place(argument)
                listed.append(
                    {"buffer": name, "dtype": type_.name} | ({"offset": start // type_.bytes} if start else {})
                )
            elif isinstance(argument, RuntimeArgument):
                listed.append({"runtime": argument.value})
            else:
                listed.append({"scalar": float(argument) if type_.is_float else int(argument)})
        entries = [entry.attr("sym_name") for entry in find_entries(launch.program._translation, None)]
        entry = entries if len(entries) > 1 else entries[0]
        return {"kernel": kernel, "entry": entry, "block_dim": launch.blocks, "args": listed}

    def read_back(self, buffers: Mapping[str, Array]) -> None:
        """Gives the call's arrays what a run of its case has left."""
        for array, _ in self._first:
            _bytes(array)[:] = self._part(buffers, array)


def export(path: str | os.PathLike[str], routine: Callable[..., Status], *arguments: Any, arch: str = "a3") -> None:
    """Makes a call, less its handle, and writes it as the case `path`, with its arrays, kernels and C++ beside it."""
    handle, path = Handle(arch), Path(path)
    recording = Recording(handle)
    if (status := routine(handle, *arguments)) != Status.SUCCESS:
        raise ValueError(f"{status.name}: {handle.reason}")
    if not recording.launches:
        raise ValueError("this call launches no kernel")
    arrays = [item for item in leaves(arguments) if isinstance(item, np.ndarray)]
    path.parent.mkdir(parents=True, exist_ok=True)
    for name, content in recording.take().files(path.name.removesuffix(".json"), arrays).items():
        write_output(path.with_name(name), content)
