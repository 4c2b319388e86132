"""How ops, tiles and tables read in every report here."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING

from ptokit.board.order.trips import loop_indices

if TYPE_CHECKING:
    from collections.abc import Sequence

    from ptokit.board.machine.journal import CoreParty
    from ptokit.ir.nodes import Op


@lru_cache(maxsize=4096)
def line_of(op: Op) -> str:
    """`file:line`, and the line that generated it."""
    at = op.location
    origin = at.origin and at.origin.rpartition(":")[0]
    here = f"{at.file}:{at.line}"
    return f"{here} (from {origin})" if origin and origin != here else here


def name_of(op: Op) -> str:
    return op.name.removeprefix("pto.")


def mention(op: Op) -> str:
    return f"{name_of(op)} at {line_of(op)}"


def operand(op: Op, role: str) -> str:
    """A tile that its author gave no name goes by its role."""
    value = op.get(role)
    if value is None:
        return role or "scratch"
    return str(value) if value.name else f"<{role}>"


def whereabouts(party: CoreParty) -> str:
    return ", ".join([f"{party.pipe} of {party.core}", *loop_indices(party.trips)])


def columns(rows: Sequence[Sequence[str]], numeric: Sequence[int] = ()) -> list[str]:
    """Indented lines with aligned cells; those in the `numeric` columns go to the right."""
    widths = [max(map(len, column)) for column in zip(*rows)]
    return [
        "  " + "  ".join(c.rjust(widths[i]) if i in numeric else c.ljust(widths[i]) for i, c in enumerate(row)).rstrip()
        for row in rows
    ]
