"""Vector clocks: for each pipe, how many of its ops are known to be complete.

A clock keeps its own core's counts in a small tuple. What it knows of other cores is immutable and shared,
so passing a flag within a core never touches it. A task that has finished counts as one bit, in place of its cores.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import lru_cache, reduce

from ptokit.target import PIPES

# Two lanes belong to no pipe. One counts epochs of the program order: whatever a core issues or sends later
# knows them, and a scalar read is complete once issued. The other counts write-backs of the scalar cache.
LANES = (*PIPES, "issued", "cache")
SCALAR, ISSUED, CACHE = (LANES.index(name) for name in ("S", "issued", "cache"))
NEVER = 1 << 62  # a count that no lane reaches
CORE_BITS = 18  # a core's number is its task's bit, then this many bits to tell the task's cores apart

Counts = tuple[int, ...]
NOTHING: Counts = (0,) * len(LANES)


class OtherCores:
    """The counts of other cores, by core number, and the `tasks` that are complete. Never changed once made."""

    __slots__ = ("cores", "tasks")

    def __init__(self, cores: dict[int, Counts], tasks: int = 0) -> None:
        self.cores, self.tasks = cores, tasks


NOBODY = OtherCores({})
NO_CORE = -1


def _latest(a: Counts, b: Counts) -> Counts:
    """`tuple(map(max, a, b))`, which would take five times as long on every wait. It has a term for each lane."""
    a0, a1, a2, a3, a4, a5, a6, a7, a8 = a
    b0, b1, b2, b3, b4, b5, b6, b7, b8 = b
    return (
        a0 if a0 > b0 else b0,
        a1 if a1 > b1 else b1,
        a2 if a2 > b2 else b2,
        a3 if a3 > b3 else b3,
        a4 if a4 > b4 else b4,
        a5 if a5 > b5 else b5,
        a6 if a6 > b6 else b6,
        a7 if a7 > b7 else b7,
        a8 if a8 > b8 else b8,
    )


@lru_cache(maxsize=256)
def _union(a: OtherCores, b: OtherCores) -> OtherCores:
    cores = a.cores | b.cores
    for number, counts in a.cores.items():
        if cores[number] is not counts:
            cores[number] = _latest(counts, cores[number])
    tasks = a.tasks | b.tasks
    if tasks == a.tasks and cores == a.cores:
        return a
    return b if tasks == b.tasks and cores == b.cores else OtherCores(cores, tasks)


class Clock:
    """What one pipe knows to be complete, on its own core and on others.

    It is immutable. `core` is the number of the core that `local` counts for; the host's is `NO_CORE`.
    """

    __slots__ = ("core", "local", "foreign")

    def __init__(self, core: int, local: Counts = NOTHING, foreign: OtherCores = NOBODY) -> None:
        self.core = core
        self.local = local
        self.foreign = foreign

    @staticmethod
    def of_all(clocks: Sequence[Clock]) -> Clock:
        """All that some distinct cores know. Those that have met before share most of it, which is merged once."""
        own = OtherCores({clock.core: clock.local for clock in clocks if clock.core != NO_CORE})
        return Clock(NO_CORE, NOTHING, reduce(_union, dict.fromkeys(clock.foreign for clock in clocks), own))

    def knows(self, core: int, lane: int, count: int) -> bool:
        if count <= (self.local if core == self.core else self.foreign.cores.get(core, NOTHING))[lane]:
            return True
        return bool(self.foreign.tasks >> (core >> CORE_BITS) & 1) and count != NEVER

    def with_tasks(self, bits: Iterable[int]) -> Clock:
        """The host's clock, once these tasks are complete."""
        tasks = self.foreign.tasks
        for bit in bits:
            tasks |= 1 << bit
        cores = {core: counts for core, counts in self.foreign.cores.items() if not tasks >> (core >> CORE_BITS) & 1}
        return Clock(NO_CORE, NOTHING, OtherCores(cores, tasks))

    def advanced(self, lane: int, count: int) -> Clock:
        if self.local[lane] >= count:
            return self
        local = [*self.local]
        local[lane] = count
        return Clock(self.core, tuple(local), self.foreign)

    def join(self, other: Clock) -> Clock:
        """This clock, having learnt all that `other` knows."""
        if other.core == self.core:
            mine, theirs = other.local, other.foreign
        else:
            mine = other.foreign.cores.get(self.core, NOTHING)
            theirs = other.foreign
            if other.core != NO_CORE:
                theirs = OtherCores(theirs.cores | {other.core: other.local}, theirs.tasks)
        foreign = self.foreign
        if theirs is not foreign and theirs is not NOBODY:
            foreign = theirs if foreign is NOBODY else _union(foreign, theirs)
        return Clock(self.core, _latest(self.local, mine), foreign)
