"""Keeps the producer of an A5 FIFO from overwriting a slot that is still in use.

A5's library grants credits at the start on top of the ring's empty slots (`a5/TPush.hpp:688`), so its own waits come
too late. Each direction that can go round its ring gets one more flag, which counts the free slots exactly. That is
as right with later versions of pto-isa, which grant fewer credits.

    consumer:   set x slots    ...   tfree; set    ...
    producer:                  ...   wait; tpush   ...   wait x slots
"""

from __future__ import annotations

from ptokit.ir.attributes import Bool
from ptokit.ir.nodes import Block
from ptokit.ir.types import I1, I64, TileType
from ptokit.ops.builder import Builder
from ptokit.ops.shared.fifo_rings import COUNTED_SLOTS, PRODUCING_PIPE, is_direct
from ptokit.ops.structure import LOOPS, is_for_first_vector_core, kernel_kind
from ptokit.passes.fifos.first_core import block_of, is_on_first_core
from ptokit.target import CROSS_CORE_IDS, MAX_CROSS_CORE_COUNT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.ir.nodes import Op
    from ptokit.passes.fifos.flag_ids import FlagIds
    from ptokit.passes.fifos.peers import Fifo
    from ptokit.target import Target


def add_credits(fifo: Fifo, ids: FlagIds, target: Target) -> None:
    """A direction for which no id is left, or whose entries are not all freed, is left to the board to judge.

    The ends are marked, so that compiling the result again adds nothing.
    """
    ends = {kernel_kind(end): end for end in fifo.ends}
    if len(fifo.ends) != 2 or set(ends) != set(PRODUCING_PIPE) or COUNTED_SLOTS in fifo.ends[0].attrs:
        return
    slots = min(fifo.ends[0].attr("slot_num"), MAX_CROSS_CORE_COUNT)
    for producer, consumer in ("cube", "vector"), ("vector", "cube"):
        fills = [op for op in fifo.transfers if kernel_kind(op) == producer and _takes_a_slot(op)]
        frees = _frees([op for op in fifo.transfers if kernel_kind(op) == consumer], target)
        wraps = len(fills) > slots or any(outer.decl.flow in LOOPS for op in fills for outer in op.ancestors())
        if not (wraps and frees) or (flag := ids.take(fifo, 1)) is None:
            continue
        for each in fifo.ends:
            each.attrs[COUNTED_SLOTS] = Bool().make(True)
        filling, freeing = PRODUCING_PIPE[producer], frees[0].decl.steps(frees[0], target)[0].pipe
        for op in fills:
            _insert(op, 0, _signals("wait", filling, flag, ends[producer], op))
        for op in frees:
            _insert(op, 1, _signals("set", op.decl.steps(op, target)[0].pipe, flag, ends[consumer], op))
        start, end = ends[consumer], ends[producer]
        _insert(start, 1, _if_taking_part(start, _signals("set", freeing, flag, start, start, slots), target))
        last = block_of(end).ops[-1]
        drain = _if_taking_part(end, _signals("wait", filling, flag, end, end, slots), target)
        _insert(last, 0 if last.decl.flow == "exit" else 1, drain)


def _takes_a_slot(op: Op) -> bool:
    return op.decl.fifo == "alloc" or (op.decl.fifo == "push" and isinstance(op["tile"].type, TileType))


def _frees(transfers: list[Op], target: Target) -> list[Op]:
    """The ops after which the consumer is done with a slot; none if some pop has no such op."""
    pops = [op for op in transfers if op.decl.place == "pop"]
    if pops and isinstance(pops[0]["tile"].type, TileType) and not is_direct(pops[0]["pipe_handle"], target):
        return pops
    frees = [op for op in transfers if op.decl.fifo == "free" and op.decl.steps(op, target)]
    return frees if len(frees) >= len(pops) else []


def _signals(action: str, pipe: str, flag: int, end: Op, at: Op, times: int = 1) -> list[Op]:
    """The cube core has an id for each vector core that takes part."""
    builder = Builder(at.location)
    both = kernel_kind(end) == "cube" and not end.attr("nosplit")
    for id_ in ([flag, flag + CROSS_CORE_IDS] if both else [flag]) * times:
        signal = builder.op(f"pto.{action}_intra_block", pipe=f"PIPE_{pipe}", event_id=id_)
        signal.attrs[COUNTED_SLOTS] = Bool().make(True)
    return builder.ops


def _if_taking_part(end: Op, ops: list[Op], target: Target) -> list[Op]:
    """The second vector core has no part in an unsplit FIFO."""
    scopes = (outer for outer in end.ancestors() if outer.decl.flow in ("section", "function"))
    takes_part = kernel_kind(end) == "cube" or not end.attr("nosplit") or is_on_first_core(end)
    if takes_part or any(is_for_first_vector_core(scope, target) for scope in scopes):
        return ops
    builder, inner = Builder(end.location), Builder(end.location)
    lane = builder.value("pto.get_subblock_idx", I64)
    is_first = builder.value("arith.cmpi", I1, predicate="eq", lhs=lane, rhs=builder.constant(0, I64))
    branch = builder.op("scf.if", condition=is_first)
    Block(branch).set_ops([*ops, inner.op("scf.yield")])
    Block(branch)
    return builder.ops


def _insert(op: Op, distance: int, new: list[Op]) -> None:
    """Before `op` at a distance of 0, and after it at 1."""
    block = block_of(op)
    at = block.ops.index(op) + distance
    block.set_ops([*block.ops[:at], *new, *block.ops[at:]])
