"""FIFOs with a fix-pipe epilogue: what is pushed must become what is popped, and each push needs its scale."""

from __future__ import annotations

from ptokit.ir.attributes import Attr
from ptokit.ir.types import SCALARS, TileType
from ptokit.ops.builder import Builder
from ptokit.ops.shared.epilogue import ENTRY_ELEMENT, epilogue_of
from ptokit.ops.shared.fifo_rings import FRONTEND_ID
from ptokit.ops.shared.rules import element
from ptokit.ops.structure import kernel_kind
from ptokit.passes.fifos.peers import blame

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from ptokit.ir.diagnostics import Diagnostic
    from ptokit.ir.nodes import Block, Op
    from ptokit.ops.shared.epilogue import Epilogue
    from ptokit.passes.fifos.peers import Fifo

_SETTERS = {"scalar_scale": "scalar", "vector_scale": "vector"}


def check_epilogue(fifo: Fifo) -> None:
    """Also notes on each end the element type that comes out."""
    epilogue = epilogue_of(fifo.ends[0])
    if epilogue is None:
        return
    consumer = next((end for end in fifo.ends if kernel_kind(end) == "vector"), fifo.ends[0])
    pops = [op for op in fifo.transfers if op.decl.place == "pop"]
    if len(fifo.ends) > 1 and not pops:
        raise consumer.error("has an acc_push_epilogue, but no pop says what tile comes out of it")
    for pop in pops:
        if wanted := _wanted_of(pop, pops[0], epilogue):
            raise blame(consumer, f"has an epilogue that needs {wanted}, but {pop['tile'].type} is popped", pop)
    name = epilogue.quant.results[0]
    result = element(pops[0]["tile"]) if pops else SCALARS.get(name) or SCALARS[f"!pto.{name}"]
    if epilogue.mode == "no_convert":
        for push in (op for op in fifo.transfers if op.decl.fifo == "push"):
            if pops and element(push["tile"]) is not result:
                raise blame(consumer, f"has no_convert, but {element(push['tile'])} is popped as {result}", push)
            result = element(push["tile"])
    for end in fifo.ends:
        end.attrs[ENTRY_ELEMENT] = Attr(result.text, result)


def _wanted_of(pop: Op, first: Op, epilogue: Epilogue) -> str | None:
    tile, slot_size = pop["tile"].type, pop["pipe_handle"].owner.attr("slot_size")
    if tile is not first["tile"].type:
        return f"every pop to give {first['tile'].type}"
    if not (isinstance(tile, TileType) and tile.space == "vec" and tile.layout == epilogue.layout):
        return f"a vec tile with the layout {epilogue.layout}"
    if tile.element.name not in epilogue.quant.results:
        return f"{' or '.join(epilogue.quant.results)} for {epilogue.mode}"
    return f"a tile that fits in a slot of {slot_size} bytes" if tile.bytes > slot_size else None


def check_scales(function: Op) -> Iterator[Diagnostic]:
    ops = function.walk()
    inits = {op.attr(FRONTEND_ID): op for op in ops if op.decl.place == "fifo"}
    for op in ops:
        if op.decl.fifo in _SETTERS:
            init = inits.get(op.attr("id"))
            if init is None or _scale_kind(init) != _SETTERS[op.decl.fifo] or kernel_kind(init) == "vector":
                yield op.diagnostic(
                    f"expects pipe {op.attr('id')} to push through an epilogue with a {_SETTERS[op.decl.fifo]} scale"
                )


def bind_scales(function: Op) -> None:
    """The hardware holds one scale for all FIFOs, so each `set_quant_*` moves to just before the pushes it serves."""
    for op in function, *function.walk():
        for block in op.blocks:
            _bind_in(block)


def _scale_kind(init: Op) -> str:
    epilogue = epilogue_of(init)
    return epilogue.quant.scale if epilogue else ""


def _bind_in(block: Block) -> None:
    setters: dict[int, Op] = {}
    bound = []
    for op in block.ops:
        if op.decl.fifo in _SETTERS:
            setters[op.attr("id")] = op
            continue
        if op.decl.fifo == "push" and (kind := _scale_kind(init := op["pipe_handle"].owner)):
            setter = setters.get(init.attr(FRONTEND_ID))
            if setter is None:
                raise op.error(f"needs a pto.set_quant_{kind} for its pipe earlier in the same block")
            scale = dict(zip(setter.roles, setter.operands))
            bound.append(Builder(setter.location).op(setter.name, **scale, id=setter.attr("id")))
            bound[-1].attrs[ENTRY_ELEMENT] = init.attrs[ENTRY_ELEMENT]
        bound.append(op)
    block.set_ops(bound)
