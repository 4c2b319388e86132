"""Who has touched which bytes of one memory, kept as strided regions and not as shadow bytes.

A tile op leaves a `Visit` on the `Cell` of its region. Single elements would make too many cells, so the
scalar pipe leaves a `Mark` on their 64-byte line instead, and neighbours share one.
"""

from __future__ import annotations

from math import gcd
from typing import TYPE_CHECKING, TypeVar

from ptokit.analysis.regions import Region
from ptokit.board.clock import ISSUED, NOTHING
from ptokit.target import CACHE_LINE

if TYPE_CHECKING:
    from collections.abc import Iterable

    from ptokit.board.clock import Clock
    from ptokit.board.core import Pipe
    from ptokit.board.journal import Trips
    from ptokit.ir.nodes import Op
    from ptokit.ops.steps import Use

_FEW_COLUMNS = 4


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


class Marks(dict[int, list[Mark]]):
    """By line."""

    def add(self, mark: Mark) -> None:
        """It replaces its pipe's earlier marks on its bytes, and joins one that no other pipe can tell from it."""
        marks = self.setdefault(mark.line, [])
        own = [other for other in marks if other.pipe is mark.pipe]
        for other in own:
            if other.op is mark.op and other.epoch == mark.epoch and other.count == mark.count:
                other.mask |= mark.mask
                if other.trips is not mark.trips:
                    other.trips = None
                own.remove(other)
                break
        else:
            marks.append(mark)
        self.erase(own, mark.mask)

    def erase(self, marks: Iterable[Mark], mask: int) -> None:
        for mark in marks:
            mark.mask &= ~mask
            if not mark.mask:
                self[mark.line].remove(mark)
                if not self[mark.line]:
                    del self[mark.line]

    def of_core(self, line: int, core: int) -> int:
        """The bytes of a line that one core has marked."""
        return sum(mark.mask for mark in self.get(line, ()) if mark.core == core)

    def under(self, region: Region) -> dict[int, int]:
        """The marked lines that a region touches, each with the mask of the region's bytes there."""
        span = lines_of(region.low, region.high)
        masks: dict[int, int] = {}
        if len(self) < len(span) and not any(line in span for line in self):
            return masks
        for start in region.starts():
            for line in lines_of(start, start + region.width):
                if line in self:
                    first = start - line * CACHE_LINE
                    run = (1 << min(first + region.width, CACHE_LINE)) - (1 << max(first, 0))
                    masks[line] = masks.get(line, 0) | run
        return masks


