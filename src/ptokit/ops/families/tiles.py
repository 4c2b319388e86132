"""Tile handles: allocating them, viewing them another way, and their valid regions. None moves data."""

from __future__ import annotations

from functools import partial

from ptokit.ir.attributes import Ints
from ptokit.ir.nodes import Value
from ptokit.ir.syntax import Format
from ptokit.ir.types import BLOCK_BYTES, MultiTileType, TileType, dims
from ptokit.ops.declaration import Decl
from ptokit.ops.layouts import constant, storage, tile_strides
from ptokit.ops.movement import full_precision
from ptokit.ops.rules import require, same, same_element, same_shape, same_type
from ptokit.ops.structure import is_entry
from ptokit.target import TILE_ALIGNMENT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.emit.writer import Writer
    from ptokit.ir.nodes import Op
    from ptokit.ir.parser import Parser
    from ptokit.ir.types import Type
    from ptokit.target import Target

_VALID = ("valid_row", "valid_col")
_L0_ALIGNMENT = dict.fromkeys(("left", "right", "acc"), 512)


def _allocated(op: Op) -> TileType:
    type_ = op.result.type
    return type_.tile if isinstance(type_, MultiTileType) else op.tile("result")


def layout_is_legal(op: Op, target: Target) -> str | None:
    tile = _allocated(op)
    if not tile.boxed:
        side, size = ("row", tile.cols) if tile.row_major else ("column", tile.rows)
        block = BLOCK_BYTES // 2 if tile.element.name.startswith("f4") else BLOCK_BYTES
        if (size := size * tile.element.bytes) % block:
            return f"expects each {side} of the tile to be a multiple of {block} bytes, not {size}"
    elif tile.cols % tile.box[1]:
        return f"expects the columns of a boxed tile to be a multiple of {tile.box[1]}, not {tile.cols}"
    elif tile.rows % tile.box[0] and not (tile.space == "vec" or tile.fractal == 32 or tile.rows == 1):
        return f"expects the rows of a boxed tile to be a multiple of {tile.box[0]}, not {tile.rows}"
    return None


def _valid_operands_match(op: Op, target: Target) -> str | None:
    for role, size in zip(_VALID, _allocated(op).valid):
        if (size is None) != (role in op.roles):
            return f"expects a {role} operand exactly when the type's valid size there is '?'"
    return None


def _aligned(op: Op, target: Target) -> str | None:
    address = op["addr"].const if "addr" in op.roles else None
    alignment = _L0_ALIGNMENT.get(_allocated(op).space, TILE_ALIGNMENT)
    if address is not None and (address < 0 or address % alignment):
        return f"expects an address that is a non-negative multiple of {alignment}, not {address}"
    return None


def _slot_exists(op: Op, target: Target) -> str | None:
    ring, slot = op["source"].type, op["slot"].const
    assert isinstance(ring, MultiTileType)
    if op.result.type is not ring.tile:
        return f"expects its result to have the slots' type {ring.tile}"
    if slot is not None and not 0 <= slot < ring.count:
        return f"asks for slot {slot} of a buffer with {ring.count}"
    return None


def _subview_fits(op: Op, target: Target) -> str | None:
    source, result, sizes = op.tile("source"), op.tile("result"), op.attr("sizes")
    if len(op.all("offsets")) != 2 or len(sizes) != 2:
        return "expects two offsets and two sizes"
    if tuple(sizes) != result.shape:
        return f"has the sizes {sizes}, but its type is {result}"
    if ("valid_row" in op.roles) != ("valid_col" in op.roles):
        return "expects both valid sizes or neither"
    for axis, (offset, role) in enumerate(zip(op.all("offsets"), _VALID)):
        given, said, start = op.get(role), result.valid[axis], constant(offset) or 0
        if start < 0 or start % source.box[axis] or sizes[axis] % source.box[axis]:
            return f"expects offsets and sizes that are non-negative multiples of the box, {source.box}"
        if given is None and said is None:
            return f"needs a {role} operand, because the result's valid size there is '?'"
        if given is not None and said is not None and constant(given) != said:
            return f"is given a {role} that is not the {said} in its result's type"
        if given is not None and not 0 <= (constant(given) or 0) <= sizes[axis]:
            return f"expects {role} to be between 0 and {sizes[axis]}"
    return None


