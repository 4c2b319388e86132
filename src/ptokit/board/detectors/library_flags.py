"""Finds a flag that the kernel holds raised while a library op sets and waits for it by itself."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Sequence

    from ptokit.board.machine.core import Core
    from ptokit.ir.nodes import Op


def check_library_flags(core: Core, op: Op, events: Sequence[tuple[str, str, int]]) -> None:
    """`core.state` holds each flag that the kernel has used, under its pipes and its id."""
    for event in events:
        if (flag := core.state.get(event)) and flag.balance > 0:
            core.journal.add(
                "flag-misuse",
                [core.pipes[event[0]].party(op, "sets it and waits for it"), flag.setter(*flag.last_set)],
                f"{flag.channel.name} is raised when a library op takes it for its own use",
                "wait for it before that op, or use another id",
            )
