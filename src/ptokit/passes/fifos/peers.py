"""Finds the two ends of each FIFO, which are in different functions, and settles what they must agree on."""

from __future__ import annotations

from ptokit.ir.attributes import Attr, Symbol, quote
from ptokit.ir.diagnostics import CompileError
from ptokit.ir.types import I32
from ptokit.ops.builder import Builder
from ptokit.ops.shared.epilogue import EPILOGUE
from ptokit.ops.shared.fifo_rings import BOTH_WAYS, FRONTEND_ID, TO_CUBE, TO_VECTOR, UNSPLIT
from ptokit.ops.structure import enclosing_function

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ptokit.ir.nodes import Op

    Buffer = tuple[str, str]  # the function that reserves it, and its name there

# A FIFO with an epilogue keeps its buffer's name, so that its ends still find each other once that is a constant.
_OWNER, _NAME, _WAY = "__pto.peer_owner_func", "__pto.peer_reserve_name", "__pto.peer_dir_mask"
_SHAPE = ("dir_mask", "slot_size", "slot_num", "local_slot_num")


class Fifo:
    """One cube-vector FIFO, with all its ops.

    `ends` are the ops that initialise it, and `transfers` the allocs, pushes, pops and frees on any of them.
    """

    def __init__(self, ends: list[Op], transfers: list[Op]) -> None:
        self.ends, self.transfers = ends, transfers
        self.functions = {enclosing_function(end) for end in ends}

    def agreed(self, name: str) -> Any:
        """The attribute's value at the ends that give it; None if none does."""
        given = [end for end in self.ends if name in end.attrs]
        for end in given[1:]:
            if end.attr(name) != given[0].attr(name):
                raise _disagreement(end, given[0], name)
        return given[0].attr(name) if given else None

    def set_attr(self, name: str, value: object) -> None:
        for end in self.ends:
            end.set_attr(name, value)


def _disagreement(end: Op, other: Op, name: str) -> CompileError:
    """An error at both ends, since either may be the wrong one."""
    said = {op: op.attrs[name].text.partition(" :")[0] if name in op.attrs else "none" for op in (other, end)}
    return CompileError(
        *(
            op.diagnostic(f"has {name} = {said[op]}, but the other end of its pipe has {said[peer]}")
            for op, peer in ((other, end), (end, other))
        )
    )


def blame(end: Op, message: str, transfer: Op) -> CompileError:
    """An error at one end of a FIFO, with a note at the push or pop that it is about."""
    return CompileError(end.diagnostic(message).note(transfer.location, f"the {transfer.name} is here"))


# Buffers


def _buffer(op: Op) -> Buffer | None:
    if op.decl.place == "reserve":
        return enclosing_function(op).attr("sym_name"), op.attr("name")
    return (op.attr("peer_func"), op.attr("name")) if op.decl.fifo == "buffer" else None


def check_buffers(functions: list[Op]) -> dict[Op, Op]:
    """Returns, for each op that reserves or imports a buffer, the one that reserves it."""
    named: dict[tuple[Op, str, Buffer], Op] = {}
    for function in functions:
        for op in function.walk():
            if (buffer := _buffer(op)) and named.setdefault((function, op.name, buffer), op) is not op:
                raise op.error(f"names the buffer '{buffer[1]}' a second time in this function")
    reserved = {buffer: op for (_, _, buffer), op in named.items() if op.decl.place == "reserve"}
    for (_, _, buffer), op in named.items():
        if buffer not in reserved:
            raise op.error(f"imports '{buffer[1]}', but no function @{buffer[0]} reserves a buffer of that name")
    return {op: reserved[buffer] for (_, _, buffer), op in named.items()}


def resolve_buffers(functions: list[Op]) -> None:
    for op, reservation in check_buffers(functions).items():
        op.result.const = base = reservation.attr("base")
        constant = Builder(op.location).op("arith.constant", op.results, value=Attr(f"{base} : {I32}", base, I32))
        assert op.parent
        for block in op.parent.blocks:
            block.set_ops([constant if other is op else other for other in block.ops])


# FIFOs


def connect(functions: list[Op]) -> list[Fifo]:
    ops = [op for function in functions for op in function.walk()]
    transfers = [op for op in ops if "pipe_handle" in op.roles]
    fifos = [
        Fifo(ends, [op for op in transfers if op["pipe_handle"].owner in ends])
        for ends in _groups([op for op in ops if op.decl.place == "fifo"])
    ]
    for fifo in fifos:
        _settle_split(fifo)
        _check_ends(fifo)
    return fifos


def _links(init: Op) -> set[object]:
    """What this end shares with the other: a buffer for each direction, or its id if it has no buffers."""
    mask = init.attr("dir_mask")
    if "local_addr" not in init.roles:
        return {(init.attr(FRONTEND_ID), mask) if FRONTEND_ID in init.attrs else init}
    ways = {"local_addr": TO_VECTOR if mask == BOTH_WAYS else mask, "peer_local_addr": TO_CUBE}
    links: set[object] = {(b, way) for role, way in ways.items() for v in init.all(role) if (b := _buffer(v.owner))}
    if EPILOGUE in init.attrs:
        if buffer := _buffer(init["local_addr"].owner):
            init.attrs[_OWNER], init.attrs[_NAME] = Symbol().make(buffer[0]), Attr(quote(buffer[1]), buffer[1])
            init.attrs[_WAY] = init.attrs["dir_mask"]
        elif _OWNER in init.attrs:
            links.add(((str(init.attr(_OWNER)), str(init.attr(_NAME))), mask))
    return links


def _groups(inits: list[Op]) -> list[list[Op]]:
    """The ends that are linked to one another, all in source order."""
    links = {init: _links(init) for init in inits}
    groups: list[list[Op]] = []
    for init in inits:
        if not links[init] and "flag_base" not in init.attrs:
            raise init.error("needs a flag_base, or a local address from a reserved or imported buffer")
        joined = [group for group in groups if any(links[init] & links[end] for end in group)]
        merged = sorted([init, *(end for group in joined for end in group)], key=inits.index)
        groups = [*(group for group in groups if group not in joined), merged]
    return sorted(groups, key=lambda group: inits.index(group[0]))


def _check_ends(fifo: Fifo) -> None:
    first = fifo.ends[0]
    named = any(_buffer(value.owner) for value in first.operands)
    if named and not len(fifo.ends) == len(fifo.functions) == 2:
        raise first.error(
            "needs exactly one other end: a pipe in another function over the same buffers in the same direction, "
            f"but there are {len(fifo.ends) - 1}"
        )
    for end in fifo.ends[1:]:
        for name in (*_SHAPE, EPILOGUE):
            if end.attr(name) != first.attr(name):
                raise _disagreement(end, first, name)


def _settle_split(fifo: Fifo) -> None:
    said = fifo.agreed("nosplit")
    splits = [(op, op.attr("split")) for op in fifo.transfers]
    nosplit = splits[0][1] == UNSPLIT if splits else bool(said)
    for op, split in splits:
        if (split == UNSPLIT) != nosplit:
            raise blame(op["pipe_handle"].owner, f"has split = {splits[0][1]} and split = {split} on one pipe", op)
    if said not in (None, nosplit):
        end = next(end for end in fifo.ends if "nosplit" in end.attrs)
        raise blame(end, f"has nosplit = {str(said).lower()}, but is used with split = {splits[0][1]}", splits[0][0])
    fifo.set_attr("nosplit", nosplit)
