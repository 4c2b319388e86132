"""What to give up when a pair of pipes has too few event ids.

In order: tokens of different bodies share ids; neighbouring tokens merge; slots share ids; a set moves later; and
last, a wait becomes a barrier on every pipe.
"""

from __future__ import annotations

from itertools import pairwise

from ptokit.passes.sync.edges import Edge, total_width

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ptokit.passes.sync.graph import Body


def into_token(ring: Edge, add: Callable[[Edge], None]) -> None:
    """A token is raised at rest, so it can share ids; it leaves what came before the loop to an edge of its own."""
    loop = ring.sink.parent.owner
    if loop and (primers := [node for node in ring.primes or () if node]):
        add(Edge(max(primers, key=lambda node: node.end), loop, ring.cause))
    if ring.origin.end < ring.sink.start:
        ring.origin, ring.sets_before_origin = ring.sink, True
    ring.primes, ring.by_trip = None, True


class NestedTokenIds:
    """Shares event ids out among the tokens of nested bodies.

    A body's tokens take other ids than those of the bodies around it, and the same as those beside it.
    """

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
                (wish, least), own = self.need(inner), total_width(self.tokens.get(inner, ()))
                totals.append((wish + own, least + bool(own)))
            self.needs[body] = max(wish for wish, _ in totals), max(least for _, least in totals)
        return self.needs[body]

    def stack(self, body: Body, ids: range) -> list[Edge]:
        tokens = self.tokens.get(body, [])
        wish, (inner_wish, inner_least) = total_width(tokens), self.need(body)
        share = min(wish, max(1, len(ids) * wish // max(1, wish + inner_wish)), max(0, len(ids) - inner_least))
        kept = fit(tokens, ids[:share])
        for inner in _inner(body) if inner_wish else ():
            kept += self.stack(inner, ids[share:])
        return kept


def _inner(body: Body) -> list[Body]:
    return [inner for node in body.nodes for inner in node.bodies]


def fit(tokens: list[Edge], ids: range) -> list[Edge]:
    if not ids:
        for token in tokens:
            token.fallback = "no event id was left for it, so it is a barrier on every pipe"
        return list(tokens)
    while len(tokens) > 4 * len(ids):  # too many to weigh one by one
        tokens = [_merge(tokens[i : i + 2]) for i in range(0, len(tokens), 2)]
    while len(tokens) > len(ids) or (total_width(tokens) > len(ids) and any(map(_alike, tokens, tokens[1:]))):
        pairs = list(pairwise(tokens))
        i = min(range(len(pairs)), key=lambda i: _merge_cost(*pairs[i]))
        tokens[i : i + 2] = [_merge(tokens[i : i + 2])]
    widths = [token.width for token in tokens]
    while sum(widths) > len(ids):
        widths[widths.index(max(widths))] -= 1
    taken = 0
    for token, width in zip(tokens, widths):
        if width < token.width:
            token.fallback = f"it has {width} of the {token.width} event ids that its slots could use"
        token.ids = ids[taken : taken + width]
        taken += width
    return list(tokens)


def _alike(a: Edge, b: Edge) -> bool:
    """Whether one token could serve both without giving up their rotation."""
    return bool(a.slot and b.slot and a.slot.key == b.slot.key) or (a.by_trip and b.by_trip)


def _merge_cost(a: Edge, b: Edge) -> tuple[bool, float]:
    loses_rotation = max(a.width, b.width) > 1 and not _alike(a, b)
    return loses_rotation, b.sink.start - a.sink.start + abs(b.set_tick - a.set_tick)


def _merge(tokens: list[Edge]) -> Edge:
    """The first one's wait, and the later set."""
    first = tokens[0]
    for other in tokens[1:]:
        if not _alike(first, other):
            first.slot, first.by_trip = None, False
        first.distance = min(first.distance, other.distance) if first.by_trip else 1
        if other.set_tick > first.set_tick:
            first.origin, first.sets_before_origin = other.origin, other.sets_before_origin
        first.fallback = (
            f"event ids ran out, so it also stands for the edge to line {other.cause[1].node.op.location.line}"
        )
    return first


def delay_sets(edges: list[Edge], count: int) -> None:
    """Move sets later, no more than it takes for `count` ids to be enough."""
    free_at = [0] * count
    for edge in sorted(edges, key=lambda edge: edge.sink.start):
        chosen = max((tick for tick in free_at if tick < edge.set_tick), default=min(free_at))
        if chosen > edge.set_tick:
            edge.origin = edge.sink.parent.node_at(chosen)
            edge.sets_before_origin = edge.origin.start == chosen
            edge.fallback = "event ids ran out, so it is set later than it could be"
        free_at[free_at.index(chosen)] = edge.sink.start
