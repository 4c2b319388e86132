"""From a kernel's IR to its skeleton on one kind of core, with every call inlined."""

# mypy: enable-error-code="exhaustive-match"

from __future__ import annotations

from ptokit.check.handles import TermHandle, changed_by, is_integer
from ptokit.check.integers import range_of_type
from ptokit.check.scalars import ScalarTracker
from ptokit.check.skeleton import Assign, Branch, Congruent, Loop, Skeleton, Synchronise, Touch
from ptokit.check.terms import ANYTHING, ONE, ZERO, Term, floor_div, term
from ptokit.ir.types import FIFO, PointerType, TileType
from ptokit.ops.structure import has_body, kernel_kind

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from ptokit.check.skeleton import Statement
    from ptokit.check.terms import Variable
    from ptokit.ir.nodes import Block, Op, Value
    from ptokit.ops.steps import Step
    from ptokit.target import Target

    _Region = tuple[list[Statement], list[TermHandle]]

MAX_OPS = 500_000
_NEVER_STALLS = 1  # the mode in which a pipe takes a buffer id without waiting for it


class TooLarge(Exception):
    """The error for a kernel that has too many ops once its calls are inlined."""


class Extractor(ScalarTracker):
    """Makes the skeleton of one kernel.

    `unchecked` collects the ops whose effect on order comes from outside the core.
    """

    def __init__(self, functions: dict[str, Op], kind: str, target: Target) -> None:
        super().__init__(target)
        self.functions, self.kind = functions, kind
        self.unchecked: dict[Op, None] = {}
        self.changed: dict[Op, list[Value]] = {}
        self.ops_seen = 0

    def skeleton(self, kernel: Op) -> Skeleton:
        block = kernel.blocks[0]
        self._run(block, [self.argument(value) for value in block.arguments])
        return Skeleton(self.body, self.buffers, self.integers.unsigned)

    def _run(self, block: Block, arguments: Sequence[TermHandle] = ()) -> list[TermHandle]:
        """Returns what the block passes on."""
        self.of.update(zip(block.arguments, arguments))
        self.ops_seen += len(block.ops)
        if self.ops_seen > MAX_OPS:
            raise TooLarge
        for op in block.ops:
            match op.decl.flow:
                case "":
                    self._leaf(op)
                case "exit":
                    return [self.of[value] for value in op.operands]
                case "call":
                    self._call(op)
                case "section":
                    self._section(op)
                case "scope":
                    self._scope(op)
                case "if":
                    self._if(op)
                case "for":
                    self._for(op)
                case "while":
                    self._while(op)
                case "module" | "function":
                    raise AssertionError(f"{op} is inside a function")
        return []

    def _nested(self, block: Block, arguments: Sequence[TermHandle], changed: Sequence[Value]) -> _Region:
        """Returns its statements, and what it passes on followed by the new handles of `changed`."""
        outer, self.body = self.body, []
        passed = self._run(block, arguments)
        inner, self.body = self.body, outer
        return inner, passed + [self.of[value] for value in changed]

    def _changed_in(self, op: Op) -> list[Value]:
        """The values from outside an op's regions that they change in place."""
        if op not in self.changed:
            inner = [inner for block in op.blocks for inner in block.ops]
            found = [value for each in inner for value in (self._changed_in if each.blocks else changed_by)(each)]
            owners = {op, *inner}
            self.changed[op] = list({value: None for value in found if value.owner not in owners})
        return self.changed[op]

    # Ops without regions

    def _leaf(self, op: Op) -> None:
        self.define(op)
        syncs = op.decl.sync(op, self.target) if op.decl.sync else ()
        if any(sync.kind == "remote" for sync in syncs):
            self.unchecked[op] = None
        if steps := op.decl.steps(op, self.target):
            self.body.append(Touch(op, steps, self._operands(op, steps)))
        for sync in syncs:
            event = Term(sync.event) if isinstance(sync.event, int) else self.term(sync.event)
            self.body.append(Synchronise(op, sync.kind, sync.pipes, event))
            if sync.kind == "acquire" and op.attr("mode") != _NEVER_STALLS:
                self.body.append(Synchronise(op, "follow", sync.pipes, event))

    def _operands(self, op: Op, steps: Sequence[Step]) -> dict[str, list[TermHandle]]:
        """The handles that decide which bytes the steps touch."""
        uses = [use for step in steps for use in (*step.reads, *step.writes)]
        origins = {role for use in uses for role in use.origin or ()}
        found: dict[str, list[TermHandle]] = {}
        for role, value in zip(op.roles, op.operands):
            handle: TermHandle | None = self.of[value]
            if value.type is FIFO:
                handle = self.freed_slot(op) if any(use.role == role for use in uses) else None
            elif "offset" in op.roles and steps[0].pipe == "S" and isinstance(value.type, PointerType | TileType):
                handle = self.moved(value, self.term(op["offset"]))  # a single element
            elif is_integer(value.type) and role not in origins:
                continue
            if handle and handle.parts:
                found.setdefault(role, []).append(handle)
        return found

    def _call(self, op: Op) -> None:
        callee = self.functions[op.attr("callee")]
        if has_body(callee) and (op.results or kernel_kind(callee) in (None, self.kind)):
            self.of.update(zip(op.results, self._run(callee.blocks[0], [self.of[value] for value in op.operands])))
        elif not has_body(callee):
            self.unchecked[op] = None
            self.forget(op.results)

    # Regions

    def _section(self, op: Op) -> None:
        if kernel_kind(op) == self.kind:
            self._run(op.blocks[0])

    def _scope(self, op: Op) -> None:
        self.of.update(zip(op.results, self._run(op.blocks[0])))

    def _if(self, op: Op) -> None:
        changed = self._changed_in(op)
        before = {value: self.of[value] for value in changed}
        then = self._nested(op.blocks[0], [], changed)
        self.of |= before
        self._branch(self.term(op["condition"]), then, self._nested(op.blocks[1], [], changed), [*op.results, *changed])

    def _branch(self, condition: Term, then: _Region, otherwise: _Region, results: Sequence[Value]) -> None:
        bodies = then[0], otherwise[0]
        if not condition.form:
            body, handles = then if condition.const else otherwise
            self.body += body
            self.of.update(zip(results, handles))
            return
        assigned: tuple[dict[Variable, Term], ...] = {}, {}
        for result, a, b in zip(results, then[1], otherwise[1]):
            parts = []
            for x, y in zip(a.parts, b.parts):
                if x == y or not any(bodies):
                    parts.append(self._manageable(str(result), self.integers.select(condition, x, y)))
                else:
                    variable = self._variable_for(result)
                    assigned[0][variable], assigned[1][variable] = x, y
                    parts.append(term(variable))
            self.of[result] = a.holding(parts)
        if any(bodies):
            then_body, else_body = (
                [*body, Assign(values)] if values else body for body, values in zip(bodies, assigned)
            )
            self.body.append(Branch(condition, then_body, else_body))

    def _variable_for(self, value: Value) -> Variable:
        return self.variable(str(value), range_of_type(value.type) if is_integer(value.type) else ANYTHING)

    def _carry(self, values: Sequence[Value], first: Sequence[TermHandle]) -> list[Variable]:
        """Keep each part of the values that a loop carries in a variable."""
        variables = []
        for value, handle in zip(values, first):
            own = [self._variable_for(value) for _ in handle.parts]
            self.of[value] = handle.holding([term(variable) for variable in own])
            variables += own
        return variables

    def _for(self, op: Op) -> None:
        """As `if lower < upper: do ... while index + step < upper`, so that the trip's number is always in range."""
        block, changed, integers = op.blocks[0], self._changed_in(op), self.integers
        lower, upper, step = (self.term(op[role]) for role in ("lower", "upper", "step"))
        first = [self.of[value] for value in (*op.all("inits"), *changed)]
        variables = self._carry([*block.arguments[1:], *changed], first)
        last_trip = floor_div((upper - lower - 1).range()[1], 1 if step.form else step.const)
        trip = self.variable(str(block.arguments[0]), (0, max(0, last_trip)))
        index = lower + integers.times(step, term(trip))

        self.depth += 1
        body, last = self._nested(block, [TermHandle(block.arguments[0].type, [index])], changed)
        self.depth -= 1

        latch = _advance({trip: term(trip) + 1} | _pairs(variables, last))
        loop = Loop(op, integers.less(index, upper), body, integers.less(index + step, upper), [latch], index)
        trips = integers.quotient(integers.extreme(max, upper, lower) - lower + step - 1, step)
        runs: list[Statement] = [Assign({trip: ZERO} | _pairs(variables, first)), loop]
        counts = [trips, upper - lower] if step == ONE else [trips]
        runs += [Congruent(term(trip) + 1, count) for count in counts if count.form]
        skipped: list[Statement] = [Congruent(ZERO, trips)] if trips.form else []
        self._branch(integers.less(lower, upper), (runs, last), (skipped, first), [*op.results, *changed])

    def _while(self, op: Op) -> None:
        (before, after), changed = op.blocks, self._changed_in(op)
        first = [self.of[value] for value in (*op.operands, *changed)]
        variables = self._carry([*before.arguments, *changed], first)

        self.depth += 1
        body, (again, *passed) = self._nested(before, [], changed)
        latch, last = self._nested(after, passed[: len(after.arguments)], changed)
        self.depth -= 1

        latch.append(_advance(_pairs(variables, last)))
        self.body += [Assign(_pairs(variables, first)), Loop(op, ONE, body, again.parts[0], latch)]
        self.of.update(zip([*op.results, *changed], passed))


def _pairs(variables: Sequence[Variable], handles: Sequence[TermHandle]) -> dict[Variable, Term]:
    return dict(zip(variables, [part for handle in handles for part in handle.parts]))


def _advance(values: dict[Variable, Term]) -> Assign:
    for variable, value in values.items():
        variable.counter = value.form == term(variable).form and value.const != 0
    return Assign(values)
