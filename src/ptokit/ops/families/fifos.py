"""Cube-vector FIFOs as pto-isa has them: a ring of slots, whose entries are tiles or views of global memory."""

from __future__ import annotations

from ptokit.ir.attributes import Bool, Int, Ints
from ptokit.ir.types import TileType, ViewType
from ptokit.ops.contract import Contract
from ptokit.ops.declaration import Decl, Sync
from ptokit.ops.layouts import MAX_RANK
from ptokit.ops.limits.fifos import fits_slot, loads_whole_blocks, moves_on_chip, split_view_has_a_shape, tile_can_pass
from ptokit.ops.shared import fifo_rules
from ptokit.ops.shared.epilogue import ENTRY_ELEMENT, EPILOGUE, EpilogueSpec, epilogue_of
from ptokit.ops.shared.fifo_rings import (
    BOTH_WAYS,
    ENTRY_STRIDES,
    FRONTEND_ID,
    PRODUCING_PIPE,
    TO_CUBE,
    TO_VECTOR,
    entry_strides,
    freeing_pipe,
    is_direct,
    through_gm,
)
from ptokit.ops.shared.movement import is_compact_result, moves_by_valid_rows, source
from ptokit.ops.shared.rules import elements, in_space, require
from ptokit.ops.steps import Step, Use
from ptokit.ops.structure import kernel_kind

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.emit.writer import Writer
    from ptokit.ir.nodes import Op
    from ptokit.target import Target


RING_ATTRS = {
    "dir_mask": Int("i8", required=True),
    "slot_size": Int(required=True),
    "nosplit": Bool(),
    EPILOGUE: EpilogueSpec(),
}
SPLIT = {"split": Int("i8", required=True)}
ID = {"id": Int(default=0)}
SUBBLOCK = "(? aiv_subblockid( $aiv_subblockid ) ?)"

_SPLITS = ("NO_SPLIT", "UP_DOWN", "LEFT_RIGHT", "UP_DOWN_ODD", "LEFT_RIGHT_ODD")
_CONSUMING_PIPE = {"vector": "V", "cube": "MTE1"}  # of a slot on the chip
_DIRECT_LOCAL_SLOTS = 2  # TPipe's default, which a ring on the chip never looks at


# Steps


def _side(op: Op) -> str:
    return kernel_kind(op) or "vector"


def _handover(pipe: str, role: str) -> list[Step]:
    return [Step(pipe, writes=[Use(role, mode="handover")])]


def _alloc_steps(op: Op, target: Target) -> list[Step]:
    return _handover(PRODUCING_PIPE[_side(op)], "entry")


def _push_steps(op: Op, target: Target) -> list[Step]:
    if isinstance(tile := op["tile"].type, TileType):
        is_packed = is_compact_result(tile)
        if tile.space == "acc" and is_direct(op["pipe_handle"], target):
            epilogue = epilogue_of(op["pipe_handle"].owner)
            is_packed = moves_by_valid_rows(op["tile"], epilogue.layout if epilogue else "ND")
        return [Step("FIX" if tile.space == "acc" else "MTE3", [source("tile", None, is_packed)])]
    return _handover(PRODUCING_PIPE[_side(op)], "tile")


def _pop_steps(op: Op, target: Target) -> list[Step]:
    if isinstance(op["tile"].type, ViewType):
        return _handover("MTE2", "tile")
    if is_direct(op["pipe_handle"], target):
        return _handover(_CONSUMING_PIPE[_side(op)], "tile")
    return [Step("MTE2", writes=["tile"])]


def _free_steps(op: Op, target: Target) -> list[Step]:
    """None for a tile that came through global memory, because its pop has already freed the slot."""
    pipe = freeing_pipe(op["pipe_handle"], _side(op), target)
    if "entry" in op.roles and isinstance(op["entry"].type, ViewType):
        return _handover(pipe, "entry")
    return _handover(pipe, "pipe_handle") if is_direct(op["pipe_handle"], target) else []


def _waits(op: Op, target: Target) -> list[Sync]:
    """On A3 a wait for another core stops all issue."""
    return [Sync("remote", ["S" if target.is_a3 else op.decl.steps(op, target)[0].pipe])]


def _push_waits(op: Op, target: Target) -> list[Sync]:
    return _waits(op, target) if isinstance(op["tile"].type, TileType) else []


# C++


