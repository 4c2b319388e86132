"""What the ops without regions compute, as far as it can steer control flow, an address or an event id."""

from __future__ import annotations

from math import inf

from ptokit.check.handles import ANY_BUFFER, HandleTracker, TermHandle, array_shape, is_integer, part_count
from ptokit.check.integers import Integers, range_of_type
from ptokit.check.skeleton import Assign, Read, Write
from ptokit.check.terms import ANYTHING, ZERO, Term, Variable, term
from ptokit.ir.types import PointerType, TileType, ViewType
from ptokit.ops.layouts import view_layout
from ptokit.target import VECTORS_PER_CUBE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from ptokit.check.skeleton import Statement
    from ptokit.check.terms import Atom, Range
    from ptokit.ir.nodes import Op, Value
    from ptokit.target import Target

_MAX_TERM, _MAX_TREE = 24, 256  # a deeper, longer or bushier term is kept in a variable
_CORE_NUMBERS: dict[str, Range] = {
    "block_idx": (0, inf),
    "block_num": (1, inf),
    "subblock_idx": (0, VECTORS_PER_CUBE - 1),
    "subblock_num": (1, VECTORS_PER_CUBE),
}


class ScalarTracker(HandleTracker):
    """Gives each value its handle. `body` takes the statements, and lies inside `depth` loops."""

    def __init__(self, target: Target) -> None:
        super().__init__(Integers(), target)
        self.body: list[Statement] = []
        self.depth = 0
        self.buffers: dict[int, str] = {}
        self.bases: dict[Atom, int] = {}  # the address of each buffer, for kernels that compute with it
        self.core_numbers = {name: Variable(name, range_, input=True) for name, range_ in _CORE_NUMBERS.items()}

    def argument(self, value: Value) -> TermHandle:
        """One that the host passes."""
        type_ = value.type
        if is_integer(type_):
            return TermHandle(type_, [term(Variable(str(value), range_of_type(type_), input=True))])
        if isinstance(type_, ViewType) or (isinstance(type_, PointerType) and type_.space == "gm"):
            buffer = len(self.buffers) + 1
            self.buffers[buffer] = str(value)
            self.bases[Variable(f"the address in {value}", input=True)] = buffer
            return self._unknown(value, [Term(buffer), ZERO])
        return self._unknown(value)

    def define(self, op: Op) -> None:
        """Give handles to an op's results, and to the operands that it changes."""
        self.apply(op)
        if "array" in op.roles:
            self._use_array(op)
        elif not op.results:
            if "ptr" in op.roles and "value" in op.roles and is_integer(op["value"].type):
                self.body.append(Write(self._offset(op).parts, self.term(op["value"])))
        elif not op.decl.place:
            for i, result in enumerate(op.results):
                parts = self._computed(op, i)
                self.of[result] = self._unknown(result) if parts is None else self._result(op, result, parts)

    def forget(self, values: Sequence[Value]) -> None:
        self.of |= {value: self._unknown(value) for value in values}

    def variable(self, name: str, range_: Range = ANYTHING) -> Variable:
        return Variable(name, range_, self.depth)

    def _result(self, op: Op, result: Value, parts: Sequence[Term]) -> TermHandle:
        kept = [self._manageable(str(result), x) for x in parts]
        return self.of[op.operands[1]].holding(kept) if op.decl.algebra == "select" else TermHandle(result.type, kept)

    def _manageable(self, name: str, x: Term) -> Term:
        if x.overflows:
            return self._read(self.variable(name))
        return self._stored(name, x) if max(x.height, len(x.form)) > _MAX_TERM or x.size > _MAX_TREE else x

    def _stored(self, name: str, x: Term) -> Term:
        variable = self.variable(name, x.range())
        self.body.append(Assign({variable: x}))
        return term(variable)

    def _read(self, variable: Variable, cell: Sequence[Term] = ()) -> Term:
        self.body.append(Read(variable, cell))
        return term(variable)

    def _unknown(self, value: Value, known: Sequence[Term] = ()) -> TermHandle:
        """A value that the check cannot follow. No witness can rest on it."""
        type_, parts = value.type, list(known)
        if isinstance(type_, PointerType | ViewType) and not known:
            parts = [Term(ANY_BUFFER)]
        parts += [self._read(self.variable(str(value))) for _ in range(part_count(type_) - len(parts))]
        if isinstance(type_, TileType):
            parts[1:] = [x if size is None else Term(size) for x, size in zip(parts[1:], type_.valid)]
        if isinstance(type_, ViewType):
            rank = len(type_.shape)
            sizes = [x if size is None else Term(size) for x, size in zip(parts[2 + rank :], type_.shape)]
            parts[2 : 2 + 2 * rank] = [ZERO] * rank + sizes
            return TermHandle(type_, parts, view_layout(value))
        return TermHandle(type_, parts)

    def _computed(self, op: Op, number: int) -> Sequence[Term] | None:
        """The parts of one result, or None if they are not known."""
        decl, result = op.decl, op.results[number]
        operands = [self.of[value] for value in op.operands]
        if not part_count(result.type):
            return []
        if decl.is_constant:
            return [Term(int(op.attr("value")))] if is_integer(result.type) else None
        if decl.algebra == "select":
            condition, a, b = operands
            return [self.integers.select(condition.parts[0], x, y) for x, y in zip(a.parts, b.parts)]
        if decl.fold and all(is_integer(value.type) for value in (*op.operands, result)):
            return [self.integers.of(op, [operand.parts[0] for operand in operands])]
        if array_shape(result.type):
            return [ZERO] * part_count(result.type)
        if decl.query in _CORE_NUMBERS:
            return [term(self.core_numbers[decl.query])]
        if is_integer(result.type) and (
            decl.has_steps or (operands and not part_count(op.operands[0].type) and decl.pure)
        ):
            loaded = self._offset(op).parts if "ptr" in op.roles else ()
            return [self._read(Variable(str(result), range_of_type(result.type), self.depth, input=True), loaded)]
        return self._asked(op, number, operands) if operands else None

    def _asked(self, op: Op, number: int, operands: list[TermHandle]) -> Sequence[Term] | None:
        """Questions about a handle, and casts between pointers and integers."""
        source, type_ = operands[0], op.results[number].type
        match op.decl.query:
            case "valid_shape":
                return [source.sizes[number]]
            case "valid_rows":
                return source.sizes[:1]
            case "valid_cols":
                return source.sizes[1:]
            case "dim" | "stride":
                _, sizes, strides = source.dimensions
                return [self._chosen(sizes if op.decl.query == "dim" else strides, operands[1].parts[0])]
        if isinstance(source.type, TileType):
            return self.moved(op.operands[0], ZERO).parts if isinstance(type_, PointerType) else None
        if isinstance(source.type, PointerType):
            if isinstance(type_, PointerType) or source.type.space != "gm":
                return source.parts[-part_count(type_) :]
            bases = [term(base) for base, buffer in self.bases.items() if Term(buffer) == source.parts[0]]
            return [bases[0] + source.parts[1]] if bases and is_integer(type_) else None
        if not is_integer(source.type):
            return None
        x = source.parts[0]
        if isinstance(type_, PointerType):
            bases_used = [(atom, factor) for atom, factor in x.form if atom in self.bases]
            if len(bases_used) == 1 and bases_used[0][1] == 1:
                return [Term(self.bases[bases_used[0][0]]), x - term(bases_used[0][0])]
            return [Term(ANY_BUFFER), x]
        return [x] if is_integer(type_) and len(operands) == 1 and range_of_type(type_)[1] == inf else None

    def _chosen(self, items: Sequence[Term], index: Term) -> Term:
        chosen = items[-1]
        for i, item in enumerate(items[:-1]):
            chosen = self.integers.select(self.integers.equal(index, Term(i)), item, chosen)
        return chosen

    def _use_array(self, op: Op) -> None:
        array, shape = self.of[op["array"]], array_shape(op["array"].type)
        if not shape:
            self.forget(op.results)
            return
        index = ZERO
        for size, value in zip(shape, op.operands[1:]):
            index = index * size + self.term(value)
        if op.results:
            self.of[op.result] = self._result(op, op.result, [self._chosen(array.parts, index)])
        else:
            equal, select, value_ = self.integers.equal, self.integers.select, self.term(op["value"])
            parts = [select(equal(index, Term(i)), value_, old) for i, old in enumerate(array.parts)]
            self.of[op["array"]] = self._result(op, op["array"], parts)
