"""Tells PyPTO's table of windows from any other pointer to 64-bit integers, by how a kernel reads it."""

from __future__ import annotations

from itertools import islice
from typing import TYPE_CHECKING

from ptokit.analysis.values import Linear, Values
from ptokit.board.memory.host_arrays import MAX_RANKS
from ptokit.ops.structure import has_body

if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping

    from ptokit.ir.nodes import Op, Value

RANK_WORD = 2  # the rank in its low half, and the number of ranks in its high half
_BASES = range(4, 4 + 2 * MAX_RANKS)  # two lists of the windows' addresses
_MAX_LOADS = 10_000  # calls are followed, and can multiply

Load = tuple["Value", Linear]  # a word, and its index


def is_comm_context(parameter: Value, functions: Mapping[str, Op]) -> bool:
    """Only the table's words are read: the rank's as two halves, or two ranks' bases, which are subtracted."""
    if parameter.type.text != "!pto.ptr<i64>":
        return False
    loads = list(islice(_loads(parameter, Linear(0), parameter.owner, functions), _MAX_LOADS))
    if None in loads:
        return False
    indices = dict(filter(None, loads))
    users: dict[Value, list[Op]] = {word: [] for word in indices}
    for function in functions.values():
        for op in function.walk():
            for word in users.keys() & op.operands:
                users[word].append(op)
    ranks = [word for word, index in indices.items() if index.const == RANK_WORD and not index.terms]
    bases = {word for word, index in indices.items() if _is_base(index)}
    if len(ranks) + len(bases) < len(indices) or not all(_takes_a_half(op) for word in ranks for op in users[word]):
        return False
    subtracted = any(op.decl.algebra == "sub" and bases.issuperset(op.operands) for word in bases for op in users[word])
    return bool(ranks and not bases) or (subtracted and any(indices[word].terms for word in bases))


def _loads(pointer: Value, start: Linear, function: Op, functions: Mapping[str, Op]) -> Iterator[Load | None]:
    """The words that are loaded through a pointer, which is `start` words into the table; None for any other use."""
    for op in function.walk():
        if pointer not in op.operands:
            continue
        if op.decl.flow == "call" and has_body(callee := functions[op.attr("callee")]):
            for inner, passed in zip(callee.blocks[0].arguments, op.operands):
                if passed is pointer:
                    yield from _loads(inner, start, callee, functions)
        elif op.decl.place == "offset":
            yield from _loads(op.result, start.plus(Values().of(op["offset"])), function, functions)
        elif op.get("ptr") is pointer and op.get("offset") and op.results:
            yield op.result, start.plus(Values().of(op["offset"]))
        else:
            yield None


def _is_base(index: Linear) -> bool:
    """The peer may be a constant, or the rank less one."""
    return index.const in _BASES or (index.const + 1 in _BASES and bool(index.terms))


def _takes_a_half(op: Op) -> bool:
    is_narrowed = len(op.operands) == len(op.results) == 1 and op.result.type.text == "i32"
    return is_narrowed or (len(op.operands) == 2 and op.operands[1].const in (32, (1 << 32) - 1))
