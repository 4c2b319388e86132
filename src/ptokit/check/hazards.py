"""Judges two accesses that overlap with nothing known to order them."""

from __future__ import annotations

from ptokit.check.faults import Fault, Party
from ptokit.target import DISPUTED, LARGE_MATMUL_BOXES, LONG_VECTOR_REPEATS, REPEAT_BYTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from ptokit.check.access_bits import Access
    from ptokit.target import Target

_ACC_BOX_BYTES = 1024
_HEADLINES = {
    (True, False): "a read may come before the write that it needs",
    (False, True): "a write may overtake a read",
    (True, True): "two writes may land in either order",
}


def verdict(earlier: Access, now: Access, step: Sequence[Access], target: Target) -> str | None:
    """One of "race", a disputed rule that counts, and None. `step` is all that `now`'s step touches."""
    modes = earlier.use.mode, now.use.mode
    if earlier.pipe == now.pipe and "handover" in modes:
        return None
    if rule := _disputed(earlier, now, step):
        return rule if target.strict else None
    return None if modes in (("atomic", "atomic"), ("signal", "signal")) else "race"


def is_long_vector(access: Access) -> bool:
    long = access.window.region.size > (LONG_VECTOR_REPEATS - 1) * REPEAT_BYTES
    return access.pipe == "V" and access.writes and long


def _disputed(earlier: Access, now: Access, step: Sequence[Access]) -> str | None:
    if not (earlier.writes or now.writes):
        return "acc-reads"
    if not (earlier.pipe == now.pipe and earlier.writes):
        return None
    if now.writes and earlier.use.mode == now.use.mode == "atomic":
        return "atomic-atomic"
    if now.writes and now.pipe == "MTE2":
        return "load-load"
    window = now.window
    consumes = any(not access.writes and access.window.key == window.key for access in step)
    if not (consumes and window.exact and earlier.window.key == window.key):
        return None
    if "scratch" in (earlier.use.mode, now.use.mode):
        return None
    if now.pipe == "M" and window.region.size >= LARGE_MATMUL_BOXES * _ACC_BOX_BYTES:
        return "large-matmul"
    carried = earlier.carried and earlier.carried.holds(now.touch)
    return "long-vector" if is_long_vector(earlier) and not carried else None


def conflict(found: str, earlier: Access, now: Access, moment: object, buffers: Mapping[int, str]) -> Fault:
    """The fault for a verdict."""
    parties = [party(now, moment), party(earlier, earlier.moment)]
    fix = f"put pto.barrier <PIPE_{now.pipe}> between them"
    if earlier.pipe != now.pipe:
        first, then = earlier.touch.op.location.line, now.touch.op.location.line
        fix = (
            f"set a flag from PIPE_{earlier.pipe} to PIPE_{now.pipe} after line {first}, "
            f"and wait for it before line {then}"
        )
    if found != "race":
        return Fault("disputed", DISPUTED[found], parties, fix)
    a, b = earlier.window, now.window
    name = f"{b.memory} memory" if isinstance(b.memory, str) else buffers.get(b.memory, "global memory")
    shared = a.is_comparable(b) and not (a.form or b.form or a.frame) and a.region.first_shared(b.region)
    where = f"at bytes {shared.start} to {shared.stop - 1} of {name}" if shared else f"in {name}"
    return Fault("race", f"{_HEADLINES[earlier.writes, now.writes]}, {where}", parties, fix)


def party(access: Access, moment: object) -> Party:
    op, window = access.touch.op, access.window
    verb = "hands over" if access.use.mode == "handover" else "writes" if access.writes else "reads"
    bytes_ = "" if window.form or window.frame else f", {window.region}"
    return Party(op, access.pipe, f"{verb} {op.get(access.use.role) or 'hidden scratch'}{bytes_}", moment)
