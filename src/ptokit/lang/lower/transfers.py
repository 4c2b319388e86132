"""Loads and stores for any strides. The hardware moves only contiguous runs, in ascending order."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ptokit.ir.nodes import Value
from ptokit.ir.types import BLOCK_BYTES, PointerType, ScalarType, TileType, ViewType, intern
from ptokit.lang.lower import buffers, gathering, multi_buffers
from ptokit.lang.lower.buffers import BOX, TileBuffer, emit, round_up
from ptokit.lang.symbolic.flow import repeat, require, unless_empty, when
from ptokit.lang.symbolic.scalars import Size, bounds, least, same, to_value
from ptokit.lang.symbolic.shapes import UNBOUNDED, is_one, most
from ptokit.lang.tracing.trace import current
from ptokit.ops.layouts import counts_halves, paired_axis

_STRIDED_RUN = 256  # elements moved at a time when each needs a block of its own on the chip
_A3_MAX_FACTOR_STRIDE = 65535  # elements: a load into the cube's memory has 16 bits for it


class Axis(NamedTuple):
    """One dimension of a tensor: `size` positions from `start`, of the `extent` that the whole tensor has."""

    start: Size
    size: Size
    stride: Size
    extent: Size

    def part(self, start: Size, size: Size) -> Axis:
        return self._replace(start=self.start + start, size=size)


SINGLE = Axis(0, 1, 1, 1)


def element_at(pointer: Value) -> ScalarType:
    assert isinstance(pointer.type, PointerType)
    return pointer.type.element


def advance(pointer: Value, offset: Size) -> Value:
    if same(offset, 0):
        return pointer
    return current().pure("pto.addptr", pointer.type, ptr=pointer, offset=to_value(offset))


def view_type(name: str, shape: list[Size], element: ScalarType) -> ViewType:
    return intern(
        ViewType(f"!pto.{name}", tuple(int(size) if isinstance(size, int) else None for size in shape), element)
    )


def whole_view(pointer: Value, shape: list[Size], strides: list[Size], layout: str | None = "nd") -> Value:
    type_ = view_type("tensor_view", shape, element_at(pointer))
    fields = {"shape": [*map(to_value, shape)], "strides": [*map(to_value, strides)]}
    return current().pure("pto.make_tensor_view", type_, ptr=pointer, layout=layout, **fields)


def partition(view: Value, starts: list[Size], sizes: list[Size]) -> Value:
    assert isinstance(view.type, ViewType)
    type_ = view_type("partition_tensor_view", sizes, view.type.element)
    fields = {"offsets": [*map(to_value, starts)], "sizes": [*map(to_value, sizes)]}
    return current().value("pto.partition_view", type_, source=view, **fields)


def view_of(pointer: Value, axes: list[Axis], layout: str | None = "nd") -> Value:
    """Parts of one tensor share its view, which lets automatic sync see that they do not overlap."""
    axes = [axis._replace(extent=axis.start + axis.size) if same(axis.extent, UNBOUNDED) else axis for axis in axes]
    if counts_halves(element_at(pointer)):  # an array's elements are pairs
        paired = paired_axis(layout or "nd", len(axes))
        axes = [
            Axis(2 * a.start, 2 * a.size, a.stride, 2 * a.extent) if i == paired else a._replace(stride=2 * a.stride)
            for i, a in enumerate(axes)
        ]
    extents = [axis.extent for axis in axes]
    whole = whole_view(pointer, extents, [axis.stride for axis in axes], layout)
    return partition(whole, [axis.start for axis in axes], [axis.size for axis in axes])


class GlobalMatrix(NamedTuple):
    """A matrix in global memory."""

    pointer: Value
    rows: Axis
    cols: Axis

    @property
    def transposed(self) -> GlobalMatrix:
        return GlobalMatrix(self.pointer, self.cols, self.rows)

    @property
    def has_runs(self) -> bool:
        """Whether one instruction can move it. Rows that are a run-time stride apart are taken to follow each other."""
        stride, width = bounds(self.rows.stride)[1], min(bounds(self.cols.extent)[0], bounds(self.cols.size)[1])
        overlaps = stride < width and not is_one(self.rows.size) and current().target.is_a3  # which takes the gap
        return (is_one(self.cols.stride) or is_one(self.cols.size)) and stride > 0 and not overlaps

    @property
    def has_only_column_runs(self) -> bool:
        return not (self.has_runs or is_one(self.rows.size)) and self.transposed.has_runs

    def view(self) -> Value:
        pointer, rows, cols = self
        if not is_one(cols.stride):
            pointer, cols = advance(pointer, cols.start * cols.stride), SINGLE
        if is_one(rows.size) and not is_one(rows.extent):
            pointer = advance(pointer, rows.start * rows.stride)
        if is_one(rows.size):
            rows = Axis(0, 1, cols.size if same(cols.extent, UNBOUNDED) else cols.extent, 1)
        return view_of(pointer, [rows, cols])


Move = Callable[[GlobalMatrix, TileBuffer], None]
SpacedMove = Callable[[GlobalMatrix, TileBuffer, bool], None]


def _load_runs(region: GlobalMatrix, buffer: TileBuffer) -> None:
    unless_empty(buffer.rows, buffer.cols, lambda: emit("tload", src=region.view(), dst=buffer))


def _by_rows(region: GlobalMatrix, buffer: TileBuffer, move: Move, move_spaced: SpacedMove) -> None:
    """Row by row. `move_spaced` gets a run as an ascending column, and whether the run itself descends."""
    rows, cols = region.rows, region.cols

    def row_at(row: Size) -> None:
        pointer = advance(region.pointer, (rows.start + row) * rows.stride)

        def run_at(col: Size) -> None:
            part = cols.part(col, least(_STRIDED_RUN, cols.size - col))
            window = buffer.window(row, col, 1, part.size)

            def descending() -> None:
                last = advance(pointer, (part.start + part.size - 1) * part.stride)
                move_spaced(GlobalMatrix(last, Axis(0, part.size, -part.stride, part.size), SINGLE), window, True)

            when(cols.stride >= 0, lambda: move_spaced(GlobalMatrix(pointer, part, SINGLE), window, False), descending)

        when(
            cols.stride == 1,
            lambda: move(GlobalMatrix(pointer, SINGLE, cols._replace(stride=1)), buffer.window(row, 0, 1, buffer.cols)),
            lambda: repeat(cols.size, _STRIDED_RUN, run_at),
        )

    repeat(rows.size, 1, row_at)


def _move_column(column: GlobalMatrix, staged: TileBuffer, move: Move, adds: bool = False) -> None:
    """A stride of 0 is beyond A3's transfers, and within one transfer nothing says that all are added."""

    def move_one(row: Size) -> None:
        move(GlobalMatrix(column.pointer, SINGLE, SINGLE), staged.row(row))

    is_repeated = (adds or current().target.is_a3) and not is_one(staged.rows) and column.rows.stride == 0
    when(is_repeated, lambda: repeat(staged.rows, 1, move_one), lambda: move(column, staged))


