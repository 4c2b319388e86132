"""The batched LAPACK routines. Matrices are column-major, and pivots and `info` are int32 that count from 1."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ptokit.blas.checks import Refused, at_least, buffer, buffers, has_entries, is_transposed, listed, require
from ptokit.blas.constants import DataType, Op, Status
from ptokit.blas.handle import Handle, routine
from ptokit.blas.kernels.factors import PANEL
from ptokit.blas.plans import factors
from ptokit.blas.plans.matrices import Matrices
from ptokit.numbers.dtypes import Array

MAX_RIGHT_HAND_SIDES = 256
MAX_MATINV_ORDER = PANEL

Batch = Sequence[Array] | Array | None


@routine()
def sgetrf_batched(
    handle: Handle, n: int, a: Batch, lda: int, pivots: Array | None, info: Array | None, batch_size: int
) -> None:
    """P a = L U in place, with no pivoting if `pivots` is None; only then may `info` be None.

    `info[i]` is the first zero on U's diagonal, or 0. The pivots after that one are 0.
    """
    at_least("lda", lda, n)
    if has_entries(n=n, batch_size=batch_size):
        lu = _matrices(a, "A", batch_size, n, n, lda)
        if pivots is None and info is None:
            info = handle._workspace(batch_size, DataType.INT32)
        factors.factor_lu(handle, lu, _pivots(pivots, n, batch_size), _info(info, batch_size))


@routine()
def sgetrs_batched(
    handle: Handle, trans: int, n: int, nrhs: int,
    a: Batch, lda: int, pivots: Array | None, b: Batch, ldb: int, info: Array | None, batch_count: int,
) -> None:  # fmt: skip
    """Solves op(A) x = b in place, from `sgetrf_batched`'s factors.

    `info`, if given, is one number: 0, or minus the place of a bad argument, where the handle's is 1.
    """
    verdict = None if info is None else _info(info, 1)
    count = batch_count if min(n, nrhs, batch_count) > 0 else 0
    with _argument(verdict, 2):
        transposed = is_transposed(trans, Status.INVALID_ENUM)
    with _argument(verdict, 3):
        has_entries(n=n)
    with _argument(verdict, 4):
        require(0 <= nrhs <= MAX_RIGHT_HAND_SIDES, f"nrhs is {nrhs}, not from 0 to {MAX_RIGHT_HAND_SIDES}")
    with _argument(verdict, 5):
        lu = _matrices(a, "A", count, n, n, lda)
    with _argument(verdict, 6):
        at_least("lda", lda, n)
    with _argument(verdict, 7):
        pivots = _pivots(pivots, n, count)
    with _argument(verdict, 8):
        sides = _matrices(b, "B", count, n, nrhs, ldb)
    with _argument(verdict, 9):
        at_least("ldb", ldb, n)
    with _argument(verdict, 11):
        has_entries(batch_count=batch_count)
    if verdict is not None:
        verdict[0] = 0
    if count:
        factors.solve_lu(handle, lu, pivots, sides, transposed=transposed)


@routine()
def sgetri_batched(
    handle: Handle, n: int,
    a: Batch, lda: int, pivots: Array | None, c: Batch, ldc: int, info: Array | None, batch_size: int,
) -> None:  # fmt: skip
    """c = the inverse, from `sgetrf_batched`'s factors. `info[i]` is the first zero on U's diagonal, or 0."""
    at_least("lda", lda, n), at_least("ldc", ldc, n)
    if has_entries(n=n, batch_size=batch_size):
        lu, inverse = _matrices(a, "A", batch_size, n, n, lda), _matrices(c, "C", batch_size, n, n, ldc)
        pivots, info = _pivots(pivots, n, batch_size), _info(info, batch_size)
        factors.find_singular(handle, lu, info)
        factors.invert_lu(handle, lu, pivots, inverse, info)


@routine()
def smatinv_batched(
    handle: Handle, n: int, a: Batch, lda: int, a_inv: Batch, lda_inv: int, info: Array | None, batch_size: int
) -> None:
    """The inverses of small matrices. `info` is as in `sgetrf_batched`; where it is not 0, no inverse is written."""
    require(n <= MAX_MATINV_ORDER, f"n is {n}; past {MAX_MATINV_ORDER}, use sgetrf_batched and sgetri_batched")
    at_least("lda", lda, n), at_least("lda_inv", lda_inv, n)
    if has_entries(n=n, batch_size=batch_size):
        given, inverse = _matrices(a, "A", batch_size, n, n, lda), _matrices(a_inv, "Ainv", batch_size, n, n, lda_inv)
        factors.invert_small(handle, given, inverse, _info(info, batch_size))


@routine()
def sgeqrf_batched(
    handle: Handle, m: int, n: int, a: Batch, lda: int, tau: Batch, info: Array | None, batch_size: int
) -> None:
    """a = Q R in place, with Q as LAPACK's reflectors.

    `info` is one number: 0, or minus the place of a bad argument, where neither the handle nor `info` counts.
    """
    verdict = _info(info, 1)
    with _argument(verdict, 1):
        has_entries(m=m)
    with _argument(verdict, 2):
        has_entries(n=n)
    with _argument(verdict, 4):
        at_least("lda", lda, m)
    with _argument(verdict, 6):
        has_entries(batch_size=batch_size)
    with _argument(verdict, 3):
        qr = _matrices(a, "A", batch_size, m, n, lda)
    with _argument(verdict, 5):
        taus = buffers(tau, "Tau", batch_size, min(m, n)) if m and n and batch_size else []
    verdict[0] = 0
    if taus:
        factors.factor_qr(handle, qr, taus)


@routine()
def sgels_batched(
    handle: Handle, trans: int, m: int, n: int, nrhs: int,
    a: Batch, lda: int, c: Batch, ldc: int, info: Array | None, batch_size: int,
) -> None:  # fmt: skip
    """Overwrites the first rows of c with the shortest x that minimises |op(a) x - c|, and a with its factors.

    `info[i]` is the first zero on the triangular factor's diagonal, or 0. If there is one, `c[i]` is not changed.
    """
    require(trans in (Op.N, Op.T), f"trans is {trans}, not N or T", Status.INVALID_ENUM)
    has_work = has_entries(m=m, n=n, nrhs=nrhs, batch_size=batch_size)
    at_least("lda", lda, m)
    at_least("ldc", ldc, max(m, n))
    given = _matrices(a, "A", batch_size, m, n, lda)
    sides = _matrices(c, "C", batch_size, max(m, n) if m and n else 0, nrhs, ldc)
    info = _info(info, batch_size)
    if has_work:
        factors.least_squares(handle, given if trans == Op.N else given.T, sides, info)


def _matrices(arrays: Any, name: str, count: int, rows: int, cols: int, leading: int) -> Matrices:
    return Matrices.checked(listed(arrays, name, count) if count else [], name, rows, cols, leading)


def _pivots(pivots: Any, n: int, count: int) -> Array | None:
    return None if pivots is None else buffer(pivots, "pivots", n * count, DataType.INT32)


def _info(info: Any, count: int) -> Array:
    return buffer(info, "info", count, DataType.INT32)


@contextmanager
def _argument(info: Array | None, place: int) -> Iterator[None]:
    """Has `info` name the argument if its checks refuse it."""
    try:
        yield
    except Refused:
        if info is not None:
            info[0] = -place
        raise
