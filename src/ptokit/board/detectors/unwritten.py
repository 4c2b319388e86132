"""Follows the contents of a tile that nothing has written, from op to op, and reports them where they take effect.

Computing with them does no harm, as long as they reach neither global memory nor a number. Which results of an op
depend on them is found by running it with other bits in their place. The marks belong to a buffer and not to its
address, which the planner lends to other buffers until the first use.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ptokit.board.fault import Fault
from ptokit.board.machine.journal import CoreParty
from ptokit.board.machine.observer import Observer
from ptokit.board.memory.wording import describe_elements

if TYPE_CHECKING:
    from collections.abc import Mapping

    from ptokit.board.machine.core import Core, Pipe
    from ptokit.board.machine.observer import RunningStep
    from ptokit.board.memory.spaces import Memory
    from ptokit.board.memory.window import Window
    from ptokit.ir.nodes import Op, Value
    from ptokit.numbers.dtypes import Array

_TRIAL_BYTES = 0x00, 0xFF, 0x7B, 0xC1  # as floats: zero, NaN, large and negative; as integers, of both signs


class UnwrittenBits:
    """Which bits of one buffer are unwritten, and the op that left them so."""

    def __init__(self, memory: Memory, origin: CoreParty) -> None:
        self.bits, self.origin = np.zeros(memory.data.size, np.uint8), origin

    def get(self, window: Window) -> Array:
        return self._boxes(window).reshape(window.frame.boxed_shape)[window.frame.inner]

    def set(self, window: Window, marks: Array | int) -> None:
        boxes = self._boxes(window)
        whole = boxes.reshape(window.frame.boxed_shape).copy()
        whole[window.frame.inner] = marks
        boxes[...] = whole.reshape(boxes.shape)

    def _boxes(self, window: Window) -> Array:
        frame = window.frame
        return np.ndarray(frame.counts, f"u{frame.element.bytes}", self.bits, window.offset, frame.strides)


def follow(core: Core, op: Op, window: Window) -> None:
    """Takes the window of the op's operand as unwritten."""
    if not window.bytes:
        return
    tracker = core.state.setdefault(UnwrittenTracker, UnwrittenTracker(core))
    marks = tracker.buffers[tracker.buffer_of(op.operands[0])] = UnwrittenBits(
        window.memory, core.scalar.party(op, "makes the tile")
    )
    marks.set(window, (1 << 8 * window.frame.element.bytes) - 1)
    tracker.listen()


class UnwrittenTracker(Observer):
    """Follows the unwritten bits of one core's tiles. It observes the core only while there are any."""

    def __init__(self, core: Core) -> None:
        self.core, self.buffer_of = core, core.launch.kernel.buffer_of
        self.buffers: dict[Value, UnwrittenBits] = {}

    def listen(self) -> None:
        for pipe in self.core.pipes.values():
            others = tuple(observer for observer in pipe.observers if not isinstance(observer, UnwrittenTracker))
            pipe.observers = (*others, self) if self.buffers else others

    def _marks(self, op: Op, role: str) -> UnwrittenBits | None:
        return self.buffers.get(self.buffer_of(op[role])) if role in op.roles else None

    def working(self, pipe: Pipe, step: RunningStep, scalars: Mapping[str, Any]) -> None:
        op = step.op
        marked = [(window, marks) for use, window in step.reads if (marks := self._marks(op, use.role))]
        sources = [(window, marks) for window, marks in marked if marks.get(window).any()]
        results = [(use.role, window) for use, window in step.writes if use.mode != "scratch" and use.role in op.roles]
        if not sources:
            for use, window in step.writes:
                if use.mode == "plain":
                    self._clear(op, use.role, window)
        elif any(window.memory.space == "gm" for _, window in results):
            window, marks = sources[0]
            self._report(pipe.party(op, "stores it"), describe_elements(marks.get(window) != 0), marks)
        else:
            for (role, window), changes in zip(results, _changes(step, scalars, sources, [w for _, w in results])):
                marks = self.buffers.setdefault(
                    self.buffer_of(op[role]), UnwrittenBits(window.memory, sources[0][1].origin)
                )
                marks.set(window, changes)

    def loading(self, core: Core, op: Op, memory: Memory, offset: int, size: int) -> None:
        if (marks := self._marks(op, op.roles[0])) and marks.bits[offset : offset + size].any():
            self._report(core.scalar.party(op, "takes a number from it"), "an element", marks)

    def storing(self, core: Core, op: Op, memory: Memory, offset: int, size: int) -> None:
        if marks := self._marks(op, "dst"):
            marks.bits[offset : offset + size] = 0

    def _clear(self, op: Op, role: str, window: Window) -> None:
        if marks := self._marks(op, role):
            marks.set(window, 0)
            if not marks.bits.any():
                del self.buffers[self.buffer_of(op[role])]
                self.listen()

    def _report(self, party: CoreParty, what: str, marks: UnwrittenBits) -> None:
        headline = f"what is in {what} comes from a tile that nothing has written"
        fix = "start from pl.zeros or pl.full, or write every element that is used"
        self.core.journal.add("uninitialized", [party, marks.origin], headline, fix, severity="error")


def _bits(window: Window) -> Array:
    return np.array(window.load()).view(f"u{window.frame.element.bytes}")


def _changes(
    step: RunningStep, scalars: Mapping[str, Any], sources: list[tuple[Window, UnwrittenBits]], results: list[Window]
) -> list[Array]:
    """For each result, the bits that depend on the marked ones. Memory is left as it was."""
    saved = [(window, _bits(window)) for _, window in (*step.reads, *step.writes)]
    everything = [~np.zeros_like(_bits(window)) for window in results]
    trials = []
    if not (step.action and results):
        return everything
    for byte in _TRIAL_BYTES:
        for window, marks in sources:
            bits, marked = _bits(window), marks.get(window)
            trial = np.full(bits.itemsize, byte, np.uint8).view(bits.dtype)
            window.store((bits & ~marked | trial & marked).view(window.frame.dtype))
        try:
            step.action(**scalars)
            trials.append([*map(_bits, results)])
        except Fault:
            return everything
        finally:
            for window, bits in saved:
                window.store(bits.view(window.frame.dtype))
    found = [np.bitwise_or.reduce([other ^ first for other in others]) for first, *others in zip(*trials)]
    # A comparison packs its results into the bits of bytes. In anything wider, one bit spoils the element.
    return [bits if bits.itemsize == 1 else np.where(bits, every, 0) for bits, every in zip(found, everything)]
