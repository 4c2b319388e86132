"""The on-chip bytes that a kernel has placed itself, which the planner must leave alone."""

from __future__ import annotations

from ptokit.analysis.values import Values
from ptokit.ir.types import MultiTileType, TileType
from ptokit.ops.shared.fifo_rings import local_ring
from ptokit.ops.steps import HUGE
from ptokit.passes.addresses import is_pinned

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.ir.nodes import Op

    Spans = dict[str, list[tuple[int, int]]]


def pinned_spans(functions: list[Op]) -> dict[Op, Spans]:
    """For each function, by memory. Functions that calls connect share theirs.

    A pinned tile holds its bytes for the whole kernel, since another tile at the same address may read them later.
    """
    spans: dict[str, Spans] = {}
    values = Values()
    for function in functions:  # callees come first
        own: Spans = {}
        for op in function.walk():
            if pin := _pin(op, values):
                own.setdefault(pin[0], []).append(pin[1:])
            elif op.decl.flow == "call" and (other := spans.get(op.attr("callee"), own)) is not own:
                for space, found in other.items():
                    own.setdefault(space, []).extend(found)
                spans = {name: own if shared is other else shared for name, shared in spans.items()}
        spans[function.attr("sym_name")] = own
    return {f: {space: sorted(set(found)) for space, found in spans[f.attr("sym_name")].items()} for f in functions}


def _pin(op: Op, values: Values) -> tuple[str, int, int] | None:
    if op.decl.place == "pop" and isinstance(tile := op["tile"].type, TileType):
        if op["pipe_handle"].owner.decl.place != "fifo":
            return None
        base, size, count = local_ring(op["pipe_handle"], tile.space)
        return None if base.const is None else (tile.space, base.const, base.const + size * count)
    if not is_pinned(op):
        return None
    if not isinstance(type_ := op.result.type, TileType | MultiTileType):
        return op.attr("location"), op.attr("base"), op.attr("base") + op.attr("size")
    low, high = values.bounds(values.of(op["addr"]))
    return type_.space, int(max(low, 0)), int(min(high, HUGE)) + type_.bytes
