"""The results so far, a line of JSON each, from which a killed run is resumed."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from ptokit.output import write_output
from ptokit.validate.result import FAIL, INFRASTRUCTURE, NOT_RUN, Result

if TYPE_CHECKING:
    from ptokit.validate.jobs import Job
    from ptokit.validate.settings import Settings


class Journal:
    """A result is reused only if its case's files, and the settings that bear on it, are as they were.

    A failure may come of a limit, so it is reused only under the same limits too.
    """

    def __init__(self, path: str, jobs: Sequence[Job], settings: Settings, resume: bool) -> None:
        self.path, self.limits = path, f" {settings.timeout:g} {settings.memory}"
        bearing = (
            settings.backend,
            settings.choices,
            settings.ptoas,
            settings.runner,
            settings.stage,
            settings.max_steps,
        )
        self.stamps = {job.name: _stamp(job, bearing) for job in jobs if not job.settled}
        self.earlier = self._read() if resume and os.path.exists(path) else {}

    def start(self) -> None:
        write_output(self.path, "".join(map(self._line, self.earlier.values())))

    def add(self, result: Result) -> None:
        """What the infrastructure spoiled is not kept, so that it runs again."""
        if result.name in self.stamps and result.stage != NOT_RUN and result.blame != INFRASTRUCTURE:
            with suppress(OSError), open(self.path, "a") as file:  # what is not noted only runs again
                file.write(self._line(result))

    def _stamp_of(self, result: Result) -> str:
        return self.stamps[result.name] + self.limits * (result.status == FAIL)

    def _line(self, result: Result) -> str:
        return json.dumps([self._stamp_of(result), vars(replace(result, incidents={}))]) + "\n"

    def _read(self) -> dict[str, Result]:
        results = {}
        with open(self.path, "rb") as file:
            for line in file:
                with suppress(ValueError, TypeError, KeyError, RecursionError):
                    stamp, fields = json.loads(line)
                    if self._stamp_of(result := Result(**fields)) == stamp:
                        results[result.name] = result
        return results


def _stamp(job: Job, settings: object) -> str:
    files = [(status.st_size, status.st_mtime_ns) for status in map(os.stat, job.files)]
    return hashlib.sha256(repr((job, files, settings)).encode()).hexdigest()[:16]
