"""Real bytes, on the chip and off it, and the windows through which ops see them."""

from __future__ import annotations

from functools import cached_property
from math import prod
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ptokit.analysis.regions import Region, cut, merged, tile_axes
from ptokit.board.channel import Channel
from ptokit.board.edges import describe_overrun, describe_span
from ptokit.board.history import History
from ptokit.board.journal import Fault
from ptokit.board.numeric import Array, dtype_of
from ptokit.ops.layouts import folded_shape, view_axes
from ptokit.target import TILE_ALIGNMENT

if TYPE_CHECKING:
    from ptokit.analysis.regions import Axes
    from ptokit.ir.types import ScalarType, TileType

POISON = 0xFF  # NaN as any float, so that fresh bytes spoil a result visibly
_MAX_CACHED = 4096
_MAX_REPEATED_BYTES = 1 << 26


class Memory:
    """One on-chip memory of one core, or one buffer in global memory, which starts at `address`."""

    def __init__(self, space: str, name: str, data: Array, address: int = 0) -> None:
        self.space, self.name, self.data, self.address = space, name, data, address
        self.history = History()
        self.watchers = Channel(f"a write to {name}")
        self.written: Array | None = None if space == "gm" else np.zeros(data.size, bool)
        self.placements: dict[tuple[TileType, int, int, int], Placement] = {}

    @staticmethod
    def on_chip(space: str, owner: str, size: int) -> Memory:
        return Memory(space, f"{space} memory of {owner}", np.full(size, POISON, np.uint8))

    def place(self, type_: TileType, address: int, rows: int, cols: int) -> Placement:
        key = type_, address, rows, cols
        found = self.placements.get(key)
        if found is None:
            if len(self.placements) > _MAX_CACHED:
                self.placements.clear()
            found = self.placements[key] = Placement(self, *key)
        return found


class Window:
    """`rows` x `cols` elements of a memory. `array` is a live view, or None where boxes rule one out."""

    def __init__(
        self,
        memory: Memory,
        element: ScalarType,
        offset: int,
        axes: tuple[Axes, Axes],
        shape: tuple[int, int],
        origin: tuple[int, int] = (0, 0),
    ) -> None:
        self.memory, self.shape, self.element = memory, shape, element
        self.bytes = shape[0] * shape[1] * element.bytes
        self.defined = memory.written is None or not self.bytes  # every byte is known to have been written
        dtype = dtype_of(element)
        if not self.bytes:
            self.array: Array | None = np.empty([min(size, _MAX_REPEATED_BYTES) for size in shape], dtype)
            return
        down, row_axes, first_row = cut(axes[0], origin[0], shape[0])
        across, col_axes, first_col = cut(axes[1], origin[1], shape[1])
        offset += down + across
        self.region = region = Region(offset, element.bytes, row_axes + col_axes)
        if region.low < 0 or region.high > memory.data.size:
            edge = describe_overrun(offset, (row_axes, col_axes), (first_row, first_col), shape, memory.data.size)
            raise OutOfBounds(memory, region, edge)
        if self.bytes > max(memory.data.size, _MAX_REPEATED_BYTES):
            raise Fault(
                "invalid-shape",
                f"a view of {shape[0]}x{shape[1]} elements repeats the bytes of {memory.name}",
            )
        self.cell = memory.history.cell(region)
        counts, strides = zip(*[(count, stride * (count > 1)) for count, stride in row_axes + col_axes])
        self.offset = offset
        self.boxes: Array = np.ndarray(counts, dtype, memory.data, offset, strides)
        self.array = self.boxes if len(counts) == 2 else None
        self.boxed_shape = prod(counts[: len(row_axes)]), prod(counts[len(row_axes) :])
        self.inner = slice(first_row, first_row + shape[0]), slice(first_col, first_col + shape[1])

    def load(self) -> Array:
        """The elements as a 2-D array, which may be a copy."""
        return self.boxes.reshape(self.boxed_shape)[self.inner] if self.array is None else self.array

    def store(self, values: Array) -> None:
        if self.array is not None:
            self.array[...] = values
        elif self.boxed_shape == self.shape:
            self.boxes[...] = values.reshape(self.boxes.shape)
        else:
            whole = self.boxes.reshape(self.boxed_shape)
            whole[self.inner] = values
            self.boxes[...] = whole.reshape(self.boxes.shape)

    @cached_property
    def written(self) -> Array:
        """Which of the region's bytes have ever been written, as a live view."""
        assert self.memory.written is not None
        counts, strides = zip(*self.region.axes, (self.region.width, 1))
        return np.ndarray(counts, bool, self.memory.written.data, self.region.low, strides)

    def unwritten(self) -> Array:
        """For each element, whether its first byte has never been written."""
        flags: Array = np.ndarray(self.boxes.shape, bool, self.memory.written, self.offset, self.boxes.strides)
        return ~flags.reshape(self.boxed_shape)[self.inner]


