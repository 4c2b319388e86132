"""A batch of like matrices in device memory, and views of it that move no data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ptokit.blas.checks import buffer, matrix_span
from ptokit.blas.constants import DataType
from ptokit.blas.handle import Handle
from ptokit.blas.pointers import pointers
from ptokit.numbers.dtypes import Array


@dataclass(frozen=True)
class Matrices:
    """A batch of matrices of one shape and layout. Each starts at the first item of its flat array."""

    arrays: Sequence[Array]
    rows: int
    cols: int
    leading: int
    type_: DataType = DataType.FP32
    row_major: bool = False

    @staticmethod
    def checked(
        arrays: Sequence[Any], name: str, rows: int, cols: int, leading: int, type_: DataType = DataType.FP32
    ) -> Matrices:
        """A caller's column-major matrices. Those with no elements may be null."""
        if size := matrix_span(rows, cols, leading):
            names = [name] if len(arrays) == 1 else [f"{name}[{i}]" for i in range(len(arrays))]
            arrays = [buffer(array, each, size, type_) for array, each in zip(arrays, names)]
        return Matrices(arrays, rows, cols, leading, type_)

    def workspace(self, handle: Handle, copies: int = 1) -> Matrices:
        """New fp32 matrices of this shape and order, `copies` times as many."""
        count, size = copies * len(self.arrays), self.rows * self.cols
        arrays = list(handle._workspace(count * size).reshape(count, size))
        return Matrices(arrays, self.rows, self.cols, self.by_rows.cols, row_major=self.row_major)

    @property
    def T(self) -> Matrices:
        return replace(self, rows=self.cols, cols=self.rows, row_major=not self.row_major)

    @property
    def by_rows(self) -> Matrices:
        """As they lie in memory: themselves or their transposes, whichever is row-major."""
        return self if self.row_major else self.T

    def __getitem__(self, key: tuple[slice, slice]) -> Matrices:
        rows, cols = range(self.rows)[key[0]], range(self.cols)[key[1]]
        line, item = (rows.start, cols.start) if self.row_major else (cols.start, rows.start)
        arrays = [array[line * self.leading + item :] for array in self.arrays]
        return replace(self, arrays=arrays, rows=len(rows), cols=len(cols))

    @property
    def arguments(self) -> tuple[Any, ...]:
        """What a kernel takes: the array of pointers and the leading dimension, which count real numbers."""
        parts = 2 if self.type_ is DataType.COMPLEX64 else 1
        return *pointers(self.arrays), parts * self.leading
