"""Judges two accesses that overlap with nothing known to order them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ptokit.board.journal import Party, Trips
from ptokit.target import DISPUTED, LARGE_MATMUL_BOXES, LONG_VECTOR_REPEATS, REPEAT_BYTES

if TYPE_CHECKING:
    from ptokit.board.history import Access
    from ptokit.board.memory import Memory

_ACC_BOX_BYTES = 1024


def judge(earlier: Access, now: Access, memory: Memory) -> None:
    core = now.pipe.core
    one_pipe = earlier.pipe is now.pipe
    if one_pipe and (earlier.count == now.count or now.pipe.name in core.target.ordered_pipes):
        return
    if rule := _disputed(earlier, now, one_pipe):
        if core.target.strict:
            core.journal.add("disputed", [party(now), party(earlier)], DISPUTED[rule], _fix(earlier, now))
    elif earlier.use.mode != now.use.mode or now.use.mode not in ("atomic", "signal"):
        core.journal.add(
            "race", [party(now), party(earlier)], lambda: _headline(earlier, now, memory), _fix(earlier, now)
        )


def are_twins(a: Access, b: Access) -> bool:
    """Made by the two vector cores of one block, which may store the same values to the same bytes."""
    x, y = a.pipe.core, b.pipe.core
    return x is not y and x.kind == y.kind == "vector" and x.cluster is y.cluster


def party(access: Access) -> Party:
    value = access.op.get(access.use.role)
    does = f"{'writes' if access.writes else 'reads'} {value or 'hidden scratch'}, {access.cell.region}"
    return Party(access.op, access.pipe.core, access.pipe.name, access.trips, does)


def _disputed(earlier: Access, now: Access, one_pipe: bool) -> str | None:
    if not (earlier.writes or now.writes):
        return "acc-reads"
    if not (one_pipe and earlier.writes):
        return None
    if now.writes and earlier.use.mode == now.use.mode == "atomic":
        return "atomic-atomic"
    if now.writes and now.pipe.name == "MTE2":
        return "load-load"
    own_read = now.cell.reads.get(now.pipe)
    consumes = not now.writes or (own_read is not None and own_read.count == now.count)
    if not consumes or earlier.cell is not now.cell or "scratch" in (earlier.use.mode, now.use.mode):
        return None
    size = now.cell.region.size
    if now.pipe.name == "M" and size >= LARGE_MATMUL_BOXES * _ACC_BOX_BYTES:
        return "large-matmul"
    long = size > (LONG_VECTOR_REPEATS - 1) * REPEAT_BYTES
    return "long-vector" if now.pipe.name == "V" and long and not _carried(earlier.trips, now.trips) else None


def _carried(earlier: Trips, now: Trips) -> bool:
    """Whether some loop around both has moved on to another trip."""
    trips = {}
    while earlier:
        trips[earlier[0]], earlier = earlier, earlier[2]
    while now:
        if now[0] in trips:
            return trips[now[0]] is not now
        now = now[2]
    return False


def _headline(earlier: Access, now: Access, memory: Memory) -> str:
    shared = now.cell.region.first_shared(earlier.cell.region)
    assert shared is not None
    what = {
        (True, False): "a read may come before the write that it needs",
        (False, True): "a write may overtake a read",
    }
    hazard = what.get((earlier.writes, now.writes), "two writes may land in either order")
    return f"{hazard}, at bytes {shared.start} to {shared.stop - 1} of {memory.name}"


def _fix(earlier: Access, now: Access) -> str:
    source, destination = earlier.pipe.name, now.pipe.name
    if earlier.core != now.core:
        return "give each core bytes of its own, or order the two with a fence and a signal, or with syncall"
    if source == destination:
        return f"put pto.barrier <PIPE_{source}> between them"
    first, then = earlier.op.location.line, now.op.location.line
    return f"set a flag from PIPE_{source} to PIPE_{destination} after line {first}, and wait for it before line {then}"
