"""Before: lowered, with liveness known. After: the buffers whose address an op ties to another's are planned with it.

The library is given no address for the accumulator that a product adds to, nor for MX scales. It adds to `dst`, and
looks for the scales at a sixteenth of their factor's address.
"""

from __future__ import annotations

from ptokit.analysis.liveness import last_uses
from ptokit.ir.diagnostics import CompileError
from ptokit.ir.types import I64, TileType
from ptokit.ops.structure import ALIASES, LOOPS
from ptokit.passes.addresses import is_pinned
from ptokit.target import FACTOR_BYTES_PER_SCALE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from ptokit.analysis.liveness import Buffer, Liveness
    from ptokit.ir.nodes import Op, Value
    from ptokit.ops.builder import Builder

    State = set[tuple[Value, bool]]  # each tile that has been written, and whether that may have been lost


class Ties:
    """The buffers of a function whose addresses follow from others'.

    Takes the buffers that follow another out of `live.buffers`. The contracts judge the ties that it leaves.
    """

    def __init__(self, function: Op, live: Liveness) -> None:
        self.live = live
        self.leaders: dict[Buffer, Buffer] = {}
        self.groups: dict[Value, list[Buffer]] = {}
        self.products: dict[Buffer, Op] = {}  # for each accumulator that shares its bytes, an op that makes it so
        self.factors: dict[Buffer, set[Buffer]] = {}  # for each tile of scales
        for op in live.ops:
            for role, other in op.decl.tied:
                if op.tile(role).space == "acc":
                    self._join(op, op[role], op[other])
                elif op.tile(role).holds_scales:
                    self._attach(op[role], op[other])
        if self.products:
            self.last_used = last_uses(live.ops, _whole)
            self._follow(function.blocks[0].ops, set())
        for scales, factors in self.factors.items():
            if len(factors) == 1:
                _cover(factors.pop(), scales)  # another factor at its address would bring other scales
        for follower in self.leaders:
            del live.buffers[follower.op.result]
            if follower in self.products:
                _cover(leader := self._leader(follower), follower)
                leader.size = max(leader.size, follower.size)

    def place(self, builder: Builder) -> None:
        """Once the leaders have their addresses."""
        for follower in self.leaders:
            address = self._leader(follower).address or 0
            address //= 1 if follower in self.products else FACTOR_BYTES_PER_SCALE
            follower.op.add("addr", builder.constant(address, I64))

    def _buffers(self, value: Value) -> list[Buffer]:
        return self.live.roots_of(value) if isinstance(value.type, TileType) else []

    def _leaders_of(self, value: Value) -> list[Buffer]:
        return self.live.groups_of(value, self._leader, self.groups) if isinstance(value.type, TileType) else []

    def _used(self, op: Op) -> tuple[list[Value], list[Value]]:
        """The operands that it reads, and those that it may write."""
        if op.decl.flow == "call":
            return op.operands, op.operands
        steps = op.decl.steps(op, self.live.target)
        reads = [value for step in steps for use in step.reads for value in op.all(use.role)]
        return reads, [value for step in steps for use in step.writes for value in op.all(use.role)]

    def _leader(self, buffer: Buffer) -> Buffer:
        while buffer in self.leaders:
            buffer = self.leaders[buffer]
        return buffer

    def _attach(self, scales: Value, factor: Value) -> None:
        for buffer in self._buffers(scales):
            self.factors.setdefault(buffer, set()).update(self._buffers(factor))
        own, its = self.live.buffers.get(scales), self.live.buffers.get(factor)
        if own and its and not is_pinned(own.op) and _can_lead(its):
            self.leaders.setdefault(own, its)

    def _join(self, op: Op, dst: Value, addend: Value) -> None:
        if dst is addend or not (self._leaders_of(dst) and self._leaders_of(addend)):
            return
        if _whole(dst) is not dst or _whole(addend) is not addend:
            ours, theirs = self._buffers(dst), self._buffers(addend)
            if set(ours).isdisjoint(theirs) and not all(is_pinned(buffer.op) for buffer in ours + theirs):
                raise op.error(f"adds to {dst} and not to {addend}, as the library does; name one tile for both")
            return
        leaders = list(dict.fromkeys(self._leaders_of(addend) + self._leaders_of(dst)))
        leader = next((buffer for buffer in leaders if is_pinned(buffer.op)), leaders[0])
        for buffer in leaders:
            if buffer is not leader and not is_pinned(buffer.op) and _can_lead(leader):
                self.leaders[buffer] = leader
                self.products[buffer] = op
                self.products.setdefault(leader, op)

    def _follow(self, ops: Sequence[Op], state: State) -> State:
        """Refuses to read a tile whose contents are lost to a write under another name."""
        for op in ops:
            reads, writes = self._used(op)
            for value in op.operands if op.decl.flow or op.decl.algebra == "select" else reads:
                if (_whole(value), True) in state:
                    raise self._error(op, value)
            for value in map(_whole, writes):
                if leader := self._shared(value):
                    state = {(tile, lost or self._shared(tile) is leader) for tile, lost in state if tile is not value}
                    state.add((value, False))
            if op.decl.flow in LOOPS:
                while not (after := self._trip(op, state)) <= state:
                    state = state | after
            elif op.blocks:
                paths = [self._follow(block.ops, state) for block in op.blocks]
                state = set().union(*paths, state if op.decl.flow == "if" and len(paths) == 1 else ())
            state = self._defined(op.results, state)
            if spent := self.last_used.get(op):  # so that the state does not grow with the kernel
                state = {pair for pair in state if pair[0] not in spent}
        return state

    def _trip(self, loop: Op, state: State) -> State:
        after: State = set()
        for block in loop.blocks:
            state = self._follow(block.ops, self._defined(block.arguments, state))
            after |= state
        return after

    def _defined(self, values: Sequence[Value], state: State) -> State:
        """A new tile holds nothing yet, and one that control flow passes on holds what it was given."""
        for value in filter(self._shared, values):
            state = {pair for pair in state if pair[0] is not value}
            if not value.owner.decl.place:
                state.add((value, False))
        return state

    def _shared(self, value: Value) -> Buffer | None:
        """The leader of the accumulators that share its bytes, if any do."""
        return next((leader for leader in self._leaders_of(value) if leader in self.products), None)

    def _error(self, reader: Op, value: Value) -> CompileError:
        product = next(self.products[buffer] for buffer in self._buffers(_whole(value)) if buffer in self.products)
        [(role, other)] = [pair for pair in product.decl.tied if product.tile(pair[0]).space == "acc"]
        problem = product.diagnostic(
            f"needs {product[other]} and {product[role]} at one address, since the library adds to dst, "
            f"but {value} is still needed after the other is written"
        )
        problem.note(reader.location, f"{value} is read here")
        problem.note(None, "fix: accumulate in one tile, and store what is needed of it first")
        return CompileError(problem)


def _whole(value: Value) -> Value:
    while value.owner.decl.place in ALIASES:
        value = value.owner.operands[0]
    return value


def _can_lead(buffer: Buffer) -> bool:
    return buffer.address is not None or not is_pinned(buffer.op)


def _cover(buffer: Buffer, other: Buffer) -> None:
    buffer.first, buffer.last = min(buffer.first, other.first), max(buffer.last, other.last)