def _has_address(op: Op, target: Target) -> str | None:
    owner = op["source"].owner
    if owner.decl.flow == "function" and is_entry(owner):
        return "cannot cut a tile that is an argument of a kernel, since it has no address"
    return None


def _valid_shape_fits(op: Op, target: Target) -> str | None:
    tile = op.tile("source")
    if tile.valid != (None, None):
        return "expects a tile whose valid shape is ?x?"
    if op["source"].owner.decl.place not in ("alloc", "declared", "same"):
        return "expects a tile that this function allocates, declares, reshapes or bitcasts"
    for role, size in zip(_VALID, tile.shape):
        if not 0 <= (constant(op[role]) or 0) <= size:
            return f"expects {role} to be between 0 and {size}, not {constant(op[role])}"
    return None


def _keeps_size(op: Op, target: Target) -> str | None:
    """A subview may be taken at its own size or at its parent's."""
    src, result = op.tile("src"), op.tile("result")
    if _dense_bytes(result) in (_dense_bytes(src), _dense_bytes(storage(op["src"]))):
        return None
    return f"expects as many bytes on both sides, not {_dense_bytes(src)} and {_dense_bytes(result)}"


def _dense_bytes(tile: TileType) -> int:
    return tile.rows * tile.cols * tile.element.bytes


def _configuration(value: Value) -> str:
    tile = value.type
    assert isinstance(tile, TileType)
    return f"({tile.space}, {tile.layout}, fractal={tile.fractal}, pad={tile.pad}, compact={tile.compact})"


class SubviewSyntax(Format):
    """The result's type may be left out, since the sizes give it."""

    def parse(self, parser: Parser, op: Op) -> list[Type]:
        results, source, sizes = super().parse(parser, op), op["source"].type, op.attr("sizes")
        if results or not isinstance(source, TileType) or len(sizes) != 2 or min(sizes) <= 0:
            return results
        rows, cols = (constant(op[role]) if role in op.roles else size for role, size in zip(_VALID, sizes))
        return [source.replace(rows=sizes[0], cols=sizes[1], valid_rows=rows, valid_cols=cols)]


# C++


def _valid_sizes(op: Op, writer: Writer) -> list[str | None]:
    return [writer.name(op[role]) if role in op.roles else None for role in _VALID]


def _alloc(op: Op, writer: Writer) -> None:
    writer.tiles.construct(op.result, _valid_sizes(op, writer), writer.name(op["addr"]))


def _slot(op: Op, writer: Writer) -> None:
    ring = op["source"]
    assert isinstance(ring.type, MultiTileType)
    address = f"{writer.name(ring)} + {writer.name(op['slot'])} * {ring.type.stride}"
    writer.tiles.construct(op.result, _valid_sizes(ring.owner, writer), address)


def _subview(op: Op, writer: Writer) -> None:
    parent = storage(op["source"])
    terms = [writer.tiles.address(op["source"])]
    for offset, stride, box in zip(op.all("offsets"), tile_strides(parent), parent.box):
        if offset.const != 0:
            terms.append(f"{writer.name(offset)} * {stride // box * parent.element.bytes}")
    writer.tiles.construct(op.result, _valid_sizes(op, writer), " + ".join(terms))


def _reshape(op: Op, writer: Writer) -> None:
    source = op["src"]
    if _dense_bytes(storage(source)) != _dense_bytes(op.tile("result")):
        source = Value(source.type, source.name, op)  # TRESHAPE checks sizes, and a subview has its parent's
        writer.tiles.construct(source, [None, None], writer.tiles.address(op["src"]))
    writer.tiles.construct(op.result, [None, None])
    writer.call("TRESHAPE", [writer.name(op.result), writer.name(source)])
    writer.tiles.share_address(op.result, op["src"])


def _bitcast(op: Op, writer: Writer) -> None:
    writer.tiles.construct(op.result, writer.tiles.valid(op["src"]), writer.tiles.address(op["src"]))


def _assign(op: Op, writer: Writer) -> None:
    writer.alias(op.result, op["tile"])
    writer.tiles.place(op["tile"], writer.name(op["addr"]))


def _get_valid_shape(op: Op, writer: Writer) -> None:
    for result, size in zip(op.results, writer.tiles.valid(op["source"])):
        writer.define(result, size)


def _get_valid_size(axis: int, op: Op, writer: Writer) -> None:
    writer.define(op.result, writer.tiles.valid(op["src"])[axis])


