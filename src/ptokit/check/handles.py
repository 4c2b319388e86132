"""Every value as a few integer terms, so that tiles and views pass through control flow as numbers do."""

# mypy: enable-error-code="exhaustive-match"

from __future__ import annotations

from math import prod

from ptokit.check.terms import ZERO, Term, total
from ptokit.ir.types import (
    FIFO,
    SCALARS,
    EventArrayType,
    MultiTileType,
    PointerType,
    ScalarType,
    ShapedType,
    TileType,
    ViewType,
)
from ptokit.ops.layouts import storage, tile_strides, view_layout
from ptokit.ops.shared.fifo_rings import entry_strides, is_direct, local_ring
from ptokit.target import FACTOR_BYTES_PER_SCALE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from ptokit.check.integers import Integers
    from ptokit.ir.nodes import Op, Value
    from ptokit.ir.types import Type
    from ptokit.target import Target

ANY_BUFFER = 0  # of a pointer whose origin is not known
NOWHERE = -(1 << 20)  # the address of a tile that has been given none
_MAX_ARRAY = 16


class TermHandle:
    """A value of the kernel, as a few terms. The meaning of `parts` goes by the type:

    integer     its value
    tile        address, valid rows, valid columns
    pointer     buffer, byte offset
    view        buffer, byte offset, then offsets, sizes and strides, one of each for every dimension
    FIFO        the buffer and byte offset of its ring, entries allocated, entries popped
    array       its elements, if they are a few integers
    """

    __slots__ = ("type", "parts", "layout")

    def __init__(self, type_: Type, parts: Sequence[Term] = (), layout: str = "nd") -> None:
        self.type, self.parts, self.layout = type_, tuple(parts), layout

    def holding(self, parts: Sequence[Term]) -> TermHandle:
        return TermHandle(self.type, parts, self.layout)

    @property
    def dimensions(self) -> tuple[Sequence[Term], Sequence[Term], Sequence[Term]]:
        """A view's offsets, sizes and strides."""
        rank = (len(self.parts) - 2) // 3
        return self.parts[2 : 2 + rank], self.parts[2 + rank : 2 + 2 * rank], self.parts[2 + 2 * rank :]

    @property
    def places(self) -> Sequence[Term]:
        """The parts that say where it is."""
        if isinstance(self.type, ViewType):
            offsets, _, strides = self.dimensions
            return (*self.parts[:2], *offsets, *strides)
        return self.parts[:1] if isinstance(self.type, TileType) else self.parts

    @property
    def sizes(self) -> Sequence[Term]:
        if isinstance(self.type, ViewType):
            return self.dimensions[1]
        return self.parts[1:] if isinstance(self.type, TileType) else ()


def is_integer(type_: Type) -> bool:
    return isinstance(type_, ScalarType) and type_.is_integer


def array_shape(type_: Type) -> list[int] | None:
    """None unless this is an array whose elements the check follows."""
    if isinstance(type_, EventArrayType):
        shape = [type_.size]
    elif isinstance(type_, ShapedType) and not isinstance(type_, ViewType) and is_integer(type_.element):
        shape = [size or 0 for size in type_.shape]
    else:
        return None
    return shape if 0 < prod(shape) <= _MAX_ARRAY else None


def part_count(type_: Type) -> int:
    if isinstance(type_, ViewType):
        return 2 + 3 * len(type_.shape)
    if isinstance(type_, TileType | MultiTileType):
        return 3
    if shape := array_shape(type_):
        return prod(shape)
    return 2 if isinstance(type_, PointerType) else 4 if type_ is FIFO else int(is_integer(type_))


def changed_by(op: Op) -> list[Value]:
    """The operands that an op changes in place, as C++ does its variables."""
    if op.decl.place in ("assign", "resize") or ("array" in op.roles and not op.results):
        return op.operands[:1]
    if op.decl.place == "scales":
        return [op["dst"]]
    if op.decl.fifo in ("alloc", "pop"):
        return [op.operands[0], op["pipe_handle"]]
    return []


