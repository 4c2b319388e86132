"""`Board`: the host's side of one or more devices, each with its own queue of work."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ptokit.analysis.findings import Report
from ptokit.board.arguments import Runtime, bind
from ptokit.board.channel import Token
from ptokit.board.clock import Clock
from ptokit.board.hangs import report_deadlock
from ptokit.board.history import History
from ptokit.board.launch import Launch, find_entries
from ptokit.board.machine import DEFAULT_MAX_STEPS, Machine
from ptokit.board.memory import GlobalMemory

if TYPE_CHECKING:
    from ptokit.board.core import Waiting
    from ptokit.board.numeric import Array
    from ptokit.program import Program

MAX_RANKS = 64
_HOST = -1
Command = Callable[[Machine, Token], "Waiting"]  # given a token for what came before, returns one for itself


class Board:
    """Several kernels on several virtual devices. Nothing runs until `run`."""

    def __init__(self, ranks: int = 1, *, max_steps: int = DEFAULT_MAX_STEPS, seed: int | None = None) -> None:
        if isinstance(ranks, bool) or not isinstance(ranks, int) or not 1 <= ranks <= MAX_RANKS:
            raise ValueError(f"ranks must be from 1 to {MAX_RANKS}, not {ranks!r}")
        self.ranks = ranks
        self._max_steps, self._seed = max_steps, seed
        self._gm = GlobalMemory()
        self._phases: list[list[list[Command]]] = []  # between barriers, each rank's queue
        self.barrier()

    def launch(
        self,
        program: Program,
        *arguments: Any,
        rank: int = 0,
        entry: str | Sequence[str] | None = None,
        blocks: int = 1,
    ) -> None:
        """Queue a kernel on one rank."""
        entries = find_entries(program._translation, entry)
        launch = Launch(program._translation, entries, self._checked(rank), blocks)
        values = bind(entries, arguments, self._address_of)
        self._phases[-1][rank].append(lambda machine, start: launch.run(machine, values, start))

    def barrier(self) -> None:
        """Every rank finishes what is queued so far before any goes on."""
        self._phases.append([[] for _ in range(self.ranks)])

    def run(self) -> Report:
        """Work through the queues, each rank at its own pace. They are empty afterwards; memory persists."""
        phases, self._phases = self._phases, []
        self.barrier()
        machine = Machine(self.ranks, self._gm, self._max_steps, self._seed)
        time = 0
        with np.errstate(
            over="call", invalid="call", divide="call", call=lambda *_: setattr(machine, "overflowed", True)
        ):
            for queues in phases:
                for memory in self._gm.buffers.values():
                    memory.history = History()  # all of it is ordered before what follows
                for queue in queues:
                    machine.spawn(_work_through(queue, machine, Token(Clock(_HOST), time)))
                finished = machine.run()
                time = max(
                    (max(p.free, p.done) for core in machine.cores.values() for p in core.pipes.values()),
                    default=0,
                )
                if not finished:
                    if not machine.halted:
                        report_deadlock(machine)
                    break
        return Report(list(machine.journal.findings.values()), time)

    def _checked(self, rank: int) -> int:
        if not isinstance(rank, int | np.integer) or not 0 <= rank < self.ranks:
            raise ValueError(f"rank must be from 0 to {self.ranks - 1}, not {rank!r}")
        return int(rank)

    def _address_of(self, array: Array | Runtime, name: str) -> int:
        if isinstance(array, Runtime):
            raise ValueError("is COMM_CONTEXT, but this board has no windows")
        start = array.ctypes.data
        for memory in self._gm.buffers.values():
            offset = start - memory.data.ctypes.data
            if array.size and 0 <= offset <= memory.data.size - array.nbytes:
                return memory.address + offset
            if array.size and -array.nbytes < offset < memory.data.size:
                raise ValueError(f"partly overlaps {memory.name}; pass the larger array first, or a copy")
        return self._gm.add(name, array, len(self._gm.buffers) + 1).address


def _work_through(queue: list[Command], machine: Machine, token: Token) -> Waiting:
    for command in queue:
        token = yield from command(machine, token)
