"""The results so far, a line of JSON each, from which a killed run is resumed."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from ptokit.output import write_output
from ptokit.validate.load.kernels import is_python
from ptokit.validate.result import FAIL, INFRASTRUCTURE, NOT_RUN, Result
from ptokit.validate.run.fingerprints import digest, of_files, of_settings

if TYPE_CHECKING:
    from ptokit.validate.run.jobs import Job
    from ptokit.validate.settings import Settings


class ResumeLog:
    """The file of a run's results so far, from which `--resume` goes on.

    A result is reused only if its case's files, the tools and the settings that bear on it are as they were.

    A failure may come of a limit, so it is reused only under the same limits too.
    """

    def __init__(self, path: str, jobs: Sequence[Job], settings: Settings, resume: bool) -> None:
        self.path, self.limits = path, f" {settings.timeout:g} {settings.memory}"
        self.common = of_settings(settings)
        # A Python kernel may import anything.
        self.jobs = {job.name: job for job in jobs if not (job.settled or is_python(job.path))}
        self.first_seen = {name: _changes(job) for name, job in self.jobs.items()}
        self.stamps: dict[str, str] = {}
        self.earlier = self._read() if resume and os.path.exists(path) else {}

    def start(self) -> None:
        write_output(self.path, "".join(map(self._line, self.earlier.values())))

    def add(self, result: Result) -> None:
        """What the infrastructure spoiled is not kept, so that it runs again. Nor is a case that changed meanwhile."""
        if result.name not in self.jobs or result.stage == NOT_RUN or result.blame == INFRASTRUCTURE:
            return
        line = self._line(result)
        if _changes(self.jobs[result.name]) == self.first_seen[result.name]:
            with suppress(OSError), open(self.path, "a") as file:  # what is not noted only runs again
                file.write(line)

    def _stamp_of(self, result: Result) -> str:
        job = self.jobs[result.name]
        if job.name not in self.stamps:
            self.stamps[job.name] = digest(self.common, job, job.files, of_files(job.files))
        return self.stamps[job.name] + (self.limits if result.status == FAIL else "")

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


def _changes(job: Job) -> list[object]:
    """What differs after any write to a job's files. Unlike the time of modification, none of it can be set back."""
    try:
        return [(status.st_ino, status.st_size, status.st_ctime_ns) for status in map(os.stat, job.files)]
    except OSError:
        return [object()]
