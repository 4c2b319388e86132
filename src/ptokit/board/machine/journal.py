"""Collects a run's findings, folding repeats, and words the parts that every message has."""

from __future__ import annotations

from textwrap import indent
from typing import TYPE_CHECKING, NamedTuple

from ptokit.board.fault import Fault
from ptokit.board.order.trips import Trips, loop_indices
from ptokit.findings.finding import CODE_NAMES, Finding, device_code

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from ptokit.board.fault import Fault
    from ptokit.board.machine.core import Core
    from ptokit.ir.nodes import Op


# What touches memory without being a core, and what orders other work with it.
HOST, DMA_ENGINE = "host", "DMA engine"
_AGENT_FIXES = {
    HOST: "put board.barrier() between the fill and other ranks' work, and fill before the notifies are sent",
    DMA_ENGINE: "call pto.comm.wait_async_event before these bytes are touched or announced",
}


class CoreParty(NamedTuple):
    """An op that has a part in a finding, and what it `does` there."""

    op: Op
    core: Core
    pipe: str
    trips: Trips
    does: str = ""

    def __str__(self) -> str:
        location = self.op.location
        loops = f", in {', '.join(loop_indices(self.trips))}" if self.trips else ""
        who = str(self.core) if self.core.kind in _AGENT_FIXES else f"pipe {self.pipe} of {self.core}"
        if label := self.core.task.label:
            who = f"{who}, in {label}"
        lines = [f"{location}: {self.op.name} {self.does}".rstrip() + f" ({who}{loops})"]
        lines.append(indent(location.excerpt(), "  "))
        if location.origin:
            lines.append(f"  generated from {location.origin}")
        return "\n".join(lines)


def fix_between_tasks(one: Core, other: Core) -> str:
    """Empty unless the two are in tasks of one rank that nothing orders."""
    if one.task is other.task or one.rank != other.rank or not one.task.graph.is_explicit:
        return ""
    first, then = sorted((one.task, other.task), key=lambda task: task.position)
    return f"put {first.label} in the after=[...] of {then.label}, or give each task bytes of its own"


class Journal:
    def __init__(self) -> None:
        self.findings: dict[tuple[object, ...], Finding] = {}
        self.failed = False

    def add(
        self,
        kind: str,
        parties: Sequence[CoreParty],
        headline: str | Callable[[], str],
        fix: str = "",
        code: int | None = None,
        severity: str | None = None,
    ) -> None:
        """Findings of one kind between the same ops fold into one. A callable `headline` runs only for the first.

        The device's `code` follows from the kind and the first party's kernel, and the `severity` from the kind,
        unless they are given.
        """
        key = kind, frozenset(party.op for party in parties)
        if key in self.findings:
            self.findings[key].count += 1
            return
        lines = [headline if isinstance(headline, str) else headline()]
        lines += [indent(str(party), "  ") for party in parties]
        agents = [party.core.kind for party in parties if party.core.kind in _AGENT_FIXES]
        if agents and (agents[0] != HOST or not fix_between_tasks(parties[0].core, parties[-1].core)):
            fix = _AGENT_FIXES[agents[0]]
        if fix:
            lines.append(f"  fix: {fix}")
        core = parties[0].core
        if code is None:
            code = device_code(kind, vector_only=core.kind == "vector" and not core.launch.mixed)
        symptom = f"likely error {code} ({CODE_NAMES[code]})" if code else "no error code; results may be wrong"
        lines.append(f"  on a device: {symptom}")
        locations = [party.op.location for party in parties]
        finding = self.findings[key] = Finding(kind, "\n".join(lines), locations, code or None)
        finding.severity = severity or finding.severity
        self.failed |= finding.severity == "error"


def report_fault(core: Core, op: Op, fault: Fault, pipe: str = "S") -> None:
    core.journal.add(fault.kind, [core.scalar.party(op)._replace(pipe=pipe)], fault.message, fault.fix, fault.code)
