"""Before: lowered, with no planned addresses. After: no tile is used once its bytes have gone to its successor.

Each run of an `alloc_tile` means a new tile, but the planner gives them all one address. That holds until a loop passes
a tile to its next trip, or a function returns one of its own.
"""

from __future__ import annotations

from ptokit.analysis.liveness import last_uses
from ptokit.ir.diagnostics import CompileError
from ptokit.ir.types import MultiTileType, TileType
from ptokit.ops.layouts import storage
from ptokit.ops.structure import ALIASES, LOOPS, incoming
from ptokit.passes.memory.packing import same_bytes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from ptokit.ir.nodes import Block, Op, Value
    from ptokit.target import Target

    # The alloc or call that made the tile; whether it has run again since; and the op that overwrote the tile.
    Instance = tuple[Op, bool, Op | None]
    State = dict[Value, frozenset[Instance]]


def check_lifetimes(functions: list[Op], target: Target) -> None:
    """`functions` has each one after those it calls."""
    spaces: dict[str, set[str]] = {}
    returning: set[str] = set()
    for function in functions:
        name, ops = function.attr("sym_name"), function.walk()
        spaces[name] = {_space(op.result) for op in ops if _is_planned(op)}
        spaces[name].update(*[spaces.get(op.attr("callee"), ()) for op in ops if op.decl.flow == "call"])
        if _LifetimeWalk(target, ops, spaces, returning).run(function.blocks[0], [], {}):
            returning.add(name)


def _passed_on(ops: list[Op]) -> set[Op]:
    """The planned allocations whose tiles may leave a loop's body or the function. No other can outlive its trip."""
    exits = [op for op in ops if op.decl.flow == "exit" and op.parent and op.parent.decl.flow in ("function", *LOOPS)]
    pending = [value for op in exits for value in op.operands if _space(value)]
    seen = set(pending)
    while pending:
        value = pending.pop()
        sources = {source for source in incoming(value) or value.owner.operands if _space(source)} - seen
        seen |= sources
        pending += sources
    return {value.owner for value in seen if _is_planned(value.owner)}


def _is_planned(op: Op) -> bool:
    return op.decl.place == "alloc" and "addr" not in op.roles


def _space(value: Value) -> str:
    return value.type.space if isinstance(value.type, TileType | MultiTileType) else ""


def _joined(one: State, other: State) -> State:
    return one | {value: instances | one.get(value, instances) for value, instances in other.items()}