class OutOfBounds(Fault):
    def __init__(self, memory: Memory, region: Region, what: str, fix: str = "") -> None:
        size = memory.data.size
        beyond = (
            f"{-region.low} bytes before the start" if region.low < 0 else f"{region.high - size} bytes past the end"
        )
        super().__init__(
            "out-of-bounds",
            f"{what} outside {memory.name}, which has {size} bytes: the access is to {region}, up to {beyond}",
            fix
            or (
                "cut the last tile's valid shape down to what remains"
                if memory.space == "gm"
                else "move or shrink the tile"
            ),
        )


class Placement:
    """A tile type at an address, with a valid shape. Immutable, so it can key a cache."""

    __slots__ = ("memory", "type", "address", "rows", "cols", "windows")

    def __init__(self, memory: Memory, type_: TileType, address: int, rows: int, cols: int) -> None:
        self.memory, self.type, self.address, self.rows, self.cols = memory, type_, address, rows, cols
        self.windows: dict[tuple[int, ...], Window] = {}

    @property
    def valid(self) -> tuple[int, int]:
        rows, cols = self.type.shape
        if not (0 <= self.rows <= rows and 0 <= self.cols <= cols):
            raise Fault(
                "invalid-shape",
                f"a tile of {rows}x{cols} has the valid shape {self.rows}x{self.cols}",
                "keep each valid size between 0 and the tile's own, and skip the op when nothing remains",
            )
        return self.rows, self.cols

    def window(self, rows: int, cols: int, row: int = 0, col: int = 0) -> Window:
        key = rows, cols, row, col
        if key not in self.windows:
            type_ = self.type
            if not (row or col):
                rows, cols = min(rows, type_.rows), min(cols, type_.cols)
            elif rows and cols and not (0 <= row <= type_.rows - rows and 0 <= col <= type_.cols - cols):
                raise Fault(
                    "out-of-bounds",
                    f"{describe_span('row', row, row + rows - 1)}, {describe_span('column', col, col + cols - 1)} "
                    f"overrun a tile of {type_.rows}x{type_.cols}",
                    "keep the offset plus the valid size within the tile",
                )
            if self.address % TILE_ALIGNMENT and rows and cols:
                raise Fault(
                    "misaligned",
                    f"a tile starts at byte {self.address} of {self.memory.name}, "
                    f"{self.address % TILE_ALIGNMENT} past a {TILE_ALIGNMENT}-byte boundary",
                    f"place it at a multiple of {TILE_ALIGNMENT}",
                )
            window = Window(self.memory, type_.element, self.address, tile_axes(type_), (rows, cols), (row, col))
            self.windows[key] = window
        return self.windows[key]


class Tile:
    """A tile variable. As in C++, ops such as `set_validshape` change it in place."""

    __slots__ = ("at",)

    def __init__(self, at: Placement) -> None:
        self.at = at


class View(NamedTuple):
    """A strided tensor in global memory. Strides count elements."""

    address: int
    element: ScalarType
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    layout: str

    @property
    def valid(self) -> tuple[int, int]:
        if min(self.shape) < 0:
            raise Fault("invalid-shape", f"a view has the sizes {list(self.shape)}", "keep every size at 0 or more")
        return folded_shape(self.layout, self.shape)


class GlobalMemory:
    """Buffers at addresses so far apart that an overrun never lands in a neighbour."""

    SPACING = 1 << 40

    def __init__(self) -> None:
        self.buffers: dict[int, Memory] = {}

    def add(self, name: str, array: Array, slot: int) -> Memory:
        self.buffers[slot] = Memory("gm", name, array.reshape(-1).view(np.uint8), slot * self.SPACING)
        return self.buffers[slot]

    def find(self, address: int) -> Memory:
        found = self.buffers.get((address + self.SPACING // 2) // self.SPACING)
        if found is None:
            what = "a null pointer" if abs(address) < self.SPACING // 2 else f"the address {address:#x}"
            raise Fault("out-of-bounds", f"{what} points into no buffer", "pass an array for this pointer")
        return found

    def window(self, view: View, rows: int, cols: int, row: int = 0, col: int = 0) -> Window:
        shape = min(rows, view.valid[0]), min(cols, view.valid[1])
        size = view.element.bytes
        memory = self.find(view.address) if all(shape) else _NOWHERE
        if view.address % size:
            raise Fault(
                "misaligned",
                f"{view.element} data start at byte {view.address - memory.address} of {memory.name}",
            )
        row_axes, col_axes = (
            merged([(view.shape[axis], view.strides[axis] * size) for axis in axes])
            for axes in view_axes(view.layout, len(view.shape))
        )
        return Window(memory, view.element, view.address - memory.address, (row_axes, col_axes), shape, (row, col))

    def word(self, address: int, element: ScalarType) -> Window:
        return self.window(View(address, element, (1,), (1,), "nd"), 1, 1)


_NOWHERE = Memory("gm", "no buffer", np.zeros(0, np.uint8))
