"""Broadcast, gather, scatter and reduce. The root alone moves the data, and nothing here orders it with a peer."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ptokit.board.issue.computation import Computation
from ptokit.board.issue.instruction import Instruction
from ptokit.board.issue.registry import Function, acts
from ptokit.board.meanings.comm import by_element
from ptokit.ops.layouts import MAX_RANK

if TYPE_CHECKING:
    from ptokit.board.machine.core import Core, Waiting
    from ptokit.board.memory.spaces import View
    from ptokit.ir.nodes import Op
    from ptokit.numbers.dtypes import Array
    from ptokit.target import Target

_REDUCTIONS = {"sum": np.add, "max": np.maximum, "min": np.minimum}


def _broadcast(src: Array, group: list[Array]) -> None:
    for member in group:
        member[...] = src


def _gather(dst: Array, group: list[Array]) -> None:
    dst[...] = np.concatenate(group)


def _scatter(src: Array, group: list[Array]) -> None:
    for member, part in zip(group, np.split(src, len(group))):
        member[...] = part


def _reduce(dst: Array, group: list[Array], root: int, reduceOp: str) -> None:
    total = group[root].copy()
    for member in group[:root] + group[root + 1 :]:
        _REDUCTIONS[reduceOp](total, member, out=total)
    dst[...] = total


# What each computes, and whether the root's own view holds a part for every member.
_COLLECTIVES: dict[str, tuple[Function, bool]] = {
    "pto.comm.tbroadcast": (_broadcast, False),
    "pto.comm.tgather": (_gather, True),
    "pto.comm.tscatter": (_scatter, True),
    "pto.comm.treduce": (_reduce, False),
}


def _five_dimensional(view: View) -> View:
    """As the C++ has it: the dimensions that a view lacks step over the whole of it."""
    missing = MAX_RANK - len(view.shape)
    outer = view.shape[0] * view.strides[0]
    return by_element(view._replace(shape=(1,) * missing + view.shape, strides=(outer,) * missing + view.strides))


@acts(*_COLLECTIVES)
def collective(op: Op, target: Target) -> Function:
    function, is_joined = _COLLECTIVES[op.name]
    moving = Instruction(op, target, Computation(op, target, function))

    def run(core: Core, own: View, *operands: Any) -> Waiting:
        *tiles, views = operands
        group = [_five_dimensional(view) for view in views]
        own = by_element(_five_dimensional(own), like=group[0])
        if is_joined:  # along the last dimension but one, in rank order
            own = own._replace(shape=(len(group), *own.shape), strides=(own.shape[-2] * own.strides[-2], *own.strides))
        yield from moving.issue(core, own, *filter(None, tiles), *group)

    return run
