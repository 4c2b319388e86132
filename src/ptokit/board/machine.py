"""The scheduler: it runs whatever can run, and calls it a deadlock when nothing can and work is left."""

from __future__ import annotations

from collections import deque
from random import Random
from typing import TYPE_CHECKING

from ptokit.board.core import Core, Pipe, Wait, Waiting
from ptokit.board.hangs import report_endless_loop
from ptokit.board.journal import Journal

if TYPE_CHECKING:
    from ptokit.board.memory import GlobalMemory

DEFAULT_MAX_STEPS = 5_000_000


class Task:
    """A core's scalar pipe, or with no core, the host thread of one rank."""

    def __init__(self, body: Waiting, core: Core | None) -> None:
        self.body, self.core = body, core
        self.wait: Wait | None = None


class Machine:
    """`seed` shuffles the order in which cores get to run, which must not change a clean kernel's values."""

    def __init__(self, ranks: int, gm: GlobalMemory, max_steps: int, seed: int | None) -> None:
        self.ranks, self.gm, self.max_steps = ranks, gm, max_steps
        self.random = None if seed is None else Random(seed)
        self.journal = Journal()
        self.cores: dict[tuple[int, str, int], Core] = {}
        self.tasks: dict[Task, None] = {}  # those that have not finished
        self.ready: deque[Task] = deque()
        self.woken: deque[Pipe] = deque()
        self.settling = False
        self.halted = False
        self.overflowed = False  # NumPy saw an overflow or an invalid operation

    def core(self, rank: int, kind: str, index: int) -> Core:
        key = rank, kind, index
        if key not in self.cores:
            self.cores[key] = Core(self, len(self.cores), *key)
        return self.cores[key]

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
        while self.ready and not self.halted:
            if self.random:
                self.ready.rotate(self.random.randrange(len(self.ready)))
            self._advance(self.ready.popleft())
            self.settle()
        return not self.tasks

    def _advance(self, task: Task) -> None:
        try:
            task.wait = next(task.body)
        except StopIteration:
            del self.tasks[task]
            return
        if task.wait:
            task.wait.channel.waiters.append(lambda: self.ready.append(task))
        elif task.core and task.core.steps > self.max_steps:
            report_endless_loop(task.core)
            self.halted = True
        else:
            self.ready.append(task)
