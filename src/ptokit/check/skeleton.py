"""A kernel reduced to what matters for order on one kind of core: control flow, sync, and who touches what."""

from __future__ import annotations

from ptokit.ops.steps import silent_events

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from typing import Literal

    from ptokit.check.handles import TermHandle
    from ptokit.check.terms import Term, Variable
    from ptokit.ir.nodes import Op
    from ptokit.ops.declaration import SyncKind
    from ptokit.ops.steps import Step


class Statement:
    """One item of a skeleton.

    It and the statements inside it have the numbers from `start` to `end`, in program order.
    """

    start = end = 0
    bodies: Sequence[list[Statement]] = ()

    def holds(self, other: Statement) -> bool:
        return self.start < other.start <= self.end


class Touch(Statement):
    """An op with steps. `places` and `sizes` are those terms of its operands that are not constant.

    `choices` are the places that pick a tile or a buffer, and not just a part of global memory.
    """

    def __init__(self, op: Op, steps: Sequence[Step], operands: dict[str, list[TermHandle]]) -> None:
        self.op, self.steps, self.operands = op, steps, operands
        self.events = silent_events(steps)
        handles = [handle for handles in operands.values() for handle in handles]
        self.places = list({x: None for handle in handles for x in handle.places if x.form})
        self.choices = {handle.parts[0] for handle in handles}
        self.sizes = list({x: None for handle in handles for x in handle.sizes if x.form})


class Synchronise(Statement):
    """An op's effect on order.

    `kind` is that of a `Sync`, or "follow": the pipe waits for the other pipes' releases of a buffer id.
    """

    def __init__(self, op: Op, kind: SyncKind | Literal["follow"], pipes: Sequence[str], event: Term) -> None:
        self.op, self.kind, self.pipes, self.event = op, kind, pipes, event


class Assign(Statement):
    """Gives variables new values, all at once."""

    def __init__(self, values: dict[Variable, Term]) -> None:
        self.values = values


class Read(Statement):
    """The variable takes a value that the kernel does not compute: that of `cell`, if it comes from memory."""

    def __init__(self, variable: Variable, cell: Sequence[Term] = ()) -> None:
        self.variable, self.cell = variable, cell


class Write(Statement):
    """A store of an integer to a cell of memory."""

    def __init__(self, cell: Sequence[Term], value: Term) -> None:
        self.cell, self.value = cell, value


class Congruent(Statement):
    """A statement that `known` equals `other`, so that what is known of its remainders can be passed on."""

    def __init__(self, known: Term, other: Term) -> None:
        self.known, self.other = known, other


class Branch(Statement):
    """Runs the first of its bodies if the condition holds, and else the second."""

    def __init__(self, condition: Term, then: list[Statement], otherwise: list[Statement]) -> None:
        self.condition = condition
        self.bodies = then, otherwise


class Loop(Statement):
    """Runs `body`, and while `again` holds, `latch` and `body` once more. Each trip starts with `invariant` true.

    `index` is what a witness shows for a trip; without one it counts them.
    """

    def __init__(
        self,
        op: Op,
        invariant: Term,
        body: list[Statement],
        again: Term,
        latch: list[Statement],
        index: Term | None = None,
    ) -> None:
        self.op, self.invariant, self.again, self.index = op, invariant, again, index
        self.bodies = body, latch


class Skeleton:
    """The statements of one kernel on one kind of core.

    `buffers` names the pointer arguments, from 1; `unsigned` are inputs that are taken not to be negative.
    """

    def __init__(self, body: list[Statement], buffers: dict[int, str], unsigned: set[Variable]) -> None:
        self.body, self.buffers, self.unsigned = body, buffers, unsigned
        self.statements = list(walk(body))
        for number, statement in enumerate(self.statements):
            statement.start = number
        for statement in reversed(self.statements):
            statement.end = max([statement.start, *[inner[-1].end for inner in statement.bodies if inner]])

    def inside(self, statement: Statement) -> list[Statement]:
        return self.statements[statement.start + 1 : statement.end + 1]


def walk(body: list[Statement]) -> Iterator[Statement]:
    for statement in body:
        yield statement
        for inner in statement.bodies:
            yield from walk(inner)
