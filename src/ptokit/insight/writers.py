"""Who last wrote each element of a memory, and the host's names and shapes for global memory."""

from __future__ import annotations

from itertools import pairwise
from math import gcd, prod
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ptokit.board.machine.observer import Observer
from ptokit.ops.regions import Region

if TYPE_CHECKING:
    from collections.abc import Mapping

    from ptokit.board.machine.core import Core, Pipe
    from ptokit.board.machine.observer import RunningStep
    from ptokit.board.memory.spaces import Memory, View
    from ptokit.ir.nodes import Op
    from ptokit.numbers.dtypes import Array

_COARSEST = 64


class ByteNumbers:
    """A number for each byte of a memory, at first 0. One is stored for as many bytes as no access tells apart."""

    def __init__(self, size: int) -> None:
        self.unit = _COARSEST
        self.numbers: Array = np.zeros(-(-size // self.unit), np.uint32)

    def under(self, region: Region) -> Array:
        """A live view."""
        unit = gcd(self.unit, region.low, region.width, *(stride for _, stride in region.axes))
        if unit < self.unit:
            self.numbers, self.unit = self.numbers.repeat(self.unit // unit), unit
        counts, strides = zip(*region.axes, (region.width // unit, unit))
        scaled = [stride // unit * self.numbers.itemsize for stride in strides]
        return np.ndarray(counts, np.uint32, self.numbers, region.low // unit * self.numbers.itemsize, scaled)

    def at(self, offsets: Array | int) -> Array:
        found: Array = self.numbers[offsets // self.unit]
        return found


class StoreSource(NamedTuple):
    """An op that stored to global memory, the core that ran it, and the shape that it stored."""

    op: Op
    core: Core
    shape: tuple[int, int]


class Writers(Observer):
    """Follows the stores to the host's `arrays`, of which those in `shapes` have a known shape.

    Every step and scalar store has a `serial` number, which is the same in a second run.
    """

    def __init__(self, arrays: Mapping[str, Array], shapes: Mapping[str, tuple[int, ...]]) -> None:
        self.arrays, self.shapes = arrays, dict(shapes)
        self.serial = 0
        self.stores: dict[StoreSource, int] = {}  # numbered from 1
        self.by_store: dict[str, ByteNumbers] = {}
        self.by_serial: dict[str, ByteNumbers] = {}
        self._names: dict[Memory, str | None] = {}

    def name_of(self, memory: Memory) -> str | None:
        if memory not in self._names:
            start = memory.data.ctypes.data
            self._names[memory] = next((name for name, a in self.arrays.items() if a.ctypes.data == start), None)
        return self._names[memory]

    def shape_of(self, name: str) -> tuple[int, ...]:
        return self.shapes.get(name) or (self.arrays[name].size,)

    def element(self, name: str, flat: int) -> str:
        return f"{name}[{', '.join(map(str, np.unravel_index(flat, self.shape_of(name))))}]"

    def part(self, name: str, region: Region) -> str:
        """As slices, from the first element of the region to its last."""
        ends = [offset // self.arrays[name].itemsize for offset in (region.low, region.high - 1)]
        axes = [(first, last) for first, last in np.unravel_index(ends, self.shape_of(name))]
        if any(first > last for first, last in axes):
            name, axes = f"{name}.flat", [(ends[0], ends[1])]
        return f"{name}[{', '.join(f'{first}:{last + 1}' if first < last else str(first) for first, last in axes)}]"

    def viewed(self, core: Core, view: View) -> None:
        """A flat array takes its shape from the first view whose strides tile it."""
        memory = core.gm.buffers.get(view.address // core.gm.SPACING)
        name = memory and self.name_of(memory)
        if not name or len(self.shape_of(name)) > 1 or view.element.bytes != self.arrays[name].itemsize:
            return
        size = self.arrays[name].size
        strides = {stride for count, stride in zip(view.shape, view.strides) if count > 1 and 1 < stride < size}
        shape = tuple(outer // inner for outer, inner in pairwise([size, *sorted(strides, reverse=True), 1]))
        if prod(shape) == size:
            self.shapes[name] = shape

    def worked(self, pipe: Pipe, step: RunningStep, scalars: Mapping[str, Any]) -> None:
        self.serial += 1
        for _, window in step.writes:
            self._wrote(StoreSource(step.op, pipe.core, window.shape), window.memory, window.region)

    def storing(self, core: Core, op: Op, memory: Memory, offset: int, size: int) -> None:
        self.serial += 1
        self._wrote(StoreSource(op, core, (1, 1)), memory, Region(offset, size))

    def _wrote(self, store: StoreSource, memory: Memory, region: Region) -> None:
        if memory.space == "gm" and (name := self.name_of(memory)):
            number = self.stores.setdefault(store, len(self.stores) + 1)
            for marks, mark in (self.by_store, number), (self.by_serial, self.serial):
                if name not in marks:
                    marks[name] = ByteNumbers(memory.data.size)
                marks[name].under(region)[...] = mark

    def last_serial(self, name: str, flat: int) -> int:
        """0 if nothing wrote that element."""
        return int(self.by_serial[name].at(flat * self.arrays[name].itemsize)) if name in self.by_serial else 0

    def stores_of(self, name: str, flat: Array) -> dict[StoreSource | None, int]:
        """How many of these elements each store wrote last. None stands for no store."""
        if name not in self.by_store:
            return {None: flat.size}
        counts = np.bincount(self.by_store[name].at(flat * self.arrays[name].itemsize))
        return {store: int(count) for store, count in zip([None, *self.stores], counts) if count}
