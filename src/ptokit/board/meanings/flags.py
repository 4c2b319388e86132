"""Flags and barriers. A flag is a queue of tokens here; setting one that is still raised is reported."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ptokit.board.fault import Fault
from ptokit.board.issue.registry import Function, acts
from ptokit.board.machine.core import Core, Pipe, Waiting
from ptokit.board.machine.journal import CoreParty
from ptokit.board.order.channel import Channel
from ptokit.board.order.trips import Trips
from ptokit.target import DISPUTED, EVENT_IDS

if TYPE_CHECKING:
    from ptokit.ir.nodes import Op
    from ptokit.target import Target

_FIRST_DISPUTED_ID = 6
_MAX_EXTRA_SETS = 1 << 10  # each keeps a token, so that the misuse is not followed by a deadlock as well


class Flag:
    """One event id between two pipes of a core.

    `balance` is sets less waits, in program order. A new flag enters itself in `core.state`.
    """

    def __init__(self, core: Core, source: str, destination: str, event: int) -> None:
        if not 0 <= event < EVENT_IDS:
            raise Fault("flag-misuse", f"the event id {event} is not between 0 and {EVENT_IDS - 1}")
        self.core = core
        self.channel = Channel(f"flag {event} from {source} to {destination}")
        self.balance = 0
        self.source = source
        self.last_set: tuple[Op, Trips] | None = None
        core.state[source, destination, event] = self
        core.at_exit.append(self.check_lowered)

    def setter(self, op: Op, trips: Trips) -> CoreParty:
        return CoreParty(op, self.core, self.source, trips, "sets it")

    def check_lowered(self) -> None:
        if self.balance > 0 and self.last_set:
            self.core.journal.add(
                "flag-misuse",
                [self.setter(*self.last_set)],
                f"{self.channel.name} is still raised when the kernel ends",
                "wait for it once more before the return",
            )


def _key(op: Op, target: Target) -> tuple[str, str, int]:
    """The pipes and the event id, by which `core.state` holds the flag."""
    assert op.decl.sync
    sync = op.decl.sync(op, target)[0]
    return sync.pipes[0], sync.pipes[1], sync.event if isinstance(sync.event, int) else 0


@acts("pto.set_flag", "pto.set_flag_dyn")
def set_flag(op: Op, target: Target) -> Function:
    source, destination, fixed = _key(op, target)

    def run(core: Core, event: int = fixed) -> None:
        flag = core.state.get((source, destination, event)) or Flag(core, source, destination, event)
        this_set = op, core.scalar.trips
        flag.balance += 1
        if flag.balance > 1 and flag.last_set:
            headline = f"{flag.channel.name} is set twice with no wait between"
            parties = [flag.setter(*this_set), flag.setter(*flag.last_set)]
            core.journal.add("flag-misuse", parties, headline, "wait for it first, or use another id")
            if flag.balance > _MAX_EXTRA_SETS:
                return
        if core.strict and event >= _FIRST_DISPUTED_ID:
            core.journal.add("disputed", [flag.setter(*this_set)], DISPUTED["high-event-id"], "use an id from 0 to 5")
        flag.last_set = this_set
        if source == "S":
            core.cache.settle()
        core.pipes[source].submit(op, flag.channel.send)

    return run


@acts("pto.wait_flag", "pto.wait_flag_dyn")
def wait_flag(op: Op, target: Target) -> Function:
    source, destination, fixed = _key(op, target)

    def lowered(core: Core, event: int) -> Channel:
        flag: Flag = core.state.get((source, destination, event)) or Flag(core, source, destination, event)
        flag.balance -= 1
        return flag.channel

    def on_scalar(core: Core, event: int = fixed) -> Waiting:
        yield from core.receive(op, lowered(core, event))

    def on_other(core: Core, event: int = fixed) -> None:
        core.pipes[destination].submit(op, lowered(core, event).receive)

    return on_scalar if destination == "S" else on_other


@acts("pto.barrier")
def barrier(op: Op, target: Target) -> Function:
    assert op.decl.sync
    sync = op.decl.sync(op, target)[0]

    def drain(core: Core) -> Waiting:
        yield from core.drain(op, sync.pipes)

    return drain if sync.kind == "drain" else lambda core: core.pipes[sync.pipes[0]].submit(op, Pipe.barrier)
