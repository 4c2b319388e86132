"""Work on vectors that routines of all levels share. Arithmetic takes contiguous ones, so a strided one is packed."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from ptokit.blas.constants import DataType
from ptokit.blas.handle import Handle
from ptokit.blas.kernels import vectors as kernels
from ptokit.lang import cdiv
from ptokit.numbers.dtypes import Array


def blocks_for(handle: Handle, n: int) -> int:
    """As many as can each have a part of n elements."""
    return handle._blocks(cdiv(n, kernels.CHUNK))


def floats(n: int, x: Array) -> int:
    """How many numbers a kernel sees in n elements of x."""
    return 2 * n if x.dtype.kind == "c" else n


def restride(handle: Handle, n: int, x: Array, incx: int, y: Array, incy: int) -> None:
    """y = x, for a type of 2, 4 or 8 bytes."""
    if n == 1 or incx == incy in (1, -1):
        handle._launch(kernels.copy, x, y, floats(n, x), blocks=blocks_for(handle, floats(n, x)))
    else:
        handle._launch(kernels.restride, x, incx, y, incy, n, parts=floats(1, x), blocks=blocks_for(handle, n))


def packed(handle: Handle, x: Array, n: int, increment: int) -> Array:
    """The n elements side by side: x itself if they are, and else a copy."""
    if increment == 1 or n <= 1:
        return x
    dense = handle._workspace(n, next(type_ for type_ in DataType if type_.dtype == x.dtype))
    restride(handle, n, x, increment, dense, 1)
    return dense


@contextmanager
def updated(handle: Handle, y: Array, n: int, increment: int) -> Iterator[Array]:
    """`packed`, and written back afterwards."""
    dense = packed(handle, y, n, increment)
    yield dense
    if dense is not y:
        restride(handle, n, dense, 1, y, increment)


def swap(handle: Handle, n: int, x: Array, y: Array) -> None:
    if x.ctypes.data != y.ctypes.data:
        handle._launch(kernels.swap, x, y, floats(n, x), blocks=blocks_for(handle, floats(n, x)))


def scale(handle: Handle, n: int, alpha: complex, x: Array) -> None:
    _multiply(handle, n, alpha, x, x, adds=False)


def add_scaled(handle: Handle, n: int, alpha: complex, x: Array, y: Array) -> None:
    _multiply(handle, n, alpha, x, y, adds=True)


def _multiply(handle: Handle, n: int, alpha: complex, x: Array, y: Array, adds: bool) -> None:
    n = floats(n, x)
    constants = {"is_complex": bool(alpha.imag), "adds": adds}
    handle._launch(kernels.multiply, alpha.real, alpha.imag, x, y, n, blocks=blocks_for(handle, n), **constants)
