"""Checks what a step reads and writes against the accesses before it, and records it for those after it."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from ptokit.board.memory.history import TileAccess

if TYPE_CHECKING:
    from ptokit.board.machine.core import Pipe
    from ptokit.board.memory.spaces import Memory
    from ptokit.board.memory.window import Window
    from ptokit.ir.nodes import Op
    from ptokit.ops.steps import Use


TwinConflict = tuple[TileAccess, TileAccess, "Window", bytes]  # a race only if the write changes these old bytes


def report_unwritten(pipe: Pipe, op: Op, use: Use, what: Callable[[], str], memory: Memory) -> None:
    journal = pipe.core.journal
    if not journal.failed:  # an op skipped for an error leaves its result unwritten
        journal.add(
            "uninitialized",
            [pipe.party(op, f"reads {op[use.role]}")],
            lambda: f"nothing has written {what()}, in {memory.name}",
            "write the whole valid region first, or shrink it to what was written",
        )
