"""The batched LAPACK routines. A batch counts as one operand."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.linalg import blas as reference
from scipy.linalg import lapack as reference_lapack

from ptokit.blas.constants import Op, Status
from ptokit.blas.routines import lapack
from ptokit.blas.suite.bench import Bench, RowVerdict, driver
from ptokit.blas.suite.fills import DEFAULT_SEED, uniform
from ptokit.blas.suite.operands import as_matrix, leading_in, shape_in
from ptokit.blas.suite.tolerances import of_row
from ptokit.numbers.dtypes import Array

_UNWRITTEN = -99
_SINGULAR = "SINGULAR_ZERO_COL", "SINGULAR_DEPENDENT_ROW", "MIXED"
_REGULAR = "RANDOM_NONSINGULAR", "DIAGONALLY_DOMINANT", "IDENTITY", "DIAGONAL", "ILL_CONDITIONED"
_TRIANGULAR = "UPPER_TRIANGULAR", "LOWER_TRIANGULAR"
_NULLS = "HANDLE", "ALL", "A", "AARRAY", "BARRAY", "CARRAY", "AINV", "INFO", "INFOARRAY"
_MATRIX_TYPES = *_REGULAR, *_TRIANGULAR, *_SINGULAR, *(f"NULLPTR_{name}" for name in _NULLS)


def _choice(bench: Bench, column: str, words: Sequence[str]) -> str:
    """The first of the words is the default."""
    wanted = f"one of {', '.join(words)}"
    return bench.row.read(lambda text: words[words.index(text.upper())], wanted, column, default=words[0])


def _random(rows: int, cols: int, low: float, high: float, seed: int) -> Array:
    return uniform(rows * cols, low, high, seed).reshape(cols, rows).T


def _square(kind: str, n: int, seed: int, index: int) -> Array:
    i, j = np.indices((n, n))
    if kind in ("IDENTITY", "ILL_CONDITIONED"):
        return np.array(i == j if kind == "IDENTITY" else 1 / (i + j + 1), np.float32)
    if kind == "DIAGONAL":
        return np.diag(uniform(n, 0.1, 10, seed))
    if kind in _TRIANGULAR:
        a, stored = np.zeros((n, n), np.float32), (i <= j if kind == "UPPER_TRIANGULAR" else i >= j)
        a.T[stored.T] = uniform(int(stored.sum()), 0, 1, seed)
        np.fill_diagonal(a, a.diagonal() * 1.5 + 0.5)
        return a
    a = _random(n, n, 0, 1, seed)
    np.fill_diagonal(a, n if kind == "DIAGONALLY_DOMINANT" else a.diagonal() + n)
    if kind == "SINGULAR_ZERO_COL" or (kind == "MIXED" and index % 2):
        a[:, :1] = 0
    elif kind == "SINGULAR_DEPENDENT_ROW" and n > 1:
        a[min(n - 1, 2)] = 2 * a[0]
    return a


def _laid_out(matrices: Sequence[Array], leading: int) -> list[Array]:
    """Column-major, with each column padded to `leading`."""
    return [np.pad(a.T.astype(np.float32), ((0, 0), (0, max(leading - len(a), 0)))).ravel() for a in matrices]


def _lu(a: Array, pivoting: bool, is_regular: bool) -> tuple[Array, Array]:
    """The factors and the pivots.

    LAPACK always pivots, and it multiplies by a pivot's inverse, so that dependent rows do not cancel exactly.
    """
    if pivoting and is_regular and a.size:
        lu, pivots, _ = reference_lapack.dgetrf(a)
        return lu, pivots + 1
    lu, pivots = a.astype(float), np.arange(1, len(a) + 1, dtype=np.int32)
    for j in range(len(a)):
        if pivoting:
            pivots[j] += abs(lu[j:, j]).argmax()
            lu[[j, pivots[j] - 1]] = lu[[pivots[j] - 1, j]]
        if lu[j, j]:
            lu[j + 1 :, j] /= lu[j, j]
            lu[j + 1 :, j + 1 :] -= np.outer(lu[j + 1 :, j], lu[j, j + 1 :])
    return lu, pivots


def _first_zero(triangle: Array) -> int:
    return int(next(iter(np.flatnonzero(triangle.diagonal() == 0) + 1), 0))


def _solved(lu: Array, pivots: Array, b: Array, transposed: bool = False) -> Array:
    """From the factors as the routine got them, in fp32. A zero on the diagonal gives Inf and NaN."""
    lu, order = lu.astype(np.float32).astype(float), np.arange(len(lu))
    for i, pivot in enumerate(pivots - 1):
        order[[i, pivot]] = order[[pivot, i]]
    x: Array = b.astype(float) if transposed else b[order].astype(float)
    for lower in (False, True) if transposed else (True, False):
        x = reference.dtrsm(1.0, lu, x, lower=lower, trans_a=transposed, diag=lower)
    return x[np.argsort(order)] if transposed else x


def _same(name: str, got: Array, want: Any) -> None:
    if (wrong := np.flatnonzero(got != want)).size:
        at = wrong[0]
        raise RowVerdict("FAIL", "compare", f"{name}[{at}] is {got[at]}, not {np.broadcast_to(want, got.shape)[at]}")


def _with_info(routine: Callable[..., Status], info: Array | None, faults: dict[int, bool]) -> Callable[..., Status]:
    """Passes `info` before the last argument, and checks that it names the first of the `faults` that holds."""

    def call(handle: Any, *arguments: Any) -> Status:
        status = routine(handle, *arguments[:-1], info, arguments[-1])
        if handle is not None and info is not None:
            _same("info", info, -next((place for place, holds in faults.items() if holds), 0))
        return status

    return call


class _Squares:
    """What the rows of the LU routines share: a batch of square matrices, with their reference factors."""

    def __init__(self, bench: Bench) -> None:
        row, self.kind = bench.row, _choice(bench, "matrix_type", _MATRIX_TYPES)
        (_, self.n, self.lda), self.count = shape_in(row, "n"), row.integer("batch_size", "batch_count")
        self.pivoting = _choice(bench, "pivot_mode", ("PIVOT", "NO_PIVOT", "NULLPTR", "NULL")) == "PIVOT"
        self.order, self.seeds = max(self.n, 0), [bench.seed + 1000 * i for i in range(self.count)]
        bench.reserve(self.count * self.order * max(self.lda, self.n))
        self.matrices = [_square(self.kind, self.order, seed, i) for i, seed in enumerate(self.seeds)]
        factored = [_lu(a, self.pivoting, self.kind not in _SINGULAR) for a in self.matrices]
        self.factors, self.pivots = [lu for lu, _ in factored], [pivots for _, pivots in factored]
        self.singular = [_first_zero(lu) for lu in self.factors]
        self.info = np.full(len(self.seeds), _UNWRITTEN, np.int32)
        self.is_empty = self.n <= 0 or self.count <= 0

    def unless_null(self, value: Any, *names: str) -> Any:
        return None if self.kind.removeprefix("NULLPTR_") in ("ALL", *names) else value

    def given(self, matrices: Sequence[Any]) -> Any:
        return self.unless_null(_laid_out(matrices, self.lda), "A", "AARRAY")

    def given_pivots(self) -> Array | None:
        return np.array(self.pivots, np.int32).ravel() if self.pivoting else None

    def given_info(self) -> Any:
        return self.unless_null(self.info, "INFO", "INFOARRAY")

    def blank(self, leading: int) -> list[Array]:
        return _laid_out([np.full(a.shape, _UNWRITTEN) for a in self.matrices], leading)

    def compare(self, bench: Bench, name: str, arrays: list[Array], leading: int, want: Callable[[int], Any]) -> None:
        """`info`, and the results for the matrices that are not singular."""
        if not self.is_empty:
            _same("info", self.info, self.singular)
            for i in np.flatnonzero(self.info == 0):
                bench.compare(f"{name}[{i}]", as_matrix(arrays[i], self.n, self.n, leading), want(int(i)))


@driver("sgetrf_batched")
def getrf(bench: Bench) -> None:
    batch = _Squares(bench)
    a, want = batch.given(batch.matrices), batch.given_pivots()
    pivots = None if want is None else np.full_like(want, _UNWRITTEN)
    bench.call(lapack.sgetrf_batched, batch.n, a, batch.lda, pivots, batch.given_info(), batch.count)
    batch.compare(bench, "A", a, batch.lda, batch.factors.__getitem__)
    if want is not None and pivots is not None and not batch.is_empty:
        reached = np.arange(batch.n) < np.array([[info or batch.n] for info in batch.singular])
        _same("pivots", pivots, want * reached.ravel())


@driver("getrs_batched", "sgetrs_batched")
def getrs(bench: Bench) -> None:
    row, batch = bench.row, _Squares(bench)
    trans, n, nrhs, ldb = row.enum(Op, "trans"), batch.n, row.integer("nrhs"), leading_in(row, "ldb", batch.n)
    bench.reserve(batch.count * max(ldb, n, 0) * nrhs)
    sides = [_random(batch.order, max(nrhs, 0), -1, 1, seed + 500) for seed in batch.seeds]
    a, b = batch.given(batch.factors), batch.unless_null(_laid_out(sides, ldb), "BARRAY")
    has_work = nrhs > 0 and not batch.is_empty
    faults = {2: trans not in list(Op), 3: n < 0, 4: not 0 <= nrhs <= lapack.MAX_RIGHT_HAND_SIDES}
    faults |= {5: has_work and a is None, 6: batch.lda < max(1, n), 8: has_work and b is None, 9: ldb < max(1, n)}
    info = None if _choice(bench, "info_mode", ("NORMAL", "NULLPTR")) == "NULLPTR" else np.array([1], np.int32)
    routine = _with_info(lapack.sgetrs_batched, info, faults | {11: batch.count < 0})
    bench.call(routine, trans, n, nrhs, a, batch.lda, batch.given_pivots(), b, ldb, batch.count)
    for i in range(batch.count * has_work):
        want = _solved(batch.factors[i], batch.pivots[i], sides[i], trans != Op.N)
        bench.compare(f"B[{i}]", as_matrix(b[i], n, nrhs, ldb), want)


@driver("sgetri_batched")
def getri(bench: Bench) -> None:
    batch = _Squares(bench)
    ldc = leading_in(bench.row, "ldc", batch.n)
    bench.reserve(batch.count * batch.order * ldc)
    a, c = batch.given(batch.factors), batch.unless_null(batch.blank(ldc), "CARRAY")
    pivots, info = batch.given_pivots(), batch.given_info()
    bench.call(lapack.sgetri_batched, batch.n, a, batch.lda, pivots, c, ldc, info, batch.count)
    batch.compare(bench, "C", c, ldc, lambda i: _solved(batch.factors[i], batch.pivots[i], np.eye(batch.n)))


@driver("matinv_batched", "smatinv_batched")
def matinv(bench: Bench) -> None:
    row, batch = bench.row, _Squares(bench)
    leading = leading_in(row, "lda_inv", batch.n)
    bench.reserve(batch.count * batch.order * leading)
    a, inverses = batch.given(batch.matrices), batch.unless_null(batch.blank(leading), "AINV")
    bench.call(lapack.smatinv_batched, batch.n, a, batch.lda, inverses, leading, batch.given_info(), batch.count)
    if row.real("mere_threshold", default=0) > 0 or row.real("mare_multiplier", default=0) > 0:
        batch.compare(bench, "Ainv", inverses, leading, lambda i: np.linalg.inv(batch.matrices[i].astype(float)))
    elif not batch.is_empty:
        _same("info", batch.info, batch.singular)
        if not all(batch.singular):
            bench.notes.append("its thresholds are 0, so the vendor's driver compares only info")


@driver("sgeqrf_batched")
def geqrf(bench: Bench) -> None:
    row, fill = bench.row, bench.fill("a_fill", default="RANDOM")
    (m, n, lda), count = shape_in(row), row.integer("batch_size", default=1)
    bench.reserve(max(count, 0) * max(lda, m) * n)
    given = [fill.matrix(m, n, lda, 42 + 100 * i) for i in range(count)]
    a, taus = [array.copy() for array in given], [np.zeros(max(min(m, n), 0), np.float32) for _ in given]
    no_a, no_taus, has_work = row.flag("a_array_null"), row.flag("tau_array_null"), min(m, n, count) > 0
    faults = {1: m < 0, 2: n < 0, 4: lda < max(1, m), 6: count < 0, 3: no_a and count > 0, 5: no_taus and has_work}
    routine = _with_info(lapack.sgeqrf_batched, np.array([1], np.int32), faults)
    bench.call(routine, m, n, None if no_a else a, lda, None if no_taus else taus, count)
    tolerance = of_row(row)
    for i in range(count * has_work):
        want = given[i].astype(float)
        as_matrix(want, m, n, lda)[...], tau, *_ = reference_lapack.dgeqrf(as_matrix(want, m, n, lda))
        bench.compare(f"A[{i}]", a[i], want, tolerance=tolerance)
        bench.compare(f"Tau[{i}]", taus[i], tau, tolerance=tolerance)


def _system(bench: Bench, m: int, n: int, nrhs: int, seed: int) -> tuple[Array, Array]:
    """The matrix and the right-hand sides of a least-squares row, whose description can change them."""

    def filled(column: str, rows: int, cols: int, seed: int) -> Array:
        word = _choice(bench, column, ("RANDOM", "ZEROS", "ONES"))
        return _random(rows, cols, -5, 5, seed) if word == "RANDOM" else np.full((rows, cols), word == "ONES", "f4")

    description = bench.row.description
    a = np.eye(m, n, dtype=np.float32) if "identity" in description else filled("a_fill", m, n, seed)
    c = filled("c_fill", max(m, n), nrhs, seed + 1000)
    if "rank_deficient" in description:
        a[:, 1:2] = 0
    if "known_solution" in description:
        c[:m] = a @ _random(n, nrhs, -5, 5, seed + 2000)
    return a, c


@driver("sgels_batched")
def gels(bench: Bench) -> None:
    row, trans = bench.row, bench.row.enum(Op, "trans")
    (m, n, lda), nrhs, count = shape_in(row), row.integer("nrhs"), row.integer("batch_size")
    ldc = leading_in(row, "ldc", max(m, n))
    bench.reserve(max(count, 0) * max(max(lda, m) * n, max(ldc, m, n) * nrhs))
    seed = 31 * (bench.seed or DEFAULT_SEED) + 1
    systems = [_system(bench, max(m, 0), max(n, 0), max(nrhs, 0), seed + i) for i in range(count)]
    a, c = _laid_out([a for a, _ in systems], lda), _laid_out([c for _, c in systems], ldc)
    info = np.full(len(systems), _UNWRITTEN, np.int32)

    def given(name: str, value: Any) -> Any:
        return None if f"{name}_null" in row.description.lower() else value

    operands = given("aarray", a), lda, given("carray", c), ldc, given("devinfo", info)
    bench.call(lapack.sgels_batched, trans, m, n, nrhs, *operands, count)
    if min(m, n, nrhs, count) > 0:
        matrices = [(a if trans == Op.N else a.T).astype(float) for a, _ in systems]
        _same("info", info, [_first_zero(reference_lapack.dgeqrf(a if m >= n else a.T)[0]) for a, _ in systems])
        if regular := np.flatnonzero(info == 0).tolist():
            rows, cols = matrices[0].shape
            want = [np.linalg.lstsq(matrices[i], systems[i][1][:rows].astype(float), rcond=0)[0] for i in regular]
            bench.compare("C", np.array([as_matrix(c[i], cols, nrhs, ldc) for i in regular]), want)
