"""Level 2 for full matrices."""

from __future__ import annotations

from typing import Any

import numpy as np

from ptokit.blas.arrays import call, operand, single_type
from ptokit.blas.constants import DataType, Diag, Op, Uplo
from ptokit.blas.routines import level2, level2_complex
from ptokit.numbers.dtypes import Array


def _vector(given: Any, name: str, size: int, type_: DataType) -> Array:
    vector = operand(given, name, 1, type_)
    if len(vector) != size:
        raise ValueError(f"{name} has {len(vector)} elements, and the matrix needs {size}")
    return vector


def gemv(a: Any, x: Any, *, alpha: complex = 1, arch: str = "a3") -> Array:
    """alpha a x, real or complex."""
    type_ = single_type(a, x, alpha)
    a = operand(a, "a", 2, type_)
    m, n = a.shape
    x, y = _vector(x, "x", n, type_), np.zeros(m, type_.dtype)
    routine = level2.sgemv if type_ is DataType.FP32 else level2_complex.cgemv
    call(arch, routine, Op.N, m, n, alpha, a, max(m, 1), x, 1, 0, y, 1)
    return y


def ger(a: Any, x: Any, y: Any, *, alpha: complex = 1, arch: str = "a3") -> Array:
    """a + alpha times the outer product of x and the conjugate of y."""
    type_ = single_type(a, x, y, alpha)
    result = operand(a, "a", 2, type_)
    m, n = result.shape
    routine = level2.sger if type_ is DataType.FP32 else level2_complex.cgerc
    call(arch, routine, m, n, alpha, _vector(x, "x", m, type_), 1, _vector(y, "y", n, type_), 1, result, max(m, 1))
    return result


def trsv(a: Any, b: Any, *, lower: bool = False, unit: bool = False, arch: str = "a3") -> Array:
    """The x for which one triangle of a real matrix, times x, is b. With `unit`, the diagonal counts as ones."""
    a = operand(a, "a", 2)
    if (n := len(a)) != a.shape[1]:
        raise ValueError(f"a must be square, but its shape is {a.shape}")
    x = _vector(b, "b", n, DataType.FP32)
    uplo, diag = Uplo.LOWER if lower else Uplo.UPPER, Diag.UNIT if unit else Diag.NON_UNIT
    call(arch, level2.strsv, uplo, Op.N, diag, n, a, n, x, 1)
    return x
