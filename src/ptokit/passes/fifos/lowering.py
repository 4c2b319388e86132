"""Replaces the front end's FIFO ops, which name a FIFO by `id`, with ops that take the FIFO as a value."""

from __future__ import annotations

from ptokit.ir.types import FIFO, ViewType
from ptokit.ops.builder import Builder
from ptokit.ops.families.fifo_frontend import CONSUMER_BUFFERS
from ptokit.ops.shared.epilogue import EPILOGUE
from ptokit.ops.shared.fifo_rings import BOTH_WAYS, ENTRY_STRIDES, FRONTEND_ID, TO_CUBE, TO_VECTOR
from ptokit.ops.shared.fifo_rules import direction_of, slot_count
from ptokit.ops.shared.rules import first_broken

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from ptokit.ir.diagnostics import Diagnostic
    from ptokit.ir.nodes import Block, Op, Value
    from ptokit.target import Target


def lower_function(function: Op, target: Target) -> Iterator[Diagnostic]:
    """Yields what is wrong, and goes on so that one run shows it all."""
    inits: dict[int, Op] = {}
    for op in function.walk():
        if op.decl.place == "frontend" and op.decl.fifo == "init":
            if inits.setdefault(op.attr("id"), op) is not op:
                yield op.diagnostic(f"uses id {op.attr('id')}, which another pipe of this function has")
            elif op.decl is not next(iter(inits.values())).decl:
                yield op.diagnostic("cannot be in one function with the other kind of core's initialize_pipe")
            elif target.is_a3 and not (op.get("gm_slot_buffer") or op.get("gm_slot_tensor")):
                yield op.diagnostic("needs a gm_slot_buffer, because on A3 every pipe goes through global memory")
    yield from _lower_block(function.blocks[0], {}, target)


def _lower_block(block: Block, fifos: dict[int, Value], target: Target) -> Iterator[Diagnostic]:
    lowered = []
    for op in block.ops:
        for inner in op.blocks:
            yield from _lower_block(inner, dict(fifos), target)
        if op.decl.place != "frontend" or op.decl.fifo == "buffer":
            lowered.append(op)
            continue
        builder = Builder(op.location)
        if op.decl.fifo == "init":
            fifos[op.attr("id")] = _initialize(op, builder, target)
        elif problem := _wrong_fifo(op, fifos.get(op.attr("id"))):
            yield op.diagnostic(problem)
        else:
            _transfer(op, fifos[op.attr("id")], builder)
        for new in builder.ops:
            new.parent = block.owner
            if problem := first_broken(tuple(new.decl.rules), new, target):
                yield op.diagnostic(problem)
        lowered += builder.ops
    block.ops = lowered


def _wrong_fifo(op: Op, fifo: Value | None) -> str | None:
    if fifo is None:
        return f"uses pipe {op.attr('id')}, but no initialize_pipe with that id comes before it"
    way, mask = direction_of(op), fifo.owner.attr("dir_mask")
    return None if way & mask else f"needs dir_mask {way} or 3, but pipe {op.attr('id')} has {mask}"


def _initialize(op: Op, builder: Builder, target: Target) -> Value:
    ring = op.get("gm_slot_tensor") or (op.get("gm_slot_buffer") if target.is_a3 else None)
    mask = op.attr("dir_mask")
    local = op.get(CONSUMER_BUFFERS[TO_CUBE if mask == TO_CUBE else TO_VECTOR])
    init = builder.op(
        "pto.initialize_l2g2l_pipe" if ring else "pto.initialize_l2l_pipe",
        [FIFO],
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


def _transfer(op: Op, fifo: Value, builder: Builder) -> None:
    if op.results and isinstance(op.result.type, ViewType):
        builder.op("pto.declare_global", op.results, **{ENTRY_STRIDES: _ring_strides(fifo.owner)})
    elif op.results:
        builder.op("pto.declare_tile", op.results)
        if "valid_row" in op.roles:
            builder.op("pto.set_validshape", source=op.result, valid_row=op["valid_row"], valid_col=op["valid_col"])
    entry = {role: op.get(role) for role in ("tile", "entry")}
    name = f"pto.t{op.decl.fifo}"
    builder.op(name, **entry, pipe_handle=fifo, aiv_subblockid=op.get("aiv_subblockid"), split=op.attr("split"))


def _ring_strides(init: Op) -> list[int] | None:
    strides = [stride.const for ring in init.all("gm_addr") for stride in ring.owner.all("strides")]
    return strides if strides and None not in strides else None
