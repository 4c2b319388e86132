"""Cross-core flags in each mode, and `syncall`."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from ptokit.board.core import Core, Pipe, Wait, Waiting
from ptokit.board.counters import TOO_FEW, Counter, Gathering
from ptokit.board.journal import Fault, Party
from ptokit.board.meaning import Function, acts
from ptokit.board.memory import View
from ptokit.board.rounds import hard_round, soft_round
from ptokit.ir.types import I32
from ptokit.ops.families.crosscore import ALL_OF_KIND, CUBE_AND_VECTORS, ONE_TO_ONE, VECTOR_PAIR, mode_of, stalled_pipe
from ptokit.ops.families.flags import pipe_of
from ptokit.target import CROSS_CORE_IDS, PIPES, VECTORS_PER_CUBE

if TYPE_CHECKING:
    from ptokit.ir.nodes import Op
    from ptokit.target import Target

_KINDS = {"aiv_only": ("vector",), "aic_only": ("cube",), "mix": ("cube", "vector")}

acts("pto.set_ffts")(lambda op, target: lambda core, ffts: None)


def _partners(core: Core, mode: int, event: int) -> list[Core]:
    """The cores that this one's set reaches, which are also those whose sets its wait needs."""
    if mode == ALL_OF_KIND:
        return [other for other in core.launch.cores if other.kind == core.kind]
    if mode == VECTOR_PAIR:
        if core.kind == "cube":
            raise Fault("flag-misuse", "mode 1 joins two vector cores, and this is a cube core", "use mode 0 or 2")
        pair = core.index // VECTORS_PER_CUBE
        return [c for c in core.launch.cores if c.kind == "vector" and c.index // VECTORS_PER_CUBE == pair]
    others = [other for other in core.cluster if other.kind != core.kind]
    if mode == ONE_TO_ONE and core.kind == "cube":
        return [other for other in others if other.subblock == event // CROSS_CORE_IDS]
    return others


def _counter(core: Core, mode: int, event: int) -> Counter:
    key = Counter, mode == ONE_TO_ONE, event
    if key not in core.state:
        kind = "intra-block" if mode == ONE_TO_ONE else "cross-core"
        core.state[key] = Counter(f"{kind} flag {event} of {core}", core)
    counter: Counter = core.state[key]
    return counter


def _gathering(receiver: Core, mode: int, event: int) -> Gathering:
    """In modes 0 and 1 a group of cores shares one; otherwise each receiver has its own."""
    senders = _partners(receiver, mode, event)
    state = senders[0].state if mode in (ALL_OF_KIND, VECTOR_PAIR) else receiver.state
    if (Gathering, mode, event) not in state:
        lacking = len(senders) < (VECTORS_PER_CUBE if mode == VECTOR_PAIR else 1)
        cause = f"{TOO_FEW}: a flag in mode {mode} needs a set from a partner of {receiver}, and none was launched"
        fix = "launch blocks in pairs" if mode == VECTOR_PAIR else "launch a cube and a vector function together"
        state[Gathering, mode, event] = Gathering(senders, (cause, fix) if lacking else None)
    gathering: Gathering = state[Gathering, mode, event]
    return gathering


def _event(op: Op, core: Core, mode: int, given: int | None) -> int:
    """The hardware drops an id's high bits. A cube core has one-to-one ids for each of its vector cores."""
    count = CROSS_CORE_IDS * (VECTORS_PER_CUBE if mode == ONE_TO_ONE and core.kind == "cube" else 1)
    return int(op.attr("event_id") if given is None else given) % count


def _deliver(setter: Party, mode: int, event: int, receivers: list[Core], pipe: Pipe) -> None:
    core, token = setter.core, pipe.token()
    if mode == ONE_TO_ONE:
        event = event % CROSS_CORE_IDS + CROSS_CORE_IDS * core.subblock
    for group in [[receiver] for receiver in receivers] if mode >= CUBE_AND_VECTORS else [receivers]:
        if gathered := _gathering(group[0], mode, event).send(core, token):
            for receiver in group:
                _counter(receiver, mode, event).raise_(gathered, setter, mode)


@acts("pto.sync.set", "pto.set_cross_block", "pto.set_intra_block")
def set_counter(op: Op, target: Target) -> Function:
    mode, pipe = mode_of(op, target), pipe_of(op, "pipe")

    def run(core: Core, given: int | None) -> None:
        if pipe in ("S", "ALL"):
            raise Fault("flag-misuse", f"PIPE_{pipe} cannot send a cross-core flag", "name the data's pipe")
        event = _event(op, core, mode, given)
        setter = Party(op, core, pipe, core.scalar.trips, "sets it")
        _counter(core, mode, event).own_mode = mode
        core.announce(op, pipe)
        core.pipes[pipe].submit(op, partial(_deliver, setter, mode, event, _partners(core, mode, event)))

    return run


@acts("pto.sync.wait", "pto.wait_cross_block", "pto.wait_intra_block")
def wait_counter(op: Op, target: Target) -> Function:
    mode, pipe = mode_of(op, target), stalled_pipe(op, target)

    def run(core: Core, given: int | None) -> Waiting:
        event = _event(op, core, mode, given)
        counter = _counter(core, mode, event)
        # The hardware's wait has no mode, so it is often left unsaid; the core's own set then tells it.
        counter.source = _gathering(core, mode if counter.own_mode is None else counter.own_mode, event)
        if pipe != "S":
            core.pipes[pipe].submit(op, counter.lower)
            return
        while counter.lower(core.scalar):
            yield Wait(counter, op)

    return run


@acts("pto.syncall")
def syncall(op: Op, target: Target) -> Function:
    kinds = _KINDS[op.attr("core_type")]

    def run(core: Core, workspace: int | View | None, used: int | None) -> Waiting:
        yield from core.drain(op, PIPES)
        if core.kind not in kinds:
            return
        if workspace is None:
            yield from hard_round(core, kinds).meet(core, op)
        else:
            word = core.gm.word(workspace.address if isinstance(workspace, View) else workspace, I32)
            yield from soft_round(core, op, kinds, word, used or 0).meet(core, op)

    return run
