"""What the commands share: reading a kernel, failures in one line, and a quick start and exit."""

from __future__ import annotations

import gc
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import NoReturn


def read_input(path: str) -> tuple[bytes, str]:
    """A kernel and its name for messages. `-` is standard input."""
    from ptokit.passes.pipeline import MAX_SOURCE_CHARACTERS

    name = "<stdin>" if path == "-" else path
    try:
        with open(0 if path == "-" else path, "rb", closefd=path != "-") as file:
            return file.read(MAX_SOURCE_CHARACTERS + 1), name
    except OSError as problem:
        raise OSError(problem.errno, f"cannot read {name}: {problem.strerror}") from None


def describe(command: str, problem: BaseException) -> str:
    """The message for a failure. Clients show the first line that holds `error:`."""
    from ptokit.ir.diagnostics import CompileError
    from ptokit.passes.ptoas_flags import UsageError

    match problem:
        case CompileError():
            return str(problem)
        case UsageError():
            reason = str(problem)
        case OSError():
            reason = f"{problem.filename}: {problem.strerror}" if problem.filename else str(problem.strerror)
        case KeyboardInterrupt():
            reason = "interrupted"
        case MemoryError():
            reason = "out of memory"
        case _:
            from traceback import extract_tb

            frame = extract_tb(problem.__traceback__)[-1]
            reason = f"a bug in ptokit, at {os.path.basename(frame.filename)}:{frame.lineno}: {problem!r}"
    return f"{command}: error: {reason}"


def tell(messages: list[str]) -> None:
    """Print to standard error, if there still is one."""
    if messages and sys.stderr:
        from contextlib import suppress

        with suppress(OSError):
            print(*messages, sep="\n", file=sys.stderr, flush=True)


def run_and_exit(command: str, run: Callable[[list[str]], int]) -> NoReturn:
    """The process is short and its output is already flushed, so collecting garbage, now or at exit, is waste."""
    gc.disable()
    try:
        status = run(sys.argv[1:])
    except (Exception, KeyboardInterrupt) as problem:
        tell([describe(command, problem)])
        status = 1
    os._exit(status)