class _LifetimeWalk:
    """Follows the tiles of one function through its control flow.

    `spaces` holds the memories that each function plans, and `returning` those that return a tile planned so.
    """

    def __init__(self, target: Target, ops: list[Op], spaces: dict[str, set[str]], returning: set[str]) -> None:
        self.target, self.spaces, self.returning = target, spaces, returning
        self.followed, self.last_used = _passed_on(ops), last_uses(ops)
        self.heads: dict[Op, State] = {}  # kept from pass to pass, so that nested loops settle in linear time

    def run(self, block: Block, outputs: Sequence[Value], state: State) -> bool:
        """Changes `state`, in which `outputs` take what the block passes on. True if that includes a planned tile."""
        for op in block.ops:
            if op.decl.flow == "exit":
                passed = op.all("values") or op.operands
                found = [state.get(value, frozenset()) for value in passed]
                state.update(zip(outputs, found))
                self._drop(op, state)
                return any(found)
            if op.decl.flow in ("for", "while"):
                self._loop(op, state)
            elif op.decl.flow == "if":
                then, otherwise = dict(state), dict(state)
                self.run(op.blocks[0], op.results, then)
                self.run(op.blocks[1], op.results, otherwise)
                joined = _joined(then, otherwise)
                state.update({value: instances for value, instances in joined.items() if instances or value in state})
            elif op.blocks:
                self.run(op.blocks[0], op.results, state)
            else:
                self._leaf(op, state)
            self._drop(op, state)
        return False

    def _drop(self, op: Op, state: State) -> None:
        """Forgets the tiles that nothing after this op uses, so that the state does not grow with the kernel."""
        for value in self.last_used.get(op, ()):
            state.pop(value, None)

    def _loop(self, op: Op, state: State) -> None:
        carried = op.blocks[0].arguments[1:] if op.decl.flow == "for" else op.blocks[0].arguments
        first = {argument: state.get(value, frozenset()) for argument, value in zip(carried, op.all("inits"))}
        head = _joined(self.heads.get(op, {}), state | first)
        while True:
            trip = dict(head)
            if op.decl.flow == "while":
                self.run(op.blocks[0], op.blocks[1].arguments, trip)
            leaving = dict(trip) if op.decl.flow == "while" else head
            self.run(op.blocks[-1], carried, trip)
            widened = _joined(head, {value: trip[value] for value in head})
            if widened == head:
                break
            head = widened
        self.heads[op] = head
        state.update({value: leaving[value] for value in state})
        state.update(zip(op.results, [leaving[v] for v in (carried if leaving is head else op.blocks[1].arguments)]))

    def _leaf(self, op: Op, state: State) -> None:
        if op in self.followed:
            for value, instances in state.items():
                if any(maker is op for maker, _, _ in instances):
                    state[value] = frozenset([(m, again or m is op, by) for m, again, by in instances])
            state[op.result] = frozenset([(op, False, None)])
        elif op.decl.place in ALIASES or op.decl.algebra == "select":
            if sources := [state[value] for value in op.operands if value in state]:
                state[op.result] = frozenset().union(*sources)
        elif op.decl.flow == "call":
            self._call(op, state)
        elif op.decl.has_steps and not state.keys().isdisjoint(op.operands):
            steps = op.decl.steps(op, self.target)
            written = [value for step in steps for use in step.writes for value in op.all(use.role)]
            self._use(op, [value for role, value in zip(op.roles, op.operands) if _is_in_place(op, role)], state)
            self._overwrite(op, written, state)
            self._use(op, [value for role, value in zip(op.roles, op.operands) if not _is_in_place(op, role)], state)

    def _call(self, op: Op, state: State) -> None:
        callee = op.attr("callee")
        for value, instances in state.items():
            if _space(value) in self.spaces.get(callee, ()):
                state[value] = frozenset(
                    [(m, again, by or (op if m.decl.flow == "call" else None)) for m, again, by in instances]
                )
        for value in op.operands:  # one at a time, since the callee may write one and then read another
            self._overwrite(op, [value], state)
        self._use(op, op.operands, state)
        passed = [state.get(value, frozenset()) for value in op.operands]
        own: frozenset[Instance] = frozenset([(op, False, None)] if callee in self.returning else [])
        state.update({result: own.union(*passed) for result in op.results if _space(result)})

    def _overwrite(self, op: Op, written: Sequence[Value], state: State) -> None:
        makers = {maker for value in written for maker, again, _ in state.get(value, ()) if not again}
        for value, instances in state.items() if makers else ():
            if value not in written and any(again and maker in makers for maker, again, _ in instances):
                state[value] = frozenset(
                    [(m, again, by or (op if again and m in makers else None)) for m, again, by in instances]
                )

    def _use(self, op: Op, values: Sequence[Value], state: State) -> None:
        for value in values:
            if lost := [(maker, by) for maker, _, by in state.get(value, ()) if by]:
                raise _outlived(op, value, *min(lost, key=lambda pair: pair[1].location.line))


def _is_in_place(op: Op, role: str) -> bool:
    """Whether the op may write its result over this source."""
    if role not in op.decl.in_place or not isinstance(op[role].type, TileType):
        return False
    is_whole = "subview" not in (op[role].owner.decl.place, op["dst"].owner.decl.place)
    return is_whole and same_bytes(storage(op[role]), storage(op["dst"]))


def _outlived(user: Op, value: Value, maker: Op, overwriter: Op) -> CompileError:
    if maker.decl.flow == "call":
        diagnostic = user.diagnostic(f"uses {value}, a tile of @{maker.attr('callee')} that has outlived its call")
        diagnostic.note(overwriter.location, "this call takes its bytes again")
        fix = "allocate the tile in the caller and pass it in"
    else:
        diagnostic = user.diagnostic(f"uses {value}, the {maker.result} of an earlier trip, which has been overwritten")
        diagnostic.note(overwriter.location, f"every trip's {maker.result} has one address, and this writes it")
        fix = (
            "copy it with pto.tmov to a tile from outside the loop, or take the slots of a pto.alloc_multi_tile in turn"
        )
    return CompileError(diagnostic.note(None, f"fix: {fix}"))
