"""Cube-vector FIFOs as front ends write them: named by `id`, over named buffers. `passes.fifos` lowers them."""

from __future__ import annotations

from ptokit.ir.attributes import Bool, Enum, Int, Str, Symbol
from ptokit.ir.syntax import Syntax
from ptokit.ir.types import TileType
from ptokit.ops.declaration import Decl
from ptokit.ops.families.fifos import ID, RING_ATTRS, SPLIT, SUBBLOCK
from ptokit.ops.shared.epilogue import epilogue_of
from ptokit.ops.shared.fifo_rings import ODD_SPLITS, TO_CUBE, TO_VECTOR, view_bytes
from ptokit.ops.shared.fifo_rules import only_published_options, ring_is_sound
from ptokit.ops.shared.rules import require
from ptokit.ops.structure import kernel_kind

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ptokit.ir.nodes import Op
    from ptokit.ir.parser import Parser
    from ptokit.ir.printer import Printer
    from ptokit.ir.types import Type
    from ptokit.ops.declaration import Rule
    from ptokit.target import Target

CONSUMER_BUFFERS = {TO_VECTOR: "c2v_consumer_buf", TO_CUBE: "v2c_consumer_buf"}


class InitializeSyntax(Syntax):
    """The syntax of a FIFO's set-up: `{key = value, ...} (role = %value : type, ...)`, each list in any order."""

    def parse(self, parser: Parser, op: Op) -> list[Type]:
        for _ in parser.items("{"):
            parser.declared_attribute(op, self._key(parser, [key for key in op.decl.attrs if key not in op.attrs]))
        for _ in parser.items("("):
            role = self._key(parser, [role for role in op.decl.operands if role not in op.roles])
            op.add(role, parser.operand())
            parser.expect(":")
            parser.type_of(op[role])
        parser.attribute_dict(op)
        return []

    def _key(self, parser: Parser, choices: list[str]) -> str:
        if parser.peek() not in choices:
            raise parser.unexpected(f"one of {', '.join(choices)}" if choices else "the end of the list")
        key = parser.take()
        parser.expect("=")
        return key

    def print(self, printer: Printer, op: Op) -> str:
        operands = [f"{role} = {printer.values([v])} : {v.type}" for role, v in zip(op.roles, op.operands)]
        declared, others = printer.named_attributes(op, list(op.decl.attrs)), printer.attribute_dict(op, op.decl.attrs)
        return f" {declared} ({', '.join(operands)}) {others}".rstrip()


def _buffers_are_given(op: Op, target: Target) -> str | None:
    mask, given = op.attr("dir_mask"), [role for role in CONSUMER_BUFFERS.values() if role in op.roles]
    if "local_slot_num" in op.attrs and (target.is_a5 or not given):
        return "can have local_slot_num only on A3, and only with a consumer buffer"
    if "gm_slot_tensor" not in op.roles:
        missing = [role for way, role in CONSUMER_BUFFERS.items() if way & mask and role not in given]
        return f"needs {' and '.join(missing)} for dir_mask {mask}" if missing else None
    if "gm_slot_buffer" in op.roles:
        return "takes gm_slot_tensor or gm_slot_buffer, not both"
    if given and (mask, given) != (TO_VECTOR, ["c2v_consumer_buf"]):
        return "can pass tiles through a gm_slot_tensor only with dir_mask 1 and c2v_consumer_buf alone"
    size = view_bytes(op["gm_slot_tensor"])
    if size is not None and op.attr("slot_size") not in (size, 2 * size):
        return f"expects slot_size to be the {size} bytes of gm_slot_tensor, or twice that, not {op.attr('slot_size')}"
    return None


def _epilogue_is_possible(op: Op, target: Target) -> str | None:
    epilogue = epilogue_of(op)
    if epilogue is None:
        return None
    if op.attr("dir_mask") != TO_VECTOR or not op.attr("nosplit"):
        return "has an acc_push_epilogue, which needs dir_mask = 1 and nosplit = true"
    if epilogue.quant.a5_only and not target.is_a5:
        return f"quantises by {epilogue.mode}, which exists only on A5"
    source = "pto.reserve_buffer" if kernel_kind(op) == "vector" else "pto.import_reserved_buffer"
    if "c2v_consumer_buf" not in op.roles or op["c2v_consumer_buf"].owner.name != source:
        return f"has an acc_push_epilogue, so its c2v_consumer_buf must come from {source}"
    return None


