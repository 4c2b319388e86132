"""Level 3 with a symmetric or triangular matrix. As in the vendor's library, `ssymm` and `strmm` are row-major."""

from __future__ import annotations

from typing import Any

from ptokit.blas.constants import Diag, Op, Side, Status, Uplo
from ptokit.blas.handle import Handle, member, require, routine, scalar
from ptokit.blas.matrices import Matrices
from ptokit.blas.products import blend, multiply
from ptokit.blas.triangles import completed, solve

_MAX_SIZE = 2**32 - 1


def _has_elements(m: int, n: int) -> bool:
    require(m >= 0 and n >= 0, f"m and n are {m} and {n}; one is negative")
    return m > 0 and n > 0


def _column_major(array: Any, name: str, rows: int, cols: int, leading: int) -> Matrices:
    require(rows <= leading <= _MAX_SIZE, f"ld{name.lower()} is {leading}, not from {rows} to {_MAX_SIZE}")
    return Matrices.checked([array], name, rows, cols, leading)


def _row_major(array: Any, name: str, rows: int, cols: int, leading: int) -> Matrices:
    return _column_major(array, name, cols, rows, leading).T


def _triangle(uplo: int, trans: int, diag: int) -> tuple[bool, bool, bool]:
    """Whether it is stored in the lower half, is to be transposed, and has ones on its diagonal."""
    return (
        member(Uplo, uplo, "uplo") is Uplo.LOWER,
        member(Op, trans, "trans") is not Op.N,
        member(Diag, diag, "diag") is Diag.UNIT,
    )


# fmt: off
@routine()
def ssymm(
    handle: Handle, side: int, uplo: int, m: int, n: int,
    alpha: Any, a: Any, lda: int, b: Any, ldb: int, beta: Any, c: Any, ldc: int,
) -> None:
    """C = alpha A B + beta C, or B A on the right side, where one triangle of `a` gives the symmetric A."""
    if not _has_elements(m, n):
        return
    left = member(Side, side, "side", Status.INVALID_ENUM) is Side.LEFT
    lower = member(Uplo, uplo, "uplo", Status.INVALID_ENUM) is Uplo.LOWER
    alpha, beta, order = scalar(alpha, "alpha"), scalar(beta, "beta"), m if left else n
    a, b, c = _row_major(a, "A", order, order, lda), _row_major(b, "B", m, n, ldb), _row_major(c, "C", m, n, ldc)
    if alpha:
        a = completed(handle, a, lower=lower, mirror=True)
    multiply(handle, alpha, a if left else b, b if left else a, beta, c)


@routine()
def strmm(
    handle: Handle, side: int, uplo: int, trans: int, diag: int, m: int, n: int,
    alpha: Any, a: Any, lda: int, b: Any, ldb: int, c: Any, ldc: int,
) -> None:
    """C = alpha op(A) B, or B op(A) on the right side, for a triangular A. C may be B."""
    if not _has_elements(m, n):
        return
    left = member(Side, side, "side") is Side.LEFT
    lower, transposed, unit = _triangle(uplo, trans, diag)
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
) -> None:
    """Overwrites B with the X for which op(A) X, or X op(A) on the right side, is alpha B, for a triangular A."""
    left = member(Side, side, "side") is Side.LEFT
    lower, transposed, unit = _triangle(uplo, trans, diag)
    alpha, order = scalar(alpha, "alpha"), m if left else n
    if not _has_elements(m, n):
        return
    b = _column_major(b, "B", m, n, ldb)
    a = _column_major(a, "A", order, order if alpha else 0, lda)
    blend(handle, 0, None, alpha, b, b)
    if alpha:
        flip = transposed == left  # X A = B is the transpose of a problem on the left side
        solve(handle, a.T if flip else a, b if left else b.T, lower=lower != flip, unit=unit)
# fmt: on