_ALLOC_OPERANDS = "addr:i64? valid_row:index? valid_col:index?"
_ALLOC_SYNTAX = "(? addr = $addr ?) (? valid_row = $valid_row ?) (? valid_col = $valid_col ?) attrs : ^result"
_ALLOC_RULES = [layout_is_legal, _valid_operands_match, _aligned]

Decl(
    "pto.alloc_tile",
    _ALLOC_OPERANDS,
    "result",
    syntax=_ALLOC_SYNTAX,
    segmented=True,
    rules=_ALLOC_RULES,
    cpp=_alloc,
    place="alloc",
)
Decl(
    "pto.alloc_multi_tile",
    _ALLOC_OPERANDS,
    "result:multi",
    syntax=_ALLOC_SYNTAX,
    segmented=True,
    rules=[
        *_ALLOC_RULES,
        full_precision("result"),
        require(
            lambda op: _allocated(op).compact != 2,
            "cannot hold row_plus_one tiles, whose slots would overlap",
        ),
        require(
            lambda op: "pto.multi_buffer_addrs" not in op.attrs,
            "takes its address from 'addr', not an attribute",
        ),
    ],
    cpp="{addr}",
    place="alloc",
)
Decl(
    "pto.multi_tile_get",
    "source:multi slot:index",
    "result",
    syntax="$source [ $slot ] attrs : ^source -> ^result",
    rules=[_slot_exists],
    cpp=_slot,
    place="slot",
)
Decl(
    "pto.subview",
    "source offsets:index* valid_row:index? valid_col:index?",
    "result",
    attrs={"sizes": Ints(required=True)},
    syntax=SubviewSyntax(
        "$source [ $offsets ] sizes $sizes (? valid [ $valid_row , $valid_col ] ?) attrs : ^source (? -> ^result ?)"
    ),
    segmented=True,
    rules=[
        same_element("source result"),
        same("source result", "configuration", _configuration),
        _subview_fits,
        _has_address,
    ],
    cpp=_subview,
    place="subview",
)
Decl(
    "pto.treshape",
    "src",
    "result",
    syntax="$src attrs : ^src -> ^result",
    rules=[
        same("src result", "memory", lambda value: storage(value).space),
        full_precision("src result"),
        _keeps_size,
        require(lambda op: op.tile("src").boxed == op.tile("result").boxed, "cannot add or remove boxes"),
    ],
    cpp=_reshape,
    place="same",
)
Decl(
    "pto.bitcast",
    "src",
    "result",
    syntax="$src attrs : ^src -> ^result",
    rules=[
        same("src result", "configuration", _configuration),
        same_shape("src result"),
        same("src result", "valid shape", lambda value: dims(storage(value).valid)),
        require(
            lambda op: op.tile("src").element is not op.tile("result").element,
            "expects another element type; pto.treshape changes the shape or layout",
        ),
        require(lambda op: op.tile("result").bytes <= op.tile("src").bytes, "expects a result no larger than src"),
    ],
    cpp=_bitcast,
    place="same",
)
Decl(
    "pto.declare_tile",
    "",
    "result",
    syntax="attrs -> ^result",
    cpp=lambda op, writer: writer.tiles.construct(op.result, [None, None]),
    place="declared",
)
Decl(
    "pto.tassign",
    "tile addr:i64",
    "result",
    syntax="$tile , $addr attrs : ^tile -> ^result",
    rules=[same_type("tile result"), _aligned],
    cpp=_assign,
    place="assign",
)
Decl(
    "pto.set_validshape",
    "source valid_row:index valid_col:index",
    syntax="$source , $valid_row , $valid_col attrs : ^source",
    rules=[_valid_shape_fits],
    cpp=lambda op, writer: writer.tiles.resize(op["source"], [writer.name(op[role]) for role in _VALID]),
    place="resize",
)
Decl(
    "pto.get_validshape",
    "source",
    "valid_row:index valid_col:index",
    syntax="$source attrs : ^source",
    cpp=_get_valid_shape,
)
for _axis, _name in enumerate(("rows", "cols")):
    Decl(
        f"pto.tile_valid_{_name}",
        "src",
        "result:index",
        syntax="$src attrs : ^src -> ^result",
        cpp=partial(_get_valid_size, _axis),
    )
