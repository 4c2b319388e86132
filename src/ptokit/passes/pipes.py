"""Cube/vector pipes: from the front end's ops to the pipe objects that pto-isa has."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.ir.nodes import Op
    from ptokit.target import Target


def lower_pipes(module: Op, target: Target) -> None:
    """Runs before memory is planned."""


def resolve_pipes(module: Op, target: Target) -> None:
    """Runs once every reserved buffer has its base."""
