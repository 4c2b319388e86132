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
from ptokit.service.work.plan import RunPlan
from ptokit.service.work.selection import confine, files_in, find_cases
from ptokit.validate.inputs import open_kernels
from ptokit.validate.load.kernels import CompileChoices
from ptokit.validate.result import FAIL, KERNEL, SKIP, Result
from ptokit.validate.run.jobs import Job
from ptokit.validate.run.runner import run_one
from ptokit.validate.run.workers import CallLost, WorkerPool, map_in_workers
from ptokit.validate.settings import Settings

MAX_KERNELS, MAX_CASES = 50, 8  # of a pull request, and of each kernel


@dataclass
class _KernelReview:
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


def review(plan: RunPlan, cancel: threading.Event) -> Review:
    head, base = plan.tree, plan.base_tree
    assert head and base
    changed = sorted(path for path in plan.changed if is_kernel(path) and (head / path).is_file())
    kernels, settings = changed[:MAX_KERNELS], Settings(timeout=plan.limits.case_seconds, memory=plan.limits.case_mib)
    task = partial(_review_in_worker, settings=settings, state=str(plan.scratch))
    items = list(
        map_in_workers(task, [*_kernel_reviews(head, kernels), *_kernel_reviews(base, kernels)], cancel=cancel)
    )
    if cancel.is_set():
        raise InputError("the review was cancelled")
    items.sort(key=lambda item: item.job.name)

    found = Review(kernels=len(changed))
    for kernel in kernels:
        after, before = (
            [item for item in items if (item.tree, item.kernel) == (tree, kernel)] for tree in (head, base)
        )
        for remark in _remarks(after):
            remark.text = plan.tidy(remark.text)
            if remark not in found.remarks:
                found.remarks.append(remark)
        found.changes += _changes(kernel, before, after)
    reason = f"only the first {MAX_KERNELS} kernels are reviewed"
    found.remarks += [Remark(rank="unreviewed", file=kernel, text=reason) for kernel in changed[MAX_KERNELS:]]
    found.remarks.sort(key=lambda remark: get_args(Rank).index(remark.rank))
    return found


def _kernel_reviews(tree: Path, kernels: list[str]) -> Iterator[_KernelReview]:
    jobs = confine(find_cases([str(tree)]), tree) if kernels else []
    files = [(job, files_in(job, tree)) for job in jobs if not job.settled]
    for kernel in kernels:
        users = [job for job, used in files if kernel in used][:MAX_CASES]
        if not users and (tree / kernel).is_file():  # it is in a hidden folder, or only a broken case names it
            users = [Job(kernel, str(tree / kernel))]
        yield from (_KernelReview(tree, kernel, job) for job in users)


def _review_in_worker(pool: WorkerPool, item: _KernelReview, settings: Settings, state: str) -> _KernelReview:
    try:
        item = pool.call(_examine, item, timeout=settings.timeout, memory=settings.memory)
    except (CallLost, InputError, MemoryError) as problem:
        item.remarks.append(item.remark("unreviewed", str(problem) or "it ran out of memory"))
        return item
    item.result = run_one(pool, item.job, settings, state)
    return item


def _examine(item: _KernelReview) -> _KernelReview:
    def is_own(path: str) -> bool:
        return os.path.relpath(path, item.tree) == item.kernel

    try:
        kernels = [kernel for kernel in open_kernels(item.job.path, CompileChoices()) if is_own(kernel.name)]
    except CompileError as problem:
        for diagnostic in problem.diagnostics:
            at = diagnostic.location if diagnostic.location and is_own(diagnostic.location.file) else None
            item.remarks.append(item.remark("error", diagnostic.message if at else str(diagnostic), at))
        return item
    for kernel in kernels:
        item.line = next((function.location.line for function in functions(kernel.module).values()), 1)
        report = kernel.program.check()
        for finding in report.findings:
            rank: Rank = "error" if finding.severity == "error" else "warning"
            item.remarks.append(item.remark(rank, f"{finding.kind}: {finding.message}", *finding.locations[:1]))
        item.remarks += [item.remark("unproved", claim.message, claim.locations[0]) for claim in report.not_proved]
        for memory in memory_maps(kernel.name, kernel.module, kernel.target):
            item.memory[memory["memory"]] = max(memory["top"], item.memory.get(memory["memory"], 0))
    return item


def _remarks(items: list[_KernelReview]) -> Iterator[Remark]:
    for item in items:
        yield from item.remarks
    cases = [item for item in items if is_case(item.job.path) and not (item.result and item.result.status == SKIP)]
    for item in cases:
        if (result := item.result) and result.status == FAIL and result.stage not in ("compile", "check"):
            text = f"the case {result.name} fails: {result.info}\n{result.diagnosis}".strip()
            yield item.remark("error" if result.blame == KERNEL else "unreviewed", text)
    if not cases:
        yield items[0].remark("no_case")
    elif all(item.result and item.result.vacuous for item in cases):
        yield items[0].remark("vacuous", ", ".join(item.job.name for item in cases))


def _changes(kernel: str, before: list[_KernelReview], after: list[_KernelReview]) -> Iterator[Change]:
    old, new = ({item.job.name: item.result.cycles for item in side if item.result} for side in (before, after))
    for name, cycles in new.items():
        if cycles and cycles != old.get(name):
            yield Change(kernel=kernel, unit="cycles", of=name, base=old.get(name), head=cycles)
    if after[0].memory:
        was, now = before[0].memory if before else {}, after[0].memory
        for memory in sorted({*was, *now}):
            if was.get(memory) != now.get(memory):
                yield Change(kernel=kernel, unit="bytes", of=memory, base=was.get(memory), head=now.get(memory, 0))
