"""The table of signatures: from what a failed build or run left behind, to what it means and who is to blame."""

from __future__ import annotations

import re
from typing import NamedTuple

from ptokit.validate.result import HARNESS, INFRASTRUCTURE, KERNEL


class Signature(NamedTuple):
    """`pattern` is searched for in the log, and `statuses` are exit statuses as a shell gives them.

    `spoils_device` says that the device is to be set aside and the case tried on another.
    """

    meaning: str
    blame: str
    pattern: str = ""
    statuses: tuple[int, ...] = ()
    code: int | None = None
    spoils_device: bool = False


def _coded(code: int, meaning: str, blame: str, spoils_device: bool = False) -> Signature:
    return Signature(
        meaning, blame, rf"(?<![\w.=-]){code}\b|(?:code|ret|result|error)=\s*{code}\b", (), code, spoils_device
    )


KILLED = Signature("the process was killed", INFRASTRUCTURE, statuses=(137,), spoils_device=True)
HUNG = Signature("the process hung, and was stopped at the time limit", INFRASTRUCTURE)
UNKNOWN = Signature("it failed for a reason that is not in the table", HARNESS)

# The first row that fits counts, so a cause comes before its side effects.
SIGNATURES = [
    _coded(507033, "the device would not open", INFRASTRUCTURE, spoils_device=True),
    Signature("the device would not open", INFRASTRUCTURE, r"(TsdOpen|halDeviceOpen) failed", (), 507033, True),
    Signature("the device could not be initialised", INFRASTRUCTURE, "allocate device memory failed", (), None, True),
    _coded(507010, "the device lost its heartbeat", INFRASTRUCTURE, spoils_device=True),
    _coded(507899, "the driver failed", INFRASTRUCTURE, spoils_device=True),
    _coded(107001, "there is no device of that id", INFRASTRUCTURE, spoils_device=True),
    _coded(207004, "there is no device", INFRASTRUCTURE, spoils_device=True),
    _coded(207001, "the device has no room for the buffers", HARNESS),
    _coded(507014, "AI core timeout: a wait that nothing signals, or too few blocks", KERNEL),
    _coded(507034, "vector core timeout: a wait that nothing signals", KERNEL),
    Signature("a bad global address: the kernel's, or a buffer too short", KERNEL, "MPU address access", (), 507035),
    _coded(507035, "vector core exception: an address out of bounds or unaligned", KERNEL),
    _coded(507015, "AI core exception", KERNEL),
    _coded(507016, "the kernel trapped on an AI core", KERNEL),
    _coded(507036, "the kernel trapped on a vector core", KERNEL),
    _coded(507046, "the stream did not finish in time", KERNEL),
    KILLED,
    Signature("the host program crashed", INFRASTRUCTURE, statuses=(139,)),
    Signature("the process was terminated or cancelled", INFRASTRUCTURE, statuses=(130, 143)),
    Signature("wrong values", KERNEL, r"\[ERROR\] (Mismatch|compare failed)"),
    Signature("the disk is full", INFRASTRUCTURE, "No space left on device"),
    Signature("the command could not be started", HARNESS, statuses=(126, 127)),
]


def classify(log: str, status: int | None = None) -> tuple[Signature, str]:
    """The signature that fits, and the line of the log that shows it."""
    for signature in SIGNATURES:
        if signature.pattern and (match := re.search(signature.pattern, log)):
            start = log.rfind("\n", 0, match.start()) + 1
            return signature, log[start:].partition("\n")[0].strip()
        if status in signature.statuses:
            return signature, ""
    lines = [line.strip() for line in log.splitlines() if line.strip()]
    return UNKNOWN, next((line for line in lines if "error" in line.lower()), lines[-1] if lines else "")
