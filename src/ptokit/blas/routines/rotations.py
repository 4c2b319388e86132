"""Plane rotations, ordinary and modified, and the routines that construct them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ptokit.blas.checks import buffer, require, scalar, storage_type, strided, vector_span
from ptokit.blas.constants import DataType, Status
from ptokit.blas.handle import Handle, routine
from ptokit.blas.kernels import rotations as kernels
from ptokit.blas.kernels.vectors import rotate
from ptokit.blas.plans.vectors import blocks_for, floats, updated

_IDENTITY = -2  # the flag of a modified rotation that changes nothing


def _rotate(
    handle: Handle, n: int, x: Any, incx: int, y: Any, incy: int, matrix: Sequence[float], type_: DataType
) -> None:
    """`matrix` is 2 by 2, column by column."""
    x, y = strided(x, "x", n, incx, type_), strided(y, "y", n, incy, type_)
    with updated(handle, x, n, incx) as left, updated(handle, y, n, incy) as right:
        handle._launch(rotate, left, right, floats(n, x), *matrix, blocks=blocks_for(handle, floats(n, x)))


def _matrix(c: Any, s: Any) -> list[float]:
    c, s = scalar(c, "c"), scalar(s, "s")
    return [c, -s, s, c]


@routine()
def srot(handle: Handle, n: int, x: Any, incx: int, y: Any, incy: int, c: Any, s: Any) -> None:
    """x, y = c x + s y, c y - s x. An increment of 0 rotates one element n times."""
    if n > 0 and incx and incy:
        _rotate(handle, n, x, incx, y, incy, _matrix(c, s), DataType.FP32)
    elif n > 0:
        x, y = buffer(x, "x", vector_span(n, incx)), buffer(y, "y", vector_span(n, incy))
        handle._launch(kernels.rotate_in_turn, x, incx, y, incy, n, scalar(c, "c"), scalar(s, "s"))


@routine()
def csrot(handle: Handle, n: int, x: Any, incx: int, y: Any, incy: int, c: Any, s: Any) -> None:
    """A real rotation of complex vectors."""
    if n > 0:
        _rotate(handle, n, x, incx, y, incy, _matrix(c, s), DataType.COMPLEX64)


@routine()
def rot_ex(
    handle: Handle, n: int,
    x: Any, x_type: int, incx: int, y: Any, y_type: int, incy: int, c: Any, s: Any, cs_type: int, execution_type: int,
) -> None:  # fmt: skip
    """`srot` for fp32, fp16 or bf16."""
    require(n >= 0 and incx and incy, f"n is {n}, incx {incx} and incy {incy}")
    if n:
        require(x is not None and y is not None, "x or y is null")
        matrix = _matrix(c, s)
        _rotate(handle, n, x, incx, y, incy, matrix, storage_type([x_type, y_type, cs_type], [execution_type]))


@routine(Status.NOT_INITIALIZED)
def srotm(handle: Handle, n: int, x: Any, incx: int, y: Any, incy: int, param: Any) -> None:
    """Applies the modified rotation that `srotmg` makes: `param` is a flag, h11, h21, h12 and h22."""
    if n <= 0:
        return
    x, y = strided(x, "x", n, incx), strided(y, "y", n, incy)
    flag, h11, h21, h12, h22 = buffer(param, "param", 5)[:5].tolist()
    if flag != _IDENTITY:
        matrix = [h11, h21, h12, h22] if flag < 0 else [1, h21, h12, 1] if flag == 0 else [h11, -1, 1, h22]
        _rotate(handle, n, x, incx, y, incy, matrix, DataType.FP32)


@routine()
def srotg(handle: Handle, a: Any, b: Any, c: Any, s: Any) -> None:
    """The rotation that takes (a, b) to (r, 0). All four are one-item arrays; a gets r."""
    handle._launch(kernels.givens, *(buffer(array, name, 1) for name, array in zip("abcs", (a, b, c, s))))


@routine()
def srotmg(handle: Handle, d1: Any, d2: Any, x1: Any, y1: Any, param: Any) -> None:
    """The modified rotation that clears the second of sqrt(d1) x1 and sqrt(d2) y1."""
    arrays = buffer(d1, "d1", 1), buffer(d2, "d2", 1), buffer(x1, "x1", 1)
    handle._launch(kernels.modified_givens, *arrays, scalar(y1, "y1"), buffer(param, "param", 5))
