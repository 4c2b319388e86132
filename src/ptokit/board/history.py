"""Who has touched which bytes of one memory, kept as strided regions and not as shadow bytes.

A tile op leaves a `Visit` on the `Cell` of its region. Single elements would make too many cells, so the
scalar pipe leaves a `Mark` on their 64-byte line instead, and neighbours share one.

Each physical pipe keeps its last access. One that an earlier task left there, and that the new tenant is not known to
follow, moves under its own pipe until every task knows of it.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeVar

from ptokit.board.clock import CORE_BITS, ISSUED, NEVER, NOTHING
from ptokit.board.region_index import RegionIndex
from ptokit.ops.regions import Region
from ptokit.target import CACHE_LINE

if TYPE_CHECKING:
    from collections.abc import Iterable

    from ptokit.board.clock import Clock
    from ptokit.board.core import Pipe
    from ptokit.board.journal import Trips
    from ptokit.ir.nodes import Op
    from ptokit.ops.steps import Use

_CROWD = 16  # overlapping cells, past which a new one takes over their bytes
_UPDATES = ("atomic", "signal")  # the modes of write that do not race with their own kind


class Access:
    """It is complete once its core's `lane` has reached `count`, and was issued before `ISSUED` reached `epoch`."""

    __slots__ = ("pipe", "core", "lane", "count", "epoch", "op", "trips", "use", "writes")

    pipe: Pipe
    core: int
    lane: int
    count: int
    epoch: int
    op: Op
    trips: Trips
    use: Use
    writes: bool

    @property
    def region(self) -> Region:
        raise NotImplementedError


class Visit(Access):
    __slots__ = ("cell",)

    def __init__(self, pipe: Pipe, lane: int, count: int, op: Op, use: Use, cell: Cell, writes: bool) -> None:
        self.pipe = pipe
        self.core = pipe.clock.core
        self.lane = lane
        self.count = count
        self.epoch = pipe.clock.local[ISSUED] + 1
        self.op = op
        self.trips = pipe.trips
        self.use = use
        self.cell = cell
        self.writes = writes

    @property
    def region(self) -> Region:
        return self.cell.region


class Mark(Access):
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


class Marks:
    """By line, and then by pipe."""

    def __init__(self, is_shared: bool) -> None:
        self.lines: dict[int, dict[object, list[Mark]]] = {}
        self.is_shared = is_shared

    def on(self, line: int) -> list[Mark]:
        return [mark for marks in self.lines[line].values() for mark in marks] if line in self.lines else []

    def add(self, mark: Mark) -> None:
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

    def erase(self, marks: Iterable[Mark], mask: int) -> None:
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

    def _remove(self, mark: Mark) -> None:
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


class History:
    """Reads and writes are indexed apart, so reading an input that nobody writes costs no search.

    `is_shared` says that several tasks use the memory. `updates` holds, by mode, the atomic adds and notifies of
    earlier tasks, which no access of the same mode needs to look at.
    """

    def __init__(self, is_shared: bool) -> None:
        self.is_shared = is_shared
        self.cells: dict[object, Cell] = {}
        self.read: RegionIndex[Cell] = RegionIndex()
        self.written: RegionIndex[Cell] = RegionIndex()
        self.scalar_reads, self.scalar_writes = Marks(is_shared), Marks(is_shared)
        self.updates: dict[str, History] = {}
        self.is_crowded_by_reads = False

    def cell(self, region: Region) -> Cell:
        return self.cells.get(region.key) or self.cells.setdefault(region.key, Cell(self, region))

    def writes_to(self, region: Region) -> list[Visit]:
        found = [visit for cell in self.written.overlapping(region) for visit in cell.writes.values()]
        return found + [visit for updates in self.updates.values() for visit in updates.writes_to(region)]


