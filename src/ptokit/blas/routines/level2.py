"""Level 2 in fp32: products with a vector, triangular solves and rank updates, for full, banded and packed matrices."""

from __future__ import annotations

from typing import Any

from ptokit.blas.checks import (
    at_least,
    buffer,
    has_entries,
    is_left,
    is_transposed,
    is_unit,
    is_upper,
    require,
    scalar,
    span_of,
    strided,
)
from ptokit.blas.constants import Status
from ptokit.blas.handle import Handle, routine
from ptokit.blas.kernels import columns
from ptokit.blas.kernels import level2 as kernels
from ptokit.blas.kernels.columns import Columns
from ptokit.blas.plans import matvec, vectors
from ptokit.blas.plans.matvec import Vector, spaced
from ptokit.numbers.dtypes import Array


def _vector(array: Any, name: str, n: int, inc: int) -> Vector:
    return Vector.of(spaced(strided(array, name, n, inc)), n, inc)


def _held(array: Any, name: str, matrix: Columns) -> tuple[Array, Columns]:
    return buffer(array, name, matrix.span), matrix


def _triangle(uplo: int, n: int, lda: int) -> Columns:
    return columns.triangle(is_upper(uplo), n, at_least("lda", lda, n))


def _triangular_band(uplo: int, n: int, k: int, lda: int) -> Columns:
    has_entries(k=k)
    return columns.triangular_band(is_upper(uplo), n, k, at_least("lda", lda, k + 1))


def _packed(uplo: int, n: int) -> Columns:
    return columns.packed(is_upper(uplo), n)


# y = alpha A x + beta y


@routine()
def sgemv(
    handle: Handle, trans: int, m: int, n: int,
    alpha: Any, a: Any, lda: int, x: Any, incx: int, beta: Any, y: Any, incy: int,
) -> None:  # fmt: skip
    """y = alpha op(A) x + beta y."""
    matrix, transposed = columns.full(m, n, at_least("lda", lda, m)), is_transposed(trans)
    if has_entries(m=m, n=n):
        _general(handle, transposed, alpha, a, matrix, x, incx, beta, y, incy)
        return
    scalar(alpha, "alpha"), scalar(beta, "beta")
    x_size, y_size = (m, n) if transposed else (n, m)
    for array, name, size, inc in (x, "x", x_size, incx), (y, "y", y_size, incy):
        require(not span_of(name, size, inc) or array is not None, f"{name} is null")


@routine()
def sgbmv(
    handle: Handle, trans: int, m: int, n: int, kl: int, ku: int,
    alpha: Any, a: Any, lda: int, x: Any, incx: int, beta: Any, y: Any, incy: int,
) -> None:  # fmt: skip
    """`sgemv` for a band of kl diagonals below the main one and ku above."""
    if has_entries(m=m, n=n):
        has_entries(kl=kl, ku=ku)
        matrix = columns.banded(m, n, at_least("lda", lda, kl + ku + 1), kl, ku)
        _general(handle, is_transposed(trans), alpha, a, matrix, x, incx, beta, y, incy)


def _general(
    handle: Handle, transposed: bool, alpha: Any, a: Any, matrix: Columns,
    x: Any, incx: int, beta: Any, y: Any, incy: int,
) -> None:  # fmt: skip
    x_size, y_size = (matrix.rows, matrix.cols) if transposed else (matrix.cols, matrix.rows)
    a, x, y = spaced(buffer(a, "A", matrix.span)), _vector(x, "x", x_size, incx), _vector(y, "y", y_size, incy)
    matvec.multiply(handle, transposed, scalar(alpha, "alpha"), a, matrix, x, scalar(beta, "beta"), y)


@routine()
def ssymv(
    handle: Handle, uplo: int, n: int, alpha: Any, a: Any, lda: int, x: Any, incx: int, beta: Any, y: Any, incy: int
) -> None:
    """y = alpha A x + beta y, for a symmetric A of which one triangle is read."""
    if has_entries(n=n):
        _symmetric(handle, alpha, a, _triangle(uplo, n, lda), x, incx, beta, y, incy)


