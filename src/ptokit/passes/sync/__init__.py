"""Automatic synchronisation."""

from __future__ import annotations

from ptokit.ops.builder import Builder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.ir.nodes import Op


def insert_barriers(function: Op) -> None:
    for owner in [function, *(op for op in function.walk() if op.blocks)]:
        for block in owner.blocks:
            ops = []
            for op in block.ops:
                ops.append(op)
                if op.decl.has_steps:
                    builder = Builder(op.location)
                    ops.append(builder.op("pto.barrier", pipe="PIPE_ALL"))
            block.set_ops(ops)
