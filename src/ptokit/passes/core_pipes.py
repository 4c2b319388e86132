"""Before: sections are assigned. After: no flag, barrier or signal names a pipe that its kind of core lacks."""

from __future__ import annotations

from ptokit.ir.diagnostics import CompileError
from ptokit.ops.structure import calls, kernel_kind
from ptokit.target import CORE_OF_PIPE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.ir.nodes import Op
    from ptokit.target import Target


def check_core_pipes(functions: list[Op], target: Target) -> None:
    """`functions` has each one after those it calls. Code of no stated kind runs where its tiles or callers do."""
    problems = []
    callers: dict[str, set[str]] = {}
    for function in reversed(functions):
        ops, own = function.walk(), kernel_kind(function)
        kinds = {own} if own else callers.get(function.attr("sym_name"), set()) | _kinds_of_work(ops, target)
        for call in calls(function):
            kind = kernel_kind(call)
            callers.setdefault(call.attr("callee"), set()).update([kind] if kind else kinds)
        usual = next(iter(kinds)) if len(kinds) == 1 else None
        for op in ops:
            for pipe in _named_pipes(op, target):
                if (kind := kernel_kind(op) or usual) and CORE_OF_PIPE.get(pipe, kind) != kind:
                    problem = f"names PIPE_{pipe}, which a {kind} core does not have, so it can hang the core"
                    problems.append(op.diagnostic(problem))
                    problems[-1].note(None, f"fix: remove it, or move it into a pto.section.{CORE_OF_PIPE[pipe]}")
                    break
    if problems:
        raise CompileError(*problems)


def _kinds_of_work(ops: list[Op], target: Target) -> set[str]:
    working = (op for op in ops if op.decl.flow == "section" or (op.decl.has_steps and not op.decl.names_pipes))
    return {kind for op in working if (kind := kernel_kind(op) or op.decl.core(op, target))}


def _named_pipes(op: Op, target: Target) -> list[str]:
    """The pipes of a flag, a barrier or a signal. A cross-core set has its pipe in a step that touches nothing."""
    if not op.decl.names_pipes:
        return []
    if op.decl.sync:
        return [pipe for sync in op.decl.sync(op, target) if sync.kind != "drain" for pipe in sync.pipes]
    return [step.pipe for step in op.decl.steps(op, target)]
