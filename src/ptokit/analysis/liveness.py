"""The on-chip buffers of a function, and from which op to which each one's contents are needed."""

from __future__ import annotations

from ptokit.ir.types import MultiTileType, TileType
from ptokit.ops.structure import ALIASES, LOOPS, incoming

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ptokit.ir.nodes import Op, Value
    from ptokit.target import Target

    Graph = dict[Value, list[Value]]


class Buffer:
    """A tile, a multi-buffer or a reserved buffer. `first` and `last` index `Liveness.ops`."""

    def __init__(self, op: Op, position: int) -> None:
        self.op = op
        type_ = op.result.type
        if isinstance(type_, TileType | MultiTileType):
            self.space, self.size = type_.memory, type_.bytes
        else:
            self.space, self.size = op.attr("location"), op.attr("size")
        self.first = self.last = self.defined = position
        self.first_use: int | None = None
        self.last_use = 0

    @property
    def name(self) -> str:
        return str(self.op.attr("name") or self.op.result)

    @property
    def address(self) -> int | None:
        """None until it is planned, or if it is computed at run time."""
        found: int | None = self.op["addr"].const if "addr" in self.op.roles else self.op.attr("base")
        return found


class Liveness:
    """The buffers of one function, with their lifetimes.

    `hidden` holds the positions of the ops that overwrite A3's hidden scratch.
    """

    def __init__(self, function: Op, target: Target) -> None:
        self.target = target
        self.ops = function.walk()
        self.positions = {op: i for i, op in enumerate(self.ops)}
        self.buffers = {
            op.result: Buffer(op, i) for i, op in enumerate(self.ops) if op.decl.place in ("alloc", "reserve")
        }
        self.hidden: list[int] = []
        self.floor = 0  # the library overwrites this many bytes at the start of the unified buffer
        self.resized = {op.operands[0] for op in self.ops if op.decl.place == "resize"}
        self._roots: dict[Value, list[Buffer]] = {}
        self._sources: Graph = {}  # for each value, those whose bytes it may name
        self._heirs: Graph = {}  # the other way round
        uses: list[tuple[int, Value]] = []
        for position, op in enumerate(self.ops):
            if op.blocks or op.decl.place in ALIASES or op.decl.algebra == "select":
                self._link(op)
            if op.decl.has_steps or op.decl.flow == "call" or op.decl.place == "address":
                uses += [(position, value) for value in self._used(op, position)]
        self._carried_from, self._carried_to = self._carrying_loops([value for _, value in uses])
        first_uses, last_uses = _spread(uses, self._sources), _spread(uses[::-1], self._sources)
        pointed_at = _spread([(0, op["src"]) for op in self.ops if op.decl.place == "address"], self._sources)
        for value, buffer in self.buffers.items():
            buffer.first_use, buffer.last_use = first_uses.get(value), last_uses.get(value, 0)
            self._measure(buffer)
            if value in pointed_at:  # the pointer may go anywhere
                buffer.first, buffer.last = 0, len(self.ops) - 1

    def roots_of(self, value: Value) -> list[Buffer]:
        """The buffers that a value may be a view of."""
        return self.groups_of(value, lambda buffer: buffer, self._roots)

    def groups_of(
        self, value: Value, leader: Callable[[Buffer], Buffer], known: dict[Value, list[Buffer]]
    ) -> list[Buffer]:
        """The leaders of those buffers, whose groups may merge but never split. `known` keeps earlier answers."""
        if value not in known:
            seen, pending, found = {value}, [value], []
            while pending:
                if (top := pending.pop()) in known:
                    found += known[top]
                    continue
                sources = [source for source in self._sources.get(top, ()) if source not in seen]
                found += [self.buffers[source] for source in (top, *sources) if source in self.buffers]
                seen.update(sources)
                pending += sources
            known[value] = found
        known[value] = list(dict.fromkeys(map(leader, known[value])))
        return known[value]

    def roles_of(self, buffer: Buffer, op: Op) -> list[str]:
        """The operands of an op that may be views of the buffer."""
        value = buffer.op.result
        end = max(self.positions[op], self._carried_to.get(value, 0))  # nothing after this leads back to the op
        names, pending = {value}, [value]
        while pending:
            heirs = {heir for heir in self._heirs.get(pending.pop(), ()) if self.positions[heir.owner] <= end} - names
            names |= heirs
            pending += heirs
        return [role for role, operand in zip(op.roles, op.operands) if operand in names]

    def _link(self, op: Op) -> None:
        for value in *op.results, *(argument for block in op.blocks for argument in block.arguments):
            self._sources[value] = op.operands[:1] if op.decl.place in ALIASES else incoming(value)
            for source in self._sources[value]:
                self._heirs.setdefault(source, []).append(value)

    def _used(self, op: Op, position: int) -> list[Value]:
        """The operands whose bytes the op touches. Also notes the scratch that the library takes for it."""
        uses = [use for step in op.decl.steps(op, self.target) for use in (*step.reads, *step.writes)]
        for taken in [use.at for use in uses if use.at]:
            if taken.start:
                self.hidden.append(position)
            else:
                self.floor = max(self.floor, taken.stop)
        return [value for use in uses for value in op.all(use.role)] if uses else op.operands

    def _carrying_loops(self, used: list[Value]) -> tuple[dict[Value, int], dict[Value, int]]:
        """For each value, where the loops start and where they end that pass on anything which may be a view of it."""
        carried = [value for value in self._sources if value.owner.decl.flow in LOOPS]
        bounds = []
        for position_of, descending in (self.positions.__getitem__, False), (self._end, True):
            loops = sorted([(position_of(value.owner), value) for value in carried], key=_label, reverse=descending)
            reached = _spread(loops, self._heirs)
            labelled = [(reached[value], value) for value in used if value in reached]
            bounds.append(_spread(sorted(labelled, key=_label, reverse=descending), self._sources))
        return bounds[0], bounds[1]

    def _end(self, op: Op) -> int:
        while op.blocks:
            inner = next((block.ops[-1] for block in reversed(op.blocks) if block.ops), None)
            if inner is None:
                break
            op = inner
        return self.positions[op]

    def _measure(self, buffer: Buffer) -> None:
        if buffer.op.decl.place == "reserve":  # the other core may write it at any time
            buffer.first, buffer.last = 0, len(self.ops) - 1
            return
        if buffer.first_use is None:  # such as a tmp that this target's library never touches
            buffer.size = 0
            return
        value, uses = buffer.op.result, (buffer.first_use, buffer.last_use)
        buffer.first = min(buffer.first_use, self._carried_from.get(value, buffer.first_use))
        buffer.last = max(buffer.last_use, self._carried_to.get(value, 0))
        # Only a loop around the first or the last use can reach outside the span between them.
        for loop in {outer: None for i in uses for outer in self.ops[i].ancestors() if outer.decl.flow in LOOPS}:
            start, end = self.positions[loop], self._end(loop)
            reaches_out = start < buffer.first or end > buffer.last
            if reaches_out and start > buffer.defined and self._is_carried(buffer, self.ops[buffer.first_use], loop):
                buffer.first, buffer.last = min(buffer.first, start), max(buffer.last, end)

    def _is_carried(self, buffer: Buffer, first_user: Op, loop: Op) -> bool:
        """Unless every trip starts by overwriting the buffer, one trip's contents may reach the next."""
        owner = first_user.parent
        if self.positions[first_user] < self.positions[loop] or not self.overwrites(first_user, buffer) or not owner:
            return True
        if owner is loop and loop.decl.flow == "for":
            return False
        block = next(block for block in owner.blocks if first_user in block.ops)
        return buffer.last_use > self._end(block.ops[-1])

    def overwrites(self, op: Op, buffer: Buffer) -> bool:
        """Whether the op writes all that any later op can rightly read of the buffer, and reads none of it."""
        value = buffer.op.result
        roles = self.roles_of(buffer, op)
        if len(roles) != 1 or op[roles[0]] is not value or value in self.resized:
            return False
        steps = op.decl.steps(op, self.target)
        if any(use.role == roles[0] for step in steps for use in step.reads):
            return False
        writes = [use for step in steps for use in step.writes if use.role == roles[0]]
        return any(use.mode in ("plain", "scratch") and not use.origin for use in writes)


def last_uses(ops: list[Op], stands_for: Callable[[Value], Value] = lambda value: value) -> dict[Op, list[Value]]:
    """For each op, the results of its block that it, or an op inside it, is the last to use."""
    users = {stands_for(value): op for op in ops for value in op.operands}
    found: dict[Op, list[Value]] = {}
    for value, user in users.items():
        if isinstance(value.type, TileType | MultiTileType) and not value.is_argument:
            sibling = next(op for op in (user, *user.ancestors()) if op.parent is value.owner.parent)
            found.setdefault(sibling, []).append(value)
    return found


def _label(pair: tuple[int, Value]) -> int:
    return pair[0]


def _spread(labelled: list[tuple[int, Value]], graph: Graph) -> dict[Value, int]:
    """Gives each value the label of the first one in the list that leads to it, and so visits each only once."""
    labels: dict[Value, int] = {}
    for label, start in labelled:
        pending = [start]
        while pending:
            if (value := pending.pop()) not in labels:
                labels[value] = label
                pending += graph.get(value, ())
    return labels
