"""Replaces the front end's pipe ops, which name a pipe by `id`, with ops that take the pipe as a value."""

from __future__ import annotations

from ptokit.ir.types import PIPE, ViewType
from ptokit.ops.builder import Builder
from ptokit.ops.epilogue import EPILOGUE
from ptokit.ops.families.pipe_frontend import CONSUMER_BUFFERS
from ptokit.ops.pipe_rules import slot_count
from ptokit.ops.rings import BOTH_WAYS, ENTRY_STRIDES, FRONTEND_ID, TO_CUBE, TO_VECTOR
from ptokit.ops.rules import first_broken

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.ir.nodes import Block, Op, Value
    from ptokit.target import Target


def lower_function(function: Op, target: Target) -> None:
    inits: dict[int, Op] = {}
    for op in function.walk():
        if op.name in ("pto.aic_initialize_pipe", "pto.aiv_initialize_pipe"):
            if inits.setdefault(op.attr("id"), op) is not op:
                raise op.error(f"uses id {op.attr('id')}, which another pipe of this function has")
            if op.decl is not next(iter(inits.values())).decl:
                raise op.error("cannot be in one function with the other kind of core's initialize_pipe")
    _lower_block(function.blocks[0], {}, target)


def _lower_block(block: Block, pipes: dict[int, Value], target: Target) -> None:
    lowered = []
    for op in block.ops:
        for inner in op.blocks:
            _lower_block(inner, dict(pipes), target)
        if op.decl.place != "frontend" or "id" not in op.decl.attrs:
            lowered.append(op)
            continue
        builder = Builder(op.location)
        if "dir_mask" in op.decl.attrs:
            pipes[op.attr("id")] = _initialize(op, builder, target)
        elif op.attr("id") in pipes:
            _transfer(op, pipes[op.attr("id")], builder)
        else:
            raise op.error(f"uses pipe {op.attr('id')}, but no initialize_pipe with that id comes before it")
        for new in builder.ops:
            new.parent = block.owner
            if problem := first_broken(tuple(new.decl.rules), new, target):
                raise op.error(problem)
        lowered += builder.ops
    block.ops = lowered


def _initialize(op: Op, builder: Builder, target: Target) -> Value:
    ring = op.get("gm_slot_tensor") or (op.get("gm_slot_buffer") if target.is_a3 else None)
    mask = op.attr("dir_mask")
    local = op.get(CONSUMER_BUFFERS[TO_CUBE if mask == TO_CUBE else TO_VECTOR])
    init = builder.op(
        "pto.initialize_l2g2l_pipe" if ring else "pto.initialize_l2l_pipe",
        [PIPE],
        gm_addr=ring,
        local_addr=local,
        peer_local_addr=op.get(CONSUMER_BUFFERS[TO_CUBE]) if mask == BOTH_WAYS else None,
        dir_mask=mask,
        slot_size=op.attr("slot_size"),
        slot_num=slot_count(op),
        local_slot_num=(op.attr("local_slot_num") or slot_count(op)) if ring and local else None,
        nosplit=op.attr("nosplit"),
        **{FRONTEND_ID: op.attr("id"), EPILOGUE: op.attrs.get(EPILOGUE)},
    )
    init.result.name = f"pipe{op.attr('id')}"
    return init.result


def _transfer(op: Op, pipe: Value, builder: Builder) -> None:
    name, preposition, other = op.name.split("_")
    way = TO_VECTOR if (preposition == "to") == (other == "aiv") else TO_CUBE
    if not way & pipe.owner.attr("dir_mask"):
        raise op.error(f"needs dir_mask {way} or 3, but pipe {op.attr('id')} has {pipe.owner.attr('dir_mask')}")
    if op.results and isinstance(op.result.type, ViewType):
        builder.op("pto.declare_global", op.results, **{ENTRY_STRIDES: _ring_strides(pipe.owner)})
    elif op.results:
        builder.op("pto.declare_tile", op.results)
        if "valid_row" in op.roles:
            builder.op("pto.set_validshape", source=op.result, valid_row=op["valid_row"], valid_col=op["valid_col"])
    entry = {role: op.get(role) for role in ("tile", "entry")}
    builder.op(name, **entry, pipe_handle=pipe, aiv_subblockid=op.get("aiv_subblockid"), split=op.attr("split"))


def _ring_strides(init: Op) -> list[int] | None:
    strides = [stride.const for ring in init.all("gm_addr") for stride in ring.owner.all("strides")]
    return strides if strides and None not in strides else None
