"""Launches the kernels of level 2, on operands that have been checked."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ptokit.blas.handle import Handle
from ptokit.blas.kernels import level2 as kernels
from ptokit.blas.kernels.columns import Columns
from ptokit.lang import cdiv
from ptokit.numbers.dtypes import Array

Batch = tuple[Array, Any]  # an array, and how far from its first item each member starts

_WHOLE_PANEL, _ONE_COLUMN = (16, 256), (1, 4096)


def spaced(array: Array, count: int = 1, stride: int = 0) -> Batch:
    return array, np.arange(count, dtype=np.int64) * stride


@dataclass(frozen=True)
class Vector:
    """A strided vector, or a batch of them. Element i is `first + i * inc` items into each array."""

    batch: Batch
    first: int
    inc: int

    @staticmethod
    def of(batch: Batch, n: int, inc: int) -> Vector:
        """A negative increment starts from the far end."""
        return Vector(batch, max(0, (1 - n) * inc), inc)

    def after(self, skipped: int) -> Vector:
        return replace(self, first=self.first + skipped * self.inc)


def _share(handle: Handle, outputs: int) -> int:
    """How much of a long y goes to one job, so that the cores all get the same number of jobs."""
    cores = handle._target.vector_cores
    rounds = cdiv(outputs, cores * kernels.OUTPUTS)
    return int(cdiv(outputs, cores * rounds)) if rounds > 1 else kernels.OUTPUTS


def multiply(
    handle: Handle, transposed: bool, alpha: float, a: Batch, matrix: Columns,
    x: Vector, beta: float, y: Vector, count: int = 1,
) -> None:  # fmt: skip
    """y = alpha op(A) x + beta y."""
    if matrix.below + matrix.above < 0:
        alpha = 0.0
    if alpha == 0 and beta == 1:
        return
    outputs = matrix.cols if transposed else matrix.rows
    share = _share(handle, outputs)
    vectors = (item for vector in (x, y) for item in (*vector.batch, vector.first, vector.inc))
    handle._launch(
        kernels.multiply,
        *(*a, *vectors, count, share, alpha, beta, *matrix),
        blocks=handle._blocks(count * cdiv(outputs, share)),
        transposed=transposed,
        whole=matrix.is_whole,
        even=not matrix.bend and matrix.stride >= min(matrix.rows, kernels.DEPTH),
        dense=x.inc == y.inc == 1,
    )


def solve(handle: Handle, transposed: bool, unit: bool, a: Array, matrix: Columns, x: Vector) -> None:
    """x = inverse(op(A)) x. One core solves for a block of x, and then all take its share from the rest."""
    n, forward = matrix.rows, (matrix.above == 0) != transposed
    reach = max(matrix.below, matrix.above)
    starts = range(0, n, kernels.SOLVED)
    for start in starts if forward else reversed(starts):
        size = min(kernels.SOLVED, n - start)
        block, solved = matrix.block(start, size, start, size), x.after(start)
        handle._launch(kernels.substitute, a, x.batch[0], solved.first, x.inc, transposed, forward, unit, *block)
        low, high = (start + size, min(n, start + size + reach)) if forward else (max(0, start - reach), start)
        if low < high:
            panel = matrix.block(*((start, size, low, high - low) if transposed else (low, high - low, start, size)))
            multiply(handle, transposed, -1.0, spaced(a), panel, solved, 1.0, x.after(low))


def map_entries(
    handle: Handle,
    update: Callable[..., Any],
    source: tuple[Array, Columns],
    target: tuple[Array, Columns],
    x: Array | None = None,
    y: Array | None = None,
    alpha: float = 1.0,
) -> None:
    """`update` is one of the kernel's. The two matrices hold the same entries, and x and y are contiguous."""
    (a, matrix), (b, result) = source, target
    shape = _WHOLE_PANEL if matrix.is_whole else _ONE_COLUMN
    blocks = handle._blocks(cdiv(matrix.rows * matrix.cols, shape[0] * shape[1]))
    arguments = a, b, x, y, alpha, result.stride, result.bend, *matrix
    handle._launch(kernels.map_entries, *arguments, blocks=blocks, update=update, shape=shape)
