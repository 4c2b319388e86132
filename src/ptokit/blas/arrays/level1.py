"""Level 1 for vectors that are real or complex."""

from __future__ import annotations

from typing import Any

import numpy as np

from ptokit.blas.arrays import call, operand, single_type
from ptokit.blas.constants import DataType
from ptokit.blas.routines import level1, reductions, rotations
from ptokit.numbers.dtypes import Array


def _pair(x: Any, y: Any, type_: DataType) -> tuple[Array, Array]:
    x, y = operand(x, "x", 1, type_), operand(y, "y", 1, type_)
    if len(x) != len(y):
        raise ValueError(f"x has {len(x)} elements and y has {len(y)}")
    return x, y


def axpy(alpha: complex, x: Any, y: Any, *, arch: str = "a3") -> Array:
    """alpha x + y."""
    type_ = single_type(alpha, x, y)
    x, result = _pair(x, y, type_)
    call(arch, level1.saxpy if type_ is DataType.FP32 else level1.caxpy, len(x), alpha, x, 1, result, 1)
    return result


def scal(alpha: complex, x: Any, *, arch: str = "a3") -> Array:
    """alpha x."""
    type_ = single_type(alpha, x)
    result = operand(x, "x", 1, type_)
    call(arch, level1.sscal if type_ is DataType.FP32 else level1.cscal, len(result), alpha, result, 1)
    return result


def rot(x: Any, y: Any, c: float, s: float, *, arch: str = "a3") -> tuple[Array, Array]:
    """c x + s y, and c y - s x."""
    type_ = single_type(x, y)
    x, y = _pair(x, y, type_)
    call(arch, rotations.srot if type_ is DataType.FP32 else rotations.csrot, len(x), x, 1, y, 1, c, s)
    return x, y


def dot(x: Any, y: Any, *, conjugate: bool = False, arch: str = "a3") -> Any:
    """The sum of x times y. `conjugate` applies to x."""
    type_ = single_type(x, y)
    (x, y), result = _pair(x, y, type_), np.zeros(1, type_.dtype)
    routine = reductions.sdot if type_ is DataType.FP32 else reductions.cdotc if conjugate else reductions.cdotu
    call(arch, routine, len(x), x, 1, y, 1, result)
    return result[0]


def nrm2(x: Any, *, arch: str = "a3") -> Any:
    """The Euclidean norm."""
    type_ = single_type(x)
    x, result = operand(x, "x", 1, type_), np.zeros(1, np.float32)
    call(arch, reductions.snrm2 if type_ is DataType.FP32 else reductions.scnrm2, len(x), x, 1, result)
    return result[0]


def asum(x: Any, *, arch: str = "a3") -> Any:
    """The sum of the magnitudes of a real vector."""
    x, result = operand(x, "x", 1), np.zeros(1, np.float32)
    call(arch, reductions.sasum, len(x), x, 1, result)
    return result[0]
