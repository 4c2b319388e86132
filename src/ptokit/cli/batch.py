"""`ptoas --output-dir`: where each kernel's output goes, and the processes that share the work."""

from __future__ import annotations

import gc
import marshal
import os
import signal

from ptokit.passes.ptoas_flags import UsageError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import BinaryIO

    from ptokit.cli.ptoas import Outcome

    Job = Callable[[str], Outcome]

BYTES_PER_PROCESS = 256 << 10  # less text than this compiles in too short a time to repay a fork


def mirror(inputs: list[str], folder: str, suffix: str) -> dict[str, str]:
    """Each kernel's output: its path below the folder that all inputs share, moved under `folder`."""
    if not inputs or "-" in inputs or not folder:
        raise UsageError("--output-dir needs a folder's name, and files or folders to compile")
    root = os.path.commonpath([os.path.abspath(p if os.path.isdir(p) else os.path.dirname(p)) for p in inputs])
    kernels = {os.path.abspath(path): path for given in inputs for path in _kernels(given)}
    sources: dict[str, str] = {}
    for absolute, path in kernels.items():
        output = os.path.join(folder, os.path.splitext(os.path.relpath(absolute, root))[0] + suffix)
        if sources.setdefault(output, path) != path:
            raise UsageError(f"{sources[output]} and {path} would both be written to {output}")
        if os.path.abspath(output) in kernels:
            raise UsageError(f"the output of {path} would overwrite the input {output}")
    return {path: output for output, path in sources.items()}


def _kernels(path: str) -> list[str]:
    if not os.path.isdir(path):
        return [path]
    files = (os.path.join(parent, name) for parent, _, names in os.walk(path) for name in names)
    if found := sorted(file for file in files if file.endswith((".pto", ".ptobc"))):
        return found
    raise UsageError(f"{path} holds no .pto or .ptobc file")


def spread(job: Job, paths: list[str]) -> list[Outcome]:
    """Run `job` on every path, on as many cores as the work repays. The outcomes are in the order of `paths`."""
    outcomes = _work(job, paths[:1])  # before any fork, so that the compiler is loaded only once
    own, *shares = _shares(paths[1:])
    workers: dict[int, BinaryIO] = {}
    try:
        for share in shares:
            try:
                workers |= _fork(job, share)
            except OSError:  # no more processes are allowed
                own += share
        outcomes |= _work(job, own)
        for pid, pipe in list(workers.items()):
            with pipe:
                report = pipe.read()
            del workers[pid]
            if os.waitpid(pid, 0)[1] == 0:
                outcomes |= marshal.loads(report)
    finally:
        for pid in workers:
            os.kill(pid, signal.SIGTERM)
            os.waitpid(pid, 0)
    return [outcomes.get(path, ([f"ptoas: error: the process that had {path} was killed"], [])) for path in paths]


def _shares(paths: list[str]) -> list[list[str]]:
    """The paths in lists of about equal total size, one for each process."""
    sizes = {path: os.path.getsize(path) if os.path.isfile(path) else 0 for path in paths}
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    count = min(cores, len(paths), sum(sizes.values()) // BYTES_PER_PROCESS) if hasattr(os, "fork") else 1
    shares: list[list[str]] = [[] for _ in range(max(count, 1))]
    loads = [0] * len(shares)
    for path in sorted(paths, key=sizes.__getitem__, reverse=True):
        lightest = loads.index(min(loads))
        shares[lightest].append(path)
        loads[lightest] += sizes[path]
    return shares


def _work(job: Job, paths: list[str]) -> dict[str, Outcome]:
    outcomes = {}
    for path in paths:
        outcomes[path] = job(path)
        gc.collect(0)  # the IR is cyclic, and all of it is young: automatic collection is off
    return outcomes


def _fork(job: Job, paths: list[str]) -> dict[int, BinaryIO]:
    """Start a worker. Gives its process id and the pipe that it will report on."""
    reading, writing = os.pipe()
    with open(writing, "wb") as report:
        if pid := os.fork():
            return {pid: open(reading, "rb")}
        try:
            # Ctrl-C reaches a worker once, by way of its parent, so nothing interrupts its cleaning up.
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            os.close(reading)
            report.write(marshal.dumps(_work(job, paths)))
            report.flush()
            os._exit(0)
        finally:
            os._exit(1)