@routine()
def ssbmv(
    handle: Handle, uplo: int, n: int, k: int,
    alpha: Any, a: Any, lda: int, x: Any, incx: int, beta: Any, y: Any, incy: int,
) -> None:  # fmt: skip
    """`ssymv` for a band of k diagonals on each side."""
    if has_entries(n=n):
        _symmetric(handle, alpha, a, _triangular_band(uplo, n, k, lda), x, incx, beta, y, incy)


@routine()
def sspmv(
    handle: Handle, uplo: int, n: int, alpha: Any, ap: Any, x: Any, incx: int, beta: Any, y: Any, incy: int
) -> None:
    """`ssymv` for a packed triangle."""
    if has_entries(n=n):
        _symmetric(handle, alpha, ap, _packed(uplo, n), x, incx, beta, y, incy)


def _symmetric(
    handle: Handle, alpha: Any, a: Any, matrix: Columns, x: Any, incx: int, beta: Any, y: Any, incy: int
) -> None:
    _general(handle, False, alpha, a, matrix, x, incx, beta, y, incy)
    _general(handle, True, alpha, a, matrix.off_diagonal(), x, incx, 1.0, y, incy)


# x = A x and x = inverse(A) x


@routine()
def strmv(handle: Handle, uplo: int, trans: int, diag: int, n: int, a: Any, lda: int, x: Any, incx: int) -> None:
    """x = op(A) x, for a triangular A."""
    if has_entries(n=n):
        _triangular(handle, trans, diag, a, _triangle(uplo, n, lda), x, incx)


@routine()
def stbmv(
    handle: Handle, uplo: int, trans: int, diag: int, n: int, k: int, a: Any, lda: int, x: Any, incx: int
) -> None:
    """`strmv` for a band of k diagonals beside the main one."""
    if has_entries(n=n):
        _triangular(handle, trans, diag, a, _triangular_band(uplo, n, k, lda), x, incx)


@routine()
def stpmv(handle: Handle, uplo: int, trans: int, diag: int, n: int, ap: Any, x: Any, incx: int) -> None:
    """`strmv` for a packed triangle."""
    if has_entries(n=n):
        _triangular(handle, trans, diag, ap, _packed(uplo, n), x, incx)


def _triangular(handle: Handle, trans: int, diag: int, a: Any, matrix: Columns, x: Any, incx: int) -> None:
    n, transposed, unit = matrix.rows, is_transposed(trans), is_unit(diag)
    a, result, given = spaced(buffer(a, "A", matrix.span)), _vector(x, "x", n, incx), handle._workspace(n)
    vectors.restride(handle, n, result.batch[0], incx, given, 1)
    matrix = matrix.off_diagonal() if unit else matrix
    matvec.multiply(handle, transposed, 1.0, a, matrix, Vector(spaced(given), 0, 1), float(unit), result)


@routine()
def strsv(handle: Handle, uplo: int, trans: int, diag: int, n: int, a: Any, lda: int, x: Any, incx: int) -> None:
    """Solves op(A) x = b for a triangular A. x holds b at first."""
    if has_entries(n=n):
        _solve(handle, trans, diag, a, _triangle(uplo, n, lda), x, incx)


@routine()
def stbsv(
    handle: Handle, uplo: int, trans: int, diag: int, n: int, k: int, a: Any, lda: int, x: Any, incx: int
) -> None:
    """`strsv` for a band of k diagonals beside the main one. Its options are checked even if n is 0."""
    matrix = _triangular_band(uplo, n, k, lda)
    is_transposed(trans), is_unit(diag), span_of("x", n, incx)
    if has_entries(n=n):
        _solve(handle, trans, diag, a, matrix, x, incx)


@routine()
def stpsv(handle: Handle, uplo: int, trans: int, diag: int, n: int, ap: Any, x: Any, incx: int) -> None:
    """`strsv` for a packed triangle."""
    if has_entries(n=n):
        _solve(handle, trans, diag, ap, _packed(uplo, n), x, incx)


def _solve(handle: Handle, trans: int, diag: int, a: Any, matrix: Columns, x: Any, incx: int) -> None:
    x = _vector(x, "x", matrix.rows, incx)
    matvec.solve(handle, is_transposed(trans), is_unit(diag), *_held(a, "A", matrix), x)


