"""`Board`: the host's side of one or more devices, each with its own queue of work."""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ptokit.analysis.findings import Report
from ptokit.board.arguments import bind, check_array, checked_integer
from ptokit.board.budget import DEFAULT_MAX_STEPS
from ptokit.board.buffers import MAX_ARRAY_BYTES, MAX_RANKS, Buffers
from ptokit.board.channel import Token
from ptokit.board.clock import NO_CORE, Clock
from ptokit.board.fill import Fill
from ptokit.board.hangs import report_hang
from ptokit.board.history import History
from ptokit.board.launch import Launch, find_entries
from ptokit.board.machine import Machine
from ptokit.board.signals import Signals

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    from ptokit.board.core import Waiting
    from ptokit.board.numeric import Array
    from ptokit.program import Program

Command = Callable[[Machine, Token], "Waiting"]  # given a token for what came before, returns one for itself
_YOUNG_OBJECTS = 50_000


class _Phase:
    """What lies between two barriers."""

    def __init__(self, ranks: int) -> None:
        self.queues: list[list[Command]] = [[] for _ in range(ranks)]
        self.launches: list[Launch] = []


class Board:
    """Several kernels on up to 64 virtual devices. Nothing runs until `run`, and a refused call changes nothing.

    A loop that takes more than `max_steps` steps is reported as a hang. `seed` shuffles the order in which
    the cores get to run.
    """

    def __init__(self, ranks: int = 1, *, max_steps: int = DEFAULT_MAX_STEPS, seed: int | None = None) -> None:
        self.ranks = checked_integer("ranks", ranks, 1, MAX_RANKS)
        self._max_steps = checked_integer("max_steps", max_steps, 1, 1 << 62)
        self._seed = None if seed is None else checked_integer("seed", seed, 0, 1 << 64)
        self._buffers = Buffers(self.ranks)
        self._signals = Signals()
        self._phases = [_Phase(self.ranks)]

    def window(self, shape: int | Sequence[int], dtype: DTypeLike) -> tuple[Array, ...]:
        """An array of zeros for each rank, all at one offset from the bases that `COMM_CONTEXT` lists."""
        if (size := np.broadcast_to(np.zeros((), dtype), shape).nbytes) > MAX_ARRAY_BYTES:
            raise ValueError(f"a window may have at most {MAX_ARRAY_BYTES >> 30} GiB, not {size} bytes")
        arrays = tuple(_usable("a window", np.zeros(shape, dtype)) for _ in range(self.ranks))
        self._buffers.window(arrays)
        return arrays

    def launch(
        self,
        program: Program,
        *arguments: Any,
        rank: int = 0,
        entry: str | Sequence[str] | None = None,
        blocks: int = 1,
    ) -> None:
        """Queue a kernel on one rank, with at most one block for each core of the chip."""
        rank = checked_integer("rank", rank, 0, self.ranks - 1)
        if not hasattr(type(program), "_translation"):
            raise TypeError(f"launch needs a Program from ptokit.compile or ptokit.load, not {type(program).__name__}")
        entries = find_entries(program._translation, entry)
        launch = Launch(program._translation, entries, rank, blocks)
        self._phases[-1].queues[rank].append(partial(launch.run, bind(entries, arguments, self._buffers, rank)))
        self._phases[-1].launches.append(launch)

    def fill(self, array: Array, value: float, rank: int = 0) -> None:
        """Queue, on one rank, the setting of every element of `array` to `value`."""
        rank = checked_integer("rank", rank, 0, self.ranks - 1)
        array = _usable("fill", array)
        fill = Fill(array, value, rank)
        (address,) = self._buffers.place([("the filled array", array)], rank)
        self._phases[-1].queues[rank].append(partial(fill.run, array, address))

    def barrier(self) -> None:
        """Every rank finishes what is queued so far before any goes on."""
        self._phases.append(_Phase(self.ranks))

    def run(self, progress: Callable[[int, int, int], object] | None = None) -> Report:
        """Work through the queues, each rank at its own pace. They are empty afterwards; memory persists.

        About once a second, `progress` gets the launches finished, the launches in all, and the loop trips so far.
        """
        phases, self._phases = self._phases, [_Phase(self.ranks)]
        machine = Machine(self.ranks, self._buffers.gm, self._signals, self._max_steps, self._seed)
        total, begun, time = sum(len(phase.launches) for phase in phases), 0, 0
        if progress:
            machine.progress = lambda: progress(begun - len(machine.launches), total, machine.trips)
        overflows = np.errstate(
            over="call", invalid="call", divide="call", call=lambda *_: setattr(machine, "overflowed", True)
        )
        with closing(machine), overflows, _rare_collections():
            for phase in phases:
                begun += len(phase.launches)
                machine.launches = phase.launches
                for queue in phase.queues:
                    machine.spawn(_work_through(queue, machine, Token(Clock(NO_CORE), time)))
                try:
                    finished = machine.run()
                    if not (finished or machine.halted):
                        report_hang(machine)
                finally:
                    self._forget_order()
                time = max((max(p.free, p.done) for c in machine.cores.values() for p in c.pipes.values()), default=0)
                if not finished:
                    break
            for observer in machine.observers:
                observer.finished(machine, time)
        return Report(list(machine.journal.findings.values()), time)

    def _forget_order(self) -> None:
        """All that has happened is ordered before whatever follows."""
        for memory in self._buffers.gm.buffers.values():
            memory.history = History()
            memory.watchers.waiters.clear()
        self._signals.pass_barrier()


@contextmanager
def _rare_collections() -> Iterator[None]:
    """A run's history only grows, so at Python's usual rate the collector would mostly walk through it in vain."""
    usual = gc.get_threshold()
    if not 0 < usual[0] < _YOUNG_OBJECTS:  # off, or raised already, perhaps by a run in another thread
        yield
        return
    gc.set_threshold(_YOUNG_OBJECTS)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def _usable(what: str, array: Any) -> Array:
    try:
        return check_array(array)
    except (TypeError, ValueError) as problem:
        raise type(problem)(f"{what} {problem}") from None


def _work_through(queue: list[Command], machine: Machine, token: Token) -> Waiting:
    for command in queue:
        token = yield from command(machine, token)
