"""Finds the latest earlier accesses that one depends on."""

from __future__ import annotations

from bisect import bisect_left

from ptokit.analysis.footprints import OnChip
from ptokit.passes.sync.graph import LANE, SCALAR

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ptokit.ir.nodes import Op
    from ptokit.passes.sync.edges import Row
    from ptokit.passes.sync.graph import Access, Graph

    Pairs = set[frozenset[Op]]

# A search that gets this far back through unordered accesses takes the next one for a dependence. That keeps
# the time linear, and a wait for something so old is over before it starts.
_MAX_COMPARED = 96
_MAX_SCANNED = 512


def _count_before(accesses: list[Access], tick: int) -> int:
    return len(accesses) if accesses[-1].tick < tick else bisect_left(accesses, tick, key=lambda access: access.tick)


class History:
    """Each memory's accesses in program order, in a list for each pipe and for reads and writes.

    If `unordered` is given, the kernel's own sync orders every other pair of ops.
    """

    def __init__(self, graph: Graph, unordered: Pairs | None) -> None:
        self.unordered = unordered
        self.in_order = {LANE[pipe] for pipe in graph.target.ordered_pipes}
        self.pooled = any(access.footprint.memory == "gm" for access in graph.accesses)
        self.lists: dict[object, dict[tuple[int, bool], list[Access]]] = {}
        self.rivals: dict[object, list[tuple[int, list[Access]]]] = {}
        self.varying: set[object] = set()  # the memories in which some footprint moves from trip to trip
        for access in graph.accesses:
            memory = self.memory(access)
            if not access.footprint.fixed:
                self.varying.add(memory)
            # A scalar read of global memory has its value before anything later is issued.
            if access.writes or access.pipe != SCALAR or isinstance(access.footprint, OnChip):
                self.lists.setdefault(memory, {}).setdefault((access.pipe, access.writes), []).append(access)

    def memory(self, access: Access) -> object:
        """A pointer of unknown origin may meet any other, so then all of global memory is searched as one."""
        footprint = access.footprint
        return "gm" if self.pooled and not isinstance(footprint, OnChip) else footprint.memory

    def _rivals(self, access: Access) -> list[tuple[int, list[Access]]]:
        """The lists, with their pipes, whose accesses would need ordering with this one if they met it."""
        key = access.footprint.memory, access.pipe, access.writes
        if key not in self.rivals:
            memory = self.memory(access)
            self.rivals[key] = [
                (pipe, accesses)
                for (pipe, writes), accesses in self.lists.get(memory, {}).items()
                if (writes or access.writes or (memory == "acc" and pipe != access.pipe))
                and not (pipe == access.pipe and pipe in self.in_order)
            ]
        return self.rivals[key]

    def has_unordered(self, access: Access, known: Row, end: int) -> bool:
        """Whether any rival before the tick `end` is not known to be complete, whatever its bytes."""
        return any(
            (count := _count_before(accesses, end)) and accesses[count - 1].tick > known[pipe]
            for pipe, accesses in self._rivals(access)
        )

    def sources(
        self, access: Access, known: Row, ticks: range, depends: Callable[[Access, Access], bool]
    ) -> list[Access]:
        """For each pipe, the last access within `ticks` that is not `known` complete and that `access` depends on."""
        found: dict[int, Access] = {}
        low, high = access.low, access.high
        for pipe, accesses in self._rivals(access):
            one_pipe = pipe == access.pipe
            if one_pipe and access.use.mode == "handover":
                continue
            floor = max(known[pipe], ticks.start - 1, found[pipe].tick if pipe in found else 0)
            if accesses[-1].tick <= floor or accesses[0].tick >= ticks.stop:
                continue
            last = _count_before(accesses, ticks.stop) - 1
            compared = 0
            for i in range(last, -1, -1):
                earlier = accesses[i]
                if earlier.tick <= floor:
                    break
                if compared > _MAX_COMPARED or last - i > _MAX_SCANNED:
                    found[pipe] = earlier
                    break
                if earlier.low < high and low < earlier.high and not (one_pipe and earlier.use.mode == "handover"):
                    compared += 1
                    is_open = self.unordered is None or frozenset((earlier.node.op, access.node.op)) in self.unordered
                    if is_open and depends(earlier, access):
                        found[pipe] = earlier
                        break
        return list(found.values())


def latest_first(pairs: list[tuple[Access, Access]]) -> list[tuple[Access, Access]]:
    """The order to settle dependences in: a wait for a later op, or for another pipe, may imply the rest."""
    return sorted(pairs, key=lambda pair: (pair[0].pipe == pair[1].pipe, -pair[0].tick))
