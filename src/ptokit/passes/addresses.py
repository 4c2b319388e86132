"""Before: verified. After: at level3 every buffer has an address that it may have; below it, none has one."""

from __future__ import annotations

from itertools import pairwise

from ptokit.ir.diagnostics import CompileError
from ptokit.ir.types import MultiTileType, TileType
from ptokit.target import find_target

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.ir.nodes import Op
    from ptokit.target import Target


PREFERRED_ALIGNMENT = 256


def check_addresses(functions: list[Op], target: Target, planned: bool) -> None:
    ops = (op for function in functions for op in function.walk() if op.decl.place or op.decl.apart)
    if problems := [op.diagnostic(problem) for op in ops if (problem := _misplaced(op, target, planned))]:
        raise CompileError(*problems)


def _misplaced(op: Op, target: Target, planned: bool) -> str | None:
    if op.decl.apart:
        return _shared_bytes(op) if op.decl.apart(op) else None
    if op.decl.place == "assign" and planned:
        return "is only allowed with --pto-level=level3"
    if op.decl.place not in ("alloc", "reserve"):
        return None
    reserved = op.decl.place == "reserve"
    given = "addr" in op.roles or (reserved and ("base" in op.attrs or not op.attr("autoAlloc")))
    if planned and given:
        return "has an address of its own, which is only allowed with --pto-level=level3"
    if not planned and (not given or (reserved and (op.attr("autoAlloc") or "base" not in op.attrs))):
        return f"needs {'auto = false and a base' if reserved else 'an addr'} with --pto-level=level3"
    type_ = op.result.type
    if isinstance(type_, TileType | MultiTileType):
        space, end = type_.space, type_.bytes
    elif (op.attr("base") or 0) % PREFERRED_ALIGNMENT:
        return f"expects a base that is a multiple of {PREFERRED_ALIGNMENT}, not {op.attr('base')}"
    else:
        space, end = op.attr("location"), op.attr("size") + (op.attr("base") or 0)
    # A given address is the author's word; the static check and the board say if it is past the end.
    limit = (target if planned else find_target(target.name)).plannable[space]
    if (planned or reserved) and end > limit:
        return f"needs {end} bytes of {space} memory, of which {target} has {limit}"
    return None


def _shared_bytes(op: Op) -> str | None:
    spans = sorted(
        (address.const, address.const + value.type.bytes, role)
        for role, value in zip(op.roles, op.operands)
        if isinstance(value.type, TileType) and (address := value.owner.get("addr")) and address.const is not None
    )
    for (_, end, role), (start, _, other) in pairwise(spans):
        if start < end:
            return f"needs tiles that share no byte, but {other} starts at {start} and {role} ends at {end}"
    return None
