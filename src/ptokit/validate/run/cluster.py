"""Runs jobs on Dask distributed. Each job's files travel with it, so the machines need share no disk.

A worker offers its devices as a resource: `dask worker ADDRESS --resources devices=2`.
"""

from __future__ import annotations

import atexit
import os
import shutil
import tempfile
import threading
import warnings
from collections import deque
from collections.abc import Callable, Generator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from time import monotonic, sleep
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import distributed

from ptokit.errors import InputError
from ptokit.validate.result import FAIL, INFRASTRUCTURE, NOT_RUN, Result, not_run
from ptokit.validate.run.jobs import split_names
from ptokit.validate.run.runner import run_one
from ptokit.validate.run.workers import POLL_SECONDS, WorkerPool

if TYPE_CHECKING:
    from ptokit.validate.run.jobs import Job
    from ptokit.validate.settings import Settings

RESOURCE = "devices"
_CONNECT_SECONDS = 10
_PATIENCE_SECONDS = 30  # for a worker to turn up, when there is none
_dask: Any = distributed  # it has few annotations


def connect(settings: Settings) -> Any:
    try:
        return _dask.Client(settings.cluster, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as problem:
        raise InputError(f"--cluster: there is no Dask scheduler at {settings.cluster}: {problem}") from None


def ask_workers(question: Callable[[Settings], str], settings: Settings) -> list[str]:
    """The distinct answers of those that can give one."""
    with connect(settings) as client, suppress(OSError):
        return sorted(set(client.run(question, settings, on_error="ignore").values()))
    return []


def run_on_cluster(
    jobs: list[Job], settings: Settings, cancel: threading.Event | None
) -> Generator[Result, None, None]:
    """It returns early when no usable worker is left. Dask itself reruns what a dead worker held."""
    with connect(settings) as client, suppress(OSError):  # the scheduler itself can go away
        yield from _Dispatcher(client, jobs, settings).results(cancel or threading.Event())


class _Dispatcher:
    """The sender of jobs to a cluster's workers. It keeps each busy, and passes over those with no device left."""

    def __init__(self, client: Any, jobs: list[Job], settings: Settings) -> None:
        self.client, self.settings, self.run = client, settings, uuid4().hex
        self.needs_device = settings.backend != "virtual" and settings.stage != "build"
        self.waiting = deque(jobs)
        self.running: dict[Any, Job] = {}
        self.spent: set[str] = set()  # the workers whose devices are all set aside
        self.incidents: dict[str, str] = {}  # those of results that were not passed on

    def results(self, cancel: threading.Event) -> Generator[Result, None, None]:
        last_worker_seen = monotonic()
        while (self.waiting or self.running) and not cancel.is_set():
            workers = self.workers()
            if workers:
                last_worker_seen = monotonic()
            elif monotonic() - last_worker_seen > min(_PATIENCE_SECONDS, self.settings.timeout) or self.spent:
                break
            while self.waiting and len(self.running) < 2 * sum(workers.values()):
                self.submit(self.waiting.popleft(), list(workers))
            finished = [future for future in self.running if future.done()]
            yield from filter(None, map(self.collect, finished))
            if not finished:
                sleep(POLL_SECONDS / 4)
        if self.incidents and (unfinished := [*self.waiting, *self.running.values()]):
            result = not_run(unfinished[0].name, "no worker with a usable device is left", INFRASTRUCTURE)
            yield replace(result, incidents=self.incidents)

    def workers(self) -> dict[str, int]:
        """The threads of each one that can take a job."""
        listed = self.client.sync(self.client.scheduler.identity, n_workers=-1)["workers"]
        return {
            address: info["nthreads"]
            for address, info in listed.items()
            if address not in self.spent and (info["resources"].get(RESOURCE) or not self.needs_device)
        }

    def submit(self, job: Job, workers: list[str]) -> None:
        contents = {}
        for path in job.files:
            with suppress(OSError):  # the worker then says that it is missing
                contents[path] = Path(path).read_bytes()
        places = {"resources": {RESOURCE: 1}} if self.needs_device else {}
        preferred = {"workers": workers, "allow_other_workers": True} if self.spent else {}
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # that the arrays make a large task
            future = self.client.submit(
                _work, (job, self.settings, self.run, contents), pure=False, **places, **preferred
            )
        self.running[future] = job

    def collect(self, future: Any) -> Result | None:
        """None if the job has to go round again."""
        job = self.running[future]
        result: Result
        try:
            address, result = future.result(_CONNECT_SECONDS)
        except TimeoutError:  # its worker died with the result
            return None
        except Exception as problem:
            address, result = "", Result(job.name, FAIL, "run", f"the cluster failed: {problem!r}", INFRASTRUCTURE)
        del self.running[future]
        self.incidents |= {f"{device} of {address}": reason for device, reason in result.incidents.items()}
        if result.stage == NOT_RUN:
            self.spent.add(address)
            self.waiting.appendleft(job)
            return None
        incidents, self.incidents = self.incidents, {}
        return replace(result, incidents=incidents, device=f"{result.device} of {address}" if result.device else "")


def _work(order: tuple[Job, Settings, str, dict[str, bytes]]) -> tuple[str, Result]:
    """On a Dask worker. Its devices are those in PTOKIT_DEVICES, or as many from 0 up as it offers."""
    job, settings, run, contents = order
    worker = _dask.get_worker()
    offered = range(int(worker.state.total_resources.get(RESOURCE, 0)))
    devices = tuple(split_names(os.environ.get("PTOKIT_DEVICES", ""))) or tuple(map(str, offered))
    pool, folder = _pool_and_folder()
    os.makedirs(state := os.path.join(folder, run), exist_ok=True)
    return worker.address, run_one(pool, job, replace(settings, devices=devices), state, contents)


@cache
def _pool_and_folder() -> tuple[WorkerPool, str]:
    folder = tempfile.mkdtemp(prefix="ptokit-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return WorkerPool(), folder
