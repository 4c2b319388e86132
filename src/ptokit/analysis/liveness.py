"""The on-chip buffers of a function, and from which op to which each one's contents are needed."""

from __future__ import annotations

from ptokit.ir.types import MultiTileType, TileType
from ptokit.ops.structure import ALIASES, LOOPS, incoming

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.ir.nodes import Op, Value
    from ptokit.target import Target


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
        self.uses: list[int] = []

    @property
    def name(self) -> str:
        return str(self.op.attr("name") or self.op.result)

    @property
    def address(self) -> int | None:
        """None until it is planned, or if it is computed at run time."""
        found: int | None = self.op["addr"].const if "addr" in self.op.roles else self.op.attr("base")
        return found


class Liveness:
    """`hidden` holds the positions of the ops that overwrite A3's hidden scratch."""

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
        self.roots: dict[Value, tuple[list[Buffer], list[Op]]] = {}
        carried: list[tuple[Buffer, Op]] = []
        for position, op in enumerate(self.ops):
            if not (op.decl.has_steps or op.decl.flow == "call" or op.decl.place == "address"):
                continue
            uses = [use for step in op.decl.steps(op, target) for use in (*step.reads, *step.writes)]
            self.floor = max([self.floor, *(use.at.stop for use in uses if use.at and not use.at.start)])
            if any(use.at and use.at.start for use in uses):
                self.hidden.append(position)
            for value in [value for use in uses for value in op.all(use.role)] if uses else op.operands:
                buffers, loops = self.roots_of(value)
                carried += [(buffer, loop) for buffer in buffers for loop in loops]
                for buffer in buffers:
                    buffer.uses.append(position)
        for buffer in self.buffers.values():
            self._measure(buffer)
        for op in self.ops:
            for buffer in self.roots_of(op["src"])[0] if op.decl.place == "address" else ():
                buffer.first, buffer.last = 0, len(self.ops) - 1  # the pointer may go anywhere
        for buffer, loop in carried:
            self._cover(buffer, loop)

    def roots_of(self, value: Value) -> tuple[list[Buffer], list[Op]]:
        """The buffers that a value may be a view of, and the loops that pass it from trip to trip."""
        if value not in self.roots:
            seen, pending = {value: None}, [value]
            while pending and value.const is None:
                top = pending.pop()
                sources = top.owner.operands[:1] if top.owner.decl.place in ALIASES else incoming(top)
                pending += [source for source in sources if source not in seen]
                seen.update(dict.fromkeys(sources))
            buffers = [self.buffers[root] for root in seen if root in self.buffers]
            self.roots[value] = buffers, [root.owner for root in seen if root.owner.decl.flow in LOOPS]
        return self.roots[value]

    def _end(self, op: Op) -> int:
        while op.blocks:
            inner = next((block.ops[-1] for block in reversed(op.blocks) if block.ops), None)
            if inner is None:
                break
            op = inner
        return self.positions[op]

    def _cover(self, buffer: Buffer, loop: Op) -> None:
        buffer.first, buffer.last = min(buffer.first, self.positions[loop]), max(buffer.last, self._end(loop))

    def _measure(self, buffer: Buffer) -> None:
        if buffer.op.decl.place == "reserve":  # the other core may write it at any time
            buffer.first, buffer.last = 0, len(self.ops) - 1
            return
        if not buffer.uses:  # such as a tmp that this target's library never touches
            buffer.size = 0
            return
        buffer.first, buffer.last = buffer.uses[0], buffer.uses[-1]
        # Only a loop around the first or the last use can reach outside the span between them.
        for loop in {outer: None for i in (buffer.first, buffer.last) for outer in self.ops[i].ancestors()}:
            if loop.decl.flow in LOOPS and self.positions[loop] > buffer.defined and self._is_carried(buffer, loop):
                self._cover(buffer, loop)

    def _is_carried(self, buffer: Buffer, loop: Op) -> bool:
        """Unless every trip starts by overwriting the buffer, one trip's contents may reach the next."""
        op = self.ops[buffer.uses[0]]
        if buffer.uses[0] < self.positions[loop] or not self.overwrites(op, buffer) or op.parent is None:
            return True
        if op.parent is loop and loop.decl.flow == "for":
            return False
        block = next(block for block in op.parent.blocks if op in block.ops)
        return buffer.uses[-1] > self._end(block.ops[-1])

    def overwrites(self, op: Op, buffer: Buffer) -> bool:
        """Whether the op writes all that any later op can rightly read of the buffer, and reads none of it."""
        value = buffer.op.result
        roles = [role for role, operand in zip(op.roles, op.operands) if buffer in self.roots_of(operand)[0]]
        if len(roles) != 1 or op[roles[0]] is not value or value in self.resized:
            return False
        steps = op.decl.steps(op, self.target)
        if any(use.role == roles[0] for step in steps for use in step.reads):
            return False
        writes = [use for step in steps for use in step.writes if use.role == roles[0]]
        return any(use.mode in ("plain", "scratch") and not use.origin for use in writes)
