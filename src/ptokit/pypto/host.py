"""The host's side of a program: its arrays, its communication domains, and its calls of chip programs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ptokit.pypto.runtime.arguments import ChipArguments
from ptokit.pypto.runtime.dependences import READING, WRITING, Direction
from ptokit.pypto.runtime.orchestration import Orchestration
from ptokit.pypto.runtime.task_board import TaskBoard

if TYPE_CHECKING:
    from ptokit.board.machine.tasks import Task
    from ptokit.pypto.runtime.chips import Chip
    from ptokit.pypto.runtime.tensors import TaskTensor
    from ptokit.target import Target


class Domain(NamedTuple):
    """For each rank of a communication domain, the addresses of its window and of its context."""

    windows: dict[int, int]
    contexts: dict[int, int]


@dataclass(eq=False)
class _ChipCall:
    """A call of a chip program. `ends` has a task for each call in `awaited` that has submitted all of its own."""

    rank: int
    chip: Chip
    arguments: ChipArguments
    awaited: int
    ends: list[Task] = field(default_factory=list)
    successors: list[_ChipCall] = field(default_factory=list)


class Host:
    """The devices of one run. Place arrays with `board.place`, queue calls, and then call `board.run` once.

    A rank takes its calls in turn. A call also waits for the earlier calls that write a tensor which it reads.
    """

    def __init__(self, target: Target, ranks: int, max_steps: int) -> None:
        self.target, self.board = target, TaskBoard(ranks, max_steps)
        self._last: dict[int, _ChipCall] = {}  # of each rank
        self._writers: dict[int, dict[int, _ChipCall]] = {}  # for each address, the last on each rank

    def domain(self, name: str, ranks: Sequence[int], size: int) -> Domain:
        """Its windows start as zeros."""
        arrays = self.board.window(size, np.uint8)
        windows = {rank: self.board.place(arrays[rank], f"the window {name} of rank {rank}", rank) for rank in ranks}
        return Domain(windows, {rank: self.board.context(rank, ranks) for rank in ranks})

    def call(
        self, chip: Chip, rank: int, tensors: Sequence[tuple[Direction, TaskTensor]], scalars: Sequence[int]
    ) -> None:
        earlier = [self._last[rank]] if rank in self._last else []
        for direction, tensor in tensors:
            if direction in READING:
                earlier += self._writers.get(tensor.address, {}).values()
        awaited = dict.fromkeys(earlier)
        call = self._last[rank] = _ChipCall(rank, chip, ChipArguments([t for _, t in tensors], scalars), len(awaited))
        for other in awaited:
            other.successors.append(call)
        for direction, tensor in tensors:
            if direction in WRITING:
                self._writers.setdefault(tensor.address, {})[rank] = call
        self._start_if_due(call)

    def _start_if_due(self, call: _ChipCall) -> None:
        if len(call.ends) == call.awaited:
            finished = partial(self._finished, call)
            orchestration = Orchestration(self.board, self.target, call.rank, call.chip, call.arguments, finished)
            self.board.call(orchestration.resume, call.rank, after=call.ends)

    def _finished(self, call: _ChipCall, end: Task) -> None:
        for successor in call.successors:
            successor.ends.append(end)
            self._start_if_due(successor)
