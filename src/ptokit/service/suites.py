"""The jobs in a folder, as the service sees them: each with its architecture, and none reaching outside."""

from __future__ import annotations

import os
import re
import threading
from collections.abc import Callable, Generator, Sequence
from pathlib import Path
from typing import NamedTuple

from ptokit.service.data import is_kernel
from ptokit.service.plan import Plan
from ptokit.validate.case import read_case
from ptokit.validate.discover import beside, is_case
from ptokit.validate.files import InputError
from ptokit.validate.jobs import Job, find_jobs
from ptokit.validate.result import FAIL, HARNESS, Result
from ptokit.validate.runner import run_jobs
from ptokit.validate.settings import Settings

_ARCH = re.compile(rb"""(?:pto-arch|pto\.target_arch)[\s"=:,]{1,20}a([235])""", re.IGNORECASE)
_HEAD_BYTES = 1 << 20


def find_cases(folders: Sequence[str]) -> list[Job]:
    try:
        return find_jobs(folders)
    except InputError:  # there are none
        return []


def named_arch(job: Job) -> str | None:
    """What the case says, or its flags, or its kernel. Nothing is parsed, since this is not under a case's limits."""
    if job.arch in ("a3", "a5"):
        return job.arch
    for path in () if job.settled else job.files:
        if not path.endswith(".npz"):
            with open(path, "rb") as file:
                if named := _ARCH.search(file.read(_HEAD_BYTES)):
                    return "a5" if named[1] == b"5" else "a3"
    return None


class Kind(NamedTuple):
    """A kind of suite: how its jobs are found in some folders, and how they are run."""

    find: Callable[[Sequence[str], Plan], list[Job]]
    run: Callable[[Sequence[Job], Settings, threading.Event], Generator[Result, None, None]]


def _find_rows(folders: Sequence[str], plan: Plan) -> list[Job]:
    if not (folders and plan.board):
        return []
    from ptokit.blas.suite.jobs import find_row_jobs

    return [*find_row_jobs(folders, plan.board.arch, max_elements=plan.limits.blas_elements)]


KINDS = {"cases": Kind(lambda folders, _: find_cases(folders), run_jobs), "blas": Kind(_find_rows, run_jobs)}


def confine(jobs: list[Job], tree: Path) -> list[Job]:
    """Fail each case that names anything but a kernel in the tree, which holds no links."""
    for job in jobs:
        try:
            for step in read_case(job.path).program.values() if is_case(job.path) else ():
                path = os.path.relpath(beside(job.path, step.kernel or ""), tree)
                if step.kernel is not None and not is_kernel(path):
                    raise InputError(f"{job.path}: kernel: {step.kernel[:80]!r} is outside the checkout, or not a .pto")
        except InputError as problem:
            job.settled = Result(job.name, FAIL, "load", str(problem), HARNESS)
    return jobs


def files_in(job: Job, tree: Path) -> set[str]:
    return {os.path.relpath(path, tree) for path in ([job.path] if job.settled else job.files)}
