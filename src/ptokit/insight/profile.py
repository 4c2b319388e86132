"""Where the modelled cycles go: how busy each pipe is, and which waits keep it from its work.

It keeps sums by op, by pipe and by task, so its memory does not grow with the trips of a loop.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from ptokit.board.machine.observer import Observer, observing
from ptokit.board.order.clock import SCALAR
from ptokit.insight.wording import columns, mention
from ptokit.target import PIPES
from ptokit.text import counted

if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

    from ptokit.board.machine.core import Core, Pipe
    from ptokit.board.machine.core_pool import PhysicalCore, PhysicalPipe
    from ptokit.board.machine.observer import RunningStep
    from ptokit.board.machine.scheduler import Machine
    from ptokit.board.machine.tasks import Task
    from ptokit.board.order.channel import Token
    from ptokit.ir.nodes import Op

_MAX_WAITS = _MAX_TASKS = 8
_LEAST_SHARE = 0.001


@dataclass(frozen=True)
class PipeUse:
    """One pipe of all the cores of one kind. `utilisation` is the mean share of the run for which it is busy."""

    core: str
    pipe: str
    cores: int
    ops: int
    busy: int
    utilisation: float
    heaviest: str


@dataclass(frozen=True)
class Delay:
    """A wait, and the cycles for which it left a pipe idle that had more work to come. `share` is of the run."""

    core: str
    pipe: str
    wait: str
    awaited: str
    cycles: int
    share: float
    on_busiest: bool


@dataclass(frozen=True)
class TaskSpan:
    """A task of a graph, from the start of its first block to the end of its last, and the cores that it had."""

    task: str
    rank: int
    cores: str
    start: int
    cycles: int


@dataclass(frozen=True)
class Profile:
    """Where the cycles of a run went.

    `waits` starts with those of each kind of core's busiest pipe, since only they keep a run from its bound.
    `tasks` has the longest tasks of a graph.
    """

    cycles: int
    pipes: list[PipeUse]
    waits: list[Delay]
    tasks: list[TaskSpan]

    @property
    def busiest(self) -> PipeUse:
        return max(self.pipes, key=lambda use: use.utilisation)

    def utilisation(self, pipe: str, core: str | None = None) -> float:
        """From 0 to 1. With no `core` ("cube" or "vector"), of the kind that uses this pipe more."""
        return max((u.utilisation for u in self.pipes if u.pipe == pipe and core in (None, u.core)), default=0.0)

    def json(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        pipes = [
            (f"{u.core} x{u.cores}", u.pipe, f"{u.utilisation:.1%}", (f"{u.ops:,}" if u.ops else ""), u.heaviest)
            for u in self.pipes
        ]
        bound = f", in which the busiest pipe is {self.busiest.core} {self.busiest.pipe}" if self.pipes else ""
        lines = [f"profile of {counted(self.cycles, 'modelled cycle')}{bound}:"]
        lines += columns([("cores", "pipe", "busy", "ops", "most of it in"), *pipes], numeric=(2, 3))
        waits = [
            (
                f"{w.core} {w.pipe}*" if w.on_busiest else f"{w.core} {w.pipe}",
                f"{w.share:.1%}",
                f"{w.wait}, for {w.awaited}" if w.awaited else w.wait,
            )
            for w in self.waits
        ]
        if waits:
            lines.append("the waits that cost most (* marks the busiest pipe of its core):")
            lines += columns([("pipe", "idle", "wait"), *waits], numeric=(1,))
        if self.tasks:
            tasks = [(t.task, str(t.rank), f"{t.start:,}", f"{t.cycles:,}", t.cores) for t in self.tasks]
            lines.append("the longest tasks:")
            lines += columns([("task", "rank", "start", "cycles", "cores"), *tasks], numeric=(1, 2, 3))
        return "\n".join(lines)


class _Idling(NamedTuple):
    """A wait, and the op that it was for."""

    op: Op
    cause: Op | None
    elsewhere: str  # the kind of core that ran `cause`, if it is not this core


class _PipeAccount:
    """The sums of one pipe's time, up to `end`. `pending` waits cost nothing unless work follows."""

    def __init__(self) -> None:
        self.end = self.stalled = self.ops = 0
        self.busy: Counter[Op] = Counter()
        self.delays: Counter[_Idling] = Counter()
        self.pending: Counter[_Idling] = Counter()
        self.latest: tuple[_Idling, int] | None = None


