"""The level 1 routines that give one number: sums, norms, dot products and indices."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ptokit.blas.checks import INT32_MAX, buffer, has_entries, require, span_of, storage_type, strided
from ptokit.blas.constants import DataType, Status
from ptokit.blas.handle import Handle, routine
from ptokit.blas.kernels import reductions as kernels
from ptokit.blas.plans.vectors import blocks_for, floats, packed
from ptokit.numbers.dtypes import Array

if TYPE_CHECKING:
    from ptokit.lang import Kernel

_COMPLEX = DataType.COMPLEX64


def _reduce(handle: Handle, first: Kernel, then: Kernel, result: Array, n: int, *vectors: Array, **how: bool) -> None:
    """`first` reduces each block's share, and `then` the blocks' results."""
    n = floats(n, vectors[0])
    blocks = blocks_for(handle, n)
    partial = result if blocks == 1 else handle._workspace(blocks)
    handle._launch(first, partial, n, *vectors, blocks=blocks, **how)
    if blocks > 1:
        handle._launch(then, result, blocks, partial)


def _dense(handle: Handle, x: Any, n: int, incx: int, type_: DataType = DataType.FP32) -> Array:
    return packed(handle, strided(x, "x", n, incx, type_), n, incx)


def _size(handle: Handle, kernel: Kernel, n: int, x: Any, incx: int, result: Any, type_: DataType) -> None:
    result = buffer(result, "result", 1)
    if n > 0 and incx > 0:
        _reduce(handle, kernel, kernel, result, n, _dense(handle, x, n, incx, type_))
    else:
        result[0] = 0


@routine(Status.NOT_INITIALIZED)
def sasum(handle: Handle, n: int, x: Any, incx: int, result: Any) -> None:
    """The sum of the magnitudes. An increment below 1 gives 0."""
    _size(handle, kernels.magnitude, n, x, incx, result, DataType.FP32)


@routine(Status.NOT_INITIALIZED)
def snrm2(handle: Handle, n: int, x: Any, incx: int, result: Any) -> None:
    """The Euclidean norm, which overflows only if it must. An increment below 1 gives 0."""
    _size(handle, kernels.norm, n, x, incx, result, DataType.FP32)


@routine(Status.NOT_INITIALIZED)
def scnrm2(handle: Handle, n: int, x: Any, incx: int, result: Any) -> None:
    """`snrm2` of a complex vector."""
    _size(handle, kernels.norm, n, x, incx, result, _COMPLEX)


@routine(Status.NOT_INITIALIZED)
def snrm2_ex(handle: Handle, x_type: int, x: Any, n: int, incx: int, result: Any) -> None:
    """The norm, in fp32, of fp32 or fp16 elements. This one takes a negative increment."""
    if not has_entries(n=n):
        _clear(result, DataType.FP32)
        return
    span_of("x", n, incx)
    require(x_type in (DataType.FP32, DataType.FP16), "x must be fp32 or fp16")
    _size(handle, kernels.norm, n, x, abs(incx), result, DataType(x_type))


def _clear(result: Any, type_: DataType) -> None:
    """The result of an empty vector, for the routines that then take a null pointer too."""
    if result is not None:
        buffer(result, "result", 1, type_)[0] = 0


@routine()
def sdot(handle: Handle, n: int, x: Any, incx: int, y: Any, incy: int, result: Any) -> None:
    """The sum of x times y."""
    if n > 0:
        _dot(handle, n, x, incx, y, incy, result, DataType.FP32)
    else:
        _clear(result, DataType.FP32)


@routine()
def dot_ex(
    handle: Handle, n: int,
    x: Any, x_type: int, incx: int, y: Any, y_type: int, incy: int, result: Any, result_type: int, execution_type: int,
) -> None:  # fmt: skip
    """`sdot` for fp32, fp16 or bf16. The sum is made in fp32 and rounded once."""
    if not n:
        is_short = result_type in (DataType.FP16, DataType.BF16)
        _clear(result, DataType(result_type) if is_short else DataType.FP32)
        return
    require(n > 0 and incx and incy, f"n is {n}, incx {incx} and incy {incy}")
    require(all(array is not None for array in (x, y, result)), "x, y or result is null")
    _dot(handle, n, x, incx, y, incy, result, storage_type([x_type, y_type, result_type], [execution_type]))


@routine(Status.NOT_INITIALIZED)
def cdotu(handle: Handle, n: int, x: Any, incx: int, y: Any, incy: int, result: Any) -> None:
    """The sum of x times y."""
    _dot(handle, n, x, incx, y, incy, result, _COMPLEX)


@routine(Status.NOT_INITIALIZED)
def cdotc(handle: Handle, n: int, x: Any, incx: int, y: Any, incy: int, result: Any) -> None:
    """The sum of the conjugate of x times y."""
    _dot(handle, n, x, incx, y, incy, result, _COMPLEX, conjugates=True)


def _dot(
    handle: Handle, n: int, x: Any, incx: int, y: Any, incy: int, result: Any, type_: DataType, conjugates: bool = False
) -> None:
    result = buffer(result, "result", 1, type_)
    if n <= 0:
        result[0] = 0
        return
    x, y = strided(x, "x", n, incx, type_), strided(y, "y", n, incy, type_)
    x, y = packed(handle, x, n, incx), packed(handle, y, n, incy)
    if type_ is not _COMPLEX:
        _reduce(handle, kernels.dot, kernels.total, result, n, x, y)
        return
    for part in 0, 1:
        how = {"conjugates": conjugates, "imaginary": bool(part)}
        _reduce(handle, kernels.complex_dot, kernels.total, result.view(np.float32)[part:], n, x, y, **how)


@routine()
def isamax(handle: Handle, n: int, x: Any, incx: int, result: Any) -> None:
    """The first index, from 1, of the largest magnitude. NaNs are passed over. An increment below 1 gives 0."""
    _index(handle, n, x, incx, result, sign=1.0)


@routine()
def isamin(handle: Handle, n: int, x: Any, incx: int, result: Any) -> None:
    """`isamax` for the smallest magnitude. As in the vendor's reference, a NaN ties with an infinity."""
    _index(handle, n, x, incx, result, sign=-1.0)


iamax = isamax  # the vendor's older name


def _index(handle: Handle, n: int, x: Any, incx: int, result: Any, sign: float) -> None:
    require(0 <= n <= INT32_MAX, f"n is {n}")
    if not n or incx < 1:
        _clear(result, DataType.INT32)
        return
    result, x, blocks = buffer(result, "result", 1, DataType.INT32), _dense(handle, x, n, incx), blocks_for(handle, n)
    keys, indices = handle._workspace(blocks), result if blocks == 1 else handle._workspace(blocks, DataType.INT32)
    handle._launch(kernels.best, keys, indices, n, x, sign, blocks=blocks)
    if blocks > 1:
        handle._launch(kernels.first_best, result, blocks, keys, indices)
