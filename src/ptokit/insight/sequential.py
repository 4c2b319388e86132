"""A kernel as plain sequential execution would run it, which is what planning and sync must not change.

Within each core, its flags are dropped and every op finishes before the next begins. What it does to meet
other cores stays, since no order between cores is the plain one.
"""

from __future__ import annotations

from copy import copy
from typing import TYPE_CHECKING

from ptokit.ir.types import I64, MultiTileType, TileType
from ptokit.ops.builder import Builder
from ptokit.passes.options import Options
from ptokit.program import Program

if TYPE_CHECKING:
    from ptokit.ir.nodes import Block, Op
    from ptokit.target import Target

_WITHIN_A_CORE = ("set", "wait", "barrier", "acquire", "release")
_ALIGNMENT = 1024


def sequential(source: str | bytes, name: str, arch: str, level: str, apart: bool) -> Program:
    """With `apart`, each tile also has bytes of its own, in memories that are as large as that takes."""
    program = Program(source, name, Options(arch, level))
    compiled = program._compiled
    target = compiled.target = copy(compiled.target)
    target.capacity = dict(target.capacity)
    for block in [block for op in compiled.module.walk() for block in op.blocks]:
        _order(block, target)
        if apart:
            _set_apart(block, target.capacity)
    return program


def _order(block: Block, target: Target) -> None:
    ops = []
    for op in block.ops:
        syncs = op.decl.sync(op, target) if op.decl.sync else ()
        if syncs and not op.decl.has_steps and all(sync.kind in _WITHIN_A_CORE for sync in syncs):
            continue
        ops.append(op)
        if syncs or op.decl.has_steps:
            ops.append(Builder(op.location).op("pto.barrier", pipe="PIPE_ALL"))
    block.set_ops(ops)


def _set_apart(block: Block, capacity: dict[str, int]) -> None:
    ops: list[Op] = []
    for op in block.ops:
        type_ = op.result.type if op.decl.place == "alloc" else None
        if isinstance(type_, TileType | MultiTileType) and "addr" in op.roles and op["addr"].const is not None:
            address = Builder(op.location).constant(capacity[type_.memory], I64)
            capacity[type_.memory] += type_.bytes + -type_.bytes % _ALIGNMENT
            if (scales := f"{type_.memory}-scale") in capacity:  # which follow their factor
                capacity[scales] = max(capacity[scales], capacity[type_.memory])
            op.operands[op.roles.index("addr")] = address
            ops.append(address.owner)
        ops.append(op)
    block.set_ops(ops)