class HandleTracker:
    """Applies the `place` of declarations to the handles in `of`."""

    def __init__(self, integers: Integers, target: Target) -> None:
        self.integers, self.target = integers, target
        self.of: dict[Value, TermHandle] = {}

    def term(self, value: Value) -> Term:
        return self.of[value].parts[0]

    def apply(self, op: Op) -> None:
        match op.decl.place:
            case "alloc" | "declared":
                self.of[op.result] = self._alloc(op)
            case "slot":
                self.of[op.result] = self._slot(op)
            case "subview":
                self.of[op.result] = self._subview(op)
            case "same":
                self.of[op.result] = self._same(op)
            case "assign":
                self.of[op.result] = self._assign(op)
            case "scales":
                self._scales(op)
            case "resize":
                self._resize(op)
            case "address":
                self.of[op.result] = self.moved(op["src"], ZERO)
            case "offset":
                self.of[op.result] = self._offset(op)
            case "tensor":
                self.of[op.result] = self._tensor(op)
            case "partition":
                self.of[op.result] = self._partition(op)
            case "fifo":
                self.of[op.result] = self._fifo(op)
            case "entry":
                self.of[op.result] = self._entry(op)
            case "pop":
                self._advance(op, op["tile"], counter=3)
            case "" if op.decl.fifo == "alloc":
                self._advance(op, op["entry"], counter=2)
            case "" | "reserve" | "frontend":  # the last two are gone from checked IR
                pass

    def freed_slot(self, op: Op) -> TermHandle | None:
        """What a free gives back: the tile that it names, or else the slot of the last pop."""
        if "entry" in op.roles:
            return self.of[op["entry"]]
        fifo = op["pipe_handle"]
        space = "mat" if op.decl.core(op, self.target) == "cube" else "vec"
        if fifo.owner.decl.place != "fifo":
            return None
        base, size, count = local_ring(fifo, space)
        slot = self.integers.modulo(self.of[fifo].parts[3] + (count - 1), count)
        type_ = TileType(space, 1, size, SCALARS["i8"], 1, size)
        return TermHandle(type_, [self.term(base) + slot * size, Term(1), Term(size)])

    def _terms(self, op: Op, role: str) -> list[Term]:
        return [self.term(value) for value in op.all(role)]

    def _tile(self, op: Op, tile: TileType, address: Term, inherited: Sequence[Term] = ()) -> TermHandle:
        """The valid sizes are the type's own, else the op's, else those inherited, else the whole tile."""
        given = [self._terms(op, role) for role in ("valid_row", "valid_col")]
        defaults = inherited or [Term(size) for size in tile.shape]
        valid = [
            Term(own) if own is not None else (terms or [default])[0]
            for own, terms, default in zip(tile.valid, given, defaults)
        ]
        return TermHandle(tile, [address, *valid])

    def _alloc(self, op: Op) -> TermHandle:
        type_ = op.result.type
        tile = type_.tile if isinstance(type_, MultiTileType) else op.tile("result")
        return self._tile(op, tile, self.term(op["addr"]) if "addr" in op.roles else Term(NOWHERE))

    def _slot(self, op: Op) -> TermHandle:
        ring, source = op["source"].type, self.of[op["source"]]
        assert isinstance(ring, MultiTileType)
        return TermHandle(ring.tile, [source.parts[0] + self.term(op["slot"]) * ring.stride, *source.parts[1:]])

    def _subview(self, op: Op) -> TermHandle:
        tile = storage(op.result)
        address = self.term(op["source"])
        for offset, stride, box in zip(self._terms(op, "offsets"), tile_strides(tile), tile.box):
            address += offset * (stride // box * tile.element.bytes)
        return self._tile(op, tile, address)

    def _same(self, op: Op) -> TermHandle:
        source, tile = self.of[op.operands[0]], op.result.type
        if not isinstance(tile, TileType):
            return source
        assert isinstance(source.type, TileType)
        is_bitcast = tile.element is not source.type.element and tile.shape == op.tile("src").shape
        return self._tile(op, tile, source.parts[0], source.sizes if is_bitcast else ())

    def _assign(self, op: Op) -> TermHandle:
        tile = self.of[op["tile"]]
        self.of[op["tile"]] = tile.holding([self.term(op["addr"]), *tile.sizes])
        return self.of[op["tile"]]

    def _scales(self, op: Op) -> None:
        tile, address = self.of[op["dst"]], self.integers.quotient(self.term(op["src"]), Term(FACTOR_BYTES_PER_SCALE))
        self.of[op["dst"]] = tile.holding([address, *tile.sizes])

    def _resize(self, op: Op) -> None:
        tile = self.of[op["source"]]
        self.of[op["source"]] = tile.holding([tile.parts[0], self.term(op["valid_row"]), self.term(op["valid_col"])])

    def _offset(self, op: Op) -> TermHandle:
        return self.moved(op["ptr"], self.term(op["offset"]))

    def moved(self, value: Value, elements: Term) -> TermHandle:
        """A pointer to an element of a tile, or to one past another pointer."""
        handle = self.of[value]
        type_ = handle.type
        assert isinstance(type_, PointerType | TileType)
        buffer, offset = handle.parts if isinstance(type_, PointerType) else (Term(ANY_BUFFER), handle.parts[0])
        return TermHandle(PointerType(type_.element, type_.space), [buffer, offset + elements * type_.element.bytes])

    def _tensor(self, op: Op) -> TermHandle:
        sizes, strides = self._terms(op, "shape"), self._terms(op, "strides")
        parts = [*self.of[op["ptr"]].parts, *[ZERO] * len(sizes), *sizes, *strides]
        return TermHandle(op.result.type, parts, view_layout(op.result))

    def _partition(self, op: Op) -> TermHandle:
        source = self.of[op["source"]]
        offsets, _, strides = source.dimensions
        moved = map(total, zip(offsets, self._terms(op, "offsets")))
        return source.holding([*source.parts[:2], *moved, *self._terms(op, "sizes"), *strides])

    def _entry(self, op: Op) -> TermHandle:
        view = op.view("entry")
        numbers = [ANY_BUFFER, 0, *[0] * len(view.shape), *[size or 1 for size in view.shape], *entry_strides(op)]
        return TermHandle(view, [Term(number) for number in numbers])

    def _fifo(self, op: Op) -> TermHandle:
        ring = self.of[op["gm_addr"]].parts[:2] if "gm_addr" in op.roles else ()
        return TermHandle(FIFO, [*(ring if len(ring) == 2 else (Term(ANY_BUFFER), ZERO)), ZERO, ZERO])

    def _advance(self, op: Op, value: Value, counter: int) -> None:
        """Point a tile or a view at the FIFO's next slot."""
        fifo, entry = op["pipe_handle"], self.of[value]
        parts = list(self.of[fifo].parts)
        if isinstance(entry.type, TileType):
            base, stride, count = local_ring(fifo, entry.type.space)
            if self.target.is_a5 and not is_direct(fifo, self.target):
                stride = entry.type.bytes
            place = [self.term(base) + self.integers.modulo(parts[counter], count) * stride]
        else:
            slot = self.integers.modulo(parts[counter], fifo.owner.attr("slot_num"))
            place = [parts[0], parts[1] + slot * fifo.owner.attr("slot_size")]
        self.of[value] = entry.holding([*place, *entry.parts[len(place) :]])
        parts[counter] += 1
        self.of[fifo] = TermHandle(FIFO, parts)
