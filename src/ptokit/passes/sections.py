"""Before: verified. After: in a module with work for both kinds of core, that work says which kind it is for.

A function whose work is all of one kind gets a `pto.kernel_kind`, unless it is alone. In any other, each run of
top-level ops that have work goes into a section; scalar ops stay outside, where both kinds run them.
"""

from __future__ import annotations

from itertools import groupby

from ptokit.ir.nodes import Block
from ptokit.ir.types import TileType
from ptokit.ops.builder import Builder
from ptokit.ops.structure import kernel_kind
from ptokit.target import core_of_space

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.ir.nodes import Op
    from ptokit.target import Target


def assign_sections(functions: list[Op], target: Target) -> None:
    unassigned = [function for function in functions if not kernel_kind(function)]
    mixed = {module: _may_be_mixed(module) for module in {function.parent for function in unassigned} if module}
    for function in unassigned:
        if function.parent and mixed[function.parent]:
            _assign(function, function.parent, target)


def _assign(function: Op, module: Op, target: Target) -> None:
    body = function.blocks[0]
    work = {op: _uncovered_work(op, target) for op in body.ops}
    kinds = {kind for found in work.values() for kind in found}
    if len(kinds) == 1 and not any(op.decl.flow in ("section", "call") for op in function.walk()):
        if len(module.blocks[0].ops) > 1:
            function.set_attr("pto.kernel_kind", kinds.pop())
        return
    ops: list[Op] = []
    for kind, group in groupby(body.ops, lambda op: _kind(function, op, work[op])):
        run = list(group)
        ops += [_section(kind, run)] if kind else run
    body.set_ops(ops)
    _check_scopes(function)


def _may_be_mixed(module: Op) -> bool:
    """A quick look at the tiles, which spares most kernels the rest of the pass."""
    spaces = set()
    for op in module.walk():
        if op.decl.flow == "section":
            return True
        for value in op.blocks[0].arguments if op.decl.flow == "function" else op.results:
            if isinstance(value.type, TileType):
                spaces.add(value.type.space)
    return len({core_of_space(space) for space in spaces}) > 1


def _uncovered_work(op: Op, target: Target) -> dict[str, Op]:
    """For each kind of core, an op that needs it, is this op or inside it, and is in no section."""
    if op.decl.flow == "section":
        return {}
    found = {kind: op} if (kind := op.decl.core(op, target)) else {}
    for block in op.blocks:
        for inner in block.ops:
            found = _uncovered_work(inner, target) | found
    return found


def _kind(function: Op, op: Op, work: dict[str, Op]) -> str | None:
    if len(work) > 1:
        problem = "has both cube and vector work"
    elif work and any(inner.decl.flow == "section" for inner in op.walk()):
        problem = "has work both inside and outside sections"
    else:
        return next(iter(work), None)
    failure = function.error(
        f"{problem} in the '{op.name}' at line {op.location.line}; "
        "put each part in a pto.section.cube or a pto.section.vector"
    )
    for kind, inner in work.items():
        failure.diagnostics[0].note(inner.location, f"this needs a {kind} core")
    raise failure


def _section(kind: str, ops: list[Op]) -> Op:
    section = Builder(ops[0].location).op(f"pto.section.{kind}")
    Block(section).set_ops(ops)
    return section


def _check_scopes(function: Op) -> None:
    for op in function.walk():
        for value in op.operands:
            section = value.owner.parent
            if section and section.decl.flow == "section" and section not in op.ancestors():
                raise op.error(
                    f"uses {value} outside the run of {kernel_kind(section)} ops that makes it; "
                    "put both in one section, or pass it through memory"
                )
