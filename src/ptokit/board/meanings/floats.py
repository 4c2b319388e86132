"""Scalar floats are Python floats, rounded to their type after each op. Nothing here traps."""

from __future__ import annotations

import math
import operator

import numpy as np

from ptokit.board.issue.registry import Function, acts
from ptokit.board.machine.core import Core
from ptokit.ir.attributes import wrap
from ptokit.ir.nodes import Op
from ptokit.numbers.dtypes import dtype_of
from ptokit.ops.shared.rules import element
from ptokit.target import Target


def _extreme(choose: Function) -> Function:
    """A NaN wins, and -0 is less than +0."""
    return lambda a, b: math.nan if a != a or b != b else choose(a, b, key=lambda x: (x, math.copysign(1, x)))


_ROUNDED: dict[str, Function] = {
    "arith.addf": operator.add,
    "arith.subf": operator.sub,
    "arith.mulf": operator.mul,
    "arith.divf": np.divide,
    "arith.remf": np.fmod,
    "arith.negf": operator.neg,
    "arith.maximumf": _extreme(max),
    "arith.minimumf": _extreme(min),
    "arith.maxnumf": np.fmax,
    "arith.minnumf": np.fmin,
    "arith.extf": float,
    "arith.truncf": float,
    "math.absf": abs,
}
# The outcomes, among less, equal and greater, for which each comparison holds.
_HOLDS = {"eq": "=", "gt": ">", "ge": ">=", "lt": "<", "le": "<=", "ne": "<>", "rd": "<=>", "no": ""}


@acts(*_ROUNDED)
def rounded(op: Op, target: Target) -> Function:
    function, narrow = _ROUNDED[op.name], dtype_of(element(op.result)).type
    return lambda core, *operands: float(narrow(function(*operands)))


@acts("math.absi")
def integer_magnitude(op: Op, target: Target) -> Function:
    type_ = element(op.result)
    return lambda core, number: wrap(abs(number), type_)


@acts("arith.cmpf")
def compare(op: Op, target: Target) -> Function:
    predicate = {"false": "ono", "true": "urd"}.get(op.attr("predicate"), op.attr("predicate"))
    holds = _HOLDS[predicate[1:]] + ("?" if predicate[0] == "u" else "")
    return lambda core, a, b: int(("<" if a < b else ">" if a > b else "=" if a == b else "?") in holds)


@acts("arith.sitofp", "arith.uitofp")
def from_integer(op: Op, target: Target) -> Function:
    bits, dtype = element(op["source"]).bits, dtype_of(element(op.result))
    mask = (1 << bits) - 1
    half, wide = (1 << bits - 1, np.int64) if op.name == "arith.sitofp" else (0, np.uint64)
    return lambda core, number: float(np.array((number + half & mask) - half, wide).astype(dtype))


@acts("arith.fptosi", "arith.fptoui")
def to_integer(op: Op, target: Target) -> Function:
    type_ = element(op.result)
    lowest = -(1 << type_.bits - 1) if op.name == "arith.fptosi" else 0
    highest = lowest + (1 << type_.bits) - 1

    def run(core: Core, number: float) -> int:
        if lowest - 1 < number < highest + 1:
            return wrap(int(number), type_)
        headline = f"{number} is converted to {type_}, which cannot hold it"
        core.journal.add("undefined", [core.scalar.party(op)], headline, f"clamp it to {lowest} to {highest} first")
        return wrap(highest if number > 0 else lowest if number < 0 else 0, type_)

    return run


@acts("arith.bitcast")
def bitcast(op: Op, target: Target) -> Function:
    source, result = dtype_of(element(op["source"])), dtype_of(element(op.result))
    return lambda core, number: np.array(number).astype(source).view(result).item()