class Cell:
    """One distinct region, with each pipe's last read since the last write, and the writes not yet superseded.

    It remembers the cells that it overlaps until the index grows, so a steady loop searches nothing.
    """

    __slots__ = (
        "history",
        "region",
        "reads",
        "writes",
        "is_read",
        "is_written",
        "near_reads",
        "near_writes",
        "reads_seen",
        "writes_seen",
    )

    def __init__(self, history: History, region: Region) -> None:
        self.history = history
        self.region = region
        self.reads: dict[object, Visit] = {}
        self.writes: dict[object, Visit] = {}
        self.is_read = self.is_written = False  # whether it is in each index
        self.near_reads: tuple[dict[object, Visit], ...] = ()
        self.near_writes: tuple[dict[object, Visit], ...] = ()  # those of the overlapping cells
        self.reads_seen = self.writes_seen = 0  # the additions to each index, when those were looked up

    def unordered(self, clock: Clock, reads_too: bool, mode: str = "plain") -> list[Visit]:
        """The overlapping writes, and perhaps reads, that are not known to be complete."""
        history = self.history
        if self.writes_seen != history.written.additions:
            self.near_writes = tuple([cell.writes for cell in history.written.overlapping(self.region)])
            self.writes_seen = history.written.additions
        near = self.near_writes
        if reads_too:
            if self.reads_seen != history.read.additions:
                self.near_reads = tuple([cell.reads for cell in history.read.overlapping(self.region)])
                self.reads_seen = history.read.additions
                history.is_crowded_by_reads |= len(self.near_reads) > _CROWD
            near += self.near_reads
        found = []
        for visits in near:
            for visit in visits.values():
                # This is `Clock.knows`, written out because it is the hottest loop.
                if visit.core == clock.core:
                    if visit.count > clock.local[visit.lane]:
                        found.append(visit)
                elif (
                    visit.count > clock.foreign.cores.get(visit.core, NOTHING)[visit.lane]
                    and not clock.foreign.tasks >> (visit.core >> CORE_BITS) & 1
                ):
                    found.append(visit)
        if history.updates:
            for updates in [updates for kind, updates in history.updates.items() if kind != mode]:
                found += updates.cell(self.region).unordered(clock, reads_too=False)
        return found

    def record_read(self, visit: Visit) -> None:
        if not self.is_read:
            if self.history.is_crowded_by_reads:
                self._take_over(visit, self.history.read.overlapping(self.region), writes=False)
            self._index(writes=False)
        if self.history.is_shared:
            self._make_way(self.reads, visit.pipe.physical, visit)
        self.reads[visit.pipe.physical] = visit

    def record_write(self, visit: Visit, supersedes: bool) -> None:
        """A write that is known to come after every earlier access `supersedes` them."""
        if not self.is_written:
            if supersedes and len(self.near_writes) + len(self.near_reads) > _CROWD:
                self._take_over(visit, self.history.written.overlapping(self.region), writes=True)
                self._take_over(visit, self.history.read.overlapping(self.region), writes=False)
            self._index(writes=True)
        if supersedes:
            self.reads.clear()
            self.writes.clear()
        # An update must not hide the plain write under it from other cores' updates.
        key = (visit.pipe.physical, visit.use.mode) if visit.use.mode in _UPDATES else visit.pipe.physical
        if self.history.is_shared:
            self._make_way(self.writes, key, visit)
        self.writes[key] = visit

    def forget(self, pipe: Pipe) -> None:
        for visits in self.reads, self.writes:
            for key in pipe, pipe.physical, *[(pipe.physical, mode) for mode in _UPDATES]:
                if key in visits and visits[key].pipe is pipe:
                    del visits[key]
        self._leave_indices()

    def _make_way(self, visits: dict[object, Visit], key: object, visit: Visit) -> None:
        pipe, old = visit.pipe, visits.get(key)
        if old and old.pipe is pipe:
            return
        pipe.cells[self] = None
        if old and not pipe.clock.knows(old.core, old.lane, old.count):
            history, mode = self.history, old.use.mode
            if old.writes and mode in _UPDATES:
                history = history.updates.get(mode) or history.updates.setdefault(mode, History(is_shared=True))
            history.cell(self.region).keep(old)

    def keep(self, visit: Visit) -> None:
        """Hold an access under its own pipe, unless a later one of that pipe is there."""
        visits = self.writes if visit.writes else self.reads
        if visit.pipe not in visits or visits[visit.pipe].count < visit.count:
            visits[visit.pipe] = visit
        self._index(visit.writes)
        if self.history.is_shared:
            visit.pipe.cells[self] = None

    def _index(self, writes: bool) -> None:
        if writes and not self.is_written:
            self.is_written = True
            self.history.written.add(self)
        elif not (writes or self.is_read):
            self.is_read = True
            self.history.read.add(self)

    def _leave_indices(self) -> None:
        if self.is_read and not self.reads:
            self.is_read = False
            self.history.read.remove(self)
        if self.is_written and not self.writes:
            self.is_written = False
            self.history.written.remove(self)

    def _take_over(self, visit: Visit, cells: list[Cell], writes: bool) -> None:
        """Leave the accesses that this one follows only their bytes outside it.

        Otherwise a window that grows or shrinks on each trip would meet those of all earlier trips.
        """
        for cell in cells:
            visits = cell.writes if writes else cell.reads
            # Twin vector cores excuse each other by what their shared cell holds.
            if cell is self or len(cell.writes) > 1 or (rest := cell.region.outside(self.region)) is None:
                continue
            for key, old in list(visits.items()):
                is_followed = old.pipe is visit.pipe or visit.pipe.clock.knows(old.core, old.lane, old.count)
                if is_followed and old.use.mode not in _UPDATES:
                    del visits[key]
                    for region in rest:
                        self.history.cell(region).keep(old)
            cell._leave_indices()


A = TypeVar("A", bound=Access)


def unordered(accesses: Iterable[A], clock: Clock) -> list[A]:
    """Those not known to be complete."""
    return [access for access in accesses if not clock.knows(access.core, access.lane, access.count)]