def _load_spaced(column: GlobalMatrix, row: TileBuffer, descends: bool) -> None:
    staged = buffers.narrow(row.cols, row.element)
    _move_column(column, staged, _load_runs)
    if descends:
        buffers.copy(gathering.reverse(buffers.transpose(staged)), row)
    else:
        buffers.transpose(staged, row)


def load(region: GlobalMatrix) -> TileBuffer:
    rows, cols, element = region.rows.size, region.cols.size, element_at(region.pointer)
    if region.has_only_column_runs:
        return buffers.transpose(load(region.transposed))
    return load_into(region, multi_buffers.for_load(buffers.vec_type(rows, cols, element), rows, cols))


def load_into(region: GlobalMatrix, buffer: TileBuffer) -> TileBuffer:
    if region.has_runs:
        _load_runs(region, buffer)
    elif region.has_only_column_runs:
        buffers.transpose(load(region.transposed), buffer)
    else:
        _by_rows(region, buffer, _load_runs, _load_spaced)
    return buffer


def store(buffer: TileBuffer, region: GlobalMatrix, add: bool = False) -> None:
    def store_runs(region: GlobalMatrix, buffer: TileBuffer) -> None:
        atomic = "atomic_add" if add else None
        unless_empty(buffer.rows, buffer.cols, lambda: emit("tstore", src=buffer, dst=region.view(), atomicType=atomic))

    def store_spaced(column: GlobalMatrix, row: TileBuffer, descends: bool) -> None:
        ascending = gathering.reverse(row) if descends else row
        pitch = BOX if current().target.is_a3 else 1  # into shorter rows, A3 transposes on the scalar pipe
        _move_column(
            column, buffers.transpose(ascending, buffers.narrow(row.cols, row.element, pitch)), store_runs, add
        )

    if region.has_runs:
        store_runs(region, buffer)
    elif region.has_only_column_runs:
        store_runs(region.transposed, buffers.transpose(buffer))
    else:
        _by_rows(region, buffer, store_runs, store_spaced)


def boxed_type(space: str, rows: Size, cols: Size, element: ScalarType, layout: str = "NZ") -> TileType:
    """Both sides are whole boxes either way round, so that a tile has one shape in all the cube's memories."""
    unit = max(BOX, BLOCK_BYTES // element.bytes)
    blayout, slayout = ({"N": "col_major", "Z": "row_major"}[letter] for letter in layout)
    shape = round_up(most(rows), unit), round_up(most(cols), unit)
    return intern(TileType(space, *shape, element, None, None, blayout, slayout))


def load_factor(region: GlobalMatrix) -> TileBuffer:
    """Into the cube's memory, from a region that has runs one way or the other."""
    rows, cols, element = region.rows.size, region.cols.size, element_at(region.pointer)
    if current().target.is_a3:
        stride = (region.rows if region.has_runs else region.cols).stride
        reason = f"on A3 a factor's stride is at most {_A3_MAX_FACTOR_STRIDE}; copy it to a narrower array first"
        require(stride <= _A3_MAX_FACTOR_STRIDE, reason, "cube")
    buffer = multi_buffers.for_load(
        boxed_type("mat", rows, cols, element, "NZ" if region.has_runs else "ZN"), rows, cols
    )
    if region.has_runs:
        _load_runs(region, buffer)
    else:
        axes = [region.rows, region.cols]
        unless_empty(rows, cols, lambda: emit("tload", src=view_of(region.pointer, axes, "dn"), dst=buffer))
    return buffer
