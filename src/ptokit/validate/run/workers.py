"""Calls functions in worker processes, each call under a limit of time and of memory.

The workers are plain child processes: unlike a multiprocessing pool's, one can be killed alone, and they can be
started from a Dask worker.
"""

from __future__ import annotations

import gc
import os
import resource
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import suppress
from itertools import islice
from multiprocessing.connection import Connection, Pipe
from time import monotonic, sleep
from typing import Any, TypeVar

from ptokit.validate.backends.processes import shell_status
from ptokit.validate.result import Stage

T = TypeVar("T")
R = TypeVar("R")

POLL_SECONDS = 0.1
_GRACE_SECONDS = 2
_ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_to_parent: Connection | None = None


class CallLost(Exception):
    """A call that did not return. `status` is its worker's exit status, or None if the time ran out.

    `fallback` is what it last gave to `set_fallback`.
    """

    def __init__(self, stage: Stage, status: int | None, fallback: Any = None) -> None:
        super().__init__("it ran out of time" if status is None else f"its worker process died (exit={status})")
        self.stage, self.status, self.fallback = stage, status, fallback


def announce(stage: Stage, seconds: float | None = None) -> None:
    """From within a call: say what it is doing now and, if the limit is to change, how long it has from here."""
    if _to_parent:
        _to_parent.send(("stage", (stage, seconds)))


def set_fallback(value: object) -> None:
    """From within a call: leave this behind, should the call be lost."""
    if _to_parent:
        _to_parent.send(("fallback", value))


class _WorkerProcess:
    """One child process, and the connection to it."""

    def __init__(self) -> None:
        self.connection, theirs = Pipe()
        code = (
            f"import sys; sys.path[:] = {sys.path!r}; import {__name__} as m; m.serve({theirs.fileno()}, {os.getpid()})"
        )
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-c", code],
                env=os.environ | _ONE_THREAD,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,  # kernels can print
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C is for the parent to handle
            )

    def call(self, request: tuple[Any, ...], timeout: float) -> tuple[str, Any]:
        stage: Stage = "load"
        deadline = monotonic() + max(timeout, 60)  # until it has started, and imported the function
        fallback = None
        try:
            self.connection.send(request)
            while self.connection.poll(max(0, min(deadline - monotonic(), 86400))):
                kind, content = self.connection.recv()
                if kind == "started":
                    deadline = monotonic() + timeout
                elif kind == "stage":
                    stage, deadline = content[0], deadline if content[1] is None else monotonic() + content[1]
                elif kind == "fallback":
                    fallback = content
                else:
                    return kind, content
        except (EOFError, OSError):
            raise CallLost(stage, shell_status(self.process.wait()), fallback) from None
        raise CallLost(stage, None, fallback)

    def stop(self) -> None:
        """Gently first, so that it can end the command that it may be running."""
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(_GRACE_SECONDS)
        self.process.kill()
        self.process.wait()


class WorkerPool:
    """Worker processes in which to call functions under limits.

    It starts a worker for each call that is in progress at once, and keeps them for later calls.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._workers: set[_WorkerProcess] = set()
        self._idle: list[_WorkerProcess] = []
        self._closed = False

    def call(self, function: Callable[..., R], *arguments: Any, timeout: float, memory: int = 0) -> R:
        """Raises what the function raises, or CallLost. Past `memory` MiB, the function gets a MemoryError."""
        with self._lock:
            if self._closed:
                raise CallLost("load", 128 + signal.SIGTERM)
            worker = self._idle.pop() if self._idle else _WorkerProcess()
            self._workers.add(worker)
        try:
            kind, content = worker.call((function, arguments, memory), timeout)
        except CallLost:
            worker.stop()
            worker.connection.close()
            with self._lock:
                self._workers.discard(worker)
            raise
        with self._lock:
            self._idle.append(worker)
        if kind == "raised":
            raise content
        result: R = content
        return result

    def close(self) -> None:
        """Ends the workers, and so the calls in progress."""
        with self._lock:
            self._closed, workers, idle = True, list(self._workers), list(self._idle)
        for worker in workers:
            worker.stop()
        for worker in idle:
            worker.connection.close()


def map_in_workers(
    task: Callable[[WorkerPool, T], R], items: Iterable[T], jobs: int = 0, cancel: threading.Event | None = None
) -> Generator[R, None, None]:
    """`task(pool, item)` for `jobs` items at a time (0: one a core), yielding the results as they come.

    Setting `cancel`, or closing the iterator, ends the calls in progress.
    """
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    jobs, pool, rest = jobs or cores or 1, WorkerPool(), iter(items)
    with ThreadPoolExecutor(jobs) as threads:
        try:
            running = {threads.submit(task, pool, item) for item in islice(rest, jobs)}
            while running and not (cancel and cancel.is_set()):
                done, running = wait(running, POLL_SECONDS, FIRST_COMPLETED)
                yield from (future.result() for future in done)
                running |= {threads.submit(task, pool, item) for item in islice(rest, len(done))}
        finally:
            pool.close()


def serve(descriptor: int, parent: int) -> None:
    """A worker's whole life."""
    global _to_parent
    _to_parent = connection = Connection(descriptor)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    threading.Thread(target=_end_with, args=[parent], daemon=True).start()
    gc.set_threshold(50_000)  # at the default, collecting takes up to half of a long case
    limits = resource.getrlimit(resource.RLIMIT_AS)
    with suppress(EOFError, ConnectionError):
        while True:
            function, arguments, memory = connection.recv()
            connection.send(("started", None))
            if memory and (limits[0] == resource.RLIM_INFINITY or memory << 20 < limits[0]):
                resource.setrlimit(resource.RLIMIT_AS, (memory << 20, limits[1]))
            try:
                reply = "returned", function(*arguments)
            except Exception as problem:
                reply = "raised", problem.with_traceback(None)
            resource.setrlimit(resource.RLIMIT_AS, limits)
            connection.send(reply)
            del arguments, reply


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        sleep(2 * POLL_SECONDS)
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
