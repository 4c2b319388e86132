"""What a pull request does to its kernels: the check's findings, their costs against the base, and their cases."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import get_args

from ptokit.cases.discover import is_case
from ptokit.errors import InputError
from ptokit.insight.planned_memory import memory_maps
from ptokit.ir.diagnostics import CompileError, Location
from ptokit.ops.structure import functions
from ptokit.service.state.records import Change, Rank, Remark, Review
from ptokit.service.work.data_files import is_kernel
from ptokit.service.work.plan import Plan
from ptokit.service.work.selection import confine, files_in, find_cases
from ptokit.validate.inputs import open_kernels
from ptokit.validate.load.kernels import Choices
from ptokit.validate.result import FAIL, KERNEL, SKIP, Result
from ptokit.validate.run.jobs import Job
from ptokit.validate.run.runner import run_one
from ptokit.validate.run.workers import Lost, Sandbox, spread
from ptokit.validate.settings import Settings

MAX_KERNELS, MAX_CASES = 50, 8  # of a pull request, and of each kernel


@dataclass
class _Look:
    """One kernel, as one of its cases compiles and runs it; or bare, if it has none."""

    tree: Path
    kernel: str
    job: Job
    line: int = 1
    remarks: list[Remark] = field(default_factory=list)
    memory: dict[str, int] = field(default_factory=dict)
    result: Result | None = None

    def remark(self, rank: Rank, text: str = "", at: Location | None = None) -> Remark:
        return Remark(rank=rank, file=self.kernel, line=at.line if at else self.line, text=text)


def review(plan: Plan, cancel: threading.Event) -> Review:
    head, base = plan.tree, plan.base_tree
    assert head and base
    changed = sorted(path for path in plan.changed if is_kernel(path) and (head / path).is_file())
    kernels, settings = changed[:MAX_KERNELS], Settings(timeout=plan.limits.case_seconds, memory=plan.limits.case_mib)
    task = partial(_take, settings=settings, state=str(plan.scratch))
    looks = list(spread(task, [*_looks(head, kernels), *_looks(base, kernels)], cancel=cancel))
    if cancel.is_set():
        raise InputError("the review was cancelled")
    looks.sort(key=lambda look: look.job.name)

    found = Review(kernels=len(changed))
    for kernel in kernels:
        after, before = (
            [look for look in looks if (look.tree, look.kernel) == (tree, kernel)] for tree in (head, base)
        )
        for remark in _remarks(after):
            remark.text = plan.tidy(remark.text)
            found.remarks += [remark] * (remark not in found.remarks)
        found.changes += _changes(kernel, before, after)
    reason = f"only the first {MAX_KERNELS} kernels are reviewed"
    found.remarks += [Remark(rank="unreviewed", file=kernel, text=reason) for kernel in changed[MAX_KERNELS:]]
    found.remarks.sort(key=lambda remark: get_args(Rank).index(remark.rank))
    return found


def _looks(tree: Path, kernels: list[str]) -> Iterator[_Look]:
    jobs = confine(find_cases([str(tree)]), tree) if kernels else []
    files = [(job, files_in(job, tree)) for job in jobs if not job.settled]
    for kernel in kernels:
        users = [job for job, used in files if kernel in used][:MAX_CASES]
        if not users and (tree / kernel).is_file():  # it is in a hidden folder, or only a broken case names it
            users = [Job(kernel, str(tree / kernel))]
        yield from (_Look(tree, kernel, job) for job in users)


def _take(sandbox: Sandbox, look: _Look, settings: Settings, state: str) -> _Look:
    try:
        look = sandbox.call(_examine, look, timeout=settings.timeout, memory=settings.memory)
    except (Lost, InputError, MemoryError) as problem:
        look.remarks.append(look.remark("unreviewed", str(problem) or "it ran out of memory"))
        return look
    look.result = run_one(sandbox, look.job, settings, state)
    return look


def _examine(look: _Look) -> _Look:
    def is_own(path: str) -> bool:
        return os.path.relpath(path, look.tree) == look.kernel

    try:
        kernels = [kernel for kernel in open_kernels(look.job.path, Choices()) if is_own(kernel.name)]
    except CompileError as problem:
        for diagnostic in problem.diagnostics:
            at = diagnostic.location if diagnostic.location and is_own(diagnostic.location.file) else None
            look.remarks.append(look.remark("error", diagnostic.message if at else str(diagnostic), at))
        return look
    for kernel in kernels:
        look.line = next((function.location.line for function in functions(kernel.module).values()), 1)
        report = kernel.program.check()
        for finding in report.findings:
            rank: Rank = "error" if finding.severity == "error" else "warning"
            look.remarks.append(look.remark(rank, f"{finding.kind}: {finding.message}", *finding.locations[:1]))
        look.remarks += [look.remark("unproved", claim.message, claim.locations[0]) for claim in report.not_proved]
        for memory in memory_maps(kernel.name, kernel.module, kernel.target):
            look.memory[memory["memory"]] = max(memory["top"], look.memory.get(memory["memory"], 0))
    return look


def _remarks(looks: list[_Look]) -> Iterator[Remark]:
    for look in looks:
        yield from look.remarks
    cases = [look for look in looks if is_case(look.job.path) and not (look.result and look.result.status == SKIP)]
    for look in cases:
        if (result := look.result) and result.status == FAIL and result.stage not in ("compile", "check"):
            text = f"the case {result.name} fails: {result.info}\n{result.diagnosis}".strip()
            yield look.remark("error" if result.blame == KERNEL else "unreviewed", text)
    if not cases:
        yield looks[0].remark("no_case")
    elif all(look.result and look.result.vacuous for look in cases):
        yield looks[0].remark("vacuous", ", ".join(look.job.name for look in cases))


def _changes(kernel: str, before: list[_Look], after: list[_Look]) -> Iterator[Change]:
    old, new = ({look.job.name: look.result.cycles for look in side if look.result} for side in (before, after))
    for name, cycles in new.items():
        if cycles and cycles != old.get(name):
            yield Change(kernel=kernel, unit="cycles", of=name, base=old.get(name), head=cycles)
    if after[0].memory:
        was, now = before[0].memory if before else {}, after[0].memory
        for memory in sorted({*was, *now}):
            if was.get(memory) != now.get(memory):
                yield Change(kernel=kernel, unit="bytes", of=memory, base=was.get(memory), head=now.get(memory, 0))
