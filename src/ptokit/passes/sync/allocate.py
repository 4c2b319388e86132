"""Gives each edge its event ids, one pair of pipes at a time.

Tokens and rings hold their ids for as long as their loops run. The forward edges share the rest, by
liveness. When there are too few, the order of retreat is: tokens of different bodies share ids; neighbouring
tokens merge; slots share ids; a set moves later; and last, a wait becomes a barrier on every pipe.
"""

from __future__ import annotations

from heapq import heappop, heappush
from itertools import pairwise

from ptokit.passes.sync.edges import Edge

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ptokit.passes.sync.graph import Body


def allocate(edges: list[Edge], ids: range, root: Body, add: Callable[[Edge], None]) -> list[Edge]:
    """`edges` are all of one pair of pipes. Returns those that are left. `add` puts a new edge into `edges`."""
    held = [edge for edge in edges if edge.distance]
    demand = sum(map(_width, held))
    if demand + min(_peak(edges), max(1, len(ids) // 3)) <= len(ids):
        taken = _give_in_turn(held, ids)
    else:
        for ring in (edge for edge in held if edge.primes):
            _into_token(ring, add)
        taken = max(0, len(ids) - min(_peak(edges), max(1, len(ids) // 3)))
        held = _Stacker(held).stack(root, ids[:taken])
        taken = max((edge.ids.stop - ids.start for edge in held if edge.ids), default=0)
    forward = [edge for edge in edges if not edge.distance]
    _share(forward, ids[taken:])
    return held + forward


def _width(edge: Edge) -> int:
    if edge.primes:  # where the set comes first, one more flag is in flight
        return edge.distance + (edge.origin.end < edge.sink.start)
    return edge.slot.count if edge.slot else edge.distance


def _give_in_turn(edges: list[Edge], ids: range) -> int:
    taken = 0
    for edge in edges:
        edge.ids, edge.by_trip = ids[taken : taken + _width(edge)], bool(edge.primes)
        taken += len(edge.ids)
    return taken


def _set_tick(edge: Edge) -> float:
    return edge.origin.start + 0.5 if edge.sets_before_origin else edge.origin.end


def _peak(edges: list[Edge]) -> int:
    """The most forward edges that are in flight at once."""
    forward = [edge for edge in edges if not edge.distance]
    live = peak = 0
    for _, change in sorted([(_set_tick(e), 1) for e in forward] + [(e.sink.start, -1) for e in forward]):
        live += change
        peak = max(peak, live)
    return peak


# Tokens


def _into_token(ring: Edge, add: Callable[[Edge], None]) -> None:
    """A token is raised at rest, so it can share ids; it leaves what came before the loop to an edge of its own."""
    loop = ring.sink.parent.owner
    if loop and (primers := [node for node in ring.primes or () if node]):
        add(Edge(max(primers, key=lambda node: node.end), loop, ring.cause))
    if ring.origin.end < ring.sink.start:
        ring.origin, ring.sets_before_origin = ring.sink, True
    ring.primes, ring.by_trip = None, True


class _Stacker:
    """A body's tokens take other ids than those of the bodies around it, and the same as those beside it."""

    def __init__(self, tokens: list[Edge]) -> None:
        self.tokens: dict[Body, list[Edge]] = {}
        for token in sorted(tokens, key=lambda edge: edge.sink.start):
            self.tokens.setdefault(token.sink.parent, []).append(token)
        self.needs: dict[Body, tuple[int, int]] = {}

    def need(self, body: Body) -> tuple[int, int]:
        """How many ids the bodies inside this one would like, and how many they cannot do without."""
        if body not in self.needs:
            totals = [(0, 0)]
            for inner in _inner(body):
                (wish, least), own = self.need(inner), sum(map(_width, self.tokens.get(inner, ())))
                totals.append((wish + own, least + bool(own)))
            self.needs[body] = max(wish for wish, _ in totals), max(least for _, least in totals)
        return self.needs[body]

    def stack(self, body: Body, ids: range) -> list[Edge]:
        tokens = self.tokens.get(body, [])
        wish, (inner_wish, inner_least) = sum(map(_width, tokens)), self.need(body)
        share = min(wish, max(1, len(ids) * wish // max(1, wish + inner_wish)), max(0, len(ids) - inner_least))
        kept = _fit(tokens, ids[:share])
        for inner in _inner(body) if inner_wish else ():
            kept += self.stack(inner, ids[share:])
        return kept


def _inner(body: Body) -> list[Body]:
    return [inner for node in body.nodes for inner in node.bodies]


def _fit(tokens: list[Edge], ids: range) -> list[Edge]:
    if not ids:
        for token in tokens:
            token.fallback = "no event id was left for it, so it is a barrier on every pipe"
        return list(tokens)
    while len(tokens) > 4 * len(ids):  # too many to weigh one by one
        tokens = [_merge(tokens[i : i + 2]) for i in range(0, len(tokens), 2)]
    while len(tokens) > len(ids) or (sum(map(_width, tokens)) > len(ids) and any(map(_alike, tokens, tokens[1:]))):
        pairs = list(pairwise(tokens))
        i = min(range(len(pairs)), key=lambda i: _merge_cost(*pairs[i]))
        tokens[i : i + 2] = [_merge(tokens[i : i + 2])]
    widths = [_width(token) for token in tokens]
    while sum(widths) > len(ids):
        widths[widths.index(max(widths))] -= 1
    taken = 0
    for token, width in zip(tokens, widths):
        if width < _width(token):
            token.fallback = f"it has {width} of the {_width(token)} event ids that its slots could use"
        token.ids = ids[taken : taken + width]
        taken += width
    return list(tokens)


def _alike(a: Edge, b: Edge) -> bool:
    """Whether one token could serve both without giving up their rotation."""
    return bool(a.slot and b.slot and a.slot.key == b.slot.key) or (a.by_trip and b.by_trip)


def _merge_cost(a: Edge, b: Edge) -> tuple[bool, float]:
    loses_rotation = max(_width(a), _width(b)) > 1 and not _alike(a, b)
    return loses_rotation, b.sink.start - a.sink.start + abs(_set_tick(b) - _set_tick(a))


def _merge(tokens: list[Edge]) -> Edge:
    """The first one's wait, and the later set."""
    first = tokens[0]
    for other in tokens[1:]:
        if not _alike(first, other):
            first.slot, first.by_trip = None, False
        first.distance = min(first.distance, other.distance) if first.by_trip else 1
        if _set_tick(other) > _set_tick(first):
            first.origin, first.sets_before_origin = other.origin, other.sets_before_origin
        first.fallback = (
            f"event ids ran out, so it also stands for the edge to line {other.cause[1].node.op.location.line}"
        )
    return first


# Forward edges


def _share(edges: list[Edge], ids: range) -> None:
    if not ids:
        _fit(edges, ids)
        return
    for edge in (edge for edge in edges if edge.slot):  # a flag for each slot, while there are ids to spare
        assert edge.slot
        if len(ids) - edge.slot.count >= _peak([other for other in edges if other is not edge and not other.ids]):
            edge.ids, ids = ids[: edge.slot.count], ids[edge.slot.count :]
        if len(ids) < 2:
            break
    edges = [edge for edge in edges if not edge.ids]
    if _peak(edges) > len(ids):
        _delay_sets(edges, len(ids))
    # The id that has been free longest is the least likely to be still raised when the next set runs.
    free = [(0.0, event) for event in ids]
    for edge in sorted(edges, key=_set_tick):
        event = heappop(free)[1]
        edge.ids, edge.slot = range(event, event + 1), None
        heappush(free, (edge.sink.start, event))


def _delay_sets(edges: list[Edge], count: int) -> None:
    """Move sets later, no more than it takes for `count` ids to be enough."""
    free_at = [0] * count
    for edge in sorted(edges, key=lambda edge: edge.sink.start):
        chosen = max((tick for tick in free_at if tick < _set_tick(edge)), default=min(free_at))
        if chosen > _set_tick(edge):
            edge.origin = edge.sink.parent.node_at(chosen)
            edge.sets_before_origin = edge.origin.start == chosen
            edge.fallback = "event ids ran out, so it is set later than it could be"
        free_at[free_at.index(chosen)] = edge.sink.start
