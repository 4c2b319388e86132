"""Second handles on the bytes of a tile: a slot, a subview, another shape or another element type."""

from __future__ import annotations

from ptokit.ir.attributes import Ints
from ptokit.ir.nodes import Value
from ptokit.ir.syntax import Format
from ptokit.ir.types import MultiTileType, TileType, dims
from ptokit.ops.declaration import Decl
from ptokit.ops.families.tiles import VALID, valid_sizes
from ptokit.ops.layouts import constant, illegal_layout, storage, tile_strides
from ptokit.ops.shared.movement import full_precision
from ptokit.ops.shared.rules import require, same, same_element, same_shape
from ptokit.ops.structure import is_entry

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.emit.writer import Writer
    from ptokit.ir.nodes import Op
    from ptokit.ir.parser import Parser
    from ptokit.ir.types import Type
    from ptokit.target import Target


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
    for axis, (offset, role) in enumerate(zip(op.all("offsets"), VALID)):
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


def _keeps_size(op: Op, target: Target) -> str | None:
    """A subview may be taken at its own size or at its parent's."""
    src, result = op.tile("src"), op.tile("result")
    if _dense_bytes(result) == _dense_bytes(storage(op["src"])):
        return None
    if _dense_bytes(result) == _dense_bytes(src):
        return illegal_layout(src)  # the C++ has a tile of the subview's own type
    return f"expects as many bytes on both sides, not {_dense_bytes(src)} and {_dense_bytes(result)}"


def _dense_bytes(tile: TileType) -> int:
    return tile.rows * tile.cols * tile.element.bytes


def _configuration(value: Value) -> str:
    tile = value.type
    assert isinstance(tile, TileType)
    return f"({tile.space}, {tile.layout}, fractal={tile.fractal}, pad={tile.pad}, compact={tile.compact})"


class SubviewSyntax(Format):
    """The syntax of `subview`. The result's type may be left out, since the sizes give it."""

    def parse(self, parser: Parser, op: Op) -> list[Type]:
        results, source, sizes = super().parse(parser, op), op["source"].type, op.attr("sizes")
        if results or not isinstance(source, TileType) or len(sizes) != 2 or min(sizes) <= 0:
            return results
        rows, cols = (constant(op[role]) if role in op.roles else size for role, size in zip(VALID, sizes))
        return [source.replace(rows=sizes[0], cols=sizes[1], valid_rows=rows, valid_cols=cols)]


def _slot(op: Op, writer: Writer) -> None:
    ring = op["source"]
    assert isinstance(ring.type, MultiTileType)
    address = f"{writer.name(ring)} + {writer.name(op['slot'])} * {ring.type.stride}"
    writer.tiles.construct(op.result, valid_sizes(ring.owner, writer), address)


def _subview(op: Op, writer: Writer) -> None:
    parent = storage(op["source"])
    terms = [writer.tiles.address(op["source"])]
    for offset, stride, box in zip(op.all("offsets"), tile_strides(parent), parent.box):
        if offset.const != 0:
            terms.append(f"{writer.name(offset)} * {stride // box * parent.element.bytes}")
    writer.tiles.construct(op.result, valid_sizes(op, writer), " + ".join(terms))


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
