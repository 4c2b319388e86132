from __future__ import annotations

import numpy as np

from ptokit.board.issue.registry import Function, acts, computes
from ptokit.board.machine.core import Core
from ptokit.board.meanings.matmul import multiply
from ptokit.board.memory.spaces import TileVariable
from ptokit.ir.nodes import Op
from ptokit.ir.types import SCALARS, ScalarType
from ptokit.numbers.dtypes import Array, dtype_of
from ptokit.numbers.formats import decode
from ptokit.ops.limits.matmul import GROUP
from ptokit.target import FACTOR_BYTES_PER_SCALE, Target

_E8M0 = SCALARS["!pto.f8E8M0"]


@acts("pto.tget_scale_addr")
def place_scales(op: Op, target: Target) -> Function:
    def run(core: Core, src: TileVariable, dst: TileVariable) -> None:
        at = dst.at
        if at.type.holds_scales:
            dst.at = at.memory.place(at.type, src.at.address // FACTOR_BYTES_PER_SCALE, at.rows, at.cols)

    return run


@computes(*(f"pto.{stem}.mx{form}" for stem in ("tmatmul", "tgemv") for form in ("", ".acc", ".bias")))
def scaled_product(
    op: Op, c_in: Array | None, a: Array, a_scale: Array, b: Array, b_scale: Array, bias: Array | None, dst: Array
) -> None:
    if any(scales.shape != (len(x), -(-x.shape[1] // GROUP)) for x, scales in ((a, a_scale), (b.T, b_scale.T))):
        return  # the contract has reported a tile that is too small
    left, right = _scaled(a, op.tile("a").element, a_scale), _scaled(b.T, op.tile("b").element, b_scale.T)
    multiply(left, right.T, bias if c_in is None else c_in, dst)


def _scaled(factor: Array, element: ScalarType, scales: Array) -> Array:
    """K runs along the rows and counts numbers, so f4 pairs fill half of it. In f64, no scale can overflow."""
    depth = factor.shape[1]
    if scales.itemsize == 1:
        scales = scales.view(dtype_of(_E8M0))
    result: Array = decode(factor, element)[:, :depth] * scales.astype(np.float64).repeat(GROUP, axis=1)[:, :depth]
    return result
