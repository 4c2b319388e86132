"""Cube/vector pipes: from the front end's ops to the pipe objects that pto-isa has."""

from __future__ import annotations

from ptokit.ir.diagnostics import CompileError, Diagnostic
from ptokit.ir.nodes import Op
from ptokit.ops.structure import PIPE_FAMILIES, functions
from ptokit.passes.pipes import lowering, peers, quantise
from ptokit.target import Target


def lower_pipes(module: Op, target: Target) -> None:
    """Before: verified. After: no front-end op but the buffers, and both ends of each pipe agree and have flag ids."""
    users = _users(module)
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
    peers.resolve_buffers(_users(module))


def _users(module: Op) -> list[Op]:
    return [
        function
        for function in functions(module).values()
        if any(op.decl.family in PIPE_FAMILIES for op in function.walk())
    ]
