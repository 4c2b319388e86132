"""The Lt product: of fp32 matrices, or on A5 of fp8 or fp4 ones with block scales."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ptokit.blas.checks import buffer, integer, member, require, scalar
from ptokit.blas.constants import FP4, FP8, Compute, DataType, Op, Status
from ptokit.blas.handle import Handle, routine
from ptokit.blas.plans.layouts import MatrixLayout, Operand, Order, described, require_shape
from ptokit.blas.plans.products import blend, multiply, term
from ptokit.blas.plans.scaled import multiply_scaled
from ptokit.lang import cdiv
from ptokit.numbers.dtypes import Array
from ptokit.ops.limits.matmul import GROUP

_FACTORS = (DataType.FP32,), FP8, (FP4,)
_RESULTS = DataType.FP32, DataType.BF16


@dataclass(frozen=True)
class MatmulDesc:
    """The settings of an Lt product.

    The scales of fp8 and fp4 are E8M0, one for each 32 numbers along K, and come in pairs.
    The pairs lie as their matrix does: those of a line follow each other if its numbers along K do.
    """

    compute_type: int = Compute.F32
    scale_type: int = DataType.FP32
    trans_a: int = Op.N
    trans_b: int = Op.N
    a_scale: Any = None
    b_scale: Any = None


@routine(no_handle=Status.NOT_INITIALIZED)
def lt_matmul(
    handle: Handle, desc: Any, alpha: Any, a: Any, a_desc: Any, b: Any, b_desc: Any, beta: Any, c: Any, c_desc: Any,
    d: Any, d_desc: Any, algo: object = None, workspace: object = None, workspace_size: int = 0, stream: object = None,
) -> None:  # fmt: skip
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
    addend = _operand(c, c_desc, "C", Op.N, (m, n)) if beta else result
    addend.require_kept_by(result, "C")
    out = result.matrices
    if is_scaled:
        a_scale, b_scale = _scales(desc.a_scale, "a_scale", m, k), _scales(desc.b_scale, "b_scale", n, k)
    handle._require_types(left.type_, right.type_)
    if not (alpha and k):
        blend(handle, out, *term(beta, addend.matrices))
        return
    x, y = left.read(handle, op_a), right.read(handle, op_b)
    if is_scaled:
        first, second = (x, a_scale), (y.T, b_scale)
        sums = multiply_scaled(handle, first, second) if out.row_major else multiply_scaled(handle, second, first).T
        blend(handle, out, (alpha, sums), *term(beta, addend.matrices))
    else:
        multiply(handle, alpha, x, y, beta, addend.matrices, out)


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
