"""A fault that the proof suspects or that a run shows, and its wording."""

from __future__ import annotations

from textwrap import indent

from ptokit.findings.finding import Finding

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.check.order import Flag
    from ptokit.ir.nodes import Op


class Party:
    """An op that has a part in a fault. In a run, `str(moment)` says in which trips and branches."""

    __slots__ = ("op", "pipe", "does", "moment")

    def __init__(self, op: Op, pipe: str, does: str, moment: object = None) -> None:
        self.op, self.pipe, self.does, self.moment = op, pipe, does, moment

    def __str__(self) -> str:
        location, when = self.op.location, f", {self.moment}" if self.moment else ""
        lines = [f"{location}: {self.op.name} {self.does} (pipe {self.pipe}{when})", indent(location.excerpt(), "  ")]
        if location.origin:
            lines.append(f"  generated from {location.origin}")
        return "\n".join(lines)


class Fault:
    """Faults of one kind between the same ops have the same `key`."""

    def __init__(self, kind: str, headline: str, parties: list[Party], fix: str) -> None:
        self.kind, self.headline, self.parties, self.fix = kind, headline, parties, fix
        self.key = kind, frozenset(party.op for party in parties)
        self.locations = [party.op.location for party in parties]
        self.witness = ""

    def finding(self) -> Finding:
        lines = [*map(str, self.parties), f"witness: {self.witness}", f"fix: {self.fix}"]
        return Finding(self.kind, "\n".join([self.headline, indent("\n".join(lines), "  ")]), self.locations)

    def doubt(self) -> str:
        ops = " and ".join(f"{party.op.name} on line {party.op.location.line}" for party in self.parties)
        return f"no proof against, and no witness for, this {self.kind} of {ops}: {self.headline}"


def flag_name(flag: Flag) -> str:
    return f"flag {flag[2]} from {flag[0]} to {flag[1]}"
