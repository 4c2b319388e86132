"""A function as one core runs it: a tree of the ops that touch memory or order, numbered in program order.

Every op gets a tick where it starts and one where it ends, and every step one in between.
"""

from __future__ import annotations

from bisect import bisect_right

from ptokit.analysis.footprints import LoopTrips
from ptokit.caching import cached_property
from ptokit.ops.steps import silent_events
from ptokit.ops.structure import kernel_kind
from ptokit.target import PIPES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from ptokit.analysis.footprints import Footprint
    from ptokit.analysis.places import Places
    from ptokit.ir.nodes import Op, Value
    from ptokit.ops.declaration import Sync
    from ptokit.ops.steps import Use
    from ptokit.passes.sync.edges import Edge, State

    Point = tuple[Op, bool]  # where to insert: before this op, or with True, after it

LANE = {name: lane for lane, name in enumerate(PIPES)}
SCALAR = LANE["S"]


class Access:
    """One footprint that one step reads or writes."""

    __slots__ = ("node", "tick", "pipe", "footprint", "low", "high", "writes", "use")

    def __init__(self, node: Node, tick: int, pipe: int, footprint: Footprint, writes: bool, use: Use) -> None:
        self.node, self.tick, self.pipe, self.writes, self.use = node, tick, pipe, writes, use
        self.footprint, self.low, self.high = footprint, footprint.low, footprint.high


class Node:
    """An op with `steps` or `syncs`, or one with `bodies`: a loop, or a branch with its arms."""

    def __init__(self, op: Op, parent: Body, start: int) -> None:
        self.op, self.parent, self.start, self.end = op, parent, start, start
        self.steps: list[tuple[int, int, list[Access]]] = []  # tick, pipe, accesses
        self.syncs: Sequence[Sync] = ()
        self.bodies: list[Body] = []
        self.loop: LoopTrips | None = None
        self.skippable = False  # it may run none of its bodies
        self.before: list[Point] = [(op, False)]
        self.after: list[Point] = [(op, True)]
        self.waits: list[Edge] = []
        self.state: State = ()  # what is known just after it

    @property
    def accesses(self) -> list[Access]:
        if self.bodies:
            return [access for body in self.bodies for access in body.accesses]
        return [access for _, _, accesses in self.steps for access in accesses]

    @cached_property
    def groups(self) -> list[list[Access]]:
        """Its accesses, by memory, pipe and direction."""
        groups: dict[object, list[Access]] = {}
        for access in self.accesses:
            groups.setdefault((access.footprint.memory, access.pipe, access.writes), []).append(access)
        return list(groups.values())


class Body:
    """The nodes of a function, a loop or one arm of a branch."""

    def __init__(self, owner: Node | None, start: int) -> None:
        self.owner, self.start, self.end = owner, start, start
        self.nodes: list[Node] = []
        self.loop: LoopTrips | None = (owner.loop or owner.parent.loop) if owner else None  # the nearest around it
        self.spans_regions = False
        self.period = 0  # where slots are filled ahead of their use: the trips until they all come round
        self.state: State = ()  # what is known at its end
        self.accesses: list[Access] = []  # within a loop; of those that are alike on every trip, only the first

    def close(self, end: int) -> None:
        self.end = end
        first: dict[object, Access] = {}
        for access in (access for node in self.nodes for access in node.accesses) if self.loop else ():
            footprint = access.footprint
            key = (footprint, access.pipe, access.writes, access.use.mode) if footprint.fixed else access
            first.setdefault(key, access)
        self.accesses = list(first.values())

    def node_at(self, tick: int) -> Node:
        return self.nodes[bisect_right(self.nodes, tick, key=lambda node: node.start) - 1]


def meeting(earlier: Access, node: Node) -> tuple[Node, Node]:
    """The two siblings that hold an access and a node. They are one if these are in different arms of it."""
    while not node.parent.start < earlier.tick < node.parent.end:
        assert node.parent.owner
        node = node.parent.owner
    return node.parent.node_at(earlier.tick), node


class Graph:
    """The tree of one function. `core` leaves out the sections for the other kind of core."""

    def __init__(self, function: Op, places: Places, core: str | None) -> None:
        self.function, self.places, self.target, self.core = function, places, places.target, core
        self.tick = 0
        self.ticks: dict[Op, int] = {}
        self.accesses: list[Access] = []
        self.silent: set[tuple[str, str, int]] = set()
        self.root = self._body(None, function.blocks[0].ops)

    def _next(self) -> int:
        self.tick += 1
        return self.tick

    def _body(self, owner: Node | None, ops: Sequence[Op]) -> Body:
        body = Body(owner, self._next())
        self._fill(body, ops)
        body.close(self._next())
        return body

    def _fill(self, body: Body, ops: Sequence[Op]) -> None:
        for op in ops:
            decl = op.decl
            self.ticks[op] = start = self._next()
            if decl.flow == "section":
                self._fill(body, op.blocks[0].ops if kernel_kind(op) == self.core else [])
            elif op.blocks or decl.has_steps or decl.sync:
                node = Node(op, body, start)
                (self._compound if op.blocks else self._leaf)(node)
                node.end = self._next()
                if node.steps or node.syncs or any(inner.nodes for inner in node.bodies):
                    body.nodes.append(node)

    def _leaf(self, node: Node) -> None:
        op = node.op
        steps = op.decl.steps(op, self.target)
        for step in steps:
            tick, pipe = self._next(), LANE[step.pipe]
            accesses = [
                Access(node, tick, pipe, footprint, writes, use)
                for writes, uses in ((False, step.reads), (True, step.writes))
                for use in uses
                for footprint in self.places.footprints(op, use)
            ]
            node.steps.append((tick, pipe, accesses))
            self.accesses += accesses
        if len(steps) > 1 or (steps and steps[0].events):
            self.silent.update(silent_events(steps))
        node.syncs = op.decl.sync(op, self.target) if op.decl.sync else ()

    def _compound(self, node: Node) -> None:
        op = node.op
        if op.decl.flow == "if":
            node.bodies = [self._body(node, block.ops) for block in op.blocks]
            return
        node.loop = LoopTrips(op, lambda value: self.is_defined_from(value, node.start))
        if op.decl.flow == "while":
            node.bodies = [self._while(node)]
            return
        bounds = [self.places.values.of(op[role]) for role in ("upper", "lower")]
        node.skippable = self.places.values.bounds(bounds[0].plus(bounds[1], -1))[0] <= 0
        node.bodies = [self._body(node, op.blocks[0].ops)]

    def is_defined_from(self, value: Value, tick: int) -> bool:
        """For a value that is in scope after `tick`: whether it is defined there and not before."""
        return self.ticks.get(value.owner, 0) >= tick

    def _while(self, loop: Node) -> Body:
        """A trip is the first region and then, unless the loop ends there, the second.

        What follows the second region must also be done on the way out, or a flag would be left lowered.
        """
        test, rest = loop.op.blocks
        body = Body(loop, self._next())
        body.spans_regions = True
        middle = [(test.ops[-1], False)]
        for block, before, after in (
            (test, [(test.ops[0], False)], middle),
            (rest, middle, [(rest.ops[-1], False), (loop.op, True)]),
        ):
            half = Node(loop.op, body, self._next())
            half.before, half.after, half.skippable = before, after, block is rest
            half.bodies = [self._body(half, block.ops)]
            half.end = self._next()
            if half.bodies[0].nodes:
                body.nodes.append(half)
        body.close(self._next())
        return body
