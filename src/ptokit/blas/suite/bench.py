"""What a driver works with: one row, the operands that it describes, the call, and the comparison."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ptokit.blas.checks import leaves, vector_span
from ptokit.blas.constants import ELEMENTS, DataType, Status
from ptokit.blas.handle import Handle
from ptokit.blas.suite.fills import PATTERNS, FillPattern
from ptokit.blas.suite.rows import REQUIRED, Row
from ptokit.blas.suite.tolerances import Tolerance, breach, mixed
from ptokit.cases.compare import ulps_between
from ptokit.findings.finding import Finding
from ptokit.ir.types import SCALARS
from ptokit.numbers.dtypes import Array
from ptokit.numbers.formats import decode, encode
from ptokit.validate import result

Driver = Callable[["Bench"], None]
DRIVERS: dict[str, Driver] = {}
_WORST_SHOWN = 3
_TAKEN_FOR_INDEX = ("ZEROS", "ONES", "INF", "NAN", *PATTERNS)


def driver(*targets: str) -> Callable[[Driver], Driver]:
    """Registers a function for the files `TARGET_test.csv`."""

    def register(function: Driver) -> Driver:
        DRIVERS.update(dict.fromkeys((target.lower() for target in targets), function))
        return function

    return register


class RowVerdict(Exception):
    """How a row ended. A driver raises one to end its row early; one that returns has passed."""

    def __init__(self, status: result.Status, stage: result.Stage, info: str, cause: str = "") -> None:
        self.status, self.stage, self.info, self.cause = status, stage, info, cause


class Bench:
    """One row under test, with the means to make its operands, call its routine and compare the results.

    `notes` collects the ways in which the row does not test what it says.

    `unbounded` says that the row's data hold or must produce Inf or NaN, so that an overflow is no fault.
    """

    def __init__(self, row: Row, handle: Handle, max_elements: int) -> None:
        self.row, self.handle, self.max_elements = row, handle, max_elements
        self.expected = row.enum(Status, "expect_result")
        self.seed = row.integer("random_seed", default=0)
        self.notes: list[str] = []
        self.compared = self.cycles = self._largest_unmade = 0
        self.findings: list[Finding] = []
        self.unbounded = False
        self.after_call: Callable[[list[Array]], object] = lambda arrays: None

    # Operands. Each is flat, in the storage type, or None for a null pointer.

    def reserve(self, elements: int) -> None:
        """Call it before making an operand in any other way."""
        if elements > self.max_elements:
            cause = f"an operand has more than {self.max_elements} elements (--max-elements)"
            raise RowVerdict("SKIP", "size", f"{cause}: {elements}", cause)

    def fill(self, *columns: str, default: str = REQUIRED) -> FillPattern:
        if (word := self.row.word(*columns, default="")) in _TAKEN_FOR_INDEX:
            self.notes.append(f"{columns[0]} is {word}, which is not a fill pattern; the vendor's driver uses INDEX")
            return FillPattern("INDEX")
        fallback = default if default is REQUIRED else FillPattern.parse(default)
        return self.row.read(FillPattern.parse, "a fill pattern", *columns, default=fallback)

    def vector(
        self, fill: FillPattern, n: int, increment: int, nth: int = 0, type_: DataType = DataType.FP32
    ) -> Array | None:
        """`nth` is added to the seed."""
        return self.made(fill, vector_span(n, increment), lambda: fill.strided(n, increment, self.seed + nth), type_)

    def matrix(
        self, fill: FillPattern, rows: int, cols: int, leading: int, nth: int = 0, type_: DataType = DataType.FP32
    ) -> Array | None:
        size = max(leading, rows, 0) * max(cols, 1)
        return self.made(fill, size, lambda: fill.matrix(rows, cols, leading, self.seed + nth), type_)

    def made(
        self, fill: FillPattern, size: int, make: Callable[[], Array], type_: DataType = DataType.FP32
    ) -> Array | None:
        """A call that is to be refused may name sizes that no memory holds. It gets one item in their place."""
        if fill.method == "NULLPTR":
            return None
        if size > self.max_elements and self.expected != Status.SUCCESS:
            self._largest_unmade = max(self._largest_unmade, size)
            return np.zeros(1, type_.dtype)
        self.reserve(size)
        return stored(make(), type_)

    # The call and its results

    def call(self, routine: Callable[..., Status], *arguments: Any, null_handle: bool = False) -> None:
        """Returns only if the call was to succeed and did. A refused call must have changed no array."""
        null_handle |= self.expected in (Status.HANDLE_IS_NULLPTR, Status.NOT_INITIALIZED)
        arrays = [item for item in leaves(arguments) if isinstance(item, np.ndarray)]
        guarded = arrays if self.expected != Status.SUCCESS else []
        before = [array.tobytes() for array in guarded]
        self.unbounded |= not all(map(_is_finite, leaves(arguments)))
        status = routine(None if null_handle else self.handle, *arguments)
        self.after_call(arrays)
        if not null_handle:
            self.cycles += self.handle.cycles
            self.findings += self.handle.findings
        if status == Status.ARCH_MISMATCH and self.expected == Status.SUCCESS:
            raise RowVerdict("SKIP", "type", self.handle.reason)
        if self.handle._was_too_short:  # which is not the refusal that the row is about
            self.reserve(self._largest_unmade)
        if status != self.expected:
            expected = Status(self.expected).name if self.expected in list(Status) else self.expected
            raise RowVerdict("FAIL", "status", f"returned {status.name}, not {expected}. {self.handle.reason}".strip())
        if before != [array.tobytes() for array in guarded]:
            raise RowVerdict("FAIL", "status", f"returned {status.name}, but changed an array")
        if status != Status.SUCCESS:
            raise RowVerdict("OK", "status", f"returned {status.name}: {self.handle.reason or 'the handle is null'}")

    def compare(
        self, name: str, got: Array, want: Any, type_: DataType = DataType.FP32, tolerance: Tolerance = mixed
    ) -> None:
        """`got` is in the storage type. `want` is the float64 reference, which is rounded to that type here."""
        if type_ is DataType.COMPLEX64:
            got, want, type_ = got.view(np.float32), np.ascontiguousarray(want, complex).view(float), DataType.FP32
        got, exact = np.ravel(got), np.ravel(np.asarray(want, float))
        rounded = stored(exact, type_)
        found, golden = numbers(got, type_), numbers(rounded, type_)
        self.compared += found.size
        self.unbounded |= not _is_finite(golden)
        problem = breach(tolerance, found, golden, type_)
        if problem is None:
            return
        ulps = ulps_between(got, rounded, SCALARS[ELEMENTS[type_]]) if got.size == found.size else abs(found - golden)
        ulps = np.where(np.isnan(found) & np.isnan(golden), 0, ulps)
        worst = ", ".join(
            f"[{i}] = {found[i]:.9g} for {exact[i]:.9g} ({float(ulps[i]):.0f} ulps)"
            for i in np.argsort(-ulps, kind="stable")[:_WORST_SHOWN]
            if ulps[i]
        )
        fairness = "would fail too" if breach(tolerance, golden, exact, type_) else "would pass"
        raise RowVerdict("FAIL", "compare", f"{name}: {problem}. Worst: {worst}. A correctly rounded result {fairness}")


def stored(values: Array, type_: DataType) -> Array:
    """Numbers rounded to a storage type."""
    with np.errstate(all="ignore"):
        if type_ in (DataType.FP32, DataType.FP64, DataType.COMPLEX64):
            return values.astype(type_.dtype)
        return encode(values, SCALARS[ELEMENTS[type_]])


def numbers(array: Array, type_: DataType = DataType.FP32) -> Array:
    """What a stored array holds, as float64 or complex128."""
    if type_ is DataType.COMPLEX64:
        return array.astype(complex)
    return decode(array, SCALARS[ELEMENTS[type_]]).astype(float)


def _is_finite(item: Any) -> bool:
    return not isinstance(item, np.ndarray | float | complex) or bool(np.isfinite(item).all())
