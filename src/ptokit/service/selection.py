"""Which cases a run is about, and which of them have to do with its change."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ptokit.ir.diagnostics import suggestion
from ptokit.service.config import Board
from ptokit.service.data import is_kernel
from ptokit.service.plan import Plan
from ptokit.service.suites import confine, files_in, find_cases, find_rows, named_arch
from ptokit.validate.files import InputError
from ptokit.validate.jobs import Job


class Entry(NamedTuple):
    job: Job
    files: set[str]
    covers_change: bool

    def answers_to(self, word: str) -> bool:
        return word in self.files or self.job.answers_to(word)


def select(plan: Plan, board: Board) -> list[Entry]:
    entries = _in_tree(plan, board, plan.tree) if plan.tree else []
    entries += _submitted(plan.submitted) if plan.submitted else []
    return _choose(entries, plan.run.cases, board.arch)


def _folders(tree: Path, board: Board, kind: str) -> Iterator[str]:
    for suite in board.suites:
        if suite.kind == kind:
            if (tree / suite.path).exists():
                yield str(tree / suite.path)
            else:
                print(f"there are no cases in {suite.path}")


def _in_tree(plan: Plan, board: Board, tree: Path) -> list[Entry]:
    """The board's suites, and any other kernel that is asked for by its path."""
    jobs = find_cases([*_folders(tree, board, "cases")])
    jobs = jobs if plan.trusted else confine(jobs, tree)
    jobs += find_rows([*_folders(tree, board, "blas")], board.arch, plan.limits.blas_elements)
    entries = [Entry(job, files := files_in(job, tree), bool(files & plan.changed)) for job in jobs]
    for path in filter(is_kernel, plan.run.cases):
        if os.path.isfile(tree / path) and not any(entry.answers_to(path) for entry in entries):
            entries.append(Entry(Job(path, str(tree / path)), {path}, path in plan.changed))
    return entries


def _submitted(tree: Path) -> list[Entry]:
    jobs = find_cases([str(tree)])
    for job in jobs:
        job.name = f"submitted/{job.name}"
    return [Entry(job, files_in(job, tree), True) for job in confine(jobs, tree)]


def _choose(entries: list[Entry], names: list[str], arch: str) -> list[Entry]:
    """A case that names no architecture is for a3, unless it is asked for by name or is broken."""
    chosen = [
        entry
        for entry in entries
        if not names or any(map(entry.answers_to, names))
        if (named_arch(entry.job) or (arch if names or entry.job.settled else "a3")) == arch
    ]
    for name in names:
        if not any(entry.answers_to(name) for entry in chosen):
            known = [part for entry in entries for part in entry.job.name.split("/") if not entry.answers_to(name)]
            raise InputError(f"there is no case {name} for {arch}{suggestion(name, known)}")
    return chosen