def _fifo_type(init: Op, way: int, target: Target) -> str:
    """`way` is the FIFO's `dir_mask`, or one direction of a two-way FIFO."""
    direction = ("C2V", "V2C", "BOTH")[way - 1]
    if target.is_a5 and not is_direct(init.result, target):
        direction += "_GM"
    flag = init.attr("flag_base") + (2 if way == TO_CUBE and init.attr("dir_mask") == BOTH_WAYS else 0)
    in_gm = through_gm(init.result)
    local_slots = (init.attr("local_slot_num") or init.attr("slot_num")) if in_gm else _DIRECT_LOCAL_SLOTS
    return (
        f"TPipe<{flag}, Direction::DIR_{direction}, {init.attr('slot_size')}, {init.attr('slot_num')}, "
        f"{local_slots}, {'true' if init.attr('nosplit') else 'false'}>"
    )


def _objects(init: Op, writer: Writer) -> dict[int, str]:
    """The C++ variables of a FIFO, by direction.

    A5's two-way ring in global memory waits on the wrong flag (`a5/TPush.hpp:512`), so it is two one-way rings.
    """
    name, mask = writer.name(init.result), init.attr("dir_mask")
    if mask == BOTH_WAYS and writer.target.is_a5 and not is_direct(init.result, writer.target):
        return {TO_VECTOR: name, TO_CUBE: f"{name}_back"}
    return {mask: name}


def _initialize(op: Op, writer: Writer) -> None:
    mask, ring = op.attr("dir_mask"), op.get("gm_addr")
    buffers = [writer.name(op[role]) if role in op.roles else "0" for role in ("local_addr", "peer_local_addr")]
    if ring is None:
        memory = "nullptr"
    else:
        memory = writer.tensors.data(ring) if isinstance(ring.type, ViewType) else writer.name(ring)
    arguments = [memory, *(reversed(buffers) if mask == TO_CUBE else buffers)]
    for way, name in _objects(op, writer).items():
        writer.line(f"auto {name} = {_fifo_type(op, way, writer.target)}({', '.join(arguments)});")


def _transfer(op: Op, writer: Writer) -> None:
    fifo, entry = op["pipe_handle"], fifo_rules.entry_of(op)
    if entry and op.decl.fifo == "free" and isinstance(entry.type, TileType):
        entry = None  # pto-isa frees a tile by its FIFO alone
    objects = _objects(fifo.owner, writer)
    way = fifo_rules.direction_of(op) if len(objects) > 1 else fifo.owner.attr("dir_mask")
    names, types = [objects[way]], [_fifo_type(fifo.owner, way, writer.target)]
    if entry:
        names.append(writer.name(entry))
        types.append(writer.type(entry))
    epilogue = epilogue_of(fifo.owner) if op.decl.fifo == "push" else None
    how = epilogue.cpp if epilogue else f"TileSplitAxis::TILE_{_SPLITS[op.attr('split')]}"
    lane = [f"(int32_t) {writer.name(value)}" for value in op.all("aiv_subblockid")]
    writer.call(op.name[4:].upper(), [*names, *lane], [*types, how])


def _declare_global(op: Op, writer: Writer) -> None:
    view, strides = op.view("entry"), entry_strides(op)
    padding = MAX_RANK - len(strides)
    shape = [1] * padding + [size or -1 for size in view.shape]
    strides = [strides[0] * (view.shape[0] or 1)] * padding + strides
    writer.types[op.result] = (
        f"GlobalTensor<{writer.scalar(view.element)}, pto::Shape<{', '.join(map(str, shape))}>, "
        f"pto::Stride<{', '.join(map(str, strides))}>, pto::Layout::ND>"
    )
    writer.declare(op.result)


def _set_quant_scalar(op: Op, writer: Writer) -> None:
    writer.call("SET_QUANT_SCALAR", [writer.name(op["scale"])], [writer.scalar(op.attr(ENTRY_ELEMENT))])


def _has_strides(op: Op) -> bool:
    rank = len(op.view("entry").shape)
    return 1 <= rank <= MAX_RANK and len(entry_strides(op)) == rank


_INIT_ATTRS = {**RING_ATTRS, "slot_num": Int(required=True), "flag_base": Int(), FRONTEND_ID: Int()}
_INIT_RULES = [fifo_rules.ring_is_sound, fifo_rules.flags_exist, fifo_rules.local_buffers_match]
_PEER = "(? , $peer_local_addr : ^peer_local_addr ?) ) attrs -> ^pipe"
_PRODUCER = [fifo_rules.has_a_fifo, fifo_rules.split_is_possible(consumer=False), fifo_rules.view_matches_the_ring]
_CONSUMER = [fifo_rules.has_a_fifo, fifo_rules.split_is_possible(consumer=True), fifo_rules.view_matches_the_ring]
_TILE_OPERANDS = "tile:tile|view pipe_handle:!pto.pipe aiv_subblockid:i64?"
_TILE_SYNTAX = f"( $tile , $pipe_handle : ^tile , ^pipe_handle ) {{split}} {SUBBLOCK} attrs"

