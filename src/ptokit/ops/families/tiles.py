"""Tile handles: allocating and placing them, and their valid regions. None moves data."""

from __future__ import annotations

from ptokit.ir.types import MultiTileType, TileType
from ptokit.ops.declaration import Decl
from ptokit.ops.layouts import constant, illegal_layout
from ptokit.ops.shared.movement import full_precision
from ptokit.ops.shared.rules import require, same_type
from ptokit.target import TILE_ALIGNMENT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.emit.writer import Writer
    from ptokit.ir.nodes import Op
    from ptokit.target import Target

VALID = ("valid_row", "valid_col")
_L0_ALIGNMENT = dict.fromkeys(("left", "right", "acc"), 512)


def _allocated(op: Op) -> TileType:
    type_ = op.result.type
    return type_.tile if isinstance(type_, MultiTileType) else op.tile("result")


def _valid_operands_match(op: Op, target: Target) -> str | None:
    for role, size in zip(VALID, _allocated(op).valid):
        if (size is None) != (role in op.roles):
            return f"expects a {role} operand exactly when the type's valid size there is '?'"
    return None


def _aligned(op: Op, target: Target) -> str | None:
    address = op["addr"].const if "addr" in op.roles else None
    alignment = _L0_ALIGNMENT.get(_allocated(op).space, TILE_ALIGNMENT)
    if address is not None and (address < 0 or address % alignment):
        return f"expects an address that is a non-negative multiple of {alignment}, not {address}"
    return None


def _valid_shape_fits(op: Op, target: Target) -> str | None:
    tile = op.tile("source")
    if tile.valid != (None, None):
        return "expects a tile whose valid shape is ?x?"
    if op["source"].owner.decl.place not in ("alloc", "declared", "same"):
        return "expects a tile that this function allocates, declares, reshapes or bitcasts"
    for role, size in zip(VALID, tile.shape):
        if not 0 <= (constant(op[role]) or 0) <= size:
            return f"expects {role} to be between 0 and {size}, not {constant(op[role])}"
    return None


# C++


def valid_sizes(op: Op, writer: Writer) -> list[str | None]:
    return [writer.name(op[role]) if role in op.roles else None for role in VALID]


def _alloc(op: Op, writer: Writer) -> None:
    writer.tiles.construct(op.result, valid_sizes(op, writer), writer.name(op["addr"]))


def _assign(op: Op, writer: Writer) -> None:
    writer.alias(op.result, op["tile"])
    writer.tiles.place(op["tile"], writer.name(op["addr"]))


def _get_valid_shape(op: Op, writer: Writer) -> None:
    for result, size in zip(op.results, writer.tiles.valid(op["source"])):
        writer.define(result, size)


def _get_valid_size(op: Op, writer: Writer) -> None:
    rows, cols = writer.tiles.valid(op["src"])
    writer.define(op.result, rows if op.name.endswith("rows") else cols)


_ALLOC_OPERANDS = "addr:i64? valid_row:index? valid_col:index?"
_ALLOC_SYNTAX = "(? addr = $addr ?) (? valid_row = $valid_row ?) (? valid_col = $valid_col ?) attrs : ^result"
_ALLOC_RULES = [lambda op, target: illegal_layout(_allocated(op)), _valid_operands_match, _aligned]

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
    cpp=lambda op, writer: writer.tiles.resize(op["source"], [writer.name(op[role]) for role in VALID]),
    place="resize",
    prepares=True,
)
Decl(
    "pto.get_validshape",
    "source",
    "valid_row:index valid_col:index",
    syntax="$source attrs : ^source",
    cpp=_get_valid_shape,
    query="valid_shape",
)
for _name in "rows", "cols":
    Decl(
        f"pto.tile_valid_{_name}",
        "src",
        "result:index",
        query="valid_rows" if _name == "rows" else "valid_cols",
        syntax="$src attrs : ^src -> ^result",
        cpp=_get_valid_size,
    )
