"""Says why a run cannot go on."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ptokit.board.journal import Party

if TYPE_CHECKING:
    from ptokit.board.core import Core
    from ptokit.board.machine import Machine

_MAX_PARTIES = 8


def report_deadlock(machine: Machine) -> None:
    parties = []
    for task in machine.tasks:
        if core := task.core:
            blocked = [pipe for pipe in core.pipes.values() if pipe.queue and pipe.blocker]
            parties += [p.party(p.queue[0].op, f"waits for {p.blocker.name}") for p in blocked if p.blocker]
            if task.wait and not any(task.wait.channel is pipe.emptied for pipe in blocked):
                parties.append(core.scalar.party(task.wait.op, f"waits for {task.wait.channel.name}"))
    machine.journal.add("deadlock", parties[:_MAX_PARTIES], "nothing can run, and work is left")


def report_endless_loop(core: Core) -> None:
    trips = core.scalar.trips
    assert trips is not None
    core.journal.add(
        "deadlock",
        [Party(trips[0], core, "S", trips, "is still running")],
        f"a core used up the step budget of {core.machine.max_steps} loop trips",
        "give the loop a way to end, or raise max_steps if it really is that long",
    )
