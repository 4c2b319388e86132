"""The level 1 routines that update vectors: copy, swap, scal and axpy."""

from __future__ import annotations

from typing import Any

from ptokit.blas.checks import buffer, complex_scalar, has_entries, require, scalar, storage_type, strided, vector_span
from ptokit.blas.constants import DataType
from ptokit.blas.handle import Handle, routine
from ptokit.blas.plans import vectors

_COMPLEX = DataType.COMPLEX64


@routine()
def scopy(handle: Handle, n: int, x: Any, incx: int, y: Any, incy: int) -> None:
    """y = x."""
    if has_entries(n=n):
        vectors.restride(handle, n, strided(x, "x", n, incx), incx, strided(y, "y", n, incy), incy)


@routine()
def ccopy(handle: Handle, x: Any, y: Any, n: int, incx: int, incy: int) -> None:
    """y = x. The vendor puts the arrays first in this one."""
    if n > 0:
        x, y = strided(x, "x", n, incx, _COMPLEX), strided(y, "y", n, incy, _COMPLEX)
        vectors.restride(handle, n, x, incx, y, incy)


@routine()
def sswap(handle: Handle, n: int, x: Any, incx: int, y: Any, incy: int) -> None:
    """Exchanges x and y. As the vendor's, it takes no increment but 1."""
    if n > 0:
        require(incx == incy == 1, f"incx is {incx} and incy {incy}, and both must be 1")
        vectors.swap(handle, n, buffer(x, "x", n), buffer(y, "y", n))


@routine()
def cswap(handle: Handle, n: int, x: Any, incx: int, y: Any, incy: int) -> None:
    """Exchanges x and y."""
    if n > 0:
        x, y = strided(x, "x", n, incx, _COMPLEX), strided(y, "y", n, incy, _COMPLEX)
        with vectors.updated(handle, x, n, incx) as left, vectors.updated(handle, y, n, incy) as right:
            vectors.swap(handle, n, left, right)


@routine()
def sscal(handle: Handle, n: int, alpha: Any, x: Any, incx: int) -> None:
    """x = alpha x. An increment below 1 does nothing."""
    if n > 0:
        _scal(handle, n, scalar(alpha, "alpha"), x, incx, DataType.FP32)


@routine()
def csscal(handle: Handle, n: int, alpha: Any, x: Any, incx: int) -> None:
    """x = alpha x, with a real alpha."""
    if n > 0:
        _scal(handle, n, scalar(alpha, "alpha"), x, incx, _COMPLEX)


@routine()
def cscal(handle: Handle, n: int, alpha: Any, x: Any, incx: int) -> None:
    """x = alpha x."""
    if n > 0:
        _scal(handle, n, complex_scalar(alpha, "alpha"), x, incx, _COMPLEX)


@routine()
def scalex(
    handle: Handle, n: int, alpha: Any, alpha_type: int, x: Any, x_type: int, incx: int, execution_type: int
) -> None:
    """`sscal` for fp32, fp16 or bf16."""
    if has_entries(n=n):
        alpha = scalar(alpha, "alpha")
        require(x is not None, "x is null")
        _scal(handle, n, alpha, x, incx, storage_type([x_type], [alpha_type, execution_type]))


def _scal(handle: Handle, n: int, alpha: complex, x: Any, incx: int, type_: DataType) -> None:
    x = buffer(x, "x", vector_span(n, incx) if incx > 0 else 0, type_)
    if incx > 0:
        with vectors.updated(handle, x, n, incx) as dense:
            vectors.scale(handle, n, alpha, dense)


@routine()
def saxpy(handle: Handle, n: int, alpha: Any, x: Any, incx: int, y: Any, incy: int) -> None:
    """y = alpha x + y."""
    if n > 0:
        _axpy(handle, n, scalar(alpha, "alpha"), x, incx, y, incy, DataType.FP32)


@routine()
def caxpy(handle: Handle, n: int, alpha: Any, x: Any, incx: int, y: Any, incy: int) -> None:
    """y = alpha x + y."""
    if n > 0:
        _axpy(handle, n, complex_scalar(alpha, "alpha"), x, incx, y, incy, _COMPLEX)


@routine()
def axpy_ex(
    handle: Handle, n: int, alpha: Any, alpha_type: int,
    x: Any, x_type: int, incx: int, y: Any, y_type: int, incy: int, execution_type: int,
) -> None:  # fmt: skip
    """`saxpy` for fp32, fp16 or bf16."""
    if has_entries(n=n):
        type_ = storage_type([x_type, y_type], [alpha_type, execution_type])
        _axpy(handle, n, scalar(alpha, "alpha"), x, incx, y, incy, type_)


def _axpy(handle: Handle, n: int, alpha: complex, x: Any, incx: int, y: Any, incy: int, type_: DataType) -> None:
    x, y = strided(x, "x", n, incx, type_), strided(y, "y", n, incy, type_)
    if alpha:
        with vectors.updated(handle, y, n, incy) as dense:
            vectors.add_scaled(handle, n, alpha, vectors.packed(handle, x, n, incx), dense)
