"""Who has touched which bytes of one memory, kept as strided regions and not as shadow bytes.

A tile op leaves a `TileAccess` on the `RegionLog` of its region. Single elements would make too many cells, so the
scalar pipe leaves a `ScalarAccess` on their 64-byte line instead, and neighbours share one.

Each physical pipe keeps its last access. One that an earlier task left there, and that the new tenant is not known to
follow, moves under its own pipe until every task knows of it.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ptokit.board.memory.access import MemoryAccess
from ptokit.board.memory.region_index import RegionIndex
from ptokit.board.memory.scalar_history import ScalarHistory
from ptokit.board.order.clock import CORE_BITS, ISSUED, NOTHING
from ptokit.findings.hazards import UPDATES
from ptokit.ops.regions import Region

if TYPE_CHECKING:
    from ptokit.board.machine.core import Pipe
    from ptokit.board.order.clock import Clock
    from ptokit.ir.nodes import Op
    from ptokit.ops.steps import Use

_CROWD = 16  # overlapping cells, past which a new one takes over their bytes


class TileAccess(MemoryAccess):
    __slots__ = ("cell",)

    def __init__(self, pipe: Pipe, lane: int, count: int, op: Op, use: Use, cell: RegionLog, writes: bool) -> None:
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


class AccessHistory:
    """Reads and writes are indexed apart, so reading an input that nobody writes costs no search.

    `is_shared` says that several tasks use the memory. `updates` holds, by mode, the atomic adds and notifies of
    earlier tasks, which no access of the same mode needs to look at.
    """

    def __init__(self, is_shared: bool) -> None:
        self.is_shared = is_shared
        self.cells: dict[object, RegionLog] = {}
        self.read: RegionIndex[RegionLog] = RegionIndex()
        self.written: RegionIndex[RegionLog] = RegionIndex()
        self.scalar_reads, self.scalar_writes = ScalarHistory(is_shared), ScalarHistory(is_shared)
        self.updates: dict[str, AccessHistory] = {}
        self.is_crowded_by_reads = False

    def cell(self, region: Region) -> RegionLog:
        return self.cells.get(region.key) or self.cells.setdefault(region.key, RegionLog(self, region))

    def clear(self) -> None:
        """Forget everything, and leave no cycle for the collector."""
        for cell in self.cells.values():
            cell.reads.clear()
            cell.writes.clear()
        for updates in self.updates.values():
            updates.clear()
        self.cells, self.updates, self.is_crowded_by_reads = {}, {}, False
        self.read, self.written = RegionIndex(), RegionIndex()
        self.scalar_reads.lines, self.scalar_writes.lines = {}, {}

    def writes_to(self, region: Region) -> list[TileAccess]:
        found = [visit for cell in self.written.overlapping(region) for visit in cell.writes.values()]
        return found + [visit for updates in self.updates.values() for visit in updates.writes_to(region)]


class RegionLog:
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

    def __init__(self, history: AccessHistory, region: Region) -> None:
        self.history = history
        self.region = region
        self.reads: dict[object, TileAccess] = {}
        self.writes: dict[object, TileAccess] = {}
        self.is_read = self.is_written = False  # whether it is in each index
        self.near_reads: tuple[dict[object, TileAccess], ...] = ()
        self.near_writes: tuple[dict[object, TileAccess], ...] = ()  # those of the overlapping cells
        self.reads_seen = self.writes_seen = 0  # the additions to each index, when those were looked up

    def unordered(self, clock: Clock, reads_too: bool, mode: str = "plain") -> list[TileAccess]:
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

    def record_read(self, visit: TileAccess) -> None:
        if not self.is_read:
            if self.history.is_crowded_by_reads:
                self._take_over(visit, self.history.read.overlapping(self.region), writes=False)
            self._index(writes=False)
        if self.history.is_shared:
            self._make_way(self.reads, visit.pipe.physical, visit)
        self.reads[visit.pipe.physical] = visit

    def record_write(self, visit: TileAccess, supersedes: bool) -> None:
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
        key = (visit.pipe.physical, visit.use.mode) if visit.use.mode in UPDATES else visit.pipe.physical
        if self.history.is_shared:
            self._make_way(self.writes, key, visit)
        self.writes[key] = visit

    def forget(self, pipe: Pipe) -> None:
        for visits in self.reads, self.writes:
            for key in pipe, pipe.physical, *[(pipe.physical, mode) for mode in UPDATES]:
                if key in visits and visits[key].pipe is pipe:
                    del visits[key]
        self._leave_indices()

    def _make_way(self, visits: dict[object, TileAccess], key: object, visit: TileAccess) -> None:
        pipe, old = visit.pipe, visits.get(key)
        if old and old.pipe is pipe:
            return
        pipe.cells[self] = None
        if old and not pipe.clock.knows(old.core, old.lane, old.count):
            history, mode = self.history, old.use.mode
            if old.writes and mode in UPDATES:
                history = history.updates.get(mode) or history.updates.setdefault(mode, AccessHistory(is_shared=True))
            history.cell(self.region).keep(old)

    def keep(self, visit: TileAccess) -> None:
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

    def _take_over(self, visit: TileAccess, cells: list[RegionLog], writes: bool) -> None:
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
                if is_followed and old.use.mode not in UPDATES:
                    del visits[key]
                    for region in rest:
                        self.history.cell(region).keep(old)
            cell._leave_indices()
