"""The kinds of failure: from what a failed build or run left behind, to what it means and who is to blame."""

from __future__ import annotations

import re
from typing import NamedTuple

from ptokit.validate.result import HARNESS, INFRASTRUCTURE, KERNEL, Blame, Stage


class FailureKind(NamedTuple):
    """One way in which a build or a run fails, and how to recognise it.

    `pattern` is searched for in the log, and `statuses` are exit statuses as a shell gives them.

    `spoils_device` says that the device is to be set aside and the case tried on another.
    """

    meaning: str
    blame: Blame
    pattern: str = ""
    statuses: tuple[int, ...] = ()
    code: int | None = None
    spoils_device: bool = False
    stage: Stage = "run"


def _of_build(meaning: str, blame: Blame, pattern: str) -> FailureKind:
    return FailureKind(meaning, blame, pattern, stage="build")


def _coded(code: int, meaning: str, blame: Blame, spoils_device: bool = False) -> FailureKind:
    return FailureKind(
        meaning, blame, rf"(?<![\w.=-]){code}\b|(?:code|ret|result|error)=\s*{code}\b", (), code, spoils_device
    )


KILLED = FailureKind("the process was killed", INFRASTRUCTURE, statuses=(137,), spoils_device=True)
HUNG = FailureKind("the process hung, and was stopped at the time limit", INFRASTRUCTURE)
UNKNOWN = FailureKind("it failed for a reason that is not in the table", HARNESS)

# The first row that fits counts, so a cause comes before its side effects.
FAILURE_KINDS = [
    _coded(507033, "the device would not open", INFRASTRUCTURE, spoils_device=True),
    FailureKind("the device would not open", INFRASTRUCTURE, r"(TsdOpen|halDeviceOpen) failed", (), 507033, True),
    FailureKind("the device could not be initialised", INFRASTRUCTURE, "allocate device memory failed", (), None, True),
    _coded(507010, "the device lost its heartbeat", INFRASTRUCTURE, spoils_device=True),
    _coded(507899, "the driver failed", INFRASTRUCTURE, spoils_device=True),
    _coded(107001, "there is no device of that id", INFRASTRUCTURE, spoils_device=True),
    _coded(207004, "there is no device", INFRASTRUCTURE, spoils_device=True),
    FailureKind("there is no device", INFRASTRUCTURE, r"/dev/davinci\d+ not found|no access to /dev/davinci"),
    FailureKind("CANN is not installed", INFRASTRUCTURE, "ASCEND_HOME_PATH is not set"),
    _coded(207001, "the device has no room for the buffers", HARNESS),
    _coded(507014, "AI core timeout: a wait that nothing signals, or too few blocks", KERNEL),
    _coded(507034, "vector core timeout: a wait that nothing signals", KERNEL),
    FailureKind("a bad global address: the kernel's, or a buffer too short", KERNEL, "MPU address access", (), 507035),
    _coded(507035, "vector core exception: an address out of bounds or unaligned", KERNEL),
    _coded(507015, "AI core exception", KERNEL),
    _coded(507016, "the kernel trapped on an AI core", KERNEL),
    _coded(507036, "the kernel trapped on a vector core", KERNEL),
    _coded(507046, "the stream did not finish in time", KERNEL),
    KILLED,
    FailureKind("the host program crashed", INFRASTRUCTURE, statuses=(139,)),
    FailureKind("the process was terminated or cancelled", INFRASTRUCTURE, statuses=(130, 143)),
    FailureKind("wrong values", KERNEL, r"\[ERROR\] (Mismatch|compare failed)", stage="compare"),
    FailureKind("the disk is full", INFRASTRUCTURE, "No space left on device"),
    _of_build("a fetch failed", INFRASTRUCTURE, r"fatal: (unable to access|[Cc]ould not read from|early EOF)"),
    _of_build(
        "pto-isa has no target: define MEMORY_BASE for A3, or REGISTER_BASE for A5",
        HARNESS,
        r"error.{0,200}(MEMORY_BASE|REGISTER_BASE)",
    ),
    _of_build(
        "the communication ops are not declared: include pto/comm/pto_comm_inst.hpp, from a pto-isa that has it",
        HARNESS,
        r"error.{0,200}(['\u2018](pto::)?comm['\u2019]|comm::.{0,80}(undeclared|not declared|undefined))",
    ),
    _of_build(
        "a host compiler was given device code: build the kernel with bisheng -xcce",
        HARNESS,
        r"error.{0,200}['\u2018](__gm__|__global__|__aicore__|AICORE)['\u2019]",
    ),
    _of_build(
        "the runtime is not linked: add -lruntime -lascendcl, from CANN's lib64",
        HARNESS,
        r"undefined (reference to|symbol:) .?(rt|acl)[A-Z\w]|cannot find -l(runtime|ascendcl)"
        r"|lib(runtime|ascendcl)\.so: cannot open",
    ),
    _of_build(
        "a header is missing: check CANN's and pto-isa's folders", HARNESS, r"error: .{0,200}(No such file|not found)"
    ),
    _of_build("the kernel does not compile", KERNEL, r"(_kernel\.cpp|launch_\d+\.cpp|/pto/\S+\.hpp):\d+:(\d+:)? error"),
    _of_build("the build failed", HARNESS, r"make(\[\d+\])?: \*\*\*|CMake Error|ld returned \d"),
    FailureKind("one of the harness's scripts failed", HARNESS, r"Traceback \(most recent call last\)"),
    FailureKind("the command could not be started", HARNESS, statuses=(126, 127)),
]


def classify(log: str, status: int | None = None) -> tuple[FailureKind, str]:
    """The kind that fits, and the line of the log that shows it."""
    for kind in FAILURE_KINDS:
        if kind.pattern and (match := re.search(kind.pattern, log)):
            start = log.rfind("\n", 0, match.start()) + 1
            return kind, log[start:].partition("\n")[0].strip()
        if status in kind.statuses:
            return kind, ""
    lines = [line.strip() for line in log.splitlines() if line.strip()]
    return UNKNOWN, next((line for line in lines if "error" in line.lower()), lines[-1] if lines else "")
