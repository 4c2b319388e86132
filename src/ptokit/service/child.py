"""The process that does one run. It gives the cases to the runner of `pto validate`, and tells each result."""

from __future__ import annotations

import json
import os
import platform
import sys
import threading
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from ptokit import __version__
from ptokit.ir.diagnostics import suggestion
from ptokit.service.commands import FLAGS
from ptokit.service.config import Board
from ptokit.service.markdown import clip
from ptokit.service.plan import Plan
from ptokit.service.records import CaseResult
from ptokit.service.suites import KINDS, confine, files_in, named_arch
from ptokit.validate.files import InputError
from ptokit.validate.jobs import Job
from ptokit.validate.kernels import Choices
from ptokit.validate.result import Result
from ptokit.validate.settings import Settings

_MAX_INFO, _MAX_DIAGNOSIS = 1000, 30_000


class _Entry(NamedTuple):
    kind: str
    job: Job
    files: set[str]
    covers_change: bool

    def answers_to(self, word: str) -> bool:
        return word in self.files or self.job.answers_to(word)


def _find(plan: Plan, board: Board) -> list[_Entry]:
    entries = []
    for kind in KINDS:
        if tree := plan.tree:
            folders = [os.path.normpath(tree / suite.path) for suite in board.suites if suite.kind == kind]
            for folder in [folder for folder in folders if not os.path.exists(folder)]:
                print(f"there are no cases in {os.path.relpath(folder, tree)}")
                folders.remove(folder)
            jobs = KINDS[kind].find(folders, plan)
            for job in jobs if plan.trusted else confine(jobs, tree):
                entries.append(_Entry(kind, job, files := files_in(job, tree), bool(files & plan.changed)))
        if tree := plan.submitted:
            jobs = KINDS[kind].find([str(tree)], plan)
            for job in jobs:
                job.name = f"submitted/{job.name}"
            entries += [_Entry(kind, job, files_in(job, tree), True) for job in confine(jobs, tree)]
    return list({entry.job.name: entry for entry in entries}.values())


def _choose(entries: list[_Entry], names: list[str], arch: str) -> list[_Entry]:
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


def _validate(plan: Plan, board: Board, cancel: threading.Event) -> None:
    settings = Settings(
        backend=board.backend,
        choices=Choices(board.arch, **{key: value for flag in plan.run.flags for key, value in FLAGS[flag].items()}),
        runner=board.runner,
        health=board.health,
        devices=tuple(map(str, board.devices)),
        cluster=board.cluster,
        jobs=board.jobs,
        pages=board.timelines,
        timeout=plan.limits.case_seconds,
        memory=plan.limits.case_mib,
    )
    host = f"ptokit {__version__}, Python {platform.python_version()}, {platform.system()} {platform.machine()}"
    plan.tell(run={"stage": "select", "environment": f"{board.arch} on the {board.backend} back end; {host}"})
    left = {e.job.name: e for e in _choose(_find(plan, board), plan.run.cases, board.arch)}
    left = {name: entry for name, entry in left.items() if name not in plan.finished}
    plan.tell(run={"stage": "validate", "total": len(plan.finished) + len(left)})

    incidents: dict[str, str] = {}
    for kind in dict.fromkeys(entry.kind for entry in left.values()):
        jobs = [entry.job for entry in left.values() if entry.kind == kind]
        with closing(KINDS[kind].run(jobs, settings, cancel)) as results:
            for result in results:
                if cancel.is_set():
                    return
                if result.incidents:
                    incidents |= result.incidents
                    lines = [f"device {device} was set aside: {reason}" for device, reason in incidents.items()]
                    plan.tell(run={"incident": "\n".join(lines)}, devices=incidents)
                if result.device and result.device not in incidents:
                    plan.tell(devices={result.device: ""})
                plan.tell(result=_record(plan, result, left[result.name]).model_dump())


def _record(plan: Plan, result: Result, entry: _Entry) -> CaseResult:
    record = CaseResult(**vars(result), covers_change=entry.covers_change)
    record.info = clip(plan.tidy(result.info), _MAX_INFO)
    record.diagnosis = clip(plan.tidy(result.diagnosis), _MAX_DIAGNOSIS)
    if result.html:
        record.page = f"{len(os.listdir(plan.pages))}.html"
        (plan.pages / record.page).write_text(plan.tidy(result.html), "utf-8")
    return record


def main() -> None:
    plan, cancel = Plan(**json.loads(Path(sys.argv[1]).read_text())), threading.Event()

    def watch_lifeline() -> None:
        os.read(0, 1)
        cancel.set()

    threading.Thread(target=watch_lifeline, daemon=True).start()
    try:
        if plan.board:
            _validate(plan, plan.board, cancel)
        else:
            from ptokit.service.review import review

            plan.tell(run={"stage": "review"})
            plan.tell(review=review(plan, cancel).model_dump())
    except InputError as problem:
        plan.tell(error=plan.tidy(str(problem)))
    plan.tell()


if __name__ == "__main__":
    main()
