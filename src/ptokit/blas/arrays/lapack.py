"""Inverses and linear systems. Each operand is a matrix, or a stack of matrices along its first axis.

With one matrix, b may be a vector.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ptokit.blas.arrays import call, operand
from ptokit.blas.constants import Op
from ptokit.blas.routines import lapack
from ptokit.numbers.dtypes import Array


def inv(a: Any, *, arch: str = "a3") -> Array:
    lu, pivots = _factored(a, arch)
    (count, n, _), inverse = lu.shape, np.empty_like(lu)
    leading, info = max(n, 1), np.zeros(count, np.int32)
    call(arch, lapack.sgetri_batched, n, lu, leading, pivots, inverse, leading, info, count)
    return _result(inverse, a)


def solve(a: Any, b: Any, *, arch: str = "a3") -> Array:
    """The x for which a x = b."""
    x = _sides(b, a)
    lu, pivots = _factored(a, arch)
    (count, nrhs, n), step = x.shape, lapack.MAX_RIGHT_HAND_SIDES
    for start in range(0, nrhs, step):
        part, leading = x[:, start : start + step], max(n, 1)
        call(arch, lapack.sgetrs_batched, Op.N, n, part.shape[1], lu, leading, pivots, part, leading, None, count)
    return _result(x, b)


def lstsq(a: Any, b: Any, *, arch: str = "a3") -> Array:
    """The shortest x that minimises |a x - b|, for an a of full rank."""
    factors, sides = _stack(a, "a"), _sides(b, a)
    (count, n, m), nrhs = factors.shape, sides.shape[1]
    x, info = np.pad(sides, ((0, 0), (0, 0), (0, max(n - m, 0)))), np.zeros(count, np.int32)
    call(arch, lapack.sgels_batched, Op.N, m, n, nrhs, factors, max(m, 1), x, max(m, n, 1), info, count)
    _require_full_rank(info)
    return _result(x[..., :n], b)


def _stack(array: Any, name: str) -> Array:
    """A copy that is indexed by matrix, column and row, so that each matrix is column-major."""
    given = operand(array, name, 3) if np.ndim(array) > 2 else operand(array, name, 2)[None]
    return np.ascontiguousarray(given.swapaxes(1, 2))


def _result(stack: Array, like: Any) -> Array:
    if np.ndim(like) > 2:
        return stack.swapaxes(1, 2)
    return np.transpose(stack[0]) if np.ndim(like) == 2 else stack.ravel()


def _sides(b: Any, a: Any) -> Array:
    columns = np.reshape(b, (-1, 1)) if np.ndim(b) == 1 else b
    if np.shape(columns)[:-1] != np.shape(a)[:-1]:
        raise ValueError(f"the shapes of a and b, {np.shape(a)} and {np.shape(b)}, may differ only in their columns")
    return _stack(columns, "b")


def _factored(a: Any, arch: str) -> tuple[Array, Array]:
    lu = _stack(a, "a")
    count, n, rows = lu.shape
    if rows != n:
        raise ValueError(f"a must be square, but its shape is {np.shape(a)}")
    pivots, info = np.zeros(count * n, np.int32), np.zeros(count, np.int32)
    call(arch, lapack.sgetrf_batched, n, lu, max(n, 1), pivots, info, count)
    _require_full_rank(info)
    return lu, pivots


def _require_full_rank(info: Array) -> None:
    if (deficient := np.flatnonzero(info)).size:
        raise ValueError(f"matrix {deficient[0]} of a does not have full rank")
