"""The scalar pipe's accesses to one memory, by cache line, since single elements would make too many regions."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ptokit.board.memory.access import MemoryAccess
from ptokit.board.order.clock import ISSUED, NEVER
from ptokit.ops.regions import Region
from ptokit.target import CACHE_LINE

if TYPE_CHECKING:
    from collections.abc import Iterable

    from ptokit.board.machine.core import Pipe
    from ptokit.ir.nodes import Op
    from ptokit.ops.steps import Use


class ScalarAccess(MemoryAccess):
    """`mask` has a bit for each byte of the line, and `known` is what the scalar pipe knew at the time."""

    __slots__ = ("line", "mask", "known")

    def __init__(self, pipe: Pipe, op: Op, use: Use, offset: int, size: int, writes: bool) -> None:
        self.pipe, self.known, self.trips = pipe, pipe.clock, pipe.trips
        self.core, self.lane = pipe.clock.core, ISSUED
        self.count = self.epoch = pipe.clock.local[ISSUED]
        self.op, self.use, self.writes = op, use, writes
        self.line = offset // CACHE_LINE
        self.mask = (1 << size) - 1 << offset % CACHE_LINE

    @property
    def region(self) -> Region:
        first = max((self.mask & -self.mask).bit_length() - 1, 0)
        return Region(self.line * CACHE_LINE + first, self.mask.bit_length() - first)


class ScalarHistory:
    """By line, and then by pipe."""

    def __init__(self, is_shared: bool) -> None:
        self.lines: dict[int, dict[object, list[ScalarAccess]]] = {}
        self.is_shared = is_shared

    def on(self, line: int) -> list[ScalarAccess]:
        return [mark for marks in self.lines[line].values() for mark in marks] if line in self.lines else []

    def add(self, mark: ScalarAccess) -> None:
        """It replaces its pipe's earlier marks on its bytes, and joins one that no other pipe can tell from it."""
        pipe, by_pipe = mark.pipe, self.lines.setdefault(mark.line, {})
        own, kept, joined = by_pipe.get(pipe.physical, ()), [], mark
        for other in own:
            if other.pipe is not pipe and not mark.known.knows(other.core, other.lane, other.count):
                by_pipe.setdefault(other.pipe, []).append(other)
                continue
            if other.pipe is pipe and other.op is mark.op and (other.epoch, other.count) == (mark.epoch, mark.count):
                joined, other.mask = other, other.mask | mark.mask
                if other.trips is not mark.trips:
                    other.trips = None
            else:
                other.mask &= ~mark.mask
            if other.mask:
                kept.append(other)
        by_pipe[pipe.physical] = [*kept, mark] if joined is mark else kept
        if self.is_shared:
            pipe.lines[self, mark.line] = None

    def erase(self, marks: Iterable[ScalarAccess], mask: int) -> None:
        for mark in marks:
            mark.mask &= ~mask
            if not mark.mask:
                self._remove(mark)

    def forget(self, line: int, pipe: Pipe) -> None:
        """A store that was never written back stays a hazard."""
        by_pipe = self.lines.get(line, {})
        for mark in [*by_pipe.get(pipe.physical, ()), *by_pipe.get(pipe, ())]:
            if mark.pipe is pipe and mark.count != NEVER:
                self._remove(mark)

    def _remove(self, mark: ScalarAccess) -> None:
        by_pipe = self.lines[mark.line]
        key = mark.pipe if mark in by_pipe.get(mark.pipe, ()) else mark.pipe.physical
        by_pipe[key].remove(mark)
        if not by_pipe[key]:
            del by_pipe[key]
        if not by_pipe:
            del self.lines[mark.line]

    def of_core(self, line: int, core: int) -> int:
        """The bytes of a line that one core has marked."""
        return sum(mark.mask for mark in self.on(line) if mark.core == core)

    def under(self, region: Region) -> dict[int, int]:
        """The marked lines that a region touches, each with the mask of the region's bytes there."""
        span = lines_of(region.low, region.high)
        masks: dict[int, int] = {}
        if len(self.lines) < len(span) and not any(line in span for line in self.lines):
            return masks
        for start in region.starts():
            for line in lines_of(start, start + region.width):
                if line in self.lines:
                    first = start - line * CACHE_LINE
                    run = (1 << min(first + region.width, CACHE_LINE)) - (1 << max(first, 0))
                    masks[line] = masks.get(line, 0) | run
        return masks


def lines_of(low: int, high: int) -> range:
    return range(low // CACHE_LINE, (high - 1) // CACHE_LINE + 1)
