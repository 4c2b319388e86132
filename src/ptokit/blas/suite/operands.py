"""The vectors and matrices that a row describes."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ptokit import blas
from ptokit.blas.checks import vector_span
from ptokit.blas.constants import STORAGE_TYPES, DataType, Op, Uplo
from ptokit.blas.suite.bench import Bench, numbers
from ptokit.blas.suite.fills import FillPattern
from ptokit.blas.suite.rows import REQUIRED, Row, file_id
from ptokit.blas.suite.tolerances import Tolerance, exact, mixed
from ptokit.numbers.dtypes import Array

LEAST_DIAGONAL = 5


@dataclass
class VectorOperand:
    """A strided vector, or a batch of them `stride` apart. `named_type` is the type that the call is told."""

    bench: Bench
    name: str
    data: Any
    n: int
    inc: int
    named_type: int = DataType.FP32
    count: int = 1
    stride: int = 0

    def __post_init__(self) -> None:
        self.type, self._before = _storable(self.named_type), copy_of(self.data)
        self.arguments, self.typed = (self.data, self.inc), (self.data, self.named_type, self.inc)

    @cached_property
    def _places(self) -> Array:
        if self.data is None or self.n <= 0:
            return np.zeros(0, int)
        steps = np.arange(vector_span(self.n, self.inc))[:: self.inc or 1]
        return (np.arange(self.count)[:, None] * self.stride + steps).ravel()

    @property
    def values(self) -> Array:
        """Its elements before the call, as float64. With an increment of 0 there is one."""
        return numbers(self._before[self._places], self.type) if self._places.size else np.zeros(0)

    def expect(self, want: Array, tolerance: Tolerance = mixed) -> None:
        """The elements must now be `want`, and what lies between them as it was."""
        if self._places.size:
            self.bench.compare(self.name, self.data[self._places], want, self.type, tolerance)
            expect_untouched(self.bench, self.name, self.data, self._before, self._places, self.type)


def vector_in(
    bench: Bench, name: str, n: int, nth: int = 0, default: str = REQUIRED, *, dense: bool = False, lead: int = 0
) -> VectorOperand:
    """From the columns `NAME` or `NAME_fill`, `incNAME` and `NAME_type`.

    A `dense` fill covers the gaps between the elements too, and `lead` more items before the first.
    """
    inc, type_ = bench.row.integer(f"inc{name}"), type_in(bench.row, f"{name}_type")
    size, step = (vector_span(n, inc) + lead, 1) if dense else (n, inc)
    whole = bench.vector(bench.fill(name, f"{name}_fill", default=default), size, step, nth, _storable(type_))
    return VectorOperand(bench, name, None if whole is None else whole[lead:], n, inc, type_)


def pair_in(bench: Bench, dense: bool = False) -> list[VectorOperand]:
    """x and y of a level 1 row, which share a seed."""
    return [vector_in(bench, name, bench.row.integer("n"), dense=dense) for name in "xy"]


def _storable(type_: int) -> DataType:
    """A call that names any other type is to be refused."""
    return DataType(type_) if type_ in STORAGE_TYPES else DataType.FP32


def expect_untouched(
    bench: Bench, name: str, after: Array, before: Array, written: Array, type_: DataType = DataType.FP32
) -> None:
    rest = numbers(np.delete(before, written), type_)
    bench.compare(f"the gaps of {name}", np.delete(after, written), rest, type_, exact)


def copy_of(data: Array | None) -> Any:
    return None if data is None else data.copy()


def array_of(bench: Bench, fill: FillPattern, size: int, nth: int = 0) -> Any:
    return bench.vector(fill, size, 1, nth)


def packed_in(bench: Bench, n: int, *columns: str, default: str = REQUIRED) -> Any:
    """As in the vendor's drivers, the fill loses its pattern."""
    fill = bench.fill(*columns, default=default)
    if fill.pattern in ("EXTREME", "ALTER"):
        bench.notes.append(f"the vendor's driver drops the pattern {fill.pattern} from a packed operand")
    return array_of(bench, FillPattern(fill.method, "NORM", fill.first, fill.second), triangle_size(n))


def band_of(bench: Bench, fill: FillPattern, m: int, n: int, below: int, above: int, lda: int) -> Any:
    return bench.made(fill, lda * max(n, 1), lambda: fill.banded(m, n, below, above, lda, bench.seed))


def triangle_size(n: int) -> int:
    return max(n, 0) * (n + 1) // 2


def as_matrix(flat: Any, rows: int, cols: int, leading: int) -> Array:
    """A view of a column-major matrix."""
    matrix: Array = flat[: cols * leading].reshape(cols, leading).T[:rows]
    return matrix


def widened(flat: Array, rows: int, cols: int, leading: int) -> Array:
    return as_matrix(flat, rows, cols, leading).astype(float)


def applied(op: int, matrix: Any) -> Any:
    return matrix if op == Op.N else matrix.T if op == Op.T else matrix.T.conj()


def push_from_zero(diagonal: Array, order: int = 0) -> None:
    """What the vendor's drivers do to the diagonal of a triangle that is to be solved for."""
    diagonal += np.where(diagonal >= 0, 1, -1).astype(np.float32) * max(LEAST_DIAGONAL, order)


def triangle_places(uplo: int, n: int, lda: int) -> Array:
    """Where a full matrix keeps a triangle, in packed order."""
    j, i = np.ogrid[:n, :lda]
    return np.flatnonzero((i < n) & (i <= j if uplo == Uplo.UPPER else i >= j))


def type_in(row: Row, column: str) -> int:
    return row.enum(DataType, column, default=DataType.FP32)


def single(row: Row, column: str, default: float = REQUIRED) -> float:
    """A number, as the fp32 that the routine gets."""
    return float(np.float32(row.real(column, default=default)))


def factors_in(bench: Bench) -> list[Any]:
    """alpha and beta."""
    return [factor_in(bench, name, f"{name}_fill") for name in ("alpha", "beta")]


def factor_in(bench: Bench, column: str, pointer: str) -> Any:
    is_null = bench.fill(pointer, default="RANDOM").method == "NULLPTR"
    return None if is_null else single(bench.row, column)


def leading_in(row: Row, column: str, least: int) -> int:
    return row.integer(column, default=max(least, 1))


def shape_in(row: Row, rows: str = "m") -> tuple[int, int, int]:
    """The rows, columns and leading dimension of A."""
    m = row.integer(rows)
    return m, row.integer("n"), leading_in(row, "lda", m)


def is_for_a3(bench: Bench) -> bool:
    """The vendor's drivers for A3 differ from those for A5, and only the folder tells their files apart."""
    return file_id(bench.row.path).startswith("arch22/")


def routine_of(bench: Bench) -> Any:
    return getattr(blas, bench.row.target)
