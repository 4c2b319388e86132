"""The Lt product: of fp32 matrices, or on A5 of fp8 or fp4 ones with block scales."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ptokit.blas.constants import Compute, DataType, Op, Status
from ptokit.blas.handle import Handle, buffer, integer, member, require, routine, scalar
from ptokit.blas.kernels import scaled as kernels
from ptokit.blas.kernels.scaled import DEPTH, SIDE
from ptokit.blas.layouts import FP4, FP8, MatrixLayout, Operand, Order, described, require_shape, require_types
from ptokit.blas.matrices import Matrices
from ptokit.blas.products import blend, for_tiles, multiply
from ptokit.board.numeric import Array
from ptokit.lang import cdiv
from ptokit.ops.families.matmul_mx import GROUP

_FACTORS = (DataType.FP32,), FP8, (FP4,)
_RESULTS = DataType.FP32, DataType.BF16


@dataclass(frozen=True)
class MatmulDesc:
    """The scales of fp8 and fp4 are E8M0, one for each 32 numbers along K, and come in pairs.

    The pairs lie as their matrix does: those of a line follow each other if its numbers along K do.
    """

    compute_type: int = Compute.F32
    scale_type: int = DataType.FP32
    trans_a: int = Op.N
    trans_b: int = Op.N
    a_scale: Any = None
    b_scale: Any = None


# fmt: off
@routine(no_handle=Status.NOT_INITIALIZED)
def lt_matmul(
    handle: Handle, desc: Any, alpha: Any, a: Any, a_desc: Any, b: Any, b_desc: Any, beta: Any, c: Any, c_desc: Any,
    d: Any, d_desc: Any, algo: object = None, workspace: object = None, workspace_size: int = 0, stream: object = None,
) -> None:
    # fmt: on
    """D = alpha op(A) op(B) + beta C, in the orders ROW and COL. C is not looked at if beta is zero.

    There is one algorithm, which uses the handle's workspace, so the last four arguments change nothing.
    """
    require(isinstance(desc, MatmulDesc), "desc is not a MatmulDesc")
    a_desc, b_desc, c_desc, d_desc = map(described, (a_desc, b_desc, c_desc, d_desc), ("A", "B", "C", "D"))
    alpha, beta = scalar(alpha, "alpha"), scalar(beta, "beta")
    if not (d_desc.rows and d_desc.cols):
        return
    require(a is not None and b is not None and d is not None, "A, B or D is null")
    op_a, op_b = (member(Op, integer(op, "an op"), "an op") for op in (desc.trans_a, desc.trans_b))
    m, n, k = d_desc.rows, d_desc.cols, a_desc.cols if op_a is Op.N else a_desc.rows
    is_scaled = a_desc.type in (*FP8, FP4)
    require(not (is_scaled and k % GROUP), f"k is {k}, and block scales need a multiple of {GROUP}")
    _check_types(desc, a_desc.type, b_desc.type, {d_desc.type, c_desc.type} if beta else {d_desc.type})
    left, right = _operand(a, a_desc, "A", op_a, (m, k)), _operand(b, b_desc, "B", op_b, (k, n))
    result = _operand(d, d_desc, "D", Op.N, (m, n))
    term = _operand(c, c_desc, "C", Op.N, (m, n)) if beta else result
    term.require_kept_by(result, "C")
    addend, out = term.matrices, result.matrices
    if is_scaled:
        a_scale, b_scale = _scales(desc.a_scale, "a_scale", m, k), _scales(desc.b_scale, "b_scale", n, k)
    require_types(handle, left, right)
    if not (alpha and k):
        blend(handle, 0, None, beta, addend, out)
        return
    x, y = left.read(handle, op_a), right.read(handle, op_b)
    if is_scaled:
        first, second = (x, a_scale), (y.T, b_scale)
        sums = _scaled_product(handle, first, second) if out.row_major else _scaled_product(handle, second, first).T
        blend(handle, alpha, sums, beta, addend, out)
    else:
        multiply(handle, alpha, x, y, beta, addend, out)


def _check_types(desc: MatmulDesc, a_type: int, b_type: int, results: set[int]) -> None:
    compute, scale = integer(desc.compute_type, "compute_type"), integer(desc.scale_type, "scale_type")
    is_pair = any(a_type in kind and b_type in kind for kind in _FACTORS)
    for holds, reason in (
        (compute in (Compute.F32, Compute.F32_PEDANTIC, Compute.F32_FAST_TF32), f"compute_type is {compute}, not F32"),
        (scale == DataType.FP32, f"scale_type is {scale}, not FP32"),
        (is_pair, f"the types of A and B are {a_type} and {b_type}, and not both fp32, both fp8 or both fp4"),
        (results.issubset(_RESULTS), f"the types of C and D must be fp32 or bf16, not {sorted(results)}"),
    ):
        require(holds, reason, Status.NOT_SUPPORTED)


def _operand(array: Any, layout: MatrixLayout, name: str, op: Op, shape: tuple[int, int]) -> Operand:
    is_plain = layout.order in (Order.COL, Order.ROW)
    require(is_plain, f"the order of {name} is {layout.order}, not COL or ROW", Status.NOT_SUPPORTED)
    require_shape(layout, name, op, shape)
    return Operand.checked(array, layout, name)


def _scales(array: Any, name: str, lines: int, k: int) -> Array:
    """With each pair as one item."""
    size = 2 * lines * cdiv(k, 2 * GROUP)
    return buffer(array, name, size, DataType.FP8_E8M0)[:size].view(np.int16)


def _scaled_product(handle: Handle, left: tuple[Matrices, Array], right: tuple[Matrices, Array]) -> Matrices:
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
