"""The jobs in a folder, as the service sees them: each with its architecture, and none reaching outside."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from ptokit.service.data import is_kernel
from ptokit.validate.case import read_case
from ptokit.validate.discover import beside, is_case
from ptokit.validate.files import InputError
from ptokit.validate.jobs import Job, find_jobs
from ptokit.validate.result import FAIL, HARNESS, Result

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


def find_rows(folders: Sequence[str], arch: str, max_elements: int) -> list[Job]:
    if not folders:  # spares the import
        return []
    from ptokit.blas.suite.jobs import find_row_jobs

    return [*find_row_jobs(folders, arch, max_elements=max_elements)]


def confine(jobs: list[Job], tree: Path) -> list[Job]:
    """Fail each case that names anything but a kernel in the tree, which holds no links."""
    for job in jobs:
        try:
            if is_case(job.path):
                case = read_case(job.path)
                for name in case.kernel, *(step.kernel for step in case.steps or ()):
                    if name is not None and not is_kernel(os.path.relpath(beside(job.path, name), tree)):
                        raise InputError(f"{job.path}: kernel: {name[:80]!r} is outside the checkout, or not a .pto")
        except InputError as problem:
            job.settled = Result(job.name, FAIL, "load", str(problem), HARNESS)
    return jobs


def files_in(job: Job, tree: Path) -> set[str]:
    return {os.path.relpath(path, tree) for path in [job.path, *(() if job.settled else job.files)]}
