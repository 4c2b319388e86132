from __future__ import annotations

import numpy as np

from ptokit.board.formats import decode
from ptokit.board.journal import Fault
from ptokit.board.meaning import acts, computes
from ptokit.board.meanings.matmul import multiply
from ptokit.board.numeric import Array, dtype_of
from ptokit.ir.nodes import Op
from ptokit.ir.types import SCALARS, ScalarType
from ptokit.ops.families.matmul_mx import GROUP

_E8M0 = SCALARS["!pto.f8E8M0"]

# The board has one scaling memory, in which a scale tile stays where it was placed.
acts("pto.tget_scale_addr")(lambda op, target: lambda core, src, dst: None)


@computes(*(f"pto.{stem}.mx{form}" for stem in ("tmatmul", "tgemv") for form in ("", ".acc", ".bias")))
def scaled_product(
    op: Op, c_in: Array | None, a: Array, a_scale: Array, b: Array, b_scale: Array, bias: Array | None, dst: Array
) -> None:
    left, right = _scaled(a, op.tile("a").element, a_scale), _scaled(b.T, op.tile("b").element, b_scale.T)
    multiply(left, right.T, bias if c_in is None else c_in, dst)


def _scaled(factor: Array, element: ScalarType, scales: Array) -> Array:
    """K runs along the rows and counts numbers, so f4 pairs fill half of it. In f64, no scale can overflow."""
    rows, depth = factor.shape
    if scales.shape != (rows, -(-depth // GROUP)):
        raise Fault("invalid-shape", "the valid shapes of the factors ask for more scales than a scale tile holds")
    if scales.itemsize == 1:
        scales = scales.view(dtype_of(_E8M0))
    result: Array = decode(factor, element)[:, :depth] * scales.astype(np.float64).repeat(GROUP, axis=1)[:, :depth]
    return result