class Profiler(Observer):
    """The observer that makes a `Profile`. Several runs count as one after another."""

    def __init__(self) -> None:
        self.cycles = 0
        self.tracks: defaultdict[PhysicalPipe, _PipeAccount] = defaultdict(_PipeAccount)
        self.tasks: dict[Task, tuple[int, int, set[PhysicalCore]]] = {}  # start, end, cores

    def worked(self, pipe: Pipe, step: RunningStep, scalars: Mapping[str, Any]) -> None:
        track = self.tracks[pipe.physical]
        self._catch_up(pipe, track, pipe.free - step.busy)
        track.end = pipe.free
        track.ops += 1
        track.busy[step.op] += step.busy
        if track.pending:
            track.delays.update(track.pending)
            track.pending.clear()

    def waiting(self, pipe: Pipe, op: Op | None, token: Token) -> None:
        if token.time <= pipe.free:
            return
        track, cause = self.tracks[pipe.physical], token.cause
        self._catch_up(pipe, track, pipe.free)
        track.end = token.time
        track.stalled += token.time - pipe.free
        if op:
            elsewhere = cause.pipe.core.kind if cause and cause.pipe.core is not pipe.core else ""
            stall = _Idling(op, cause.op if cause else None, elsewhere)
            track.pending[stall] += token.time - pipe.free
            track.latest = stall, token.time

    def _catch_up(self, pipe: Pipe, track: _PipeAccount, now: int) -> None:
        """A pipe that was idle without waiting had not been given its op: a wait of the scalar pipe may be why."""
        if now > track.end and pipe.lane != SCALAR and (latest := self.tracks[pipe.core.scalar.physical].latest):
            stall, end = latest
            if track.end < end <= now:
                track.pending[stall] += end - track.end

    def vacated(self, core: Core, start: int) -> None:
        if core.physical and core.task.label:
            start, end = self.cycles + start, self.cycles + core.time
            first, last, cores = self.tasks.get(core.task, (start, end, set()))
            self.tasks[core.task] = min(first, start), max(last, end), cores | {core.physical}

    def finished(self, machine: Machine, cycles: int) -> None:
        self.cycles += cycles
        for core in machine.cores:
            self.tracks.setdefault(core.pipes[SCALAR], _PipeAccount())

    @property
    def profile(self) -> Profile:
        groups: defaultdict[tuple[str, str], list[PhysicalPipe]] = defaultdict(list)
        cores: defaultdict[str, set[tuple[int, int]]] = defaultdict(set)
        for pipe in sorted(self.tracks, key=lambda pipe: (pipe.core.kind, PIPES.index(pipe.name))):
            cores[pipe.core.kind].add((pipe.core.rank, pipe.core.index))
            if self.tracks[pipe].ops or (pipe.lane == SCALAR and pipe.core.free_at):
                groups[pipe.core.kind, pipe.name].append(pipe)
        uses = [self._use(pipes, len(cores[kind])) for (kind, _), pipes in groups.items()]
        waits = []
        for use in uses:
            on_busiest = use is max((u for u in uses if u.core == use.core), key=lambda u: u.busy)
            delays: Counter[_Idling] = sum((self.tracks[p].delays for p in groups[use.core, use.pipe]), Counter())
            for (op, cause, elsewhere), cycles in delays.items():
                awaited = mention(cause) if cause else ""
                if elsewhere:
                    awaited += f" on a {elsewhere} core"
                share = cycles / (use.cores * self.cycles or 1)
                waits.append(Delay(use.core, use.pipe, mention(op), awaited, cycles, share, on_busiest))
        longest = sorted(self.tasks.items(), key=lambda item: item[1][0] - item[1][1])[:_MAX_TASKS]
        tasks = [TaskSpan(t.label, t.rank, _by_kind(had), start, end - start) for t, (start, end, had) in longest]
        return Profile(self.cycles, uses, _worst(waits), tasks)

    def _use(self, pipes: list[PhysicalPipe], cores: int) -> PipeUse:
        tracks = [self.tracks[pipe] for pipe in pipes]
        by_op: Counter[Op] = sum((track.busy for track in tracks), Counter())
        busy, heaviest = by_op.total(), "".join(mention(op) for op, _ in by_op.most_common(1))
        if pipes[0].lane == SCALAR:  # it also issues ops and accesses elements, which is all the time it does not wait
            total = sum(pipe.core.free_at - track.stalled for pipe, track in zip(pipes, tracks))
            busy, heaviest = total, heaviest if 2 * busy > total else "issuing ops and scalar accesses"
        ops, share = sum(track.ops for track in tracks), busy / (cores * self.cycles or 1)
        return PipeUse(pipes[0].core.kind, pipes[0].name, cores, ops, busy, share, heaviest)


def _by_kind(cores: set[PhysicalCore]) -> str:
    return ", ".join(f"{kind} x{count}" for kind, count in sorted(Counter(core.kind for core in cores).items()))


def _worst(waits: list[Delay]) -> list[Delay]:
    """A wait of the scalar pipe idles several others, but is listed once."""
    worst: dict[tuple[str, str, str], Delay] = {}
    for wait in sorted(waits, key=lambda wait: (not wait.on_busiest, -wait.share)):
        if wait.share >= _LEAST_SHARE:
            worst.setdefault((wait.core, wait.wait, wait.awaited), wait)
    return list(worst.values())[:_MAX_WAITS]


def profile(run: Callable[[], object]) -> Profile:
    """The profile of whatever `run` runs on the board, such as `lambda: program.run(x, y)`."""
    profiler = Profiler()
    with observing(profiler):
        run()
    return profiler.profile
