"""Which trip of which loops an op runs in."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ptokit.ir.nodes import Op


Trips = tuple["Op", int, "Trips"] | None  # the innermost loop, its index, and the loops around it


def loop_indices(trips: Trips) -> list[str]:
    words = []
    while trips:
        loop, index, trips = trips
        name = loop.blocks[0].arguments[0] if loop.decl.flow == "for" else f"trip of line {loop.location.line}"
        words.append(f"{name} = {index}")
    return words[::-1]
