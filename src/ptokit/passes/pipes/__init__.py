"""Cube/vector pipes: from the front end's ops to the pipe objects that pto-isa has.

Most kernels have none, so the modules that do the work are imported only for those that do.
"""

from __future__ import annotations

from ptokit.ir.diagnostics import CompileError, Diagnostic
from ptokit.ops.structure import functions

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.ir.nodes import Op
    from ptokit.target import Target

_FAMILIES = ("pipes", "pipe_frontend")


def lower_pipes(module: Op, target: Target) -> None:
    """Before: verified. After: no front-end op but the buffers, and both ends of each pipe agree and have flag ids."""
    if users := _users(module):
        from ptokit.passes.pipes import lowering, peers, quantise

        peers.check_buffers(users)
        problems: list[Diagnostic] = []
        for function in users:
            problems += lowering.lower_function(function, target)
            problems += quantise.check_scales(function)
        if problems:
            raise CompileError(*problems)
        for pipe in peers.connect(users):
            quantise.check_epilogue(pipe)
        for function in users:
            quantise.bind_scales(function)


def resolve_pipes(module: Op, target: Target) -> None:
    """Before: every reserved buffer has its base. After: reserved and imported buffers are constants."""
    if users := _users(module):
        from ptokit.passes.pipes import peers

        peers.resolve_buffers(users)


def _users(module: Op) -> list[Op]:
    return [
        function
        for function in functions(module).values()
        if not {op.decl.family for op in function.walk()}.isdisjoint(_FAMILIES)
    ]
