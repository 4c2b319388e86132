"""Automatic synchronisation.

Before: planned. After: within each core, any two ops that may touch one byte, one of them writing it, are ordered on
every path; every flag is set before it is waited for and is lowered at the end; and a function that got any sync ends
with all its pipes finished.

`graph` lays a function out, `forward` and `carried` find the edges, `allocate` gives them ids, `insert` writes them.
`hand_written` decides what a function with flags of its own still needs.
"""

from __future__ import annotations

from itertools import pairwise

from ptokit.analysis.places import Places
from ptokit.analysis.values import Values
from ptokit.ir.attributes import UNIT, Str
from ptokit.ir.diagnostics import error
from ptokit.ir.types import ScalarType
from ptokit.ops.families.flags import TAIL_BARRIER
from ptokit.ops.structure import TAIL_HINT, ends_on_stores, kernel_kind
from ptokit.passes.simplify import simplify
from ptokit.passes.sync.allocate import allocate
from ptokit.passes.sync.forward import ForwardEdges
from ptokit.passes.sync.graph import Graph
from ptokit.passes.sync.history import History
from ptokit.passes.sync.insert import EdgeWriter, Insertions
from ptokit.target import EVENT_IDS, PIPES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.ir.nodes import Op
    from ptokit.passes.options import Options
    from ptokit.passes.pipeline import Compiled
    from ptokit.passes.sync.edges import Edge
    from ptokit.passes.sync.history import Pairs

    Events = set[tuple[str, str, int]]


def insert_sync(functions: list[Op], compiled: Compiled, options: Options) -> None:
    """`functions` has each one after those it calls."""
    if options.sync == "bufid" and not compiled.target.is_a5:
        raise error(None, "--enable-bufid_sync needs --pto-arch=a5, the only target with buffer ids")
    inserter = Inserter(functions, compiled, options)
    by_hand = [function for function in functions if not inserter.synchronise(function)]
    if by_hand:
        from ptokit.passes.sync.hand_written import complete

        complete(by_hand, inserter)


