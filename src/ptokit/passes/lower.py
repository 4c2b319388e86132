"""Before: verified. After: every op that declares a lowering is replaced by it, and every op that needs a
scratch tile has one (or, where memory is not planned, is reported for lacking it).
"""

from __future__ import annotations

from ptokit.ir.diagnostics import CompileError
from ptokit.ops.builder import Builder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.ir.diagnostics import Diagnostic
    from ptokit.ir.nodes import Op
    from ptokit.target import Target


def lower(function: Op, target: Target, planned: bool) -> None:
    problems: list[Diagnostic] = []
    for owner in [function, *(op for op in function.walk() if op.blocks)]:
        for block in owner.blocks:
            ops: list[Op] = []
            for op in block.ops:
                replacement = op.decl.lower(op, target) if op.decl.lower else None
                for new in [op] if replacement is None else replacement:
                    if new.decl.scratch and "tmp" not in new.roles:
                        _add_scratch(new, target, planned, ops, problems)
                    ops.append(new)
            block.set_ops(ops)
    if problems:
        raise CompileError(*problems)


def _add_scratch(op: Op, target: Target, planned: bool, ops: list[Op], problems: list[Diagnostic]) -> None:
    scratch = op.decl.scratch(op, target) if op.decl.scratch else None
    if scratch and planned:
        builder = Builder(op.location)
        op.add("tmp", builder.value("pto.alloc_tile", scratch.type))
        op["tmp"].name = "tmp"
        ops += builder.ops
    elif scratch and scratch.required:
        # Upstream's sample runner looks for these words, and then tries level2.
        problems.append(op.diagnostic(f"requires explicit tmp when PlanMemory is skipped: give it a {scratch.type}"))
