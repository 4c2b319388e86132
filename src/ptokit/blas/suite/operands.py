"""The vectors and matrices that a level 2 row describes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ptokit import blas
from ptokit.blas.constants import DataType, Uplo
from ptokit.blas.suite.bench import Bench, numbers
from ptokit.blas.suite.fills import Fill
from ptokit.blas.suite.strides import single
from ptokit.blas.suite.tolerances import Tolerance, exact, mixed
from ptokit.board.numeric import Array


@dataclass(frozen=True)
class Operand:
    """A vector, or a batch of them `stride` apart, with a copy of what it held before the call."""

    data: Any
    before: Any
    n: int
    inc: int
    type_: DataType = DataType.FP32
    count: int = 1
    stride: int = 0

    @property
    def places(self) -> Array:
        steps = np.arange(self.n)[:: 1 if self.inc > 0 else -1] * abs(self.inc)
        return (np.arange(self.count)[:, None] * self.stride + steps).ravel()

    @property
    def values(self) -> Array:
        return numbers(self.before[self.places], self.type_)

    def expect(self, bench: Bench, want: Array, tolerance: Tolerance = mixed) -> None:
        places = self.places
        bench.compare("the result", self.data[places], want, self.type_, tolerance)
        expect_untouched(bench, self.data, self.before, places, self.type_)


def expect_untouched(
    bench: Bench, after: Array, before: Array, written: Array, type_: DataType = DataType.FP32
) -> None:
    rest = numbers(np.delete(before, written), type_)
    bench.compare("what lies between the results", np.delete(after, written), rest, type_, exact)


def copy_of(data: Array | None) -> Any:
    return None if data is None else data.copy()


def layout_step(inc: int) -> int:
    """An increment to lay data out by. The most negative one is only ever refused."""
    return 1 if inc == -(2**31) else inc


def vector_in(bench: Bench, name: str, n: int, nth: int, default: str = "RANDOM") -> Operand:
    inc = bench.row.integer(f"inc{name}")
    data = bench.vector(bench.fill(name, f"{name}_fill", default=default), n, layout_step(inc), nth)
    return Operand(data, copy_of(data), n, inc)


def array_of(bench: Bench, fill: Fill, size: int, nth: int = 0) -> Any:
    return bench.vector(fill, size, 1, nth)


def packed_in(bench: Bench, n: int, *columns: str) -> Any:
    fill = bench.fill(*columns, default="RANDOM")
    return array_of(bench, Fill(fill.method, "NORM", fill.first, fill.second), triangle_size(n))


def band_of(bench: Bench, fill: Fill, m: int, n: int, below: int, above: int, lda: int) -> Any:
    bench.reserve(lda * n)
    return None if fill.method == "NULLPTR" else fill.banded(m, n, below, above, lda, bench.seed)


def triangle_size(n: int) -> int:
    return max(n, 0) * (n + 1) // 2


def as_matrix(flat: Array, rows: int, cols: int, lda: int) -> Array:
    return flat[: cols * lda].reshape(cols, lda).T[:rows]


def widened(flat: Array, rows: int, cols: int, lda: int) -> Array:
    return as_matrix(flat, rows, cols, lda).astype(float)


def triangle_places(uplo: int, n: int, lda: int) -> Array:
    """Where a full matrix keeps a triangle, in packed order."""
    j, i = np.ogrid[:n, :lda]
    return np.flatnonzero((i < n) & (i <= j if uplo == Uplo.UPPER else i >= j))


def factors_in(bench: Bench) -> list[Any]:
    """alpha and beta."""
    return [factor_in(bench, name, f"{name}_fill") for name in ("alpha", "beta")]


def factor_in(bench: Bench, column: str, pointer: str) -> Any:
    is_null = bench.fill(pointer, default="RANDOM").method == "NULLPTR"
    return None if is_null else single(bench.row, column)


def integers_in(bench: Bench, columns: str) -> list[int]:
    return [bench.row.integer(column) for column in columns.split()]


def is_for_a3(bench: Bench) -> bool:
    """The vendor's drivers for A3 differ from those for A5, and only the folder tells their files apart."""
    return bench.row.path.parent.name == "arch22"


def routine_of(bench: Bench) -> Any:
    return getattr(blas, bench.row.target)