class Inserter:
    """Synchronises the functions of a module, and keeps track of the flags that each one uses."""

    def __init__(self, functions: list[Op], compiled: Compiled, options: Options) -> None:
        self.compiled, self.target, self.options = compiled, compiled.target, options
        self.by_name = {function.attr("sym_name"): function for function in functions}
        self.ops = {function: function.walk() for function in functions}
        self.called = {op.attr("callee") for ops in self.ops.values() for op in ops if op.decl.flow == "call"}
        self.scalar_only: set[str] = set()  # the functions whose calls need no ordering
        self.events: dict[str, Events] = {}  # the flags that each function uses, in its callees too

    def synchronise(self, function: Op) -> bool:
        """False if the function has flags or buffer ids of its own, and so is left for `add_to`."""
        name, calls = function.attr("sym_name"), self._calls(function)
        self.events[name] = {event for call in calls for event in self.events.get(call.attr("callee"), ())}
        if self._has_own_sync(function):
            return False
        if calls or any(op.decl.has_steps for op in self.ops[function]):
            self._insert(function, self.options.sync, set(self.events[name]), None)
        else:
            self.scalar_only.add(name)
        return True

    def add_to(self, function: Op, unordered: Pairs | None) -> None:
        """Order these pairs of ops, or with None all, using ids that nothing in the module has taken."""
        self.ops[function] = function.walk()
        taken: Events = set().union(*self.events.values())
        self._insert(function, "flags" if self.options.sync == "bufid" else self.options.sync, taken, unordered)

    def _calls(self, function: Op) -> list[Op]:
        return [op for op in self.ops[function] if op.decl.flow == "call" and not self._is_harmless(op)]

    def _insert(self, function: Op, mode: str, taken: Events, unordered: Pairs | None) -> None:
        ops, name, calls = self.ops[function], function.attr("sym_name"), self._calls(function)
        insertions = Insertions()
        if mode == "barriers":
            self._put_barriers([op for op in ops if op.decl.has_steps] + calls, insertions, sides=(False,))
        else:
            own_work = any(op.decl.has_steps for op in ops)
            self._put_barriers(calls if own_work else [], insertions, sides=(False, True))
            self._put_edges(function, insertions, mode, taken, unordered)
        if not any(TAIL_BARRIER in op.attrs for op in function.blocks[0].ops):
            tail = insertions.builder((function.blocks[0].ops[-1], False), 1 << 62).op("pto.barrier", pipe="PIPE_ALL")
            tail.attrs[TAIL_BARRIER] = UNIT
            if ends_on_stores(function) and name not in self.called:
                tail.attrs[TAIL_HINT] = Str().make("setwait_mte3_to_s_event0")
        insertions.apply()
        if any(len(edge.ids) > 1 for edge in self.compiled.edges.get(function, ())):
            simplify(function)  # the arithmetic that chooses ids

    def _is_harmless(self, call: Op) -> bool:
        callee = call.attr("callee")
        declared_only = callee not in self.events
        return callee in self.scalar_only or (
            declared_only and all(isinstance(v.type, ScalarType) for v in call.operands)
        )

    def _has_own_sync(self, function: Op) -> bool:
        found, values = False, Values()
        for op in self.ops[function]:
            if op.decl.place == "assign":
                raise op.error("cannot be used with automatic sync, which must know every tile's address")
            for sync in op.decl.sync(op, self.target) if op.decl.sync else ():
                found |= sync.kind in ("set", "wait", "acquire", "release")
                if sync.kind in ("set", "wait"):
                    event = sync.event
                    low, high = (event, event) if isinstance(event, int) else values.bounds(values.of(event))
                    ids = [i for i in range(EVENT_IDS) if low <= i <= high]
                    self.events[function.attr("sym_name")] |= {(sync.pipes[0], sync.pipes[1], i) for i in ids}
        return found

    def _put_barriers(self, ops: list[Op], insertions: Insertions, sides: tuple[bool, ...]) -> None:
        for op in ops:
            for after in sides:
                insertions.builder((op, after)).op("pto.barrier", pipe="PIPE_ALL")
        insertions.apply()

    def _put_edges(
        self, function: Op, insertions: Insertions, mode: str, taken: Events, unordered: Pairs | None
    ) -> None:
        places = Places(function, self.target, function.attr("sym_name") in self.called)
        cores = {kernel_kind(op): None for op in self.ops[function] if op.decl.flow == "section"}
        for core in cores or [None]:
            graph = Graph(function, places, core)
            forward = ForwardEdges(graph, History(graph, unordered), flags=mode == "flags")
            edges = self._with_ids(graph, forward, taken | graph.silent)
            writer = EdgeWriter(graph, insertions)
            for edge in edges:
                writer.write(edge)
            if mode == "bufid":
                from ptokit.passes.sync.buffer_ids import insert_buffer_ids

                insert_buffer_ids(graph, forward.history, insertions)
            self.compiled.edges.setdefault(function, []).extend(edges)
            used = {(PIPES[edge.source], PIPES[edge.destination], i) for edge in edges for i in edge.ids}
            self.events[function.attr("sym_name")] |= used | graph.silent
            self._warn_of_fallbacks(edges)

    def _with_ids(self, graph: Graph, forward: ForwardEdges, reserved: Events) -> list[Edge]:
        kept = [edge for edge in forward.edges if edge.is_barrier]
        pairs: dict[tuple[str, str], list[Edge]] = {}
        for edge in forward.edges:
            if not edge.is_barrier:
                pairs.setdefault((PIPES[edge.source], PIPES[edge.destination]), []).append(edge)
        for pair, edges in pairs.items():
            usable = self.target.event_ids(*pair)[: self.options.max_event_ids]
            ends = [-1, *(i for i in usable if (*pair, i) in reserved), len(usable)]
            ids = max((range(low + 1, high) for low, high in pairwise(ends)), key=len)
            if graph.function.attr("sym_name") in self.called:
                ids = ids[: (len(ids) + 1) // 2]  # the callers' tokens stay raised during the call
            forward.edges = edges
            kept += allocate(edges, ids, graph.root, forward.add)
        return sorted(kept, key=lambda edge: edge.sink.start)

    def _warn_of_fallbacks(self, edges: list[Edge]) -> None:
        """Once for each pair of pipes, and only where a barrier or a lost slot may cost much."""
        costly = {
            (e.source, e.destination): e for e in reversed(edges) if e.fallback and (not e.ids or "slots" in e.fallback)
        }
        if costly:
            from ptokit.passes.sync.explain import explain

            self.compiled.warnings += [explain(edge, "warning") for edge in costly.values()]
