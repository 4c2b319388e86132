"""Vector clocks: for each pipe, how many of its ops are known to be complete.

A clock keeps its own core's counts in a small tuple. What it knows of other cores is immutable and shared,
so passing a flag within a core never touches it.
"""

from __future__ import annotations

from functools import lru_cache

from ptokit.target import PIPES

# Two lanes belong to no pipe. A scalar read is complete once issued, unlike a scalar write; and a scalar
# store to global memory is complete only when its cache line has been written back.
LANES = (*PIPES, "scalar reads", "cache")
SCALAR, SCALAR_READS, CACHE = (LANES.index(name) for name in ("S", "scalar reads", "cache"))

Counts = tuple[int, ...]
NOTHING: Counts = (0,) * len(LANES)


class Foreign:
    """The counts of other cores, by core number. Never changed once made."""

    __slots__ = ("cores",)

    def __init__(self, cores: dict[int, Counts]) -> None:
        self.cores = cores


NOBODY = Foreign({})


@lru_cache(maxsize=256)
def _union(a: Foreign, b: Foreign) -> Foreign:
    cores = a.cores | b.cores
    for number, counts in a.cores.items():
        if cores[number] is not counts:
            cores[number] = tuple(map(max, counts, cores[number]))
    return a if cores == a.cores else b if cores == b.cores else Foreign(cores)


class Clock:
    """Immutable. `core` is the number of the core that `local` counts for; the host's is -1."""

    __slots__ = ("core", "local", "foreign")

    def __init__(self, core: int, local: Counts = NOTHING, foreign: Foreign = NOBODY) -> None:
        self.core = core
        self.local = local
        self.foreign = foreign

    def knows(self, core: int, lane: int, count: int) -> bool:
        return count <= (self.local if core == self.core else self.foreign.cores.get(core, NOTHING))[lane]

    def advanced(self, lane: int, count: int) -> Clock:
        local = self.local
        if local[lane] >= count:
            return self
        return Clock(self.core, (*local[:lane], count, *local[lane + 1 :]), self.foreign)

    def join(self, other: Clock) -> Clock:
        """This clock, having learnt all that `other` knows."""
        if other.core == self.core:
            mine, theirs = other.local, other.foreign
        else:
            mine = other.foreign.cores.get(self.core, NOTHING)
            theirs = Foreign(other.foreign.cores | {other.core: other.local})
        foreign = self.foreign
        if theirs is not foreign and theirs is not NOBODY:
            foreign = theirs if foreign is NOBODY else _union(foreign, theirs)
        return Clock(self.core, tuple(map(max, self.local, mine)), foreign)