Decl(
    "pto.initialize_l2g2l_pipe",
    "gm_addr:any local_addr:int|index? peer_local_addr:int|index?",
    "pipe:!pto.pipe",
    attrs={**_INIT_ATTRS, "local_slot_num": Int()},
    syntax="{dir_mask,slot_size,slot_num,local_slot_num,flag_base,nosplit} "
    f"( $gm_addr : ^gm_addr (? , $local_addr : ^local_addr ?) {_PEER}",
    segmented=True,
    rules=_INIT_RULES,
    cpp=_initialize,
    place="fifo",
    fifo="init",
)
Decl(
    "pto.initialize_l2l_pipe",
    "local_addr:int|index peer_local_addr:int|index?",
    "pipe:!pto.pipe",
    attrs=_INIT_ATTRS,
    syntax=f"{{dir_mask,slot_size,slot_num,flag_base,nosplit}} ( $local_addr : ^local_addr {_PEER}",
    rules=_INIT_RULES,
    cpp=_initialize,
    place="fifo",
    fifo="init",
)
Decl(
    "pto.declare_global",
    "",
    "entry:view",
    attrs={ENTRY_STRIDES: Ints(dense=True)},
    syntax="attrs -> ^entry",
    rules=[require(_has_strides, f"expects 1 to {MAX_RANK} dimensions, and a stride for each")],
    cpp=_declare_global,
    place="entry",
)
Decl(
    "pto.talloc",
    "entry:view pipe_handle:!pto.pipe",
    attrs=SPLIT,
    syntax="( $entry , $pipe_handle : ^entry , ^pipe_handle ) {split} attrs",
    rules=[*_PRODUCER, split_view_has_a_shape],
    cpp=_transfer,
    steps=_alloc_steps,
    fifo="alloc",
    sync=_waits,
)
Decl(
    "pto.tpush",
    _TILE_OPERANDS,
    attrs=SPLIT,
    syntax=_TILE_SYNTAX,
    rules=[
        *_PRODUCER,
        fifo_rules.halves_are_as_said,
        in_space("tile", "acc vec"),
        fifo_rules.epilogue_takes_the_tile,
        tile_can_pass,
    ],
    contract=Contract("TPush.hpp", fits_slot, a5=[moves_on_chip]),
    cpp=_transfer,
    steps=_push_steps,
    fifo="push",
    sync=_push_waits,
)
Decl(
    "pto.tpop",
    _TILE_OPERANDS,
    outs="tile",
    attrs=SPLIT,
    syntax=_TILE_SYNTAX,
    rules=[*_CONSUMER, in_space("tile", "vec mat"), tile_can_pass, split_view_has_a_shape],
    contract=Contract("TPop.hpp", fits_slot, a3=[loads_whole_blocks]),
    cpp=_transfer,
    steps=_pop_steps,
    fifo="pop",
    sync=_waits,
    place="pop",
)
Decl(
    "pto.tfree",
    "entry:tile|view? pipe_handle:!pto.pipe",
    attrs=SPLIT,
    syntax="( (? $entry , ?) $pipe_handle : (? ^entry , ?) ^pipe_handle ) {split} attrs",
    rules=_CONSUMER,
    contract=Contract("TFree.hpp"),
    cpp=_transfer,
    steps=_free_steps,
    fifo="free",
)
Decl(
    "pto.set_quant_scalar",
    "scale:f32",
    attrs=ID,
    syntax="( $scale : ^scale ) {id} attrs",
    rules=[fifo_rules.only_published_options],
    cpp=_set_quant_scalar,
    fifo="scalar_scale",
    core="cube",
)
Decl(
    "pto.set_quant_vector",
    "scaling_tile",
    attrs=ID,
    syntax="( $scaling_tile : ^scaling_tile ) {id} attrs",
    rules=[
        fifo_rules.only_published_options,
        in_space("scaling_tile", "scaling"),
        elements("scaling_tile", a3="i64", a5="i64 f16 bf16 f32"),
    ],
    contract=Contract("common/pto_instr.hpp"),
    cpp="SET_QUANT_VECTOR({scaling_tile})",
    fifo="vector_scale",
    steps=[Step("FIX", ["scaling_tile"])],  # for the push that lowering puts right after it
)
