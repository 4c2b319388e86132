"""The step budget, which tells a loop that never ends from one that is only long.

A step is one trip of a loop. In an open-ended loop the ops count too, by what they cost the host, so that a
spin is stopped in seconds whatever its body.
"""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ptokit.board.core import Core
    from ptokit.board.journal import Trips
    from ptokit.ir.nodes import Op

DEFAULT_MAX_STEPS = 5_000_000
_STEPS_OF_SCALAR_ACCESS = 3
_STEPS_OF_TILE_OP = 30
_NO_REAL_BOUND = (1 << 31) - 1


@lru_cache(maxsize=256)
def _is_open_ended(loop: Op) -> bool:
    return loop.decl.flow == "while" or (loop["upper"].const or 0) >= _NO_REAL_BOUND


class Meter:
    """What one core has spent in `loop`: the outermost open-ended loop that it stays in, else the outermost."""

    def __init__(self, core: Core) -> None:
        self.core = core
        self.loop: Trips = None
        self.spent = 0
        self._counts = self._read()
        self._outermost: Op | None = None
        self._open: Trips = None
        self._spent_in_outermost = 0

    def charge(self) -> int:
        """Account for a time slice, and return its trips."""
        before, self._counts = self._counts, self._read()
        trips, accesses, tile_ops = (now - then for now, then in zip(self._counts, before))
        outermost, open_ended, level = None, None, self.core.scalar.trips
        while level:
            outermost, open_ended, level = level, level if _is_open_ended(level[0]) else open_ended, level[2]
        previous, self._open = self._open, open_ended
        if open_ended and previous and open_ended[0] is previous[0] and open_ended[2] is previous[2]:
            carried = self.spent if self.loop is previous else 0
            self.spent = carried + trips + _STEPS_OF_SCALAR_ACCESS * accesses + _STEPS_OF_TILE_OP * tile_ops
            self.loop = open_ended
            return trips
        if not outermost or outermost[0] is not self._outermost:
            self._outermost, self._spent_in_outermost = outermost and outermost[0], 0
        self._spent_in_outermost += trips
        self.loop, self.spent = outermost, self._spent_in_outermost
        return trips

    def _read(self) -> tuple[int, int, int]:
        core = self.core
        ops = sum(pipe.issued + len(pipe.queue) for pipe in core.pipes.values())
        return core.steps, core.scalar.issued, ops - core.scalar.issued
