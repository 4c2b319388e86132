"""A kernel reduced to what matters for order on one kind of core: control flow, sync, and who touches what."""

from __future__ import annotations

from ptokit.ops.steps import silent_events

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from typing import Literal

    from ptokit.check.handles import Handle
    from ptokit.check.terms import Term, Variable
    from ptokit.ir.nodes import Op
    from ptokit.ops.declaration import SyncKind
    from ptokit.ops.steps import Step


class Instruction:
    """It and the instructions inside it have the numbers from `start` to `end`, in program order."""

    start = end = 0
    bodies: Sequence[list[Instruction]] = ()

    def holds(self, other: Instruction) -> bool:
        return self.start < other.start <= self.end


class Touch(Instruction):
    """An op with steps. `places` and `sizes` are those terms of its operands that are not constant.

    `choices` are the places that pick a tile or a buffer, and not just a part of global memory.
    """

    def __init__(self, op: Op, steps: Sequence[Step], operands: dict[str, list[Handle]]) -> None:
        self.op, self.steps, self.operands = op, steps, operands
        self.events = silent_events(steps)
        handles = [handle for handles in operands.values() for handle in handles]
        self.places = list({x: None for handle in handles for x in handle.places if x.form})
        self.choices = {handle.parts[0] for handle in handles}
        self.sizes = list({x: None for handle in handles for x in handle.sizes if x.form})


class Synchronise(Instruction):
    """`kind` is that of a `Sync`, or "follow": the pipe waits for the other pipes' releases of a buffer id."""

    def __init__(self, op: Op, kind: SyncKind | Literal["follow"], pipes: Sequence[str], event: Term) -> None:
        self.op, self.kind, self.pipes, self.event = op, kind, pipes, event


class Assign(Instruction):
    """All at once."""

    def __init__(self, values: dict[Variable, Term]) -> None:
        self.values = values


class Read(Instruction):
    """The variable takes a value that the kernel does not compute: that of `cell`, if it comes from memory."""

    def __init__(self, variable: Variable, cell: Sequence[Term] = ()) -> None:
        self.variable, self.cell = variable, cell


class Write(Instruction):
    def __init__(self, cell: Sequence[Term], value: Term) -> None:
        self.cell, self.value = cell, value


class Congruent(Instruction):
    """Says that `known` equals `other`, so that what is known of its remainders can be passed on."""

    def __init__(self, known: Term, other: Term) -> None:
        self.known, self.other = known, other


class Branch(Instruction):
    def __init__(self, condition: Term, then: list[Instruction], otherwise: list[Instruction]) -> None:
        self.condition = condition
        self.bodies = then, otherwise


class Loop(Instruction):
    """Runs `body`, and while `again` holds, `latch` and `body` once more. Each trip starts with `invariant` true.

    `index` is what a witness shows for a trip; without one it counts them.
    """

    def __init__(
        self,
        op: Op,
        invariant: Term,
        body: list[Instruction],
        again: Term,
        latch: list[Instruction],
        index: Term | None = None,
    ) -> None:
        self.op, self.invariant, self.again, self.index = op, invariant, again, index
        self.bodies = body, latch


class Skeleton:
    """`buffers` names the pointer arguments, from 1; `unsigned` are inputs that are taken not to be negative."""

    def __init__(self, body: list[Instruction], buffers: dict[int, str], unsigned: set[Variable]) -> None:
        self.body, self.buffers, self.unsigned = body, buffers, unsigned
        self.instructions = list(walk(body))
        for number, instruction in enumerate(self.instructions):
            instruction.start = number
        for instruction in reversed(self.instructions):
            instruction.end = max([instruction.start, *[inner[-1].end for inner in instruction.bodies if inner]])

    def inside(self, instruction: Instruction) -> list[Instruction]:
        return self.instructions[instruction.start + 1 : instruction.end + 1]


def walk(body: list[Instruction]) -> Iterator[Instruction]:
    for instruction in body:
        yield instruction
        for inner in instruction.bodies:
            yield from walk(inner)
