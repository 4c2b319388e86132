"""Whole-or-nothing output."""

from __future__ import annotations

import errno
import os
import stat

_DESCRIPTOR_PATHS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/")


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


def write_together(folder: str, files: dict[str, bytes]) -> None:
    """`files` has the contents by path, all in `folder`. None takes its place until the last is written."""
    from pathlib import Path
    from tempfile import TemporaryDirectory

    path = folder
    try:
        os.makedirs(folder, exist_ok=True)
        with TemporaryDirectory(dir=folder, prefix=".ptokit-") as drafts:
            for path, content in files.items():
                Path(drafts, os.path.basename(path)).write_bytes(content)
            for path in files:
                os.replace(Path(drafts, os.path.basename(path)), path)
    except OSError as problem:
        raise OSError(problem.errno, f"cannot write {path}: {problem.strerror}") from None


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
