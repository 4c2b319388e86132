"""Gives each edge its event ids, one pair of pipes at a time.

Tokens and rings hold their ids for as long as their loops run. The forward edges share the rest, by
liveness. `id_pressure` is for when there are too few.
"""

from __future__ import annotations

from ptokit.passes.sync.edges import Edge, total_width

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ptokit.passes.sync.graph import Body


def allocate(edges: list[Edge], ids: range, root: Body, add: Callable[[Edge], None]) -> list[Edge]:
    """`edges` are all of one pair of pipes. Returns those that are left. `add` puts a new edge into `edges`."""
    held = [edge for edge in edges if edge.distance]
    demand = total_width(held)
    if demand + min(_peak(edges), max(1, len(ids) // 3)) <= len(ids):
        taken = _give_in_turn(held, ids)
    else:
        from ptokit.passes.sync.id_pressure import NestedTokenIds, into_token

        for ring in (edge for edge in held if edge.primes):
            into_token(ring, add)
        taken = max(0, len(ids) - min(_peak(edges), max(1, len(ids) // 3)))
        held = NestedTokenIds(held).stack(root, ids[:taken])
        taken = max((edge.ids.stop - ids.start for edge in held if edge.ids), default=0)
    forward = [edge for edge in edges if not edge.distance]
    _share(forward, ids[taken:])
    return held + forward


def _give_in_turn(edges: list[Edge], ids: range) -> int:
    taken = 0
    for edge in edges:
        edge.ids, edge.by_trip = ids[taken : taken + edge.width], bool(edge.primes)
        taken += len(edge.ids)
    return taken


def _peak(edges: list[Edge]) -> int:
    """The most forward edges that are in flight at once."""
    forward = [edge for edge in edges if not edge.distance]
    live = peak = 0
    for _, change in sorted([(e.set_tick, 1) for e in forward] + [(e.sink.start, -1) for e in forward]):
        live += change
        peak = max(peak, live)
    return peak


def _share(edges: list[Edge], ids: range) -> None:
    if not ids:
        from ptokit.passes.sync.id_pressure import fit

        fit(edges, ids)
        return
    for edge in (edge for edge in edges if edge.slot):  # a flag for each slot, while there are ids to spare
        assert edge.slot
        if len(ids) - edge.slot.count >= _peak([other for other in edges if other is not edge and not other.ids]):
            edge.ids, ids = ids[: edge.slot.count], ids[edge.slot.count :]
        if len(ids) < 2:
            break
    edges = [edge for edge in edges if not edge.ids]
    if _peak(edges) > len(ids):
        from ptokit.passes.sync.id_pressure import delay_sets

        delay_sets(edges, len(ids))
    # The id that has been free longest is the least likely to be still raised when the next set runs.
    free_since = dict.fromkeys(ids, 0)
    for edge in sorted(edges, key=lambda edge: edge.set_tick):
        event = min(ids, key=free_since.__getitem__)
        edge.ids, edge.slot = range(event, event + 1), None
        free_since[event] = edge.sink.start
