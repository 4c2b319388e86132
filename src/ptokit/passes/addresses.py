"""Before: verified. After: each address that is given is one that its buffer may have, and at level3 all are given."""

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


def is_pinned(op: Op) -> bool:
    """Whether the op makes a buffer whose address is already given."""
    return "addr" in op.roles if op.decl.place == "alloc" else op.decl.place == "reserve" and "base" in op.attrs


def _misplaced(op: Op, target: Target, planned: bool) -> str | None:
    if op.decl.apart:
        return _shared_bytes(op) if op.decl.apart(op) else None
    if op.decl.place == "assign" and planned:
        return "is only allowed with --pto-level=level3"
    if op.decl.place not in ("alloc", "reserve"):
        return None
    reserved = op.decl.place == "reserve"
    if reserved and is_pinned(op) and op.attr("autoAlloc"):
        return "has a base of its own, so it needs auto = false"
    if not (planned or is_pinned(op)):
        wanted = "auto = false and a base" if reserved else "an addr"
        return f"needs {wanted} with --pto-level=level3; level2 plans the buffers that have none"
    planned = not is_pinned(op)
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
