"""Level 3 with a symmetric or triangular matrix. As in the vendor's library, `ssymm` and `strmm` are row-major."""

from __future__ import annotations

from typing import Any

from ptokit.blas.checks import has_entries, is_left, is_transposed, is_unit, is_upper, require, scalar
from ptokit.blas.constants import Status
from ptokit.blas.handle import Handle, routine
from ptokit.blas.plans.matrices import Matrices
from ptokit.blas.plans.products import blend, multiply, term
from ptokit.blas.plans.triangles import completed, solve

_MAX_SIZE = 2**32 - 1


def _column_major(array: Any, name: str, rows: int, cols: int, leading: int) -> Matrices:
    require(rows <= leading <= _MAX_SIZE, f"ld{name.lower()} is {leading}, not from {rows} to {_MAX_SIZE}")
    return Matrices.checked([array], name, rows, cols, leading)


def _row_major(array: Any, name: str, rows: int, cols: int, leading: int) -> Matrices:
    return _column_major(array, name, cols, rows, leading).T


@routine()
def ssymm(
    handle: Handle, side: int, uplo: int, m: int, n: int,
    alpha: Any, a: Any, lda: int, b: Any, ldb: int, beta: Any, c: Any, ldc: int,
) -> None:  # fmt: skip
    """C = alpha A B + beta C, or B A on the right side, where one triangle of `a` gives the symmetric A."""
    if not has_entries(m=m, n=n):
        return
    left, lower = is_left(side, Status.INVALID_ENUM), not is_upper(uplo, Status.INVALID_ENUM)
    alpha, beta, order = scalar(alpha, "alpha"), scalar(beta, "beta"), m if left else n
    a, b, c = _row_major(a, "A", order, order, lda), _row_major(b, "B", m, n, ldb), _row_major(c, "C", m, n, ldc)
    if alpha:
        a = completed(handle, a, lower=lower, mirror=True)
    multiply(handle, alpha, a if left else b, b if left else a, beta, c)


@routine()
def strmm(
    handle: Handle, side: int, uplo: int, trans: int, diag: int, m: int, n: int,
    alpha: Any, a: Any, lda: int, b: Any, ldb: int, c: Any, ldc: int,
) -> None:  # fmt: skip
    """C = alpha op(A) B, or B op(A) on the right side, for a triangular A. C may be B."""
    if not has_entries(m=m, n=n):
        return
    left, lower, transposed, unit = is_left(side), not is_upper(uplo), is_transposed(trans), is_unit(diag)
    alpha, order = scalar(alpha, "alpha"), m if left else n
    a, b, c = _row_major(a, "A", order, order, lda), _row_major(b, "B", m, n, ldb), _row_major(c, "C", m, n, ldc)
    if alpha:
        a = completed(handle, a, lower=lower, unit=unit)
    if transposed:
        a = a.T
    multiply(handle, alpha, a if left else b, b if left else a, 0, c)


@routine()
def strsm(
    handle: Handle, side: int, uplo: int, trans: int, diag: int, m: int, n: int,
    alpha: Any, a: Any, lda: int, b: Any, ldb: int,
) -> None:  # fmt: skip
    """Overwrites B with the X for which op(A) X, or X op(A) on the right side, is alpha B, for a triangular A."""
    left, lower, transposed, unit = is_left(side), not is_upper(uplo), is_transposed(trans), is_unit(diag)
    alpha, order = scalar(alpha, "alpha"), m if left else n
    if not has_entries(m=m, n=n):
        return
    b = _column_major(b, "B", m, n, ldb)
    a = _column_major(a, "A", order, order if alpha else 0, lda)
    blend(handle, b, *term(alpha, b))
    if alpha:
        flip = transposed == left  # X A = B is the transpose of a problem on the left side
        solve(handle, a.T if flip else a, b if left else b.T, lower=lower != flip, unit=unit)
