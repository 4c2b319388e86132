"""The orderings to insert, and the knowledge that they give.

A state says, for each pipe, up to which tick the work of each other pipe is known to be complete before
that pipe's next op starts. An edge is needed only where the state does not already cover a dependence.
"""

from __future__ import annotations

from itertools import pairwise

from ptokit.passes.sync.graph import LANE, SCALAR
from ptokit.target import PIPES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from ptokit.analysis.footprints import SlotChoice
    from ptokit.passes.sync.graph import Access, Node

    Row = tuple[int, ...]
    State = Sequence[Row]

NOTHING_KNOWN: State = ((0,) * len(PIPES),) * len(PIPES)


class Edge:
    """One ordering to insert.

    Pipe `destination` waits, before the node `sink`, for what pipe `source` had done after the node `origin`.

    Both nodes are in one body, so the set and the wait run equally often on every path. With `distance` 0
    they are of one pass through the body. Otherwise the wait is for the set of an earlier pass:

    a token   (distance 1, wait first) is raised whenever the body is not between the two. It is primed when
              the function starts. With a `slot`, each slot has a token of its own.
    a ring    (`primes` is not None) reaches `distance` trips back, with ids that rotate. The wait of trip k,
              for the first few, is for a set placed after the node `primes[k]`, or just before the loop.

    If the two pipes are one, it is a barrier before `sink`. `cause` is the pair of accesses that called for it.
    """

    def __init__(self, origin: Node, sink: Node, cause: tuple[Access, Access], distance: int = 0) -> None:
        self.origin, self.sink, self.cause, self.distance = origin, sink, cause, distance
        self.source, self.destination = cause[0].pipe, cause[1].pipe
        self.is_barrier = self.source == self.destination
        self.slot: SlotChoice | None = None
        self.primes: list[Node | None] | None = None
        # Settled when ids are given out:
        self.ids = range(0)  # none at all makes it a barrier on every pipe
        self.by_trip = False  # the trip number chooses among the ids
        self.sets_before_origin = False
        self.fallback = ""

    @property
    def width(self) -> int:
        """How many ids a token or a ring would like."""
        if self.primes:  # where the set comes first, one more flag is in flight
            return self.distance + (self.origin.end < self.sink.start)
        return self.slot.count if self.slot else self.distance

    @property
    def set_tick(self) -> float:
        return self.origin.start + 0.5 if self.sets_before_origin else self.origin.end


def total_width(edges: Sequence[Edge]) -> int:
    return sum([edge.width for edge in edges])


def learn(state: list[Row], pipe: int, row: Row) -> None:
    """All pipes are issued by the scalar pipe, so they all know what it has waited for."""
    for lane in range(len(state)) if pipe == SCALAR else (pipe,):
        state[lane] = tuple(map(max, state[lane], row))


def completed(state: State, pipe: int, tick: int) -> Row:
    """What a set on `pipe` at `tick` passes on."""
    row = state[pipe]
    return (*row[:pipe], tick, *row[pipe + 1 :])


def pass_through(state: list[Row], node: Node, shift: int = 0) -> None:
    """Add what an op orders by itself. `shift` moves its ticks to a later trip."""
    for (tick, pipe, _), (_, following, _) in pairwise(node.steps):
        learn(state, following, completed(state, pipe, tick + shift))
    for sync in node.syncs:
        if sync.kind in ("barrier", "drain"):
            for pipe in map(LANE.__getitem__, sync.pipes):
                learn(state, SCALAR if sync.kind == "drain" else pipe, completed(state, pipe, node.end + shift))
