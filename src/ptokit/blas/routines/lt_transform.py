"""The Lt routine that adds two matrices while it changes their order and type."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ptokit.blas.checks import INT32_MAX, INT32_MIN, integer, member, require, scalar
from ptokit.blas.constants import FP4, FP8, INTEGERS, STORAGE_TYPES, DataType, Op, Status
from ptokit.blas.handle import Handle, routine
from ptokit.blas.plans.layouts import MatrixLayout, Operand, Order, described, require_shape

_SHUFFLED = Order.COL4_4R2_8C, Order.COL32_2R_4R4


@dataclass(frozen=True)
class MatrixTransformDesc:
    """The settings of an Lt transform.

    `scale_type` is INT32 for integers and FP32 for floats. With fp4 it may also be BF16.
    """

    scale_type: int = DataType.FP32
    trans_a: int = Op.N
    trans_b: int = Op.N


@routine(no_handle=Status.NOT_INITIALIZED)
def lt_matrix_transform(
    handle: Handle, desc: Any, alpha: Any, a: Any, a_desc: Any, beta: Any, b: Any, b_desc: Any, c: Any, c_desc: Any,
    stream: object = None,
) -> None:  # fmt: skip
    """C = alpha op(A) + beta op(B). B is not looked at if beta is zero or null.

    Integers are summed in int32. C may be A or B only if it has that one's layout and there is no transposition.
    """
    require(isinstance(desc, MatrixTransformDesc), "desc is not a MatrixTransformDesc")
    scale_type = integer(desc.scale_type, "scale_type")
    a_desc, c_desc = described(a_desc, "A"), described(c_desc, "C")
    require(alpha is not None, "alpha is null")
    if not (c_desc.rows and c_desc.cols):
        return
    _check_scale_type(scale_type, a_desc.type, c_desc.type)
    inputs = {"A": (_factor(alpha, "alpha", scale_type), a, a_desc, integer(desc.trans_a, "trans_a"))}
    if beta is not None and (beta := _factor(beta, "beta", scale_type)):
        require(b is not None, "B is null, and beta is not zero")
        inputs["B"] = beta, b, described(b_desc, "B"), integer(desc.trans_b, "trans_b")
    require(a is not None and c is not None, "A or C is null")
    for name, (_, _, layout, op) in inputs.items():
        require_shape(layout, name, op, (c_desc.rows, c_desc.cols))
    _check_mixture([c_desc, *(layout for _, _, layout, _ in inputs.values())])
    terms = [
        (factor, member(Op, op, f"the op of {name}", Status.NOT_SUPPORTED), Operand.checked(array, layout, name))
        for name, (factor, array, layout, op) in inputs.items()
    ]
    out = Operand.checked(c, c_desc, "C")
    for name, (_, op, x) in zip(inputs, terms):
        x.require_kept_by(out, name, op)
    handle._require_types(out.type_, *(x.type_ for _, _, x in terms))
    out.write(handle, [(factor, x.read(handle, op)) for factor, op, x in terms])


def _check_scale_type(scale_type: int, a_type: int, c_type: int) -> None:
    require(a_type in (*STORAGE_TYPES, *INTEGERS, *FP8, FP4), f"A cannot have the type {a_type}", Status.NOT_SUPPORTED)
    wanted = [DataType.INT32] if a_type in INTEGERS else [DataType.FP32]
    if a_type not in INTEGERS and FP4 in (a_type, c_type):
        wanted.append(DataType.BF16)
    names = " or ".join(type_.name for type_ in wanted)
    require(scale_type in wanted, f"scale_type is {scale_type}, and these types take {names}", Status.NOT_SUPPORTED)


def _check_mixture(layouts: list[MatrixLayout]) -> None:
    types = {layout.type for layout in layouts}
    families = INTEGERS, (*STORAGE_TYPES, *FP8), (*STORAGE_TYPES, FP4)
    reason = f"the types {sorted(types)} are not all integers, or all floats with at most one of fp8 and fp4"
    require(any(types.issubset(family) for family in families), reason, Status.NOT_SUPPORTED)
    is_shuffled = any(layout.order in _SHUFFLED for layout in layouts)
    reason = "the orders COL4_4R2_8C and COL32_2R_4R4 need integers, fp8 or fp4"
    require(not (is_shuffled and types.issubset(STORAGE_TYPES)), reason, Status.NOT_SUPPORTED)


def _factor(value: Any, name: str, scale_type: int) -> float:
    if scale_type != DataType.INT32:
        return scalar(value, name)
    number = integer(value.item() if isinstance(value, np.ndarray) and value.size == 1 else value, name)
    require(INT32_MIN <= number <= INT32_MAX, f"{name} is too large for int32")
    return number
