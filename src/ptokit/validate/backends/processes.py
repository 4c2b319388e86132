"""Runs a user's command under a time limit, and leaves nothing of it running."""

from __future__ import annotations

import os
import resource
import shlex
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress

from ptokit.errors import InputError
from ptokit.validate.backends.failure_kinds import HUNG, FailureKind, classify

_LOG_BYTES = 32 << 10  # of each end


class CommandFailure(Exception):
    """A build or a run that failed. Without a `kind`, the table gives it one."""

    def __init__(self, log: str, status: int | None = None, kind: FailureKind | None = None) -> None:
        self.log, self.status = log, status
        found, self.line = classify(log, status)
        self.kind = kind or found

    def __str__(self) -> str:
        text, details = self.kind.meaning, []
        if self.kind.code:
            details.append(str(self.kind.code))
        if self.status is not None:
            details.append(f"exit={self.status}")
        if details:
            text += f" ({', '.join(details)})"
        return f"{text}: {self.line[:200]}" if self.line else text


def split_command(option: str, text: str) -> list[str]:
    """The words of a command. Its program, and any other file that it names, no longer depend on the folder."""
    try:
        words = [text] if os.path.isfile(text) else shlex.split(text)
    except ValueError as problem:
        raise InputError(f"{option}: {problem}") from None
    if not words or not (program := shutil.which(words[0])):
        raise InputError(f"{option}: there is no program {(words or [''])[0]!r} that can be run")
    return [os.path.abspath(program), *(os.path.abspath(word) if os.path.isfile(word) else word for word in words[1:])]


def call(words: Sequence[str], timeout: float, folder: str | None = None, environment: Mapping[str, str] = {}) -> str:
    """Returns what it printed. Raises CommandFailure unless it exits 0 in time."""
    with tempfile.TemporaryFile() as log:
        limits = resource.getrlimit(resource.RLIMIT_AS)
        resource.setrlimit(resource.RLIMIT_AS, (limits[1], limits[1]))  # a device's driver maps far more than a case
        try:
            process = subprocess.Popen(
                words,
                cwd=folder,
                env={**os.environ, **environment},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        except OSError as problem:
            raise CommandFailure(f"{words[0]}: {problem.strerror}", 127) from None
        finally:
            resource.setrlimit(resource.RLIMIT_AS, limits)
        try:
            status = process.wait(timeout)
        except subprocess.TimeoutExpired:
            status = None
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        skipped = log.seek(0, os.SEEK_END) - 2 * _LOG_BYTES
        log.seek(0)
        data = log.read(_LOG_BYTES)
        if skipped > 0:
            data += b"\n...\n"
            log.seek(skipped, os.SEEK_CUR)
        text = (data + log.read(_LOG_BYTES)).decode(errors="replace")
    if status is None:
        raise CommandFailure(text, kind=None if classify(text)[0].code else HUNG)
    if status:
        raise CommandFailure(text, shell_status(status))
    return text


def shell_status(returncode: int) -> int:
    return 128 - returncode if returncode < 0 else returncode
