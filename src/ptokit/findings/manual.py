"""The manual: for each kind of finding and each device error code, the symptom, the cause and the fix."""

from __future__ import annotations

from textwrap import fill
from typing import NamedTuple

from ptokit.findings.finding import CODE_NAMES, ERRORS, WARNINGS, device_code
from ptokit.ir.diagnostics import suggestion

_WIDTH = 100


class ManualEntry(NamedTuple):
    """What the manual says of one kind of finding."""

    symptom: str
    cause: str
    fix: str


ENTRIES = {
    "race": ManualEntry(
        "Random, zero or old values, often on some runs only.",
        "Two accesses touch the same bytes, one writes, and nothing makes either finish before the other starts. "
        "Pipes run side by side, ops on one pipe overlap, and a notify can overtake the stores before it.",
        "Between two pipes, set a flag and wait for it. On one pipe, put pto.barrier. Between cores or ranks, write, "
        "fence, then notify, and wait before reading; wait for an asynchronous transfer's event first. Within a core, "
        "--enable-insert-sync does it for you.",
    ),
    "deadlock": ManualEntry(
        "The kernel never finishes, and the device times out.",
        "Something waits for what never comes: a notify that is never sent, is sent to the wrong rank or address, or "
        "is cleared before it is seen; a barrier or syncall that a rank or block skips; a count that the launched "
        "blocks cannot reach; a flag with no set; a pop with no push. Or a loop uses up the step budget.",
        "Start at the end of the chain that the finding gives: the other waiters only follow from it. Give every wait "
        "its notify, set or push on every path, also in blocks and ranks that have no work.",
    ),
    "flag-misuse": ManualEntry(
        "A hang at a later barrier or in the next kernel, or a wait that passes too early.",
        "A flag is one bit. It is set twice with no wait between, or is still raised when the kernel ends.",
        "Pair each set with one wait. A loop that waits first sets the flag once before it, and waits once after it.",
    ),
    "out-of-bounds": ManualEntry(
        "A core exception, or a result that is right but for its edge, or damage to a neighbouring array.",
        "An access reaches outside its array or its on-chip memory. Usually the last tile of a loop keeps its full "
        "size, or a peer's address is worked out for an array that is in no window.",
        "Set the last tile's valid shape and its view's sizes to what remains. Keep tiles within their memory.",
    ),
    "misaligned": ManualEntry(
        "A core exception.",
        "A tile does not start on a 32-byte boundary, or an element is not at a multiple of its size.",
        "Round the address up, or leave addresses to the planner (level2).",
    ),
    "invalid-shape": ManualEntry(
        "A core exception, or a copy of far too many bytes.",
        "A size worked out at run time is negative or larger than its tile, or a staging tile does not divide a view.",
        "Clamp the size between 0 and the tile's own, and skip the op when nothing remains.",
    ),
    "stale-cache": ManualEntry(
        "A scalar keeps its old value, or a scalar store is not seen by another core or by a load.",
        "Scalar accesses to global memory go through a cache of 64-byte lines that nothing keeps coherent.",
        "To publish: store, pto.cmo.cacheinvalid (dcci), fence, notify. To read: wait, pto.cmo.cacheinvalid, load.",
    ),
    "shared-line": ManualEntry(
        "Some cores' scalar results are missing, and different ones from run to run.",
        "Two cores store scalars into one 64-byte line. Each writes back the whole line, over the other's word.",
        "Give each core a line of its own, or store the values from a tile.",
    ),
    "stale-signal": ManualEntry(
        "Right on the first launch, wrong on the second.",
        "Signals keep their values between launches, so a wait passes at once on the value left from the one before.",
        "Clear the signal or subtract the count after the wait, where no new notify can be on its way. Or keep "
        "counting, and wait for a larger value in each launch.",
    ),
    "invalid-async": ManualEntry(
        "An asynchronous transfer moves nothing and its wait returns at once, or the core takes an exception.",
        "A view is not flat and contiguous, or there is no valid session: its workspace is null or too small, its "
        "channel group does not exist, or the event is another session's. Handle 0 from a put on A5 is no fault.",
        "Pass views of one dimension with the stride 1, and the workspace that the host set up for the DMA engine.",
    ),
    "trap": ManualEntry(
        "A core exception.",
        "The kernel reached pto.trap, or did something with no defined result, such as dividing an integer by zero.",
        "Check the scalar arguments and the condition that leads to the op.",
    ),
    "library-limit": ManualEntry(
        "Wrong values on every run, although the kernel reads right. Less often, a core exception or a hang.",
        "A device runs pto-isa's headers, which compute an op's documented result only for some shapes, strides, "
        "types and scratch tiles. This op is given others.",
        "The finding says what the library does instead, in which header, and how to keep within its limits.",
    ),
    "undefined": ManualEntry(
        "A wrong scalar, or a loop that does nothing.",
        "A scalar op has no defined result for its operands: a loop's step is not positive, or a float that is "
        "converted to an integer is NaN or does not fit.",
        "Keep steps positive. Clamp a float before converting it.",
    ),
    "uninitialized": ManualEntry(
        "Random values or NaN in part of a result.",
        "An op reads on-chip bytes that nothing wrote, typically because a source's valid region is smaller than the "
        "destination's.",
        "Write the whole region first, pad it with pto.tfillpad, or shrink the valid shape of the op that reads.",
    ),
    "overflow": ManualEntry(
        "NaN or Inf in a result.",
        "The op or atomic add that is named is the first to make one from finite inputs.",
        "Scale the values down, subtract the maximum before an exponential, or compute in a wider type.",
    ),
    "unit-flag": ManualEntry(
        "None in this kernel. A later one on the same core may hang.",
        "A product with accPhase = final raises its accumulator's flag, and no store with stPhase = final lowers it.",
        "Give the store of that result stPhase = final, or drop the product's accPhase.",
    ),
    "disputed": ManualEntry(
        "Probably none. It is reported only under --strict.",
        "The kernel relies on behaviour about which the vendor's manual, the headers and the compiler disagree.",
        "Add the barrier, or use the lower event id or smaller size, that the finding names; --strict compiles so.",
    ),
    "507014": ManualEntry(
        "The stream fails after a long pause, with retCode 0x25.",
        "A core waits for what never comes. On real boards this has been a syncall launched with too few blocks.",
        "Run the kernel on the virtual board with the same number of blocks; the finding says who waits for what.",
    ),
    "507034": ManualEntry(
        "The stream fails after a long pause, with retCode 0x30.",
        "A vector core waits for a flag or a signal that never comes. If trivial kernels fail too, it is the device.",
        "Run all the ranks on the virtual board; the finding says who waits for what. Reset a device that fails alone.",
    ),
    "507035": ManualEntry(
        "The stream fails at once, with retCode 0x31.",
        'A vector core used a UB address that is out of range or unaligned. With "MPU address access is invalid", it '
        "is a global address: an array that is too short, or an asynchronous prefetch whose workspace was not set up.",
        "Run the kernel on the virtual board with arrays of the real sizes; the finding names the access.",
    ),
    "507015": ManualEntry(
        "The stream fails at once, with retCode 0x26.",
        "A cube core, or a core of a mixed kernel, made a bad access. It has been seen as a cache or UB bus error.",
        "Run the cube and vector functions together on the virtual board, with arrays of the real sizes.",
    ),
}


def explain(key: str) -> str:
    """The entry for a kind of finding or a device's error code. Raises LookupError if there is none."""
    key = key.strip().lower().replace("_", "-")
    if key not in ENTRIES:
        hint = suggestion(key, list(ENTRIES)) or "."
        raise LookupError(f"the manual has no entry '{key[:40]}'{hint} It has: {', '.join(ENTRIES)}")
    codes = {kind: {device_code(kind, vector_only) for vector_only in (True, False)} for kind in (*ERRORS, *WARNINGS)}
    if key in codes:
        title = "error" if key in ERRORS else "warning"
        related = [str(code) for code in CODE_NAMES if code in codes[key]]
    else:
        title = CODE_NAMES[int(key)]
        related = [kind for kind in codes if int(key) in codes[kind]]
    parts = {name.capitalize(): text for name, text in ENTRIES[key]._asdict().items()} | {"See": ", ".join(related)}
    paragraphs = [
        fill(text, _WIDTH, initial_indent=f"{name:9}", subsequent_indent=" " * 9, break_on_hyphens=False)
        for name, text in parts.items()
        if text
    ]
    return "\n".join([f"{key}: {title}", "", *paragraphs])
