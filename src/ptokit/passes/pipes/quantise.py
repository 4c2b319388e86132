"""Pipes with a fix-pipe epilogue: what is pushed must become what is popped, and each push needs its scale."""

from __future__ import annotations

from ptokit.ir.attributes import Attr
from ptokit.ir.types import SCALARS, TileType
from ptokit.ops.builder import Builder
from ptokit.ops.epilogue import ENTRY_ELEMENT, epilogue_of
from ptokit.ops.rings import FRONTEND_ID
from ptokit.ops.rules import is_one_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.ir.nodes import Block, Op
    from ptokit.ops.epilogue import Epilogue
    from ptokit.passes.pipes.peers import Pipe

_SETTERS = {"pto.set_quant_scalar": "scalar", "pto.set_quant_vector": "vector"}


def check_epilogue(pipe: Pipe) -> None:
    """Also notes on each end the element type that comes out."""
    epilogue = epilogue_of(pipe.ends[0])
    if epilogue is None:
        return
    popped = _popped_tile(pipe, epilogue)
    name = epilogue.quant.results[0]
    element = popped.element if popped else SCALARS.get(name) or SCALARS[f"!pto.{name}"]
    for push in (op for op in pipe.transfers if op.name == "pto.tpush"):
        tile = push["tile"].type
        if not (isinstance(tile, TileType) and tile.space == "acc" and is_one_of(tile.element, epilogue.quant.sources)):
            wanted = epilogue.quant.sources.replace(" ", " or ")
            raise push.error(f"expects an acc tile of {wanted} for {epilogue.mode}, not {tile}")
        if epilogue.mode == "no_convert":
            if popped and popped.element is not tile.element:
                raise push.error(f"pushes {tile.element} with no_convert, but {popped.element} is popped")
            element = tile.element
    for end in pipe.ends:
        end.attrs[ENTRY_ELEMENT] = Attr(element.text, element)


def _popped_tile(pipe: Pipe, epilogue: Epilogue) -> TileType | None:
    """None for a pipe whose other end is not in this module."""
    pops = [op for op in pipe.transfers if op.decl.place == "pop"]
    if not pops:
        if len(pipe.ends) > 1:
            raise pipe.ends[-1].error("has an acc_push_epilogue, but no pop says what tile comes out of it")
        return None
    tile, slot_size = pops[0]["tile"].type, pipe.ends[0].attr("slot_size")
    for pop in pops[1:]:
        if pop["tile"].type is not tile:
            raise pop.error(f"expects every pop after one epilogue to give {tile}, not {pop['tile'].type}")
    if not (isinstance(tile, TileType) and tile.space == "vec" and tile.layout == epilogue.layout):
        raise pops[0].error(f"expects a vec tile with the epilogue's layout {epilogue.layout}, not {tile}")
    if tile.element.name not in epilogue.quant.results:
        wanted = " or ".join(epilogue.quant.results)
        raise pops[0].error(f"expects {wanted} from {epilogue.mode}, not {tile.element}")
    if tile.bytes > slot_size:
        raise pops[0].error(f"pops {tile.bytes} bytes from slots of {slot_size}")
    return tile


def bind_scales(function: Op) -> None:
    """The hardware holds one scale for all pipes, so each `set_quant_*` moves to just before the pushes it serves."""
    ops = function.walk()
    inits = {op.attr(FRONTEND_ID): op for op in ops if op.decl.place == "pipe"}
    for op in ops:
        if op.name in _SETTERS:
            init = inits.get(op.attr("id"))
            if init is None or _scale_kind(init) != _SETTERS[op.name]:
                raise op.error(f"expects pipe {op.attr('id')} to have an epilogue with a {_SETTERS[op.name]} scale")
    if any(map(_scale_kind, inits.values())):
        for block in (block for op in (function, *ops) for block in op.blocks):
            _bind_in(block)


def _scale_kind(init: Op) -> str:
    epilogue = epilogue_of(init)
    return epilogue.quant.scale if epilogue else ""


def _bind_in(block: Block) -> None:
    setters: dict[int, Op] = {}
    bound = []
    for op in block.ops:
        if op.name in _SETTERS:
            setters[op.attr("id")] = op
            continue
        if op.name == "pto.tpush" and (kind := _scale_kind(init := op["pipe_handle"].owner)):
            setter = setters.get(init.attr(FRONTEND_ID))
            if setter is None:
                raise op.error(f"needs a pto.set_quant_{kind} for its pipe earlier in the same block")
            scale = dict(zip(setter.roles, setter.operands))
            bound.append(Builder(setter.location).op(setter.name, **scale, id=setter.attr("id")))
            bound[-1].attrs[ENTRY_ELEMENT] = init.attrs[ENTRY_ELEMENT]
        bound.append(op)
    block.set_ops(bound)
