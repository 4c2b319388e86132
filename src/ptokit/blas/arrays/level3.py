"""Level 3 in the NumPy interface."""

from __future__ import annotations

from typing import Any

import numpy as np

from ptokit.blas.arrays import call, operand, single_type
from ptokit.blas.constants import Compute, DataType, Op
from ptokit.blas.routines.gemms import cgemm_batched, gemm_ex
from ptokit.numbers.dtypes import Array


def gemm(a: Any, b: Any, *, arch: str = "a3") -> Array:
    """`a @ b`. Two factors of float16 or of bfloat16 give that type, and any others float32 or complex64."""
    a, b = np.asarray(a), np.asarray(b)
    narrow = (type_ for type_ in (DataType.FP16, DataType.BF16) if a.dtype == b.dtype == type_.dtype)
    type_ = next(narrow, single_type(a, b))
    if (a.ndim, b.ndim) != (2, 2) or a.shape[1] != b.shape[0]:
        raise ValueError(
            f"a and b must be matrices that can be multiplied, but their shapes are {a.shape} and {b.shape}"
        )
    (m, k), n = a.shape, b.shape[1]
    c = np.empty((m, n), type_.dtype)
    # To a column-major routine c is its own transpose, which is the product of the transposes the other way round.
    (transa, a, lda), (transb, b, ldb) = _transposed(a, "a", type_), _transposed(b, "b", type_)
    sizes, ldc = (transb, transa, n, m, k), max(n, 1)
    if type_ is DataType.COMPLEX64:
        call(arch, cgemm_batched, *sizes, 1, [b], ldb, [a], lda, 0, [c], ldc, 1)
    else:
        call(arch, gemm_ex, *sizes, 1, b, type_, ldb, a, type_, lda, 0, c, type_, ldc, Compute.F32)
    return c


def _transposed(matrix: Array, name: str, type_: DataType) -> tuple[Op, Array, int]:
    """An op, a column-major array and its leading dimension that make the transpose, in the order that it has."""
    op, stored = (Op.T, matrix) if matrix.flags.f_contiguous else (Op.N, matrix.T)
    return op, operand(stored, name, 2, type_), max(len(stored), 1)