def lines_of(low: int, high: int) -> range:
    return range(low // CACHE_LINE, (high - 1) // CACHE_LINE + 1)


class Index:
    """Cells by address, on shelves of like size and pitch.

    A cell that spans under 2^k bytes is in the band of 2^k bytes where it starts. Tiles that lie side by side
    in a wide matrix share a band, so a band is sorted in the same way by column.
    """

    def __init__(self) -> None:
        self.shelves: dict[tuple[int, int, int], dict[int, dict[int, list[Cell]]]] = {}
        self.unshelved: list[Cell] = []  # most indices are never searched
        self.size = 0

    def add(self, cell: Cell) -> None:
        self.unshelved.append(cell)
        self.size += 1

    def _shelve(self, cell: Cell) -> None:
        region = cell.region
        level, narrow, pitch = (region.high - region.low).bit_length(), region.width.bit_length(), _pitch(region)
        bands = self.shelves.setdefault((level, narrow, pitch), {})
        column = region.low % pitch >> narrow if pitch else 0
        bands.setdefault(region.low >> level, {}).setdefault(column, []).append(cell)

    def overlapping(self, region: Region) -> list[Cell]:
        while self.unshelved:
            self._shelve(self.unshelved.pop())
        found = []
        for (level, narrow, pitch), bands in self.shelves.items():
            wanted = range((region.low >> level) - 1, (region.high - 1 >> level) + 1)
            for key in wanted if len(wanted) <= len(bands) else bands:
                if band := bands.get(key):
                    for cells in band.values() if len(band) <= _FEW_COLUMNS else _beside(band, region, narrow, pitch):
                        for cell in cells:
                            if cell.region.overlaps(region):
                                found.append(cell)
        return found


def _pitch(region: Region) -> int:
    """Every run starts in the same column of a matrix this wide; 0 for a single run."""
    return gcd(*[stride for _, stride in region.axes]) if region.axes else 0


def _beside(band: dict[int, list[Cell]], region: Region, narrow: int, pitch: int) -> Iterable[list[Cell]]:
    """The cells of a band whose columns may meet the region's. Either may wrap round into the next row."""
    if _pitch(region) % pitch or region.width >> narrow > len(band):
        return band.values()
    first = region.low % pitch
    columns = {
        column
        for start in (first - pitch, first, first + pitch)
        for column in range((start >> narrow) - 1, (start + region.width - 1 >> narrow) + 1)
    }
    return [band[column] for column in columns if column in band]


class History:
    """Reads and writes are indexed apart, so reading an input that nobody writes costs no search."""

    def __init__(self) -> None:
        self.cells: dict[object, Cell] = {}
        self.read, self.written = Index(), Index()
        self.scalar_reads, self.scalar_writes = Marks(), Marks()

    def cell(self, region: Region) -> Cell:
        return self.cells.get(region.key) or self.cells.setdefault(region.key, Cell(self, region))


class Cell:
    """One distinct region, with each pipe's last read since the last write, and the writes not yet superseded.

    It remembers the cells that it overlaps until the index grows, so a steady loop searches nothing.
    """

    __slots__ = (
        "history",
        "region",
        "reads",
        "writes",
        "was_read",
        "near_reads",
        "near_writes",
        "read_size",
        "written_size",
    )

    def __init__(self, history: History, region: Region) -> None:
        self.history = history
        self.region = region
        self.reads: dict[Pipe, Visit] = {}
        self.writes: dict[Pipe, Visit] = {}
        self.was_read = False
        self.near_reads: tuple[dict[Pipe, Visit], ...] = ()
        self.near_writes: tuple[dict[Pipe, Visit], ...] = ()  # those of the overlapping cells
        self.read_size = self.written_size = 0  # of the two indices, when those were looked up

    def unordered(self, clock: Clock, reads_too: bool) -> list[Visit]:
        """The overlapping writes, and perhaps reads, that are not known to be complete."""
        written = self.history.written
        if self.written_size != written.size:
            self.near_writes = tuple([cell.writes for cell in written.overlapping(self.region)])
            self.written_size = written.size
        near = self.near_writes
        if reads_too:
            read = self.history.read
            if self.read_size != read.size:
                self.near_reads = tuple([cell.reads for cell in read.overlapping(self.region)])
                self.read_size = read.size
            near += self.near_reads
        found = []
        for visits in near:
            for visit in visits.values():
                # This is `Clock.knows`, written out because it is the hottest loop.
                counts = clock.local if visit.core == clock.core else clock.foreign.cores.get(visit.core, NOTHING)
                if visit.count > counts[visit.lane]:
                    found.append(visit)
        return found

    def record_read(self, visit: Visit) -> None:
        if not self.was_read:
            self.was_read = True
            self.history.read.add(self)
        self.reads[visit.pipe] = visit

    def record_write(self, visit: Visit, supersedes: bool) -> None:
        """A write that is known to come after every earlier access `supersedes` them."""
        if not self.writes:
            self.history.written.add(self)
        if supersedes:
            self.reads.clear()
            self.writes.clear()
        self.writes[visit.pipe] = visit


A = TypeVar("A", bound=Access)


def unordered(accesses: Iterable[A], clock: Clock) -> list[A]:
    """Those not known to be complete."""
    return [access for access in accesses if not clock.knows(access.core, access.lane, access.count)]
