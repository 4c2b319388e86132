"""Constants and selects. The other integer ops run the function that their declaration folds with."""

from __future__ import annotations

import numpy as np

from ptokit.board.issue.registry import Function, acts
from ptokit.board.machine.core import Core
from ptokit.board.memory.spaces import TileVariable
from ptokit.ir.nodes import Op
from ptokit.ir.types import ScalarType
from ptokit.numbers.dtypes import dtype_of
from ptokit.target import Target


@acts("arith.constant")
def constant(op: Op, target: Target) -> Function:
    type_, value = op.result.type, op.attr("value")
    if not isinstance(type_, ScalarType):
        lanes = [int(item) for item in value.strip("[]").split(",")]
        return lambda core: lanes * (4 // len(lanes))
    if type_.is_float:
        with np.errstate(over="ignore"):
            value = float(dtype_of(type_).type(value))
    return lambda core: value


@acts("arith.select")
def select(op: Op, target: Target) -> Function:
    def run(core: Core, condition: int, lhs: object, rhs: object) -> object:
        chosen = lhs if condition else rhs
        return TileVariable(chosen.at) if isinstance(chosen, TileVariable) else chosen

    return run
