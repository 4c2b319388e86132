"""The objects in which an orchestration gets its own arguments, gathers those of a task, and gets its outputs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import cast

from ptokit.pypto.cpp.numbers import INT64, UINT32, UINT64, CannotRun
from ptokit.pypto.cpp.values import Constant, Object, Struct, Value, describe, first, integer, number
from ptokit.pypto.runtime.dependences import NO_TASK, Direction, TaskId
from ptokit.pypto.runtime.tensors import MAX_DIMENSIONS, TaskTensor
from ptokit.text import counted

MAX_ARGUMENTS = 1024  # of one task; far more than a device takes
COMPARISONS = {"EQ": "==", "NE": "!=", "GT": ">", "LT": "<", "GE": ">=", "LE": "<="}
NO_PREDICATE = Struct(
    {
        "operand": Struct({"tensor": None, "ndims": UINT32.of(0), "indices": [UINT32.of(0)] * MAX_DIMENSIONS}),
        "op": Constant("PredicateOp", "NONE"),
        "target": INT64.of(0),
    }
)
# These change when a task is dispatched or what is recorded of it, but never what it waits for.
_HINTS = ("dump", "set_allow_early_resolve", "set_task_timing_slot")


@dataclass
class ChipArguments(Object):
    """What the host passes to a chip program. A scalar is its 64 bits."""

    tensors: Sequence[TaskTensor]
    scalars: Sequence[int]
    kind = "the orchestration's arguments"

    def call(self, method: str, arguments: Sequence[Value]) -> Value:
        match method, arguments:
            case "tensor", [index]:
                return self.tensors[_index(index, self.tensors, "tensor", "the call")]
            case "scalar", [index]:
                return UINT64.of(self.scalars[_index(index, self.scalars, "scalar", "the call")])
        return super().call(method, arguments)


@dataclass
class TensorRequest(Object):
    """A tensor for the runtime to allocate. `initial` is the bits of each element, if they are given."""

    dtype: str
    shape: tuple[int, ...]
    manual_dep: bool
    initial: int | None = None
    kind = "a TensorCreateInfo"

    def call(self, method: str, arguments: Sequence[Value]) -> Value:
        if method != "set_initial_value" or len(arguments) != 1:
            return super().call(method, arguments)
        self.initial = number(arguments[0]).bits
        return None


@dataclass
class LaunchSpec(Object):
    """How many blocks a task has, and whether they must all start at once."""

    blocks: int = 1
    sync_start: bool = False
    kind = "a launch_spec"

    def call(self, method: str, arguments: Sequence[Value]) -> Value:
        match method, arguments:
            case "set_block_num", [count]:
                self.blocks = integer(count)
            case "set_require_sync_start", [flag]:
                self.sync_start = bool(integer(flag))
            case _:
                return super().call(method, arguments)
        return None


@dataclass
class TaskArguments(Object):
    """All that is said of a task before it is submitted."""

    tensors: list[tuple[Direction, TaskTensor | TensorRequest]] = field(default_factory=list)
    scalars: list[int] = field(default_factory=list)
    dependences: list[TaskId] = field(default_factory=list)
    launch: LaunchSpec = field(default_factory=LaunchSpec)
    predicate: Struct = NO_PREDICATE
    kind = "a task's arguments"

    def member(self, name: str) -> Value:
        return self.launch if name == "launch_spec" else super().member(name)

    def call(self, method: str, arguments: Sequence[Value]) -> Value:
        match method, arguments:
            case "add_input" | "add_output" | "add_inout" | "add_no_dep", _:
                for argument in arguments:
                    self._add(cast("Direction", method.removeprefix("add_")), argument)
            case "add_scalar", _:
                self.scalars += [number(argument).bits for argument in arguments]
            case "set_dependencies", [ids, count]:
                self.dependences = [_valid(id_) for id_ in first(ids, integer(count))]
            case "set_predicate", [Struct() as predicate]:
                self.predicate = predicate
            case _ if method not in _HINTS:
                return super().call(method, arguments)
        if len(self.tensors) + len(self.scalars) > MAX_ARGUMENTS:
            raise CannotRun(f"a task may have at most {MAX_ARGUMENTS} arguments")
        return None

    def _add(self, direction: Direction, argument: Value) -> None:
        if self.scalars:
            raise CannotRun("the runtime takes a task's tensors before its scalars")
        if not (isinstance(argument, TaskTensor) or (isinstance(argument, TensorRequest) and direction == "output")):
            raise CannotRun(f"this needs a tensor, not {describe(argument)}")
        self.tensors.append((direction, argument))


@dataclass
class TaskOutputs(Object):
    """A task's id, and the tensors that the runtime allocated for it."""

    id: TaskId
    tensors: Sequence[TaskTensor]
    kind = "a task's outputs"

    def call(self, method: str, arguments: Sequence[Value]) -> Value:
        match method, arguments:
            case "task_id", []:
                return self.id
            case "get_ref", [index]:
                return self.tensors[_index(index, self.tensors, "new tensor", "the task")]
        return super().call(method, arguments)


def _index(index: Value, items: Sequence[object], noun: str, owner: str) -> int:
    if not 0 <= (i := integer(index)) < len(items):
        raise CannotRun(f"there is no {noun} {i}, as {owner} has {counted(len(items), noun)}")
    return i


def _valid(id_: Value) -> TaskId:
    if not isinstance(id_, TaskId) or id_ is NO_TASK:
        raise CannotRun("each dependence must be the id of a task that has been submitted")
    return id_