# Rank updates


@routine()
def sger(handle: Handle, m: int, n: int, alpha: Any, x: Any, incx: int, y: Any, incy: int, a: Any, lda: int) -> None:
    """A += alpha x y'."""
    if has_entries(m=m, n=n):
        _update(handle, kernels.rank_one, alpha, a, columns.full(m, n, at_least("lda", lda, m)), x, incx, y, incy)


@routine()
def ssyr(handle: Handle, uplo: int, n: int, alpha: Any, x: Any, incx: int, a: Any, lda: int) -> None:
    """A += alpha x x', in one triangle."""
    if has_entries(n=n):
        _update(handle, kernels.rank_one, alpha, a, _triangle(uplo, n, lda), x, incx, x, incx)


@routine()
def ssyr2(
    handle: Handle, uplo: int, n: int, alpha: Any, x: Any, incx: int, y: Any, incy: int, a: Any, lda: int
) -> None:
    """A += alpha (x y' + y x'), in one triangle."""
    if has_entries(n=n):
        _update(handle, kernels.rank_two, alpha, a, _triangle(uplo, n, lda), x, incx, y, incy)


@routine()
def sspr(handle: Handle, uplo: int, n: int, alpha: Any, x: Any, incx: int, ap: Any) -> None:
    """`ssyr` for a packed triangle."""
    if has_entries(n=n):
        _update(handle, kernels.rank_one, alpha, ap, _packed(uplo, n), x, incx, x, incx)


@routine()
def sspr2(handle: Handle, uplo: int, n: int, alpha: Any, x: Any, incx: int, y: Any, incy: int, ap: Any) -> None:
    """`ssyr2` for a packed triangle."""
    if has_entries(n=n):
        _update(handle, kernels.rank_two, alpha, ap, _packed(uplo, n), x, incx, y, incy)


def _update(
    handle: Handle, update: Any, alpha: Any, a: Any, matrix: Columns, x: Any, incx: int, y: Any, incy: int
) -> None:
    alpha, held = scalar(alpha, "alpha"), _held(a, "A", matrix)
    x, y = strided(x, "x", matrix.rows, incx), strided(y, "y", matrix.cols, incy)
    if alpha:
        x, y = vectors.packed(handle, x, matrix.rows, incx), vectors.packed(handle, y, matrix.cols, incy)
        matvec.map_entries(handle, update, held, held, x, y, alpha)


# The vendor's extensions


@routine(no_handle=Status.NOT_INITIALIZED)
def stpttr(handle: Handle, uplo: int, n: int, ap: Any, a: Any, lda: int) -> None:
    """Copies a packed triangle into a full matrix, and leaves the other triangle as it is."""
    source = _packed(uplo, n)
    if has_entries(n=n):
        matvec.map_entries(handle, kernels.copy, _held(ap, "AP", source), _held(a, "A", _triangle(uplo, n, lda)))


@routine(no_handle=Status.NOT_INITIALIZED)
def strttp(handle: Handle, uplo: int, n: int, a: Any, lda: int, ap: Any) -> None:
    """Packs a triangle of a full matrix."""
    target = _packed(uplo, n)
    if has_entries(n=n):
        matvec.map_entries(handle, kernels.copy, _held(a, "A", _triangle(uplo, n, lda)), _held(ap, "AP", target))


@routine()
def sdgmm(handle: Handle, mode: int, m: int, n: int, a: Any, lda: int, x: Any, incx: int, c: Any, ldc: int) -> None:
    """C = diag(x) A if `mode` is LEFT, or A diag(x)."""
    size, update = (m, kernels.scale_rows) if is_left(mode) else (n, kernels.scale_cols)
    source, target = (columns.full(m, n, at_least(name, leading, m)) for name, leading in (("lda", lda), ("ldc", ldc)))
    span_of("x", size, incx)
    if has_entries(m=m, n=n):
        matrices = _held(a, "A", source), _held(c, "C", target)
        matvec.map_entries(handle, update, *matrices, vectors.packed(handle, strided(x, "x", size, incx), size, incx))
