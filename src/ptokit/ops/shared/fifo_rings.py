"""Questions about a cube-vector FIFO: where its ring of slots is, and what its entries look like."""

from __future__ import annotations

from math import prod

from ptokit.ir.types import ViewType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.ir.nodes import Op, Value
    from ptokit.target import Target

TO_VECTOR, TO_CUBE, BOTH_WAYS = 1, 2, 3  # the values of `dir_mask`
UNSPLIT, BY_ROWS, BY_COLUMNS, BY_ODD_ROWS, BY_ODD_COLUMNS = range(5)  # the values of `split`
ODD_SPLITS = (BY_ODD_ROWS, BY_ODD_COLUMNS)
PRODUCING_PIPE = {"cube": "FIX", "vector": "MTE3"}

# What lowering records of the front end's ops, under the names that upstream reads.
FRONTEND_ID = "__pto.frontend_id"
ENTRY_STRIDES = "__pto.globaltensor_strides"

COUNTED_SLOTS = "pto.counted_slots"  # on the ends of a FIFO whose free slots we count, and on the signals that do so


def through_gm(fifo: Value) -> bool:
    return "gm_addr" in fifo.owner.roles


def is_direct(fifo: Value, target: Target) -> bool:
    """Whether the producer writes straight into the consumer's memory, which only A5 can.

    pto-isa has no two-way ring of tiles in A5's global memory, so that one is on the chip as well.
    """
    return target.is_a5 and (not through_gm(fifo) or "peer_local_addr" in fifo.owner.roles)


def freeing_pipe(fifo: Value, kind: str, target: Target) -> str:
    """The pipe whose earlier work must finish before this kind of core tells the producer that a slot is free."""
    if target.is_a5 and kind == "cube":
        return "MTE1"
    return "V" if is_direct(fifo, target) else "MTE2"


def local_ring(fifo: Value, space: str) -> tuple[Value, int, int]:
    """The base address, slot bytes and slot count of the on-chip slots that pops into `space` go round."""
    init = fifo.owner
    base = (space == "mat" and init.get("peer_local_addr")) or init["local_addr"]
    return base, init.attr("slot_size"), init.attr("local_slot_num") or init.attr("slot_num")


def flag_count(init: Op) -> int:
    """Each direction takes one id for "ready" and the next for "free"."""
    return 4 if init.attr("dir_mask") == BOTH_WAYS else 2


def entry_strides(declaration: Op) -> list[int]:
    """Those of the ring's own view, where lowering recorded them; otherwise the entry is contiguous."""
    shape = [size or 1 for size in declaration.view("entry").shape]
    return declaration.attr(ENTRY_STRIDES) or [prod(shape[axis + 1 :]) for axis in range(len(shape))]


def view_bytes(value: Value) -> int | None:
    """None if the value is not a view of a constant shape."""
    view = value.type
    if not isinstance(view, ViewType) or None in view.shape:
        return None
    return prod(size or 0 for size in view.shape) * view.element.bytes
