"""Transfers on the DMA engine. The bytes move at once, but nothing is ordered after them until their event is."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ptokit.analysis.findings import VECTOR_EXCEPTION
from ptokit.board.journal import DMA_ENGINE, Fault, Party
from ptokit.board.meaning import Function, acts
from ptokit.board.site import report
from ptokit.board.work import Work
from ptokit.ops.families.asynchronous import OWN_BLOCK, is_synchronous
from ptokit.ops.steps import Use
from ptokit.target import PIPES

if TYPE_CHECKING:
    from ptokit.board.channel import Token
    from ptokit.board.core import Core, Pipe, Waiting
    from ptokit.board.memory import Tile, View
    from ptokit.board.window import Window
    from ptokit.ir.nodes import Op
    from ptokit.target import Target

_CHANNELS = 48
_WORKSPACE_BYTES = 16 * 1024 + _CHANNELS * 512  # the queues' contexts, then each channel group's flags
_SOURCE, _DESTINATION = Use("src"), Use("dst")


class Session:
    """`problem` says why it is not valid, and how to mend that. A prefetch context is a session with no scratch."""

    def __init__(self, core: Core, op: Op, workspace: int, scratch: Window | None) -> None:
        self.built = core.scalar.party(op, "builds the session")
        self.workspace, self.scratch = workspace, scratch
        queues = op.attr("queue_num") or 1
        group = core.block if op.attr("channel_group_idx") in (None, OWN_BLOCK) else op.attr("channel_group_idx")
        self.problem = _workspace_problem(core, workspace, _WORKSPACE_BYTES if scratch is None else 1)
        if not self.problem and group >= _CHANNELS // queues:
            self.problem = (
                f"channel group {group}, with {queues} queues in each, is past the engine's {_CHANNELS} channels",
                "lower queue_num, or give a smaller channel_group_idx (by default it is the block's index)",
            )

    def engine(self) -> Pipe:
        core = self.built.core
        return core.machine.agent(core.rank, DMA_ENGINE, (core, self.built.op))

    def scratch_writes(self) -> list[tuple[Use, Window]]:
        return [(Use("session", mode="scratch"), self.scratch)] if self.scratch else []


class Event(NamedTuple):
    """`token` proves this transfer and the earlier ones of its session. With no `issued`, the handle is 0."""

    token: Token | None = None
    session: Session | None = None
    issued: Party | None = None


def _workspace_problem(core: Core, address: int, wanted: int) -> tuple[str, str] | None:
    fix = f"pass the workspace that the host has set up for the DMA engine, which has {_WORKSPACE_BYTES} bytes"
    if not address:
        return "its workspace is a null pointer", fix
    try:
        memory = core.gm.find(address)
    except Fault:
        return f"its workspace, at {address:#x}, is in no buffer", fix
    room = memory.address + memory.data.size - address if address >= memory.address else 0
    return (f"its workspace has only {max(room, 0)} bytes of {memory.name}", fix) if room < wanted else None


def _usable(core: Core, op: Op, session: Session, **views: View) -> bool:
    """Reports the first condition that fails."""
    if session.problem:
        why, fix = session.problem
        parties = [core.scalar.party(op, "uses the session"), session.built]
        core.journal.add("invalid-async", parties, f"there is no valid session: {why}", fix, VECTOR_EXCEPTION)
        return False
    for role, view in views.items():
        *_, length = view.shape
        if view.strides != (length,) * (len(view.shape) - 1) + (1,):
            core.journal.add(
                "invalid-async",
                [core.scalar.party(op, f"takes {op[role]}")],
                f"{role} is not flat and contiguous: it has the sizes {list(view.shape)} and the strides "
                f"{list(view.strides)}, so nothing is moved and the event's handle is 0",
                "use a view of one dimension with the stride 1; pto.comm.tput and pto.comm.tget take strided ones",
            )
            return False
    return True


@acts("pto.comm.build_async_session")
def build_session(op: Op, target: Target) -> Function:
    (use,) = op.decl.steps(op, target)[0].writes

    def run(core: Core, scratch: Tile, workspace: int) -> Session:
        window = scratch.at.window(*scratch.at.type.shape)
        core.scalar.submit(op, Work(op, "S", [], [(use, window)], None))
        core.scalar.barrier()
        return Session(core, op, workspace, window)

    return run


@acts("pto.comm.tput_async", "pto.comm.tget_async")
def transfer(op: Op, target: Target) -> Function:
    def through_scratch(core: Core, session: Session, source: Window, store: Work) -> Waiting:
        yield from core.unblocked(op, ("MTE2", "MTE3"))
        loader, storer = core.pipes["MTE2"], core.pipes["MTE3"]
        loader.submit(op, Work(op, "MTE2", [(_SOURCE, source)], session.scratch_writes(), None))
        storer.learn(loader.token())
        storer.submit(op, store)
        loader.learn(storer.token())
        return Event(storer.token())

    def on_engine(core: Core, session: Session, source: Window, store: Work) -> Waiting:
        yield from core.drain(op, PIPES)
        engine = session.engine()
        engine.learn(core.scalar.token())
        engine.trips = core.scalar.trips
        Work(op, "MTE3", [(_SOURCE, source)], [], None)(engine)
        engine.barrier()
        store(engine)
        engine.barrier()
        return Event(engine.token(), session, core.scalar.party(op, "starts the transfer"))

    def run(core: Core, dst: View, src: View, session: Session) -> Waiting:
        if not _usable(core, op, session, src=src, dst=dst):
            return Event()
        try:
            source, destination = (core.gm.window(view, *src.valid) for view in (src, dst))
        except Fault as fault:
            report(core, op, fault)
            return Event()
        store = Work(op, "MTE3", [], [(_DESTINATION, destination)], lambda: destination.store(np.copy(source.load())))
        return (yield from (through_scratch if is_synchronous(op, target) else on_engine)(core, session, source, store))

    return run


@acts("pto.comm.wait_async_event", "pto.comm.test_async_event")
def complete(op: Op, target: Target) -> Function:
    is_test = op.name == "pto.comm.test_async_event"

    def run(core: Core, event: Event, session: Session) -> int:
        if event.issued and event.session:
            if session is not event.session:
                parties = [core.scalar.party(op, f"is given {op['session']}"), event.issued, event.session.built]
                headline = "there is no valid session: the event belongs to another one"
                core.journal.add("invalid-async", parties, headline, "pass the session that started the transfer")
                return 0
            # The first test of a transfer that nothing has waited for says no, so a kernel must look at the answer.
            settled = core.state.get((Event, session), -1)
            assert event.token
            core.state[Event, session] = max(settled, event.token.time)
            if is_test and settled < event.token.time:
                return 0
        if event.token:
            core.scalar.learn(event.token)
        return 1

    return run


@acts("pto.make_prefetch_async_context")
def make_context(op: Op, target: Target) -> Function:
    return lambda core, workspace: Session(core, op, workspace, None)


@acts("pto.get_prefetch_async_session")
def session_of_context(op: Op, target: Target) -> Function:
    return lambda core, context: context


@acts("pto.tprefetch_async")
def prefetch(op: Op, target: Target) -> Function:
    """It only warms a cache, so it races with nothing. With a null workspace the library skips it."""

    def run(core: Core, src: View, context: Session) -> Event:
        if context.workspace and _usable(core, op, context, src=src):
            try:
                core.gm.window(src, *src.valid)
            except Fault as fault:
                report(core, op, fault)
        return Event()

    return run
