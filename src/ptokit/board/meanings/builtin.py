from __future__ import annotations

from ptokit.board.issue.registry import Function, acts
from ptokit.ir.attributes import wrap
from ptokit.ir.nodes import Op
from ptokit.numbers.dtypes import dtype_of
from ptokit.ops.shared.rules import element
from ptokit.target import Target


@acts("builtin.unrealized_conversion_cast")
def cast(op: Op, target: Target) -> Function:
    result = element(op.result)
    if result.is_float:
        return lambda core, source: float(dtype_of(result).type(source))
    return lambda core, source: wrap(source, result)
