"""Says what each flag and barrier orders."""

from __future__ import annotations

from ptokit.ir.diagnostics import Diagnostic
from ptokit.target import PIPES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.ir.diagnostics import Severity
    from ptokit.passes.sync.edges import Edge
    from ptokit.passes.sync.graph import Access


def explain(edge: Edge, severity: Severity = "remark") -> Diagnostic:
    source, access = edge.cause
    reach = "an earlier trip" if edge.distance <= 1 or edge.slot else f"{edge.distance} trips before"
    when = f" of {reach}" if edge.distance or source.tick >= access.tick else ""
    message = (
        f"{_name(edge)} orders {access.node.op.name}, which {_does(access)}, after {source.node.op.name}{when} "
        f"at line {source.node.op.location.line}, which {_does(source)}"
    )
    return Diagnostic(access.node.op.location, f"{message}; {edge.fallback}" if edge.fallback else message, severity)


def _name(edge: Edge) -> str:
    source, destination = PIPES[edge.source], PIPES[edge.destination]
    if edge.is_barrier or not edge.ids:
        return f"a barrier on {source if edge.is_barrier else 'ALL'}"
    ids = f"id {edge.ids[0]}" if len(edge.ids) == 1 else f"ids {edge.ids[0]} to {edge.ids[-1]}, in rotation"
    return f"flag {source} -> {destination} ({ids})"


def _does(access: Access) -> str:
    value = access.node.op.get(access.use.role)
    return f"{'writes' if access.writes else 'reads'} {value or 'hidden scratch'} ({access.footprint})"
