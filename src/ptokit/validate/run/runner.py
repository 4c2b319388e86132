"""Runs jobs in parallel, here or on a cluster, and gives each one's result exactly once, as it comes."""

from __future__ import annotations

import tempfile
import threading
from collections.abc import Generator, Sequence
from contextlib import closing
from functools import partial
from itertools import takewhile
from time import monotonic
from typing import TYPE_CHECKING

from ptokit.validate.backends import make_backend
from ptokit.validate.result import FAIL, HARNESS, INFRASTRUCTURE, NOT_RUN, Result, not_run
from ptokit.validate.run.case_run import run_case
from ptokit.validate.run.workers import CallLost, WorkerPool, map_in_workers

if TYPE_CHECKING:
    from ptokit.validate.run.jobs import Job
    from ptokit.validate.settings import Settings


def check_settings(settings: Settings) -> None:
    """Raises InputError if no case could run with them."""
    if settings.cluster:
        from ptokit.validate.run.cluster import connect

        connect(settings).close()
    else:
        make_backend(settings)


def run_jobs(
    jobs: Sequence[Job], settings: Settings, cancel: threading.Event | None = None
) -> Generator[Result, None, None]:
    """Setting `cancel` ends the cases in progress, and the rest come out as not run. Closing the iterator just stops.

    Raises InputError, before any case runs, if the settings will not do.
    """
    left = {job.name: job for job in jobs if not job.settled}
    if settings.cluster:
        from ptokit.validate.run.cluster import run_on_cluster

        results = run_on_cluster(list(left.values()), settings, cancel)
    else:
        make_backend(settings)
        results = _run_here(list(left.values()), settings, cancel)
    yield from (job.settled for job in jobs if job.settled)
    try:
        for result in results:
            del left[result.name]
            yield result
    finally:
        results.close()
    lacking = "worker with a usable device" if settings.cluster else "device"
    for name in left:
        cancelled = cancel and cancel.is_set()
        yield (
            not_run(name, "the run was cancelled")
            if cancelled
            else not_run(name, f"no {lacking} is left", INFRASTRUCTURE)
        )


def _run_here(jobs: list[Job], settings: Settings, cancel: threading.Event | None) -> Generator[Result, None, None]:
    starved = False
    with tempfile.TemporaryDirectory(prefix="ptokit-", ignore_cleanup_errors=True) as state:
        task = partial(run_one, settings=settings, state=state)
        with closing(map_in_workers(task, takewhile(lambda _: not starved, jobs), settings.jobs, cancel)) as results:
            for result in results:
                starved |= result.stage == NOT_RUN
                yield result


def run_one(
    pool: WorkerPool, job: Job, settings: Settings, state: str, contents: dict[str, bytes] | None = None
) -> Result:
    """A case whose worker dies gets a second chance, since the cause is often outside it."""
    start = monotonic()
    for attempt in 1, 2:
        try:
            return pool.call(run_case, job, settings, state, contents, timeout=settings.timeout, memory=settings.memory)
        except CallLost as lost:
            result = Result(job.name, FAIL, lost.stage, str(lost), INFRASTRUCTURE, attempts=attempt)
            if lost.fallback:
                result = lost.fallback
                result.diagnosis = f"{result.diagnosis}\n\nThe run that was to explain it was lost: {lost}.".strip()
                break
            if lost.status is None:
                result.info = f"timeout: it took more than the limit of {settings.timeout:g} s (--timeout)"
                result.blame = HARNESS
                break
    result.seconds = round(monotonic() - start, 3)
    return result
