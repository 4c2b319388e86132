"""A5's product of fp8 or fp4 matrices with block scales."""

from __future__ import annotations

import numpy as np

from ptokit.blas.constants import FP8, DataType
from ptokit.blas.handle import Handle
from ptokit.blas.kernels import scaled as kernels
from ptokit.blas.kernels.scaled import DEPTH, SIDE
from ptokit.blas.plans.layouts import MatrixLayout, Operand, Order
from ptokit.blas.plans.matrices import Matrices
from ptokit.blas.plans.products import for_tiles
from ptokit.lang import cdiv
from ptokit.numbers.dtypes import Array
from ptokit.ops.limits.matmul import GROUP


def multiply_scaled(handle: Handle, left: tuple[Matrices, Array], right: tuple[Matrices, Array]) -> Matrices:
    """Of one factor and the transpose of the other, each with its scales."""
    (x, x_scales), (y, y_scales) = left, right
    a, b = _whole_tiles(handle, x), _whole_tiles(handle, y)
    sums = Matrices([handle._workspace(a.rows * b.rows)], x.rows, y.rows, b.rows, row_major=True)
    handle._launch(
        kernels.product,
        *(a.arrays[0], a.leading, _boxed(handle, x_scales, x, a)),
        *(b.arrays[0], b.leading, _boxed(handle, y_scales, y, b)),
        *(sums.arrays[0], a.rows, b.rows, a.cols),
        blocks=min(a.rows * b.rows // SIDE**2, handle._target.cube_cores),
    )
    return sums


def _whole_tiles(handle: Handle, x: Matrices) -> Matrices:
    """Row-major fp8, padded with zeros. What was fp4 becomes E4M3, which holds it exactly."""
    rows, cols = x.rows + -x.rows % SIDE, x.cols + -x.cols % DEPTH
    if x.type_ in FP8 and x.row_major and (rows, cols) == (x.rows, x.cols):
        return x
    type_ = x.type_ if x.type_ in FP8 else DataType.FP8_E4M3
    array = handle._workspace(rows * cols, type_)
    Operand(array, MatrixLayout(type_, x.rows, x.cols, cols, Order.ROW)).write(handle, [(1.0, x)])
    return Matrices([array], rows, cols, cols, type_, row_major=True)


def _boxed(handle: Handle, scales: Array, x: Matrices, padded: Matrices) -> Array:
    count, across = cdiv(x.cols, 2 * GROUP), padded.cols // (2 * GROUP)
    pairs = Matrices([scales], x.rows, count, count if x.row_major else x.rows, row_major=x.row_major)
    boxes = handle._workspace(2 * padded.rows * across, DataType.FP8_E8M0)
    arguments = x.cols // GROUP, boxes.view(np.int16), across
    for_tiles(handle, kernels.box_scales, kernels.SCALE_TILE, pairs, *arguments, by_rows=x.row_major)
    return boxes
