"""Orders the dependences that run forward in the program, in one walk.

A set goes right after the op, branch or loop that holds the source, and its wait right before the one that
holds the sink, in the innermost body that has both. So it is right when a loop or a branch is skipped.
"""

from __future__ import annotations

from ptokit.passes.sync.carried import CarriedEdges, find_period, usable_slot
from ptokit.passes.sync.edges import NOTHING_KNOWN, Edge, completed, learn, pass_through
from ptokit.passes.sync.graph import LANE, meeting
from ptokit.passes.sync.history import latest_first
from ptokit.target import LONG_VECTOR_REPEATS, PIPES, REPEAT_BYTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.passes.sync.edges import Row, State
    from ptokit.passes.sync.graph import Access, Body, Graph, Node
    from ptokit.passes.sync.history import History

_VECTOR = LANE["V"]


class ForwardEdges:
    """Finds the edges of one graph. With `flags` off it orders only each pipe with itself."""

    def __init__(self, graph: Graph, history: History, flags: bool) -> None:
        self.graph, self.history, self.flags = graph, history, flags
        self.edges: list[Edge] = []
        self.state: list[Row] = list(NOTHING_KNOWN)
        self.last = [0] * len(PIPES)  # each pipe's latest step on the path taken
        self.saved: list[tuple[Node, list[Row]]] = []  # states on other paths through the nodes being walked
        self.floor = 0  # sources before this are left to the loop that starts here
        self.raised: dict[object, Row] = {}  # what each of the kernel's own flags passes on within a body
        self.walk(graph.root)

    def walk(self, body: Body) -> None:
        for node in body.nodes:
            if node.bodies:
                self._compound(node)
            else:
                self._leaf(node)
            node.state = tuple(self.state)
        body.state = tuple(self.state)

    def _leaf(self, node: Node) -> None:
        ticks = range(self.floor, node.start)
        for tick, pipe, accesses in node.steps:
            known = self.state[pipe]
            pairs = [(source, a) for a in accesses for source in self.history.sources(a, known, ticks, self.depends)]
            for source, access in latest_first(pairs):
                if source.tick > self.state[pipe][source.pipe] and (self.flags or source.pipe == pipe):
                    self.order(source, access)
            self.last[pipe] = tick
        pass_through(self.state, node)
        for sync in node.syncs if self.history.unordered else ():  # the check has the last word on the result
            flag = node.parent, sync.pipes, sync.event
            if sync.kind == "set":
                self.raised[flag] = completed(self.state, LANE[sync.pipes[0]], node.end)
            elif sync.kind == "wait" and flag in self.raised:
                learn(self.state, LANE[sync.pipes[1]], self.raised.pop(flag))

    def depends(self, source: Access, access: Access) -> bool:
        if not source.footprint.meets(access.footprint):
            return False
        if source.pipe == access.pipe == _VECTOR and not self.graph.target.strict and _streams(source, access):
            return False
        origin, sink = meeting(source, access.node) if source.tick < access.node.parent.start else (None, access.node)
        return origin is not sink

    def order(self, source: Access, access: Access) -> Row:
        """Add the edge, and return what it makes known."""
        origin, sink = meeting(source, access.node)
        if origin is sink:  # only a search that gave up yields a source in the other arm
            return NOTHING_KNOWN[0]
        if source.pipe == access.pipe:
            sink = _barrier_place(sink, access.node)
            row = completed(NOTHING_KNOWN, source.pipe, sink.start)
        else:
            row = completed(origin.state, source.pipe, origin.end)
        self.add(Edge(origin, sink, (source, access)))
        for state in self.state, *(state for node, state in self.saved if node.start >= sink.start):
            learn(state, access.pipe, row)
        return row

    def add(self, edge: Edge) -> None:
        """A node waits once for each pair of pipes, for the latest origin."""
        if edge.cause[0].footprint.slot and edge.sink.parent.loop and not edge.distance:
            edge.slot = usable_slot(self.graph, *edge.cause, edge.origin)
        for other in edge.sink.waits:
            same_pipes = (other.source, other.destination) == (edge.source, edge.destination)
            if same_pipes and not (other.distance or edge.distance):
                if edge.origin.end > other.origin.end:
                    other.origin, other.cause, other.slot = edge.origin, edge.cause, edge.slot
                return
        edge.sink.waits.append(edge)
        self.edges.append(edge)

    def _compound(self, node: Node) -> None:
        depth, floor, last = len(self.saved), self.floor, self.last
        entry = list(self.state)
        self.saved.append((node, entry))
        if node.loop and self.flags and find_period(node):
            self.floor = node.start
        exits = [(entry, last)] if node.skippable else []
        for body in node.bodies:
            self.state, self.last = list(entry), list(last)
            self.walk(body)
            self.saved.append((node, self.state))
            exits.append((self.state, self.last))
        self.floor = floor
        if node.loop:
            CarriedEdges(self, node, entry).run()
        del self.saved[depth:]
        self.last = [max(ticks) for ticks in zip(*(last for _, last in exits))]
        self.state = _join([_caught_up(state, last, node.end) for state, last in exits])


def _caught_up(state: State, last: list[int], end: int) -> State:
    """A pipe with nothing outstanding on this path is complete up to the end, whatever other paths ran."""
    return [tuple([end if tick >= latest else tick for tick, latest in zip(row, last)]) for row in state]


def _join(states: list[State]) -> list[Row]:
    return [tuple(map(min, *rows)) if len(rows) > 1 else tuple(rows[0]) for rows in zip(*states)]


def _barrier_place(outermost: Node, node: Node) -> Node:
    """Outside every loop that does not hold the source, but inside any branch that it can be."""
    place = node
    while node is not outermost:
        assert node.parent.owner
        node = node.parent.owner
        place = node if node.loop else place
    return place


def _streams(source: Access, access: Access) -> bool:
    """The disputed case of a long vector op whose whole result, and nothing else, the next one reads."""
    footprint = source.footprint
    if footprint is not access.footprint or not footprint.exact:
        return False
    produced = any(a.writes and a.footprint is footprint and a.use.mode == "plain" for a in source.node.accesses)
    consumed = any(not a.writes and a.footprint is footprint for a in access.node.accesses)
    plain = source.use.mode == access.use.mode == "plain"
    return produced and consumed and plain and footprint.size > (LONG_VECTOR_REPEATS - 1) * REPEAT_BYTES
