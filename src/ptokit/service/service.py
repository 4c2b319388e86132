"""The service without its HTTP: a thread for each queue, one for the outside world and one for the clock."""

from __future__ import annotations

import logging
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from importlib import import_module
from pathlib import Path

from ptokit.errors import InputError
from ptokit.service.config import Config
from ptokit.service.github.delivery import DeliveryLoop
from ptokit.service.messages.commands import RequestRefused
from ptokit.service.queue import RunQueue
from ptokit.service.redaction import redactor
from ptokit.service.state.folders import Folders
from ptokit.service.state.records import NewRun, Run
from ptokit.service.state.store import ServiceStore
from ptokit.service.work.mirror import Mirror
from ptokit.service.work.worker import Worker

_log = logging.getLogger(__name__)
_TICK = 20
_RESTART_PAUSE = 10
_JOIN_SECONDS = 15


class Service:
    """The service's state and threads, which run from `start` to `stop`."""

    def __init__(self, config: Config, data: Path, cases: Path | None = None, token: str | None = None) -> None:
        if cases and not cases.is_dir():
            raise InputError(f"--cases: {cases} is not a folder")
        if any(board.cluster for board in config.boards.values()):
            import_module("distributed")  # a missing extra is named now, and not by each run
        github_token = os.environ.get(config.github.token_variable, "").strip() if config.github else None
        if config.github and not github_token:
            raise InputError(f"GitHub needs a token in the environment variable {config.github.token_variable}")
        self.config, self.folders = config, Folders(data)
        self.token = (token or "").strip() or self.folders.own_token()
        self.redact = redactor(self.token, github_token)
        self.store = ServiceStore(self.folders.database)
        self.queue = RunQueue(self.store, config)
        self._stop = threading.Event()

        url, cases = config.repository.url, cases and cases.absolute()
        on_github = config.github and url and url.startswith(f"{config.github.site}/")
        git_token = github_token if on_github else None
        mirror = Mirror(self.folders.mirror, url, git_token, config.limits.unpacked_mib) if url else None
        jobs = [DeliveryLoop(self.queue, github_token, self._stop).work, self._keep_time]
        for board in self.queue.arrivals:
            jobs.append(Worker(board, self.queue, self.folders, cases, mirror, self.redact, self._stop).work)
        self._threads = [threading.Thread(target=self._keep_up, args=[job], daemon=True) for job in jobs]

    def start(self) -> None:
        self.queue.recover()
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        """Runs that are under way go back to their queues."""
        self._stop.set()
        for arrival in self.queue.arrivals.values():
            arrival.set()
        deadline = time.monotonic() + _JOIN_SECONDS
        for thread in filter(threading.Thread.is_alive, self._threads):
            thread.join(max(0, deadline - time.monotonic()))
        self.store.close()
        self.folders.close()

    def _keep_up(self, job: Callable[[], None]) -> None:
        while not self._stop.is_set():
            try:
                job()
            except Exception:  # a full disk, say
                _log.exception("%s broke, and starts again in %d s", job.__qualname__, _RESTART_PAUSE)
                self._stop.wait(_RESTART_PAUSE)

    def _keep_time(self) -> None:
        self.start_daily_runs(datetime.now(UTC))
        waiting = self.store.runs(state="queued") + self.store.runs(state="running")
        in_use = {self.folders.log(run.id).parent for run in waiting}
        in_use |= {self.folders.upload(run.upload) for run in waiting if run.upload}
        self.folders.sweep(time.time() - self.config.limits.keep_days * 86_400, in_use)
        self._stop.wait(_TICK)

    def start_daily_runs(self, now: datetime) -> list[Run]:
        """A night that was missed while the service was down is made up for, once."""
        runs = []
        for name, board in self.config.boards.items():
            if board.daily is None:
                continue
            due = datetime.combine(now.date(), board.daily, board.daily.tzinfo or UTC)
            due += timedelta(days=(now - due).days)  # the latest that has come
            with suppress(RequestRefused), self.store.transaction():
                last = self.store.recall(f"daily:{name}")
                if last is None or last < due.timestamp():
                    self.store.note(f"daily:{name}", due.timestamp())
                    if last is not None:
                        origin = f"daily:{name}:{due:%Y-%m-%dT%H:%M}"
                        runs.append(self.queue.add(NewRun(board=name, trigger="daily", origin=origin, mainline=True)))
        return runs
