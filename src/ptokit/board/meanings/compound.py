"""Remainders, powers, leaky ReLUs and fused sums."""

from __future__ import annotations

import numpy as np

from ptokit.board.contracts import breach_fault
from ptokit.board.meaning import computes
from ptokit.board.meanings.elementwise import dividing
from ptokit.board.numeric import Array, like, widened
from ptokit.ir.nodes import Op
from ptokit.ops.contract import Breach
from ptokit.target import Target

_EXACT = 1 << 24  # f32 holds every integer up to here
_LANES = 64  # f32 elements in one repeat


@computes("pto.trem")
def remainder(op: Op, target: Target, src0: Array, src1: Array, dst: Array) -> None:
    dividing(op, target, np.remainder, src0, src1, dst)
    if (
        target.is_a3
        and dst.dtype.kind == "i"
        and any((np.abs(side, dtype=float) > _EXACT).any() for side in (src0, src1))
    ):
        effect, fix = "rounds them to f32, in the sources too", "keep both sides within 2^24"
        raise breach_fault(op, target, Breach("has integers above 2^24", effect, fix))


@computes("pto.trems")
def remainder_by_scalar(op: Op, target: Target, src: Array, scalar: float, dst: Array) -> None:
    divisor = like(dst, scalar)
    remainder(op, target, src, divisor, dst)
    if target.is_a3 and dst.dtype.kind == "f" and dst.shape[1] > _LANES:
        # Where rounding gives the remainder the wrong sign the divisor is added, but by the mask of the first repeat.
        is_off = (src - np.floor(src / divisor) * divisor) * divisor < 0
        if (is_off != is_off[:, np.arange(dst.shape[1]) % _LANES]).any():
            problem = f"has more than {_LANES} columns, and a quotient that rounds up to a whole number"
            effect = f"corrects the remainders of every {_LANES} columns as it does the first"
            raise breach_fault(op, target, Breach(problem, effect, "use trem", "npu/a2a3/TRemS.hpp:63"))


computes("pto.tfmod")(lambda op, target, src0, src1, dst: dividing(op, target, np.fmod, src0, src1, dst))
computes("pto.tfmods")(lambda op, target, src, scalar, dst: dividing(op, target, np.fmod, src, like(dst, scalar), dst))


@computes("pto.tpow")
def power(base: Array, exp: Array, dst: Array) -> None:
    if dst.dtype.kind not in "iu":
        np.power(base, exp, out=dst)
        return
    # A negative power of an integer rounds toward zero, so only those of 1 and -1 are left.
    base, exp = base.astype(np.int64), exp.astype(np.int64)
    dst[...] = np.where((exp < 0) & (abs(base) != 1), 0, base ** abs(exp))


@computes("pto.tprelu")
def leaky_relu(src0: Array, src1: Array, dst: Array) -> None:
    dst[...] = np.where(src0 > 0, src0, src0 * src1)


@computes("pto.taxpy")
def axpy(src: Array, scalar: float, dst: Array) -> None:
    dst[...] = widened(src) * np.float32(scalar) + widened(dst)


computes("pto.tpows")(lambda src, scalar, dst: power(src, like(dst, scalar), dst))
computes("pto.tlrelu")(lambda src, slope, dst: leaky_relu(src, like(dst, slope), dst))

# As in their C++, the first half of each of these goes through dst.
computes("pto.taddc")(lambda src0, src1, src2, dst: np.add(np.add(src0, src1, out=dst), src2, out=dst))
computes("pto.tsubc")(lambda src0, src1, src2, dst: np.add(np.subtract(src0, src1, out=dst), src2, out=dst))
computes("pto.taddsc")(lambda src0, scalar, src1, dst: np.add(np.add(src0, like(dst, scalar), out=dst), src1, out=dst))
computes("pto.tsubsc")(
    lambda src0, scalar, src1, dst: np.add(np.subtract(src0, like(dst, scalar), out=dst), src1, out=dst)
)
computes("pto.taddrelu")(lambda src0, src1, dst: np.maximum(np.add(src0, src1, out=dst), 0, out=dst))
