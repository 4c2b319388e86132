"""Who has touched which bytes of one memory, kept as strided regions and not as shadow bytes."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ptokit.board.clock import NOTHING

if TYPE_CHECKING:
    from collections.abc import Iterator

    from ptokit.analysis.regions import Region
    from ptokit.board.clock import Clock
    from ptokit.board.core import Pipe
    from ptokit.board.journal import Trips
    from ptokit.ir.nodes import Op
    from ptokit.ops.steps import Use


class Access:
    """The `count`th op on a clock lane touched `cell`."""

    __slots__ = ("pipe", "core", "lane", "count", "op", "trips", "use", "cell", "writes")

    def __init__(self, pipe: Pipe, lane: int, count: int, op: Op, use: Use, cell: Cell, writes: bool) -> None:
        self.pipe, self.core, self.lane, self.count = pipe, pipe.core.number, lane, count
        self.op, self.use, self.cell, self.writes = op, use, cell, writes
        self.trips: Trips = pipe.trips


class Index:
    """Cells by address. One whose span is under 2^k bytes is filed on level k, in the bucket of its start."""

    def __init__(self) -> None:
        self.levels: dict[int, dict[int, list[Cell]]] = {}
        self.size = 0

    def add(self, cell: Cell) -> None:
        region = cell.region
        level = (region.high - region.low).bit_length()
        self.levels.setdefault(level, {}).setdefault(region.low >> level, []).append(cell)
        self.size += 1

    def overlapping(self, region: Region) -> Iterator[Cell]:
        for level, buckets in self.levels.items():
            wanted = range((region.low >> level) - 1, (region.high - 1 >> level) + 1)
            for key in wanted if len(wanted) <= len(buckets) else buckets:
                for cell in buckets.get(key, ()):
                    if cell.region.overlaps(region):
                        yield cell


class History:
    """Reads and writes are indexed apart, so reading an input that nobody writes costs no search."""

    def __init__(self) -> None:
        self.cells: dict[object, Cell] = {}
        self.read, self.written = Index(), Index()

    def cell(self, region: Region) -> Cell:
        if region.key not in self.cells:
            self.cells[region.key] = Cell(self, region)
        return self.cells[region.key]


class Cell:
    """One distinct region, with each pipe's last read since the last write, and the writes not yet superseded.

    It remembers the cells that it overlaps until the index grows, so a steady loop searches nothing.
    """

    __slots__ = ("history", "region", "reads", "writes", "was_read", "near_read", "near_written", "sizes")

    def __init__(self, history: History, region: Region) -> None:
        self.history, self.region = history, region
        self.reads: dict[Pipe, Access] = {}
        self.writes: dict[Pipe, Access] = {}
        self.was_read = False
        self.near_read: list[Cell] = []
        self.near_written: list[Cell] = []
        self.sizes = [0, 0]  # of the two indices, when those lists were made

    def earlier_writes(self) -> list[Access]:
        index = self.history.written
        if self.sizes[1] != index.size:
            self.near_written, self.sizes[1] = list(index.overlapping(self.region)), index.size
        return [access for cell in self.near_written for access in cell.writes.values()]

    def earlier_reads(self) -> list[Access]:
        index = self.history.read
        if self.sizes[0] != index.size:
            self.near_read, self.sizes[0] = list(index.overlapping(self.region)), index.size
        return [access for cell in self.near_read for access in cell.reads.values()]

    def record(self, access: Access, supersedes: bool = True) -> None:
        """A write that is known to come after every earlier access `supersedes` them."""
        if not access.writes:
            if not self.was_read:
                self.was_read = True
                self.history.read.add(self)
            self.reads[access.pipe] = access
            return
        if not self.writes:
            self.history.written.add(self)
        if supersedes:
            self.reads.clear()
            self.writes.clear()
        self.writes[access.pipe] = access


def unordered(accesses: list[Access], clock: Clock) -> list[Access]:
    """Those not known to be complete. This is `Clock.knows`, written out because it is the hottest loop."""
    core, local, foreign = clock.core, clock.local, clock.foreign.cores
    return [a for a in accesses if a.count > (local if a.core == core else foreign.get(a.core, NOTHING))[a.lane]]
