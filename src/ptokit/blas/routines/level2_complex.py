"""Level 2 for complex numbers, which the real kernels take apart."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ptokit.blas.checks import at_least, buffer, complex_scalar, has_entries, is_unit, is_upper, member, strided
from ptokit.blas.constants import DataType, Op
from ptokit.blas.handle import Handle, routine
from ptokit.blas.kernels import columns
from ptokit.blas.kernels.columns import Columns
from ptokit.blas.kernels.complex_products import multiply_each
from ptokit.blas.kernels.level2 import rank_one
from ptokit.blas.kernels.vectors import CHUNK
from ptokit.blas.plans import matvec, vectors
from ptokit.blas.plans.matvec import Vector, spaced
from ptokit.lang import cdiv
from ptokit.numbers.dtypes import Array

_COMPLEX = DataType.COMPLEX64
_strided = partial(strided, type_=_COMPLEX)


def _packed_parts(handle: Handle, array: Array, n: int, inc: int = 1) -> list[Array]:
    """The real parts, and the imaginary ones."""
    return [vectors.packed(handle, array.view(np.float32)[part:], n, 2 * inc) for part in range(2)]


def _parts(array: Array, n: int, inc: int, count: int) -> tuple[Vector, Vector]:
    """The same in place, for a batch of vectors that follow one another."""
    real = Vector.of(spaced(array, count, 2 * n * abs(inc)), n, 2 * inc)
    return real, replace(real, first=real.first + 1)


def _multiply(
    handle: Handle, trans: int, alpha: Any, a: Any, matrix: Columns,
    x: Any, incx: int, beta: Any, y: Any, incy: int, count: int = 1,
) -> None:  # fmt: skip
    """y = alpha op(A) x + beta y, by four real products. y may be x."""
    op, alpha, beta = member(Op, trans, "trans"), complex_scalar(alpha, "alpha"), complex_scalar(beta, "beta")
    x_size, y_size = (matrix.cols, matrix.rows) if op is Op.N else (matrix.rows, matrix.cols)
    spacing = matrix.stride * matrix.cols
    a_size, total = (count - 1) * spacing + matrix.span, count * y_size
    a, x, y = buffer(a, "A", a_size, _COMPLEX), _strided(x, "x", count * x_size, incx), _strided(y, "y", total, incy)
    product = handle._workspace(total, _COMPLEX)  # in the order of y's memory
    if alpha:
        a_real, a_imaginary = (spaced(plane, count, spacing) for plane in _packed_parts(handle, a, a_size))
        x_real, x_imaginary = _parts(x, x_size, incx, count)
        real, imaginary = _parts(product, y_size, 1 if incy > 0 else -1, count)
        sign = -1.0 if op is Op.C else 1.0
        for factor, plane, given, result in (
            (1.0, a_real, x_real, real),
            (-sign, a_imaginary, x_imaginary, real),
            (1.0, a_real, x_imaginary, imaginary),
            (sign, a_imaginary, x_real, imaginary),
        ):
            matvec.multiply(handle, op is not Op.N, factor, plane, matrix, given, 1.0, result, count)
    if alpha != 1:
        vectors.scale(handle, total, alpha, product)
    if beta:
        vectors.add_scaled(handle, total, beta, vectors.packed(handle, y, total, abs(incy)), product)
    vectors.restride(handle, total, product, 1, y, abs(incy))


@routine()
def cgemv(
    handle: Handle, trans: int, m: int, n: int,
    alpha: Any, a: Any, lda: int, x: Any, incx: int, beta: Any, y: Any, incy: int,
) -> None:  # fmt: skip
    """y = alpha op(A) x + beta y."""
    if has_entries(m=m, n=n):
        _multiply(handle, trans, alpha, a, columns.full(m, n, at_least("lda", lda, m)), x, incx, beta, y, incy)


@routine()
def cgemv_batched(
    handle: Handle, trans: int, m: int, n: int, alpha: Any, a: Any, lda: int,
    x: Any, incx: int, beta: Any, y: Any, incy: int, batch_count: int,
) -> None:  # fmt: skip
    """`cgemv` for a batch, whose matrices are `lda * n` apart and whose vectors their length times |inc|."""
    if has_entries(m=m, n=n, batch_count=batch_count):
        matrix = columns.full(m, n, at_least("lda", lda, m))
        _multiply(handle, trans, alpha, a, matrix, x, incx, beta, y, incy, batch_count)


@routine()
def ctrmv(handle: Handle, uplo: int, trans: int, diag: int, n: int, a: Any, lda: int, x: Any, incx: int) -> None:
    """x = op(A) x, for a triangular A."""
    if has_entries(n=n):
        matrix, unit = columns.triangle(is_upper(uplo), n, at_least("lda", lda, n)), is_unit(diag)
        _multiply(handle, trans, 1, a, matrix.off_diagonal() if unit else matrix, x, incx, complex(unit), x, incx)


@routine()
def cgerc(handle: Handle, m: int, n: int, alpha: Any, x: Any, incx: int, y: Any, incy: int, a: Any, lda: int) -> None:
    """A += alpha x conj(y)'. As floats, A has 2m rows and takes a real update for each part of y."""
    if not has_entries(m=m, n=n):
        return
    matrix, alpha = columns.full(2 * m, n, 2 * at_least("lda", lda, m)), complex_scalar(alpha, "alpha")
    held = buffer(a, "A", matrix.span // 2, _COMPLEX), matrix
    x, y = _strided(x, "x", m, incx), _strided(y, "y", n, incy)
    if alpha:
        scaled = handle._workspace(m, _COMPLEX)
        vectors.restride(handle, m, x, incx, scaled, 1)
        for factor, plane in zip((alpha, -1j), _packed_parts(handle, y, n, incy)):
            vectors.scale(handle, m, factor, scaled)
            matvec.map_entries(handle, rank_one, held, held, scaled, plane)


@routine()
def colwise_mul(handle: Handle, m: int, n: int, mat: Any, vec: Any, result: Any) -> None:
    """result[i, j] = vec[i] * mat[i, j]. As the vendor's, these matrices are row-major."""
    if has_entries(m=m, n=n):
        _multiply_each(handle, m, n, mat, buffer(vec, "vec", m, _COMPLEX), result, by_row=True)


@routine()
def complex_mat_dot(handle: Handle, m: int, n: int, matx: Any, maty: Any, result: Any) -> None:
    """result[i, j] = matx[i, j] * maty[i, j]."""
    if has_entries(m=m, n=n):
        _multiply_each(handle, 1, m * n, matx, buffer(maty, "maty", m * n, _COMPLEX), result, by_row=False)


def _multiply_each(handle: Handle, rows: int, cols: int, a: Any, b: Array, result: Any, by_row: bool) -> None:
    a, result = buffer(a, "the matrix", rows * cols, _COMPLEX), buffer(result, "result", rows * cols, _COMPLEX)
    blocks = handle._blocks(rows * cdiv(2 * cols, CHUNK))
    handle._launch(multiply_each, a, b, result, rows, 2 * cols, by_row=by_row, blocks=blocks)
