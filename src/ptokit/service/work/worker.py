"""Works through one queue. Each run's data is laid out in a folder, and a child process is given only that."""

from __future__ import annotations

import json
import logging
import os
import select
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ptokit.errors import InputError
from ptokit.service.queue import RunQueue
from ptokit.service.redaction import Redact
from ptokit.service.state.folders import Folders
from ptokit.service.state.records import CaseResult, Run
from ptokit.service.work.mirror import Mirror
from ptokit.service.work.plan import RunPlan
from ptokit.service.work.uploads import unpack_upload

_log = logging.getLogger(__name__)
_POLL_SECONDS = 0.2  # seconds between looks at whether a run must stop
_GRACE_SECONDS = 10


class _Stopped(Exception):
    """The exception that ends a run when it is cancelled, or when the service shuts down."""


@dataclass
class Worker:
    """The taker of one board's runs, one after another."""

    board: str
    queue: RunQueue
    folders: Folders
    cases: Path | None
    mirror: Mirror | None
    redact: Redact
    stop: threading.Event
    _current: Run | None = None  # it outlasts a break of `work`, as when the store's disk is full

    def work(self) -> None:
        arrival = self.queue.arrivals[self.board]
        while not self.stop.is_set():
            arrival.clear()
            self._current = self._current or self.queue.take(self.board)
            if self._current:
                self._answer(self._current)
                self._current = None
            else:
                arrival.wait(1)

    def _answer(self, run: Run) -> None:
        error = ""
        try:
            self.folders.pages(run.id).mkdir(parents=True, exist_ok=True)
            self._write(run, f"{run.command}, from {run.trigger}" + (", after a crash" if run.crashes else ""))
            with TemporaryDirectory(dir=self.folders.scratch, ignore_cleanup_errors=True) as scratch:
                for event in self._events(run, self._prepare(run, Path(scratch))):
                    error = self._apply(run, event) or error
        except _Stopped:
            self._write(run, "stopped")
            self.queue.store.update_run(run.id, state="queued")
            return
        except (InputError, OSError) as problem:
            error = error or self.redact(str(problem))
        except Exception as problem:  # even a bug must not leave a request unanswered
            _log.exception("run %d broke", run.id)
            error = self.redact(f"a bug in ptokit: {problem!r}")
        self._write(run, f"error: {error}" if error else self.queue.store.run(run.id).counts)
        self.queue.finish(run.id, "error" if error else "done", error)

    def _write(self, run: Run, text: str) -> None:
        with suppress(OSError), self.folders.log(run.id).open("a", encoding="utf-8", errors="backslashreplace") as log:
            log.write(f"[{time.strftime('%Y-%m-%d %H:%M:%S')}] {self.redact(text)}\n")

    def _prepare(self, run: Run, scratch: Path) -> RunPlan:
        config, store = self.queue.config, self.queue.store
        plan = RunPlan(
            run=run,
            board=config.boards.get(run.board),
            limits=config.limits,
            scratch=scratch,
            pages=self.folders.pages(run.id),
            finished={result.name for result in store.results(run.id)},
            fingerprints=store.recall(f"fingerprints:{run.id}", {}),
        )
        if run.upload:
            if not (archive := self.folders.upload(run.upload)).exists():
                raise InputError("the cases that were submitted for this commit have expired; submit them again")
            plan.submitted = scratch / "submitted"
            unpack_upload(archive, plan.submitted)
        if run.trigger == "submit":
            return plan
        if self.cases and not run.commit and (run.trigger == "api" or not self.mirror):
            plan.tree, plan.trusted = self.cases, True
            return plan
        if not self.mirror:
            raise InputError("the service has no cases: start it with --cases, or name a repository in its config")
        store.update_run(run.id, stage="checkout")
        commit = self.mirror.fetch(run.commit or f"refs/heads/{config.repository.branch}")
        store.update_run(run.id, commit=commit)
        self._write(run, f"commit {commit}; only kernels, case files and arrays are taken, and no links")
        plan.tree = scratch / "head"
        self.mirror.export(commit, plan.tree)
        if run.base and run.head:
            fork, plan.changed = self.mirror.change(run.base, run.head)
            if run.trigger == "review":
                plan.base_tree = scratch / "base"
                self.mirror.export(fork, plan.base_tree)
        return plan

    def _events(self, run: Run, plan: RunPlan) -> Iterator[dict[str, Any]]:
        """The child stops when its standard input closes, as that does if this process dies."""
        (plan.scratch / "plan.json").write_text(json.dumps(plan.model_dump(mode="json")))
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", "ptokit.service.work.child", plan.scratch / "plan.json"],
            env={name: value for name, value in os.environ.items() if self.redact(value) == value},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        assert child.stdin and child.stdout
        try:
            for line in self._lines(run, child.stdout.fileno()):
                if not line.startswith(plan.prefix):
                    self._write(run, line)
                elif event := json.loads(line.removeprefix(plan.prefix), object_hook=self._redacted):
                    yield event
                else:
                    return
            raise InputError(f"the run's process died, with the status {child.wait()}")
        finally:
            child.stdin.close()
            child.stdout.close()
            with suppress(subprocess.TimeoutExpired):
                child.wait(_GRACE_SECONDS)
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)
            child.wait()

    def _redacted(self, keys: dict[str, Any]) -> dict[str, Any]:
        return {key: self.redact(value) if isinstance(value, str) else value for key, value in keys.items()}

    def _lines(self, run: Run, pipe: int) -> Iterator[str]:
        minutes = self.queue.config.limits.run_minutes
        deadline, pending = time.monotonic() + 60 * minutes, b""
        while True:
            if self.stop.is_set() or self.queue.store.run(run.id).is_over:
                raise _Stopped
            if time.monotonic() > deadline:
                raise InputError(f"the run took more than its limit of {minutes:g} minutes")
            if select.select([pipe], [], [], _POLL_SECONDS)[0]:
                if not (data := os.read(pipe, 1 << 16)):
                    return
                *lines, pending = (pending + data).split(b"\n")
                yield from (line.decode(errors="replace") for line in lines if line)

    def _apply(self, run: Run, event: dict[str, Any]) -> str | None:
        """Returns the error, if the event is one."""
        store = self.queue.store
        if "run" in event:
            store.update_run(run.id, **event["run"])
        if "fingerprints" in event:
            with store.transaction():
                if not store.run(run.id).is_over:
                    store.drop_results(run.id, event["stale"])
                    store.note(f"fingerprints:{run.id}", event["fingerprints"])
        if "result" in event:
            result = CaseResult(**event["result"])
            self.queue.record(run, result)
            self._write(
                run, "\n".join(filter(None, [f"{result.status} {result.name}: {result.info}", result.diagnosis]))
            )
        if "devices" in event:
            store.note(f"devices:{run.board}", store.recall(f"devices:{run.board}", {}) | event["devices"])
        if "review" in event:
            store.note(f"review:{run.id}", event["review"])
        return event.get("error")