def _valid_shape_is_dynamic(op: Op, target: Target) -> str | None:
    tile, sizes = op.result.type, op.all("valid_row") + op.all("valid_col")
    if sizes and not (len(sizes) == 2 and isinstance(tile, TileType) and tile.valid == (None, None)):
        return f"takes both valid sizes or neither, and only for a tile whose valid shape is ?x?, not for {tile}"
    if not sizes and op.attr("split") in ODD_SPLITS and isinstance(tile, TileType):
        return f"needs each vector core's valid sizes for split {op.attr('split')}"
    return None


def _reservation_is_sound(op: Op, target: Target) -> str | None:
    if op.attr("size") <= 0 or (op.attr("base") or 0) < 0:
        return "expects a positive size and a base that is not negative"
    return None if op.attr("autoAlloc") or "base" in op.attrs else "needs a base, because auto is false"


def _frontend(name: str, core: str, operands: str, results: str, *rules: Rule, **fields: Any) -> None:
    common = [
        only_published_options,
        require(lambda op: kernel_kind(op) == core, f"must be in a {core} section or a {core} kernel function"),
        require(lambda op: op.attr("id") >= 0, "expects an id that is not negative"),
    ]
    fields = {"attrs": ID | SPLIT} | fields
    Decl(f"pto.{name}", operands, results, rules=[*common, *rules], core=core, place="frontend", **fields)


for _core, _own, _other in ("cube", "aic", "aiv"), ("vector", "aiv", "aic"):
    _lane, _lane_syntax = (" aiv_subblockid:i64?", SUBBLOCK) if _core == "vector" else ("", "")
    _frontend(
        f"{_own}_initialize_pipe",
        _core,
        "gm_slot_buffer:ptr? gm_slot_tensor:view? c2v_consumer_buf:i32? v2c_consumer_buf:i32?",
        "",
        ring_is_sound,
        _buffers_are_given,
        _epilogue_is_possible,
        attrs={**ID, **RING_ATTRS, "slot_num": Int(), "local_slot_num": Int()},
        syntax=InitializeSyntax(),
        fifo="init",
        segmented=True,
    )
    _frontend(f"talloc_to_{_other}", _core, "", "entry:view", syntax="{id,split} attrs -> ^entry", fifo="alloc")
    _frontend(
        f"tpush_to_{_other}",
        _core,
        f"tile:tile|view{_lane}",
        "",
        syntax=f"( $tile : ^tile ) {{id,split}} {_lane_syntax} attrs",
        fifo="push",
    )
    _frontend(
        f"tpop_from_{_other}",
        _core,
        f"valid_row:index? valid_col:index?{_lane}",
        "tile:tile|view",
        _valid_shape_is_dynamic,
        syntax=f"(? ( $valid_row , $valid_col ) ?) {{id,split}} {_lane_syntax} attrs -> ^tile",
        fifo="pop",
        segmented=True,
    )
    _frontend(
        f"tfree_from_{_other}",
        _core,
        "entry:tile|view?",
        "",
        syntax="(? ( $entry : ^entry ) ?) {id,split} attrs",
        fifo="free",
    )

Decl(
    "pto.reserve_buffer",
    "",
    "addr:i32",
    attrs={
        "name": Str(required=True),
        "size": Int(required=True),
        "location": Enum("#pto.address_space<{}>", "vec mat", required=True),
        "autoAlloc": Bool(required=True, spelled="auto"),
        "base": Int(),
    },
    syntax="{name,size,location,autoAlloc,base} attrs -> ^addr",
    rules=[_reservation_is_sound],
    place="reserve",
    fifo="buffer",
)
Decl(
    "pto.import_reserved_buffer",
    "",
    "addr:i32",
    attrs={"name": Str(required=True), "peer_func": Symbol(required=True)},
    syntax="{name,peer_func} attrs -> ^addr",
    place="frontend",
    fifo="buffer",
)
