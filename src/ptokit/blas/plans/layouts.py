"""How the Lt routines describe a matrix, and the ways between any such matrix and a plain one."""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

import numpy as np

from ptokit.blas.checks import buffer, has_entries, integer, matrix_span, member, require
from ptokit.blas.constants import FP4, INTEGERS, DataType, Op, Status
from ptokit.blas.handle import Handle
from ptokit.blas.kernels import layouts as kernels
from ptokit.blas.kernels.layouts import GROUP
from ptokit.blas.plans.matrices import Matrices
from ptokit.blas.plans.products import blend, for_tiles
from ptokit.lang import cdiv
from ptokit.numbers.dtypes import Array


class Order(IntEnum):
    """The order of a matrix's elements in memory.

    The last three keep each group of 32 columns together, row after row or shuffled within tiles.
    """

    COL = 0
    ROW = 1
    COL32 = 2
    COL4_4R2_8C = 3
    COL32_2R_4R4 = 4


# A tile's rows, and how it shuffles the bits of `32 * row + column`: fields as (width, from, to).
_TILES: dict[int, tuple[int, kernels.Shuffle]] = {
    Order.COL32: (1, ()),
    Order.COL4_4R2_8C: (8, ((3, 2, 3), (1, 5, 2))),
    Order.COL32_2R_4R4: (32, ((2, 6, 8), (2, 8, 6))),
}


@dataclass(frozen=True)
class MatrixLayout:
    """The description of a matrix that the Lt routines take.

    `ld` is the items from one column, row or group of columns to the next, and 0 stands for `rows`.
    An item of fp4 is a byte with two numbers in it.
    """

    type: int
    rows: int
    cols: int
    ld: int = 0
    order: int = Order.COL
    batch_count: int = 1


def described(layout: Any, name: str) -> MatrixLayout:
    """A caller's descriptor, with Python integers in it."""
    require(isinstance(layout, MatrixLayout), f"the layout of {name} is not a MatrixLayout")
    fields = {field: integer(value, f"{field} of {name}") for field, value in vars(layout).items()}
    has_entries(**{f"{field} of {name}": fields[field] for field in ("rows", "cols", "ld")})
    return MatrixLayout(**fields | {"ld": fields["ld"] or fields["rows"]})


def require_shape(layout: MatrixLayout, name: str, op: int, shape: tuple[int, int]) -> None:
    rows, cols = (layout.rows, layout.cols) if op == Op.N else (layout.cols, layout.rows)
    require((rows, cols) == shape, f"op({name}) is {rows} by {cols}, and must be {shape[0]} by {shape[1]}")


@dataclass(frozen=True)
class Operand:
    """A matrix in any order and type. In memory it is lines, each a run of numbers, that start `ld` apart."""

    array: Array
    layout: MatrixLayout

    @staticmethod
    def checked(array: Any, layout: MatrixLayout, name: str) -> Operand:
        member(Order, layout.order, f"the order of {name}", Status.NOT_SUPPORTED)
        require(layout.batch_count <= 1, f"{name} is a batch of {layout.batch_count}", Status.NOT_SUPPORTED)
        operand = Operand(array, layout)
        items = operand._run_items
        require(layout.ld >= items, f"the leading dimension of {name} is {layout.ld}, and must be at least {items}")
        span = matrix_span(items, operand._lines, layout.ld)
        return Operand(buffer(array, name, span, operand.type_)[:span], layout)

    @property
    def type_(self) -> DataType:
        return DataType(self.layout.type)

    @property
    def matrices(self) -> Matrices:
        """Of an operand that lies by rows or by columns."""
        layout = self.layout
        return Matrices([self.array], layout.rows, layout.cols, layout.ld, self.type_, layout.order == Order.ROW)

    def require_kept_by(self, out: Operand, name: str, op: Op = Op.N) -> None:
        """Blocks may write over an input only if each element of the result goes where its own term was."""
        in_place = op is Op.N and self.layout == out.layout and self.array.ctypes.data == out.array.ctypes.data
        require(in_place or not np.may_share_memory(self.array, out.array), f"the result overlaps {name}")

    def read(self, handle: Handle, op: Op = Op.N) -> Matrices:
        """Its numbers by rows or by columns, one to an item: itself, or else a copy."""
        if op is not Op.N:
            return self.read(handle).T
        if self.type_ is FP4:
            unpacked = self._unpacked(handle)
            for_tiles(handle, kernels.unpack, kernels.TILE, self._runs, *unpacked._runs.arguments)
            return unpacked.read(handle)
        if self.layout.order not in _TILES:
            return self.matrices
        plain = self._ungrouped(handle)
        self._regroup(handle, self._grouped_side, plain._plain_side, _TILES[self.layout.order][1])
        return plain.matrices

    def write(self, handle: Handle, terms: list[tuple[float, Matrices]]) -> None:
        """Stores the sum of one or two scaled matrices. The unused parts of its tiles and bytes become zeros."""
        if self.type_ is FP4:
            unpacked = self._unpacked(handle)
            unpacked.write(handle, terms)
            for_tiles(handle, kernels.pack, kernels.TILE, self._runs, *unpacked._runs.arguments)
        elif self.layout.order in _TILES:
            plain = self._ungrouped(handle)
            plain.write(handle, terms)
            undone = tuple((width, new, old) for width, old, new in _TILES[self.layout.order][1])
            self._regroup(handle, plain._plain_side, self._grouped_side, undone)
        else:
            blend(handle, self.matrices, *terms)

    @property
    def _lines(self) -> int:
        rows, cols, order = self.layout.rows, self.layout.cols, self.layout.order
        return int(cdiv(cols, GROUP)) if order in _TILES else rows if order == Order.ROW else cols

    @property
    def _run(self) -> int:
        rows, cols, order = self.layout.rows, self.layout.cols, self.layout.order
        if order in _TILES:
            return (rows + -rows % _TILES[order][0]) * GROUP
        return cols if order == Order.ROW else rows

    @property
    def _run_items(self) -> int:
        return int(cdiv(self._run, 2)) if self.type_ is FP4 else self._run

    @property
    def _runs(self) -> Matrices:
        return Matrices([self.array], self._lines, self._run_items, self.layout.ld, self.type_, row_major=True)

    def _unpacked(self, handle: Handle) -> Operand:
        """Room for the same layout in bf16, the only type that fp4 converts to and from."""
        ld = 2 * self._run_items
        array = handle._workspace(self._lines * ld, DataType.BF16)
        return Operand(array, replace(self.layout, type=DataType.BF16, ld=ld))

    def _ungrouped(self, handle: Handle) -> Operand:
        """Room for all of its tiles by rows, in the type that sums have."""
        type_ = DataType.INT32 if self.type_ in INTEGERS else DataType.FP32
        array = handle._workspace(self._lines * self._run, type_)
        return Operand(array, replace(self.layout, type=type_, ld=self._lines * GROUP, order=Order.ROW))

    @property
    def _grouped_side(self) -> tuple[Array, int, int]:
        return self.array, GROUP, self.layout.ld

    @property
    def _plain_side(self) -> tuple[Array, int, int]:
        return self.array, self.layout.ld, GROUP

    def _regroup(self, handle: Handle, source: Any, result: Any, shuffle: kernels.Shuffle) -> None:
        rows = self._run // GROUP
        blocks = min(self._lines * cdiv(rows, kernels.GROUP_ROWS), handle._target.vector_cores)
        handle._launch(kernels.regroup, *source, *result, self._lines, rows, blocks=blocks, shuffle=shuffle)
