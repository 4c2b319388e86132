"""Bytes on the chip that the library overwrites unasked. That is a fault only if something then reads them."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ptokit.board.detectors.contracts import report_breach
from ptokit.board.memory.spaces import POISON

if TYPE_CHECKING:
    from ptokit.board.machine.core import Core
    from ptokit.board.memory.window import Window
    from ptokit.ir.nodes import Op
    from ptokit.ops.contract import Breach


def lose(core: Core, op: Op, window: Window, breach: Breach) -> None:
    """The window's bytes count as never written again, and whoever reads them has `breach` reported."""
    memory = window.memory
    memory.losses.pop(window, None)
    memory.losses[window] = partial(report_breach, core, op, breach)
    window.as_bytes(memory.data)[...] = POISON
    window.written()[...] = False
    for placement in memory.placements.values():
        for other in placement.windows.values():
            other.defined = False


def reports_loss(read: Window) -> bool:
    """Reports the latest loss among the unwritten bytes of a window, if there is one."""
    for lost, report in reversed(read.memory.losses.items()):
        if lost.region.overlaps(read.region):
            is_lost = np.zeros(read.memory.data.size, bool)
            lost.as_bytes(is_lost)[...] = True
            if (read.as_bytes(is_lost) & ~read.written()).any():
                report()
                return True
    return False
