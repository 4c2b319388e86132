"""A5's buffer ids. A get waits for the releases of its id, by other pipes, that come before it in the program."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from ptokit.board.fault import Fault
from ptokit.board.issue.registry import Function, acts
from ptokit.board.machine.core import Core, Pipe, Wait, Waiting
from ptokit.board.machine.journal import CoreParty
from ptokit.board.order.channel import Channel
from ptokit.ops.families.buffer_ids import BUFFER_IDS, user_of

if TYPE_CHECKING:
    from ptokit.ir.nodes import Op
    from ptokit.target import Target

_NEVER_STALLS = 1  # the mode in which a get goes straight on
_PAIR_UP = "follow each get_buf with one rls_buf, on the same pipe and id, before the id is taken again"


class BufferId:
    """One buffer id of one core, and the op that holds it."""

    def __init__(self, core: Core, number: int) -> None:
        if not 0 <= number < BUFFER_IDS:
            raise Fault("flag-misuse", f"the buffer id {number} is not between 0 and {BUFFER_IDS - 1}")
        self.core, self.name = core, f"buffer id {number}"
        self.holder: CoreParty | None = None
        self.releases: dict[str, Channel] = {}  # each pipe's latest
        core.at_exit.append(self.check_released)

    def get(self, taker: CoreParty) -> list[Channel]:
        if self.holder:
            self._misused([taker, self.holder], f"is taken while pipe {self.holder.pipe} still holds it")
        self.holder = taker
        return [release for pipe, release in self.releases.items() if pipe != taker.pipe]

    def release(self, giver: CoreParty) -> Channel:
        if not self.holder or self.holder.pipe != giver.pipe:
            self._misused(
                [giver, *filter(None, [self.holder])], f"is released by pipe {giver.pipe}, which does not hold it"
            )
        self.holder = None
        self.releases[giver.pipe] = Channel(f"pipe {giver.pipe} to release {self.name}")
        return self.releases[giver.pipe]

    def check_released(self) -> None:
        if self.holder:
            self._misused([self.holder], "is still held when the kernel ends")

    def _misused(self, parties: list[CoreParty], how: str) -> None:
        self.core.journal.add("flag-misuse", parties, f"{self.name} {how}", _PAIR_UP)


def _buffer_id(core: Core, number: int) -> BufferId:
    if (BufferId, number) not in core.state:
        core.state[BufferId, number] = BufferId(core, number)
    found: BufferId = core.state[BufferId, number]
    return found


def _follow(releases: list[Channel], pipe: Pipe) -> Channel | None:
    """The tokens stay, since later gets on other pipes follow the same releases."""
    for release in releases:
        if not release.tokens:
            return release
        pipe.learn(release.tokens[0])
    return None


@acts("pto.get_buf", "pto.get_buf_dyn")
def get_buf(op: Op, target: Target) -> Function:
    pipe, fixed = user_of(op), op.attr("buf_id")

    def run(core: Core, number: int = fixed) -> Waiting:
        releases = _buffer_id(core, number).get(CoreParty(op, core, pipe, core.scalar.trips, "takes it"))
        if op.attr("mode") == _NEVER_STALLS:
            return
        if pipe != "S":
            core.pipes[pipe].submit(op, partial(_follow, releases))
            return
        while blocker := _follow(releases, core.scalar):
            yield Wait(blocker, op)

    return run


@acts("pto.rls_buf", "pto.rls_buf_dyn")
def rls_buf(op: Op, target: Target) -> Function:
    pipe, fixed = user_of(op), op.attr("buf_id")

    def run(core: Core, number: int = fixed) -> None:
        release = _buffer_id(core, number).release(CoreParty(op, core, pipe, core.scalar.trips, "releases it"))
        core.pipes[pipe].send(op, release)

    return run
