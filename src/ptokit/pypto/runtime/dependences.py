"""Which earlier tasks the runtime makes a task wait for, going by the tensors that each declares.

Only writers are registered. So nothing orders a write after a read, and a pure output waits for no earlier writer.
"""

from __future__ import annotations

from bisect import bisect_left, insort
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from typing import TYPE_CHECKING, Literal

from ptokit.pypto.cpp.numbers import BOOL
from ptokit.pypto.cpp.values import Object, Value

if TYPE_CHECKING:
    from ptokit.board.machine.tasks import Task
    from ptokit.pypto.runtime.tensors import TaskTensor

Direction = Literal["input", "output", "inout", "no_dep"]
READING, WRITING = ("input", "inout"), ("output", "inout")
_START = attrgetter("start")


class TaskId(Object):
    """A task of the runtime. An allocation is one too, but is complete at once and so has no `task` on the board."""

    kind = "a task id"

    def __init__(self) -> None:
        self.task: Task | None = None
        self.consumers: list[TaskId] = []

    def call(self, method: str, arguments: Sequence[Value]) -> Value:
        if method == "is_valid" and not arguments:
            return BOOL.of(self is not NO_TASK)
        return super().call(method, arguments)


NO_TASK = TaskId()


class WriterMap:
    """The registered writers of each view, during one call of a chip program."""

    def __init__(self) -> None:
        self._writers: dict[TaskTensor, list[TaskId]] = {}
        # For each buffer's address, its views in the order of their starts. Those of like length are kept together,
        # so that a search knows how far back one may start.
        self._views: dict[int, dict[int, list[TaskTensor]]] = {}

    def producers(self, tensor: TaskTensor) -> list[TaskId]:
        """The tensor's owner and the writers that overlap it. The orchestration's own accesses wait for these."""
        found = [tensor.owner] if tensor.owner else []
        return found + [writer for view, _ in self._overlapping(tensor) for writer in self._writers[view]]

    def submit(self, task: TaskId, tensors: Iterable[tuple[Direction, TaskTensor]]) -> list[TaskId]:
        """Registers a task that is in no manual scope, and returns those that it waits for."""
        awaited, written = [], []
        for direction, tensor in tensors:
            awaited += [tensor.owner] if tensor.owner else []
            if direction in READING and not tensor.manual_dep:
                for view, is_covered in self._overlapping(tensor):
                    awaited += self._writers[view]
                    if is_covered and direction == "inout":
                        self._writers[view] = []
            if direction in WRITING and not tensor.manual_dep:
                written.append(tensor)
        for tensor in written:
            if tensor not in self._writers:
                by_length = self._views.setdefault(tensor.address, {})
                insort(by_length.setdefault((tensor.span.stop - tensor.start).bit_length(), []), tensor, key=_START)
            self._writers.setdefault(tensor, []).append(task)
        return awaited

    def _overlapping(self, tensor: TaskTensor) -> Iterator[tuple[TaskTensor, bool]]:
        """Each with whether the tensor is known to cover it."""
        span, own = tensor.span, tensor.box
        for bits, views in self._views.get(tensor.address, {}).items():
            low, high = (bisect_left(views, start, key=_START) for start in (span.start - (1 << bits), span.stop))
            for view in views[low:high]:
                if not _meet(view.span, span):
                    continue
                if not (own and view.box and (view.dtype, view.strides) == (tensor.dtype, tensor.strides)):
                    yield view, False
                elif all(map(_meet, own, view.box)):
                    yield view, all(a.start <= b.start and b.stop <= a.stop for a, b in zip(own, view.box))


def _meet(a: range, b: range) -> bool:
    return a.stop > b.start and b.stop > a.start
