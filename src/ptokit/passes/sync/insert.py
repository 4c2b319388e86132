"""Writes the edges into the function as flags and barriers."""

from __future__ import annotations

from ptokit.ir.nodes import Block
from ptokit.ir.types import I1, INDEX
from ptokit.ops.builder import Builder
from ptokit.target import PIPES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ptokit.analysis.footprints import SlotChoice
    from ptokit.ir.nodes import Op, Value
    from ptokit.passes.sync.edges import Edge
    from ptokit.passes.sync.graph import Graph, Point

    Event = Callable[[Builder], Value | int]


class Insertions:
    """Ops to put before and after existing ones. Those at one point go in the order of their ticks."""

    def __init__(self) -> None:
        self.pending: dict[Point, list[tuple[float, list[Op]]]] = {}

    def builder(self, point: Point, tick: float = 0, core: str | None = None) -> Builder:
        """With `core`, whatever lands outside a section is wrapped in one."""
        op = point[0]
        builder = Builder(op.location)
        ops = builder.ops
        if core and not any(outer.decl.flow == "section" for outer in op.ancestors()):
            ops = [Builder(op.location).op(f"pto.section.{core}")]
            Block(ops[0]).ops = builder.ops
        self.pending.setdefault(point, []).append((tick, ops))
        return builder

    def apply(self) -> None:
        marked = {op: None for op, _ in self.pending}
        for owner in {op.parent: None for op in marked}:
            for block in owner.blocks if owner else ():
                ops: list[Op] = []
                for op in block.ops:
                    ops += [*self._at((op, False)), op, *self._at((op, True))] if op in marked else [op]
                block.set_ops(ops)
        self.pending.clear()

    def _at(self, point: Point) -> list[Op]:
        if point not in self.pending:
            return []
        found = [op for _, ops in sorted(self.pending[point], key=lambda item: item[0]) for op in ops]
        for section in (op for op in found if op.blocks):
            section.blocks[0].set_ops(section.blocks[0].ops)
        return found


class EdgeWriter:
    """Turns each edge into its flags or its barrier."""

    def __init__(self, graph: Graph, insertions: Insertions) -> None:
        self.graph, self.insertions = graph, insertions
        self.primed: set[tuple[int, int, int]] = set()

    def write(self, edge: Edge) -> None:
        origin, sink = edge.origin, edge.sink
        if edge.is_barrier or not edge.ids:
            pipe = PIPES[edge.source] if edge.is_barrier else "ALL"
            for point in sink.before:
                self._builder(point, sink.start + 0.25).op("pto.barrier", pipe=f"PIPE_{pipe}")
            return
        self._flag("wait", edge, sink.before, sink.start, self._event(edge, 0))
        points, tick = (origin.before, origin.start + 0.5) if edge.sets_before_origin else (origin.after, origin.end)
        self._flag("set", edge, points, tick, self._event(edge, edge.distance if edge.primes else 0))
        if edge.primes:
            self._ring_ends(edge)
        elif edge.distance:
            self._token_ends(edge)

    def _builder(self, point: Point, tick: float) -> Builder:
        return self.insertions.builder(point, tick, self.graph.core)

    def _flag(self, kind: str, edge: Edge, points: list[Point], tick: float, event: Event | int) -> None:
        pipes = {"src_pipe": f"PIPE_{PIPES[edge.source]}", "dst_pipe": f"PIPE_{PIPES[edge.destination]}"}
        for point in points:
            builder = self._builder(point, tick)
            index = event if isinstance(event, int) else event(builder)
            if isinstance(index, int):
                builder.op(f"pto.{kind}_flag", (), **pipes, event_id=f"EVENT_ID{edge.ids[index]}")
            else:
                builder.op(f"pto.{kind}_flag_dyn", (), **pipes, event_id=_arith(builder, "addi", index, edge.ids[0]))

    def _event(self, edge: Edge, ahead: int) -> Event | int:
        """Which of the edge's ids to use."""
        count, slot, loop = len(edge.ids), edge.slot, edge.sink.parent.loop
        if count == 1:
            return 0
        if slot:
            return lambda builder: self._slot(builder, slot, count)
        assert loop and loop.index
        index = loop.index
        return lambda b: _arith(b, "remui", _arith(b, "addi", _trips_until(b, loop.op, index, 0), ahead), count)

    def _slot(self, builder: Builder, slot: SlotChoice, count: int) -> Value:
        total = builder.constant(slot.form.const)
        for atom, factor in slot.form.terms.items():
            total = _arith(builder, "addi", total, _arith(builder, "muli", _as_index(builder, atom), factor))
        if self.graph.places.values.bounds(slot.form)[0] < 0:
            total = _arith(builder, "addi", _arith(builder, "remsi", total, slot.count), slot.count)
        total = _arith(builder, "remui", total, slot.count)
        return total if count == slot.count else _arith(builder, "remui", total, count)

    def _token_ends(self, edge: Edge) -> None:
        ops = self.graph.function.blocks[0].ops
        for index, event in enumerate(edge.ids):
            if (key := (edge.source, edge.destination, event)) not in self.primed:
                self.primed.add(key)
                self._flag("set", edge, [(ops[0], False)], 0, index)
                self._flag("wait", edge, [(ops[-1], False)], self.graph.tick, index)

    def _ring_ends(self, edge: Edge) -> None:
        loop, count = edge.sink.parent.owner, len(edge.ids)
        assert loop and edge.primes
        for trip, primer in enumerate(edge.primes):
            points, tick = (primer.after, primer.end) if primer else (loop.before, loop.start + 0.5)
            self._flag("set", edge, points, tick, trip)

            def left_raised(builder: Builder, trip: int = trip) -> Value:
                end = _arith(
                    builder, "maxsi", _as_index(builder, loop.op["upper"]), _as_index(builder, loop.op["lower"])
                )
                trips = _trips_until(builder, loop.op, end, (loop.op["step"].const or 1) - 1)
                return _arith(builder, "remui", _arith(builder, "addi", trips, trip), count)

            self._flag("wait", edge, loop.after, loop.end + 0.25, trip if count == edge.distance else left_raised)


def _arith(builder: Builder, name: str, lhs: Value, rhs: Value | int) -> Value:
    return builder.value(f"arith.{name}", INDEX, lhs=lhs, rhs=builder.constant(rhs) if isinstance(rhs, int) else rhs)


def _as_index(builder: Builder, value: Value) -> Value:
    if value.type is I1:
        return builder.value("arith.select", INDEX, condition=value, lhs=builder.constant(1), rhs=builder.constant(0))
    return value if value.type is INDEX else builder.value("arith.index_cast", INDEX, source=value)


def _trips_until(builder: Builder, loop: Op, position: Value, rounding: int) -> Value:
    passed = _arith(builder, "subi", _as_index(builder, position), _as_index(builder, loop["lower"]))
    return _arith(builder, "divui", _arith(builder, "addi", passed, rounding), _as_index(builder, loop["step"]))
