"""Runs an op that has a NumPy meaning: finds the windows that its steps declare, and issues the work."""

from __future__ import annotations

from functools import partial
from inspect import signature
from typing import TYPE_CHECKING, Any

import numpy as np

from ptokit.board.journal import Fault
from ptokit.board.memory import Placement, View, Window
from ptokit.board.work import Touch, Work
from ptokit.ir.types import SCALARS, TileType, ViewType, vec_tile
from ptokit.ops.steps import HIDDEN
from ptokit.target import HIDDEN_SCRATCH

if TYPE_CHECKING:
    from collections.abc import Sequence

    from ptokit.board.core import Core, Pipe, Waiting
    from ptokit.board.meaning import Function
    from ptokit.board.memory import Tile
    from ptokit.ir.nodes import Op
    from ptokit.ops.steps import Use
    from ptokit.target import Target

_MAX_PREPARED = 4096
_HIDDEN_TILE = vec_tile(1, len(HIDDEN_SCRATCH), SCALARS["ui8"])


class Site:
    """Translated code calls it with a key, made of the operands in `keyed`, and the `scalars` by name.

    The key decides the windows, so a loop that comes back to the same tiles finds its work ready.
    """

    def __init__(self, op: Op, target: Target, function: Function) -> None:
        self.op, self.function = op, function
        self.steps = op.decl.steps(op, target)
        origins = {role for step in self.steps for use in (*step.reads, *step.writes) for role in use.origin or ()}
        self.keyed = [
            (role, value)
            for role, value in zip(op.roles, op.operands)
            if isinstance(value.type, TileType | ViewType) or role in origins
        ]
        parameters = signature(function).parameters
        self.scalars = [r for r in op.roles if r in parameters and not isinstance(op[r].type, TileType | ViewType)]
        self.arrays = [role for role in parameters if role in op.roles and role not in self.scalars]
        known = {"op": op, "target": target}
        self.fixed = {name: known.get(name) or op.attr(name) for name in parameters if name not in op.roles}
        self.waits = len(self.steps) > 1

    def call(self, core: Core, *operands: Tile | View | Any) -> Waiting:
        """For an `acts` meaning that delegates: the operands in the order of `op.operands`."""
        by_value = dict(zip(self.op.operands, operands))
        key = tuple(getattr(by_value[value], "at", by_value[value]) for _, value in self.keyed)
        return self.run_steps(core, key, **{role: by_value[self.op[role]] for role in self.scalars})

    def run(self, core: Core, key: tuple[Any, ...], /, **scalars: Any) -> Any:
        """An op of one step."""
        works = core.prepared.get((self, key)) or self._prepare(core, key)
        if not works:
            return 0
        pipe, work = works[0]
        pipe.submit(self.op, partial(work, **scalars) if scalars else work)
        return work.result

    def run_steps(self, core: Core, key: tuple[Any, ...], /, **scalars: Any) -> Waiting:
        """An op of several steps, each of which waits for the one before."""
        yield from core.unblocked(self.op, [step.pipe for step in self.steps])
        previous, result = None, 0
        for pipe, work in core.prepared.get((self, key)) or self._prepare(core, key):
            if previous:
                pipe.learn(previous.token())
            pipe.submit(self.op, partial(work, **scalars) if work.action else work)
            previous, result = pipe, work.result if work.action else result
        return result

    def _prepare(self, core: Core, key: tuple[Any, ...]) -> list[tuple[Pipe, Work]]:
        operands: dict[str, list[Any]] = {}
        for (role, _), operand in zip(self.keyed, key):
            operands.setdefault(role, []).append(operand)
        try:
            shapes = {
                role: items[0].valid for role, items in operands.items() if isinstance(items[0], Placement | View)
            }
            touches = [
                [
                    [t for use in uses for t in _touches(core, use, operands, shapes)]
                    for uses in (step.reads, step.writes)
                ]
                for step in self.steps
            ]
        except Fault as fault:
            report(core, self.op, fault, self.steps[0].pipe)
            return []
        acting = max((i for i, (_, writes) in enumerate(touches) if writes), default=0)
        action = self._action([t for reads, _ in touches for t in reads], [t for _, writes in touches for t in writes])
        works = [
            (core.pipes[step.pipe], Work(self.op, step.pipe, reads, writes, action if i == acting else None))
            for i, (step, (reads, writes)) in enumerate(zip(self.steps, touches))
        ]
        if len(core.prepared) > _MAX_PREPARED:
            core.prepared.clear()
        core.prepared[self, key] = works
        return works

    def _action(self, reads: Sequence[Touch], writes: Sequence[Touch]) -> Function | None:
        results = [window for use, window in writes if use.mode != "scratch"]
        if results and not any(window.bytes for window in results):
            return None
        windows: dict[str, list[Window]] = {}
        for touches in reads, writes:
            windows |= {role: found for role in self.arrays if (found := [w for use, w in touches if use.role == role])}
        lists = {role for role in windows if self.op.decl.operands[role].variadic}
        function = partial(self.function, **self.fixed)
        if not lists and all(found[0].array is not None for found in windows.values()):
            return partial(function, **{role: found[0].array for role, found in windows.items()})
        written = {(use.role, window) for use, window in writes if window.array is None}
        overwritten = {(u.role, w) for u, w in writes if u.mode == "plain"} - {(u.role, w) for u, w in reads}

        def through_copies(**scalars: Any) -> Any:
            copies = {
                (role, w): np.empty(w.shape, w.boxes.dtype) if (role, w) in written & overwritten else w.load()
                for role, found in windows.items()
                for w in found
            }
            arrays = {role: [copies[role, window] for window in found] for role, found in windows.items()}
            result = function(
                **{role: found if role in lists else found[0] for role, found in arrays.items()}, **scalars
            )
            for role, window in written & copies.keys():
                window.store(copies[role, window])
            return result

        return through_copies


def _touches(core: Core, use: Use, operands: dict[str, list[Any]], shapes: dict[str, tuple[int, int]]) -> list[Touch]:
    if use is HIDDEN:
        hidden = core.memory("vec").place(_HIDDEN_TILE, HIDDEN_SCRATCH.start, *_HIDDEN_TILE.shape)
        return [(use, hidden.window(*hidden.valid))]
    origin = [operands[role][0] for role in use.origin or ()]
    found = []
    for operand in operands.get(use.role, ()):
        rows, cols = use.extent(shapes) if use.extent else operand.valid
        if isinstance(operand, View):
            found.append((use, core.gm.window(operand, rows, cols, *origin)))
        else:
            found.append((use, operand.window(rows, cols, *origin)))
    return found


def report(core: Core, op: Op, fault: Fault, pipe: str = "S") -> None:
    core.journal.add(fault.kind, [core.scalar.party(op)._replace(pipe=pipe)], fault.message, fault.fix)
