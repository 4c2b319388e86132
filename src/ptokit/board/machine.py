"""The scheduler: it runs whatever can run, and stops when nothing can, or when only endless loops are left."""

from __future__ import annotations

from collections import deque
from random import Random
from time import monotonic
from typing import TYPE_CHECKING

from ptokit.board.budget import Meter
from ptokit.board.core import Core, Pipe, Wait, Waiting
from ptokit.board.journal import Journal
from ptokit.board.observer import OBSERVERS
from ptokit.target import find_target

if TYPE_CHECKING:
    from collections.abc import Callable, Hashable

    from ptokit.board.launch import Launch
    from ptokit.board.memory import GlobalMemory
    from ptokit.board.signals import Signals
    from ptokit.ir.nodes import Op

_LONG_LOOP_STEPS = 2048
_LEADER_SHARE = 4
_PROGRESS_SECONDS = 1.0


class Task:
    """A core's scalar pipe, or with no core, the host thread of one rank."""

    def __init__(self, body: Waiting, core: Core | None) -> None:
        self.body, self.core = body, core
        self.meter = Meter(core) if core else None
        self.wait: Wait | None = None

    @property
    def spent(self) -> int:
        return self.meter.spent if self.meter else 0


class Agent(Core):
    """Something that reads and writes memory but runs no kernel: the host, or a DMA engine."""

    def __init__(self, machine: Machine, number: int, rank: int, kind: str) -> None:
        super().__init__(machine, number, rank, kind, 0)
        self.target = find_target("a3")  # the targets agree on global memory
        self.cluster, self.signals = [self], {}

    def __str__(self) -> str:
        return f"the {self.kind}" + f" of rank {self.rank}" * (self.machine.ranks > 1)


class Machine:
    """`seed` shuffles the order in which cores get to run, which must not change a clean kernel's values."""

    def __init__(self, ranks: int, gm: GlobalMemory, signals: Signals, max_steps: int, seed: int | None) -> None:
        self.ranks, self.gm, self.signals, self.max_steps = ranks, gm, signals, max_steps
        self.random = None if seed is None else Random(seed)
        self.journal = Journal()
        self.observers = OBSERVERS.get()
        self.cores: dict[tuple[int, str, Hashable], Core] = {}
        self.launches: list[Launch] = []  # those before the next barrier that have not finished
        self.tasks: dict[Task, None] = {}  # those that have not finished
        self.ready: deque[Task] = deque()
        self.looping: list[Task] = []  # deep in a long loop; they run when no other task can
        self.woken: deque[Pipe] = deque()
        self.settling = False
        self.halted = False
        self.overflowed = False  # NumPy saw an overflow or an invalid operation
        self.trips = 0
        self.progress: Callable[[], object] | None = None
        self._last_progress = monotonic()

    def core(self, rank: int, kind: str, index: int) -> Core:
        key = rank, kind, index
        if key not in self.cores:
            self.cores[key] = Core(self, len(self.cores), *key)
        return self.cores[key]

    def agent(self, rank: int, kind: str, queue: Hashable = None) -> Pipe:
        """The pipe on which the host or the DMA engine works through one of its queues."""
        key = rank, kind, queue
        if key not in self.cores:
            self.cores[key] = Agent(self, len(self.cores), rank, kind)
        return self.cores[key].pipes["MTE3"]

    def spawn(self, body: Waiting, core: Core | None = None) -> None:
        task = Task(body, core)
        self.tasks[task] = None
        self.ready.append(task)

    def settle(self) -> None:
        """Let the pipes that have been woken work through their queues."""
        if self.settling:
            return
        self.settling = True
        while self.woken:
            self.woken.popleft().resume()
        self.settling = False

    def run(self) -> bool:
        """True if every task finished."""
        suspects = None
        while not self.halted and (self.ready or self.looping):
            if self.ready:
                if self.random:
                    self.ready.rotate(self.random.randrange(len(self.ready)))
                self._advance(self.ready.popleft(), 1)
                continue
            leaders = self._leaders()
            # A loop over its budget gets one more round, in case what it polls for has just been written.
            exhausted = all(task.spent > self.max_steps for task in leaders)
            if exhausted and suspects == len(self.tasks):
                break
            suspects = len(self.tasks) if exhausted else None
            tasks, self.looping = self.looping, []
            for task in tasks:
                hurried = task in leaders and task.spent <= self.max_steps
                self._advance(task, _LEADER_SHARE * len(tasks) if hurried else 1)
        return not self.tasks

    def close(self) -> None:
        """Let go of the arrays. Cores, pipes and tasks form cycles, which last until the collector next runs."""
        for task in self.tasks:
            task.body.close()
            task.wait = None
        for core in self.cores.values():
            core.close()
        self.observers, self.progress = (), None
        del self.gm, self.signals

    def _leaders(self) -> set[Task]:
        """The task that has got furthest in each loop. It is hurried, so many spinners cost as one."""
        leaders: dict[Op, Task] = {}
        for task in sorted(self.looping, key=lambda task: task.spent):
            assert task.meter
            leaders[task.meter.loop] = task
        return set(leaders.values())

    def _advance(self, task: Task, slices: int) -> None:
        for _ in range(slices):
            if self.progress and monotonic() - self._last_progress > _PROGRESS_SECONDS:
                self.progress()
                self._last_progress = monotonic()
            try:
                task.wait = next(task.body)
            except StopIteration:
                del self.tasks[task]
            if task.wait and task in self.tasks:
                task.wait.channel.waiters.append(lambda: self.ready.append(task))
            self.settle()
            if task.wait or task not in self.tasks or self.halted:
                return
            if task.meter:
                self.trips += task.meter.charge()
            if task.spent <= min(_LONG_LOOP_STEPS, self.max_steps):
                self.ready.append(task)
                return
            if task.spent > self.max_steps:
                break
        self.looping.append(task)
