"""The rows under some paths, as jobs for the runner of `pto validate`."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING

from ptokit.blas.suite.rows import Row, file_id, read_rows, target_of
from ptokit.errors import InputError
from ptokit.ir.diagnostics import suggestion
from ptokit.validate.result import FAIL, HARNESS, OK, SKIP, Result
from ptokit.validate.run.jobs import Job

if TYPE_CHECKING:
    from ptokit.cases.files import Files
    from ptokit.validate.report.summary import SuiteSummary
    from ptokit.validate.run.case_run import CaseRun
    from ptokit.validate.settings import Settings

MAX_ELEMENTS = 1 << 28  # a little more than the vendor's largest operand
_SOCS = {r"a2|a3|ascend910(b|_93)\w*": "a3", r"a5|ascend(950|910_95)\w*": "a5"}
_RULE = "=" * 40


@dataclass
class RowJob(Job):
    """A row of a CSV file that a suite is to run.

    It carries its row, and so needs no file. One without a row stands for a line or a file that has no case.
    """

    row: Row | None = None
    max_elements: int = MAX_ELEMENTS

    @property
    def files(self) -> list[str]:
        return []

    def make_run(self, settings: Settings, state: str, files: Files) -> CaseRun:
        from ptokit.blas.suite.row_run import RowRun

        return RowRun(self, settings, state, files)


def arch_of(soc: str) -> str:
    for pattern, arch in _SOCS.items():
        if re.fullmatch(pattern, soc.strip().lower()):
            return arch
    raise InputError(f"--soc: {soc!r} is unknown; use a3, a5, or a name such as ascend910b3 or ascend950")


def find_row_jobs(
    roots: Sequence[str], arch: str, ops: Sequence[str] = (), max_elements: int = MAX_ELEMENTS
) -> list[RowJob]:
    """A job for each row of the files that `ops` names, or of all. A folder may hold none."""
    paths = list({path.resolve(): path for root in roots for path in _files(root)}.values())
    for word in ops:
        if not any(_names(word, target_of(path)) for path in paths):
            raise InputError(f"--ops: no file is for {word!r}{suggestion(word, [*map(target_of, paths)])}")
    jobs = []
    for path in paths:
        if not ops or any(_names(word, target_of(path)) for word in ops):
            try:
                jobs += [_job(row, arch, max_elements) for row in read_rows(path)]
            except InputError as problem:
                jobs.append(RowJob(file_id(path), str(path), arch, Result("", FAIL, "load", str(problem), HARNESS)))
    seen = Counter[str]()
    for job in jobs:
        seen[job.name] += 1
        if seen[job.name] > 1:
            job.name += f" ({seen[job.name]})"
        if job.settled:
            job.settled.name = job.name
    return jobs


def _job(row: Row, arch: str, max_elements: int) -> RowJob:
    if not row.no_case:
        return RowJob(row.name, str(row.path), arch, None, row, max_elements)
    why = f"{row.path}:{row.line}: this row is no case, but {row.no_case}"
    return RowJob(row.name, str(row.path), arch, Result("", SKIP, "select", why))


def _files(root: str) -> Iterator[Path]:
    if not os.path.isdir(root):
        if not os.path.exists(root):
            raise InputError(f"cannot read {root}: No such file or directory")
        yield Path(root)
    for folder, folders, names in os.walk(root):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Path(folder, name) for name in sorted(names) if re.fullmatch(r"(?i)\w.*_test.*\.csv", name))


def _names(word: str, target: str) -> bool:
    """A target, a glob, or the vendor's name for a family, which has no letter for the type."""
    family = re.sub(r"^(i?)[sc]", r"\1", target)
    return any(fnmatchcase(name, word.lower().removesuffix("_test")) for name in (target, family))


def vendor_summary(jobs: Sequence[Job], summary: SuiteSummary) -> str:
    """By target, as the vendor's `build.sh --run` ends. A target is skipped only if all its rows are."""
    rows: dict[str, list[Result]] = {}
    for job, result in zip(jobs, summary.results):
        rows.setdefault(target_of(Path(job.path)), []).append(result)
    names: dict[str, list[str]] = {OK: [], SKIP: [], FAIL: []}
    for target, own in sorted(rows.items()):
        status = next(status for status in (FAIL, OK, SKIP) if any(result.status == status for result in own))
        reasons = dict.fromkeys(result.cause or result.info for result in own if status == SKIP)
        names[status].append(f"{target} ({'; '.join(reasons)})" if reasons else target)
    lines = [
        f"  {label:9}{len(listed)}" + (f" - {' '.join(listed)}" if listed else "")
        for label, listed in zip(("Passed:", "Skipped:", "Failed:"), names.values())
    ]
    return "\n".join([_RULE, "Test Summary:", *lines, _RULE]) + "\n"
