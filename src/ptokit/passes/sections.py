"""Gives the tile ops of a function with sections a section each."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.ir.nodes import Op
    from ptokit.target import Target


def assign_sections(function: Op, target: Target) -> None:
    """Runs before simplification."""
