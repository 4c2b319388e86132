"""Cube-vector FIFOs: from the front end's ops to the FIFO objects that pto-isa has."""

from __future__ import annotations

from ptokit.ir.diagnostics import CompileError, Diagnostic
from ptokit.ir.nodes import Op
from ptokit.ops.structure import functions
from ptokit.passes.fifos import flag_ids, lowering, peers, quantise
from ptokit.target import Target


def lower_fifos(module: Op, target: Target, adds_sync: bool) -> None:
    """Before: verified. After: no front-end op but the buffers, and both ends of each FIFO agree and have flag ids."""
    users = _users(module)
    peers.check_buffers(users)
    problems: list[Diagnostic] = []
    for function in users:
        problems += lowering.lower_function(function, target)
        problems += quantise.check_scales(function)
    if problems:
        raise CompileError(*problems)
    fifos, ids = peers.connect(users), flag_ids.FlagIds(module, target)
    ids.assign(fifos)
    for fifo in fifos:
        quantise.check_epilogue(fifo)
    if target.is_a5:
        from ptokit.passes.fifos import credits, first_core

        for fifo in fifos:
            first_core.move_to_first_core(fifo)
            if adds_sync:
                credits.add_credits(fifo, ids, target)
    for function in users:
        quantise.bind_scales(function)


def resolve_fifos(module: Op, target: Target) -> None:
    """Before: every reserved buffer has its base. After: reserved and imported buffers are constants."""
    peers.resolve_buffers(_users(module))


def _users(module: Op) -> list[Op]:
    return [function for function in functions(module).values() if any(op.decl.fifo for op in function.walk())]
