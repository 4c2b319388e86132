"""A strided vector that a level 1 row describes, and what it held before the call."""

from __future__ import annotations

import numpy as np

from ptokit.blas.checks import vector_span
from ptokit.blas.constants import STORAGE_TYPES, DataType
from ptokit.blas.suite.bench import Bench, numbers
from ptokit.blas.suite.rows import REQUIRED, Row
from ptokit.blas.suite.tolerances import Tolerance, exact, mixed
from ptokit.board.numeric import Array


def type_in(row: Row, *columns: str) -> int:
    return row.enum(DataType, *columns, default=DataType.FP32)


def single(row: Row, column: str, default: float = REQUIRED) -> float:
    """A number, as the fp32 that the routine gets."""
    return float(np.float32(row.real(column, default=default)))


class Vector:
    """The operand in the columns `NAME` or `NAME_fill`, `incNAME` and `NAME_type`.

    `values` are its n elements in their order, as float64. A `dense` fill covers the gaps between them too,
    and `lead` more items before the first.
    """

    def __init__(
        self, bench: Bench, name: str, fill: str = REQUIRED, nth: int = 0, dense: bool = False, lead: int = 0
    ) -> None:
        row = bench.row
        self._bench, self._name = bench, name
        self.n, self.increment, type_ = row.integer("n"), row.integer(f"inc{name}"), type_in(row, f"{name}_type")
        self.type = DataType(type_) if type_ in STORAGE_TYPES else DataType.FP32  # any other is to be refused
        pattern = bench.fill(name, f"{name}_fill", default=fill)
        if dense:
            whole = bench.vector(pattern, vector_span(self.n, self.increment) + lead, 1, nth, self.type)
        else:
            whole = bench.vector(pattern, self.n, self.increment, nth, self.type)
        self.array = None if whole is None else whole[lead:]
        self.arguments, self.typed = (self.array, self.increment), (self.array, type_, self.increment)
        self._before = np.zeros(0) if self.array is None else numbers(self.array, self.type)
        self.values = self._elements(self._before)

    def _elements(self, array: Array) -> Array:
        return array[: vector_span(self.n, self.increment)][:: self.increment or 1]

    def expect(self, values: Array, tolerance: Tolerance = mixed) -> None:
        """The elements must now be `values`, and what lies between them as it was."""
        if self.array is None or self.n <= 0:
            return
        self._bench.compare(self._name, self._elements(self.array), values, self.type, tolerance)
        gaps = np.ones(self.array.size, bool)
        self._elements(gaps)[...] = False
        self._bench.compare(f"the gaps of {self._name}", self.array[gaps], self._before[gaps], self.type, exact)
