"""The step budget, which tells a loop that never ends from one that is only long.

A step is one call, or one trip of a loop with a bound. In an open-ended loop a trip and each op on a pipe count
for more, roughly by what they cost the host, so that a spin is stopped in seconds whatever its body.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ptokit.board.machine.core import Core
    from ptokit.board.order.trips import LoopLabel, Trips
    from ptokit.ir.nodes import Op

DEFAULT_MAX_STEPS = 5_000_000
_STEPS_OF_OPEN_TRIP = 4
_STEPS_OF_OP = 30


class StepMeter:
    """Counts the steps that one core has `spent`, and keeps the `loop` to blame for them, if it is in one.

    Each stay in an open-ended loop has a budget of its own. All other steps of a launch share one.
    """

    def __init__(self, core: Core) -> None:
        self.core = core
        self.loop: LoopLabel | None = None
        self.spent = self._spinning = self._bounded = 0
        self._counts = self._read()
        self._stay: Trips = None

    @property
    def op(self) -> Op:
        """Where the steps are spent: in the loop, or else in the kernel as a whole."""
        return self.loop.op if self.loop else self.core.launch.kernel.first_op(self.core.kind)

    def charge(self) -> int:
        """Account for a time slice, and return its trips."""
        before, self._counts = self._counts, self._read()
        trips, ops = (now - then for now, then in zip(self._counts, before))
        self.loop, stay, level = None, None, self.core.scalar.trips
        while level:
            self.loop, stay, level = level[0], level if level[0].is_open_ended else stay, level[2]
        previous, self._stay = self._stay, stay
        if stay and previous and stay[0] is previous[0] and stay[2] is previous[2]:
            self._spinning += _STEPS_OF_OPEN_TRIP * trips + _STEPS_OF_OP * ops
            self.loop, self.spent = stay[0], self._spinning
        else:
            self._spinning, self._bounded = 0, self._bounded + trips
            self.spent = self._bounded
        return trips

    def _read(self) -> tuple[int, int]:
        return self.core.steps, sum(pipe.issued + len(pipe.queue) for pipe in self.core.pipes.values())
