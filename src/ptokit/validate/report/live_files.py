"""Keeps a run's reports up to date as its results come."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from time import monotonic
from typing import TYPE_CHECKING

from ptokit.errors import InputError
from ptokit.output import write_output
from ptokit.validate.report.summary import SuiteSummary
from ptokit.validate.result import Result, not_run

if TYPE_CHECKING:
    from ptokit.validate.run.jobs import Job

Formats = dict[str, Callable[[SuiteSummary], str]]  # by the file that each goes to


class LiveReports:
    """A run's report files, which a thread rewrites as results come.

    Each report lists every case, so whenever the run is killed they say what is missing.
    """

    def __init__(self, jobs: list[Job], forms: Formats, baseline: dict[str, str] | None) -> None:
        self.names, self.forms, self.baseline = [job.name for job in jobs], forms, baseline
        streams = [path for path in forms if path == "-" or path.startswith("/dev/")]
        self.files = [p for p in forms if p not in streams and (os.path.isfile(p) or not os.path.exists(p))]
        self.results: dict[str, Result] = {}
        self._changed, self._done = threading.Event(), threading.Event()
        self._writer = threading.Thread(target=self._keep_writing, daemon=True)
        for path in forms:
            if os.path.isdir(path):
                raise InputError(f"cannot write {path}: Is a directory")
            os.makedirs(os.path.dirname(path) or ".", exist_ok=True)

    def add(self, result: Result) -> None:
        self.results[result.name] = result
        self._changed.set()

    def summary(self) -> SuiteSummary:
        results = (self.results.get(name) or not_run(name, "the run is partial") for name in self.names)
        return SuiteSummary(results, self.baseline)

    def write(self, final: bool = False) -> None:
        """A stream cannot be replaced, so it is written only at the end."""
        summary = self.summary()
        for path in self.forms if final else self.files:
            write_output(path, self.forms[path](summary))

    def _keep_writing(self) -> None:
        while self._changed.wait() and not self._done.is_set():
            self._changed.clear()
            start = monotonic()
            with suppress(OSError):  # the last write will meet it too, and tell
                self.write()
            self._done.wait(20 * (monotonic() - start))  # so that reports take a twentieth of the time at most

    def __enter__(self) -> None:
        self._writer.start()

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._changed.set()
        self._writer.join()
