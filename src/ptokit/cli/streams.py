"""What the commands share: whole-or-nothing output, failures in one line, and a quick start and exit."""

from __future__ import annotations

import errno
import gc
import os
import stat
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import NoReturn

_DESCRIPTOR_PATHS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/")


def read_input(path: str) -> tuple[bytes, str]:
    """A kernel and its name for messages. `-` is standard input."""
    from ptokit.passes.pipeline import MAX_SOURCE_CHARACTERS

    name = "<stdin>" if path == "-" else path
    try:
        with open(0 if path == "-" else path, "rb", closefd=path != "-") as file:
            return file.read(MAX_SOURCE_CHARACTERS + 1), name
    except OSError as problem:
        raise OSError(problem.errno, f"cannot read {name}: {problem.strerror}") from None


def write_output(path: str | os.PathLike[str], content: str | bytes) -> None:
    """Write to a file, which then holds either all of `content` or what it held before. `-` is standard output.

    A symbolic link is followed, an existing file keeps its mode, and a device or a FIFO is written directly.
    """
    path = os.fspath(path)
    data = content.encode() if isinstance(content, str) else content
    try:
        mode = os.stat(path).st_mode if path != "-" and os.path.exists(path) else None
        if path == "-" or path.startswith(_DESCRIPTOR_PATHS) or (mode is not None and not stat.S_ISREG(mode)):
            with open(1, "wb", closefd=False) if path == "-" else open(path, "ab") as stream:
                stream.write(data)
        elif mode is not None and not os.access(path, os.W_OK):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))
        else:
            _replace(os.path.realpath(path) if os.path.islink(path) else path, data, mode)
    except OSError as problem:
        name = "to standard output" if path == "-" else path
        raise OSError(problem.errno, f"cannot write {name}: {problem.strerror}") from None


def _replace(path: str, data: bytes, mode: int | None) -> None:
    draft = os.path.join(os.path.dirname(path), f".ptokit-{os.urandom(6).hex()}")
    try:
        with open(draft, "xb") as file:
            if mode is not None:
                os.chmod(draft, stat.S_IMODE(mode))
            file.write(data)
        os.replace(draft, path)
    except BaseException:
        if os.path.exists(draft):
            os.unlink(draft)
        raise


def describe(command: str, problem: BaseException) -> str:
    """The message for a failure. Clients show the first line that holds `error:`."""
    from ptokit.ir.diagnostics import CompileError
    from ptokit.passes.flags import UsageError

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
