"""One step of one op, bound to its windows: it is checked, timed and done."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ptokit.board.clock import SCALAR, SCALAR_READS
from ptokit.board.hazards import are_twins, judge
from ptokit.board.history import Access, unordered
from ptokit.board.journal import Fault
from ptokit.board.numeric import widened
from ptokit.target import costs

if TYPE_CHECKING:
    from ptokit.board.core import Pipe
    from ptokit.board.memory import Window
    from ptokit.ir.nodes import Op
    from ptokit.ops.steps import Use

Touch = tuple["Use", "Window"]


class Work:
    """Call it with a pipe to run it there, as `pipe.submit(op, work)` does. `result` is the action's."""

    __slots__ = ("op", "reads", "writes", "action", "busy", "drain", "result")

    def __init__(
        self,
        op: Op,
        pipe: str,
        reads: Sequence[Touch],
        writes: Sequence[Touch],
        action: Callable[..., Any] | None,
    ) -> None:
        self.op, self.action = op, action
        self.reads = [touch for touch in reads if touch[1].bytes]
        self.writes = [touch for touch in writes if touch[1].bytes]
        self.busy, self.drain = _cycles(op, pipe, self.reads, self.writes)
        self.result: Any = 0

    def __call__(self, pipe: Pipe, **scalars: Any) -> None:
        pipe.issued += 1
        pipe.occupy(self.busy, self.drain)
        for use, window in self.reads:
            self._read(pipe, use, window)
        twin_conflicts = [conflict for use, window in self.writes for conflict in self._write(pipe, use, window)]
        before = [window.load().tobytes() for _, _, window in twin_conflicts]
        machine = pipe.core.machine
        machine.overflowed = False
        try:
            self.result = self.action(**scalars) if self.action else 0
        except Fault as fault:
            pipe.core.journal.add(fault.kind, [pipe.party(self.op)], fault.message, fault.fix)
        if machine.overflowed:
            self._report_overflow(pipe)
        for (earlier, now, window), old in zip(twin_conflicts, before):
            if window.load().tobytes() != old:
                judge(earlier, now, window.memory)
        for _, window in self.writes:
            if window.memory.watchers.waiters:
                window.memory.watchers.wake()

    def _read(self, pipe: Pipe, use: Use, window: Window) -> None:
        core, cell = pipe.core, window.cell
        lane, count = pipe.lane, pipe.issued
        if lane == SCALAR:
            core.scalar_reads += 1
            lane, count = SCALAR_READS, core.scalar_reads
            pipe.clock = pipe.clock.advanced(lane, count)
        access = Access(pipe, lane, count, self.op, use, cell, False)
        for earlier in unordered(cell.earlier_writes(), pipe.clock):
            # A twin's store is harmless if this core has stored the same values itself.
            if not (are_twins(earlier, access) and any(w.core == access.core for w in earlier.cell.writes.values())):
                judge(earlier, access, window.memory)
        if core.target.strict and window.memory.space == "acc":
            for earlier in unordered(cell.earlier_reads(), pipe.clock):
                if earlier.pipe is not pipe:
                    judge(earlier, access, window.memory)
        cell.record(access)
        if not window.defined and use.mode == "plain":
            self._check_defined(pipe, use, window)

    def _write(self, pipe: Pipe, use: Use, window: Window) -> list[tuple[Access, Access, Window]]:
        """Returns the conflicts that are races only if the write changes something."""
        cell = window.cell
        access = Access(pipe, pipe.lane, pipe.issued, self.op, use, cell, True)
        twin_conflicts, alone = [], True
        for earlier in unordered(cell.earlier_writes() + cell.earlier_reads(), pipe.clock):
            alone &= earlier.pipe is pipe
            if use.mode == "plain" and are_twins(earlier, access):
                twin_conflicts.append((earlier, access, window))
            else:
                judge(earlier, access, window.memory)
        cell.record(access, supersedes=alone and use.mode in ("plain", "scratch"))
        if not window.defined and use.mode != "scratch":
            window.written[...] = window.defined = True
        return twin_conflicts

    def _check_defined(self, pipe: Pipe, use: Use, window: Window) -> None:
        window.defined = bool(window.written.all())
        journal = pipe.core.journal
        if not window.defined and not journal.failed:  # an op skipped for an error leaves its result unwritten
            journal.add(
                "uninitialized",
                [pipe.party(self.op, f"reads {self.op[use.role]}")],
                lambda: (
                    f"{window.written.size - window.written.sum()} of {window.region} "
                    f"in {window.memory.name} were never written"
                ),
                "write the whole valid region first, or shrink it to what was written",
            )

    def _report_overflow(self, pipe: Pipe) -> None:
        def finite(touches: list[Touch]) -> bool:
            return all(np.isfinite(widened(window.load())).all() for use, window in touches if use.mode != "scratch")

        if not finite(self.writes):
            pipe.core.journal.add(
                "overflow",
                [pipe.party(self.op, "makes an infinity or a NaN")],
                "a result is not finite",
                "scale the values down, or compute in a wider type",
            )


def _cycles(op: Op, pipe: str, reads: list[Touch], writes: list[Touch]) -> tuple[int, int]:
    sources, results = ([w for use, w in touches if use.mode != "scratch"] for touches in (reads, writes))
    if not (sources or results):
        return 0, 0
    if pipe == "V":
        return costs.vector(op.decl.cost, max(window.bytes for window in sources + results))
    if pipe == "S":
        return costs.scalar(min(window.shape[0] * window.shape[1] for window in sources + results))
    if pipe == "M":
        operands = {window.memory.space: window for window in sources}
        if "left" not in operands or "right" not in operands:
            return 0, 0
        (m, k), n = operands["left"].shape, operands["right"].shape[1]
        return costs.matmul(m, n, k, operands["left"].bytes // (m * k))
    source, result = (sources or results)[0], (results or sources)[0]
    return costs.transfer(source.memory.space, result.memory.space, result.bytes)
