"""Before: anything that parsed. After: every op has the shape and obeys the rules that it declares.

Reports the first broken rule of every op, so one run shows all that is wrong.
"""

from __future__ import annotations

from ptokit.ir.diagnostics import CompileError
from ptokit.ir.reader import MAX_NESTING
from ptokit.ir.types import FunctionType, TileType, dims
from ptokit.ops.layouts import storage
from ptokit.ops.structure import callees_first, function_type, incoming

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.ir.diagnostics import Diagnostic
    from ptokit.ir.nodes import Op
    from ptokit.ops.declaration import Rule
    from ptokit.target import Target

_TOP_LEVEL = ("module", "function")
_STRUCTURE = {*_TOP_LEVEL, "for", "if", "while", "scope"}


def verify(module: Op, target: Target) -> None:
    ops = [module, *module.walk()]
    # Rules may look at other ops, so they run only once every op has its declared shape.
    _report(ops, _malformed, target)
    _report([op for op in ops if op.decl.flow in _STRUCTURE], _broken_rule, target)
    _report([op for op in ops if op.decl.flow not in _STRUCTURE], _broken_rule, target)
    _report([op for op in ops if op.blocks or op.decl.algebra == "select"], _mixed_pitches, target)
    if problems := _symbol_problems(ops):
        raise CompileError(*problems)
    _limit_calls(callees_first(module))


def _limit_calls(functions: list[Op]) -> None:
    """Later stages follow calls, so the limit on nested regions holds through them too."""
    depths: dict[str, int] = {}

    def depth(op: Op) -> int:
        if op.decl.flow == "call":
            return depths[op.attr("callee")]
        return bool(op.blocks) + max([depth(inner) for block in op.blocks for inner in block.ops], default=0)

    for function in functions if len(functions) > 1 else ():
        depths[function.attr("sym_name")] = found = depth(function)
        if found > MAX_NESTING:
            raise function.error(f"has calls and regions that nest deeper than the limit of {MAX_NESTING}")


def _report(ops: list[Op], rule: Rule, target: Target) -> None:
    if problems := [op.diagnostic(problem) for op in ops if (problem := rule(op, target))]:
        raise CompileError(*problems)


def _malformed(op: Op, target: Target) -> str | None:
    decl = op.decl
    slots = decl.operands
    for role, value in zip(op.roles, op.operands):
        if not slots[role].accepts(value.type):
            return f"expects {role} to be {slots[role].expected}, not {value.type}"
    for role in decl.required_operands:
        if role not in op.roles:
            return f"needs the operand '{role}'"
    for name in decl.required_attrs:
        if name not in op.attrs:
            return f"needs the attribute '{name}'"
    if len(op.blocks) != decl.regions:
        return f"expects {decl.regions} regions, not {len(op.blocks)}"
    for block in op.blocks:
        if "exit" in [inner.decl.flow for inner in block.ops[: None if decl.flow == "section" else -1]]:
            return "has a terminator before the end of its region"
    if op.parent and (op.parent.decl.flow == "module") != (decl.flow in _TOP_LEVEL):
        return "must be inside a function" if op.parent.decl.flow == "module" else "must be directly in a module"
    return _bad_results(op) if (op.results or decl.results) and not decl.any_results else None


def _bad_results(op: Op) -> str | None:
    slots = op.decl.results.values()
    if len(op.results) != len(slots):
        return f"expects {len(slots)} results, not {len(op.results)}"
    for slot, value in zip(slots, op.results):
        if not slot.accepts(value.type):
            return f"expects its {slot.name} to be {slot.expected}, not {value.type}"
    return None


def _broken_rule(op: Op, target: Target) -> str | None:
    for rule in op.decl.rules:
        if problem := rule(op, target):
            return problem
    return None


def _mixed_pitches(op: Op, target: Target) -> str | None:
    """The IR's type of a subview hides its parent's pitch, but the C++ type does not."""
    for value in [*op.results, *(argument for block in op.blocks for argument in block.arguments)]:
        if isinstance(value.type, TileType):
            shapes = sorted({dims(storage(source).shape) for source in incoming(value)})
            if len(shapes) > 1:
                return f"joins tiles that lie in memory as {' and '.join(shapes)}: a subview keeps its parent's pitch"
    return None


def _symbol_problems(ops: list[Op]) -> list[Diagnostic]:
    problems = []
    defined: dict[str, Op] = {}
    for op in ops:
        if op.decl.flow == "function" and defined.setdefault(op.attr("sym_name"), op) is not op:
            problems.append(op.diagnostic(f"defines @{op.attr('sym_name')} a second time"))
    for op in ops:
        if op.decl.flow != "call":
            continue
        callee = defined.get(op.attr("callee"))
        used = FunctionType([value.type for value in op.operands], [value.type for value in op.results])
        if callee is None:
            problems.append(op.diagnostic(f"calls @{op.attr('callee')}, which is not defined"))
        elif used.text != function_type(callee).text:
            problems.append(
                op.diagnostic(f"calls @{op.attr('callee')} as {used}, but its type is {function_type(callee)}")
            )
    return problems
