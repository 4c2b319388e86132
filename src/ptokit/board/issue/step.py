"""One step of one op, bound to its windows: it is checked, timed and done."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ptokit.board.detectors.losses import reports_loss
from ptokit.board.detectors.overflow import has_infinity, report_overflow, rounds_silently, sources_are_finite
from ptokit.board.detectors.races import are_twins, classify, party_of
from ptokit.board.detectors.scalar_accesses import check_against_scalars
from ptokit.board.detectors.tile_accesses import TwinConflict, report_unwritten
from ptokit.board.fault import Fault
from ptokit.board.machine.observer import Span
from ptokit.board.memory.history import TileAccess
from ptokit.board.memory.spaces import POISON
from ptokit.board.memory.window import UsedWindow
from ptokit.board.memory.wording import describe_elements
from ptokit.board.order.clock import ISSUED, SCALAR
from ptokit.target import DISPUTED, costs

if TYPE_CHECKING:
    from ptokit.board.machine.core import Pipe
    from ptokit.board.memory.spaces import Memory
    from ptokit.board.memory.window import Window
    from ptokit.ir.nodes import Op
    from ptokit.numbers.dtypes import Array
    from ptokit.ops.steps import Use


class BoundStep:
    """Call it with a pipe to run it there, as `pipe.submit(op, work)` does. `result` is the action's."""

    __slots__ = ("op", "reads", "writes", "action", "busy", "drain", "rounds_silently", "spoiled", "result")

    def __init__(
        self,
        op: Op,
        pipe: str,
        reads: Sequence[UsedWindow],
        writes: Sequence[UsedWindow],
        action: Callable[..., Any] | None,
    ) -> None:
        self.op, self.action = op, action
        self.reads = [touch for touch in reads if touch[1].bytes]
        self.writes = [touch for touch in writes if touch[1].bytes]
        self.busy, self.drain = _cycles(op, pipe, self.reads, self.writes)
        self.rounds_silently = rounds_silently(self, pipe)
        self.spoiled = _spoiled(self.writes) if action and pipe == "V" else ()
        self.result: Any = 0

    def moved(self, windows: Mapping[Window, Window], action: Callable[..., Any] | None) -> BoundStep:
        """The same work on other windows of the same shapes."""
        work = BoundStep.__new__(BoundStep)
        work.op, work.action, work.spoiled, work.result = self.op, action, self.spoiled, 0
        work.busy, work.drain, work.rounds_silently = self.busy, self.drain, self.rounds_silently
        work.reads, work.writes = [], []
        for use, window in self.reads:
            work.reads.append((use, windows.get(window, window)))
        for use, window in self.writes:
            work.writes.append((use, windows.get(window, window)))
        return work

    def __call__(self, pipe: Pipe, **scalars: Any) -> None:
        self.run(scalars, pipe)

    def run(self, scalars: Mapping[str, Any], pipe: Pipe) -> None:
        pipe.issued += 1
        pipe.occupy(self.busy, self.drain)
        if pipe.observers:
            for observer in pipe.observers:
                observer.working(pipe, self, scalars)
        for use, window in self.reads:
            self._read(pipe, use, window)
        twin_conflicts: list[TwinConflict] = []
        for use, window in self.writes:
            self._write(pipe, use, window, twin_conflicts)
        if self.action:
            machine = pipe.core.machine
            was_finite = self.rounds_silently and sources_are_finite(self, scalars)
            machine.overflowed = False
            try:
                self.result = self.action(**scalars)
            except Fault as fault:
                pipe.core.journal.add(fault.kind, [pipe.party(self.op)], fault.message, fault.fix)
            if machine.overflowed or (was_finite and has_infinity(self)):
                report_overflow(self, pipe, was_finite or sources_are_finite(self, scalars))
            for data in self.spoiled:
                data.fill(POISON)
        if pipe.observers:
            pipe.cause = Span(pipe, self.op, pipe.free - self.busy, pipe.free)
            for observer in pipe.observers:
                observer.worked(pipe, self, scalars)
        for earlier, now, window, old in twin_conflicts:
            if window.load().tobytes() != old:
                classify(earlier, now, window.memory)
        for _, window in self.writes:
            if window.memory.watchers.waiters:
                window.memory.watchers.wake()

    def _read(self, pipe: Pipe, use: Use, window: Window) -> None:
        cell, memory = window.cell, window.memory
        if pipe.lane == SCALAR:
            if use.mode == "signal":
                pipe.core.cache.write_back(window)
            now = TileAccess(pipe, ISSUED, pipe.core.next_epoch(), self.op, use, cell, False)
        else:
            now = TileAccess(pipe, pipe.lane, pipe.issued, self.op, use, cell, False)
        for earlier in cell.unordered(pipe.clock, False, use.mode):
            # A twin's store is harmless if this core has stored the same values itself.
            if not (are_twins(earlier, now) and any(w.core == now.core for w in earlier.cell.writes.values())):
                classify(earlier, now, memory)
        if cell.history.scalar_writes.lines:
            check_against_scalars(now, memory)
        if pipe.core.strict:
            self._check_disputed(now, memory)
        cell.record_read(now)
        if memory.pitches and window not in memory.pitches:
            memory.pitches.read(window, self.op, use.role, pipe)
        if not window.defined and use.mode == "plain":
            self._check_defined(pipe, use, window)

    def _write(self, pipe: Pipe, use: Use, window: Window, twin_conflicts: list[TwinConflict]) -> None:
        cell, memory = window.cell, window.memory
        now = TileAccess(pipe, pipe.lane, pipe.issued, self.op, use, cell, True)
        alone = True
        for earlier in cell.unordered(pipe.clock, True, use.mode):
            alone &= earlier.pipe is pipe
            if use.mode == "plain" and are_twins(earlier, now):
                twin_conflicts.append((earlier, now, window, window.load().tobytes()))
            else:
                classify(earlier, now, memory)
        if cell.history.scalar_writes.lines or cell.history.scalar_reads.lines:
            check_against_scalars(now, memory)
        if pipe.core.strict:
            self._check_disputed(now, memory)
        cell.record_write(now, alone and use.mode in ("plain", "scratch"))
        if memory.pitches is not None and use.mode != "scratch":
            memory.pitches.write(window, self.op, use.role)
        if use.mode == "signal":
            pipe.core.cache.write_back(window)
            pipe.core.announce(self.op)
        elif not window.defined and use.mode != "scratch":
            window.written()[...] = window.defined = True

    def _check_disputed(self, now: TileAccess, memory: Memory) -> None:
        core = now.pipe.core
        if memory.space == "acc" and not now.writes:
            for earlier in now.cell.unordered(now.pipe.clock, reads_too=True):
                if not earlier.writes and earlier.pipe is not now.pipe:
                    classify(earlier, now, memory)
        certain = core.target.certain.get(memory.space)
        if certain and now.region.high > certain:
            headline = f"{DISPUTED['past-hardware']}: {now.region} of {memory.name}"
            core.journal.add("disputed", [party_of(now)], headline, f"keep the tile within the first {certain} bytes")

    def _check_defined(self, pipe: Pipe, use: Use, window: Window) -> None:
        window.defined = bool(window.written().all())
        if not window.defined and not reports_loss(window) and (missing := window.unwritten()).any():
            report_unwritten(
                pipe, self.op, use, lambda: f"{describe_elements(missing)} of {self.op[use.role]}", window.memory
            )


def _spoiled(writes: Sequence[UsedWindow]) -> list[Array]:
    """The bytes of an op's scratch, so that a tile which lay there does not keep its values."""
    results = [window for use, window in writes if use.mode != "scratch"]
    return [
        window.as_bytes(window.memory.data)
        for use, window in writes
        if use.mode == "scratch"
        and window.memory.space == "vec"
        and not any(other.memory is window.memory and other.region.overlaps(window.region) for other in results)
    ]


def _cycles(op: Op, pipe: str, reads: list[UsedWindow], writes: list[UsedWindow]) -> tuple[int, int]:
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
