"""What the commands that run a suite share: their options, and reports that are kept up to date."""

from __future__ import annotations

import os
import signal
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from time import monotonic
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from ptokit.cli.progress import Progress
from ptokit.output import write_output
from ptokit.validate.files import InputError

if TYPE_CHECKING:
    from ptokit.validate.jobs import Job
    from ptokit.validate.result import Result
    from ptokit.validate.settings import Settings
    from ptokit.validate.summary import Summary

    Forms = dict[str, Callable[[Summary], str]]  # by the file that each goes to


def file(text: str, *spellings: str) -> Any:
    return Option(*spellings, metavar="FILE", help=text)


def command(text: str) -> Any:
    return Option(metavar="CMD", help=text)


def names(text: str) -> Any:
    return Option(metavar="NAMES", help=text)


Backend = Annotated[Literal["virtual", "npu", "command"], Option(help="Where the cases run.")]
Runner = Annotated[str | None, command("For --backend command: called on each case folder.")]
Health = Annotated[str | None, command("Exits 0 if the device $ACL_DEVICE_ID is usable.")]
Devices = Annotated[str, Option(metavar="IDS", envvar=["PTOKIT_DEVICES", "DEVICE_ID"], help="The pool.")]
Reruns = Annotated[int, Option(min=0, metavar="N", help="Rerun a failure on a device, to tell if it is flaky.")]
Keep = Annotated[str | None, Option(metavar="DIR", help="Keep the case folders here.")]
Jobs = Annotated[int, Option("--jobs", "-j", min=0, metavar="N", help="Cases at once; 0 is one a core.")]
Timeout = Annotated[float, Option(min=0.001, max=1e6, metavar="SECONDS", help="The time limit of a case.")]
Memory = Annotated[int, Option(min=0, max=1 << 30, metavar="MIB", help="Its memory limit; 0 is none.")]
Cluster = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")]
Baseline = Annotated[str | None, file("An earlier run's TSV or JSON. Its failures do not fail this run.")]
Results = Annotated[str | None, file("Write a TSV.")]
Junit = Annotated[str | None, file("Write JUnit XML.")]
JsonReport = Annotated[str | None, file("Write JSON.")]
Markdown = Annotated[str | None, file("Write Markdown.")]
Html = Annotated[str | None, file("Write a page with each failure's diagnosis.")]
Resume = Annotated[bool, Option("--resume", help="Finish the run that wrote the same reports.")]


def pool(devices: str) -> tuple[str, ...]:
    from ptokit.validate.jobs import split_names

    if not (ids := tuple(dict.fromkeys(split_names(devices)))):
        raise InputError("--devices needs at least one id")
    return ids


def run(
    jobs: list[Job],
    settings: Settings,
    files: tuple[str | None, ...],
    shown: Callable[[Summary], str],
    baseline: str | None,
    resume: bool,
) -> int:
    """`files` are where the TSV, JUnit, JSON, Markdown and HTML go, and `shown` is what is printed at the end."""
    from ptokit.validate import reports
    from ptokit.validate.summary import read_baseline

    forms = zip(files, (reports.tsv, reports.junit, reports.as_json, reports.markdown, reports.html))
    ledger = _Ledger(jobs, {path: form for path, form in forms if path}, read_baseline(baseline) if baseline else None)
    interrupted = _run(jobs, settings, ledger, resume)
    summary = ledger.write(final=True)
    if "-" not in files:
        write_output("-", shown(summary))
    return interrupted or summary.exit_status


def _run(jobs: list[Job], settings: Settings, ledger: _Ledger, resume: bool) -> int:
    """Returns 0, or the exit status for the signal that cut it short."""
    from ptokit.validate.backends import make_backend
    from ptokit.validate.journal import Journal
    from ptokit.validate.runner import run_jobs

    if resume and not ledger.files:
        raise InputError("--resume needs the report of the run to finish, such as --results FILE")
    if not settings.cluster:
        make_backend(settings)  # before an earlier run's reports are replaced
    journal = Journal(f"{ledger.files[0]}.journal", jobs, settings, resume) if ledger.files else None
    ledger.results |= journal.earlier if journal else {}
    ledger.write()
    cancel, caught = threading.Event(), []

    def stop(number: int, _: object) -> None:
        caught.append(128 + number)
        cancel.set()

    handlers = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    left, failed = [job for job in jobs if job.name not in ledger.results], 0
    try:
        with ledger, Progress() as progress, closing(run_jobs(left, settings, cancel)) as results:
            for result in results:
                if journal:
                    journal.add(result)
                ledger.add(result)
                failed += result.status == "FAIL"
                progress.show(f"{len(ledger.results)} of {len(jobs)} cases, {failed} failed")
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    return caught[0] if caught else 0


class _Ledger:
    """Keeps the reports up to date. Each lists every case, so whenever the run is killed they say what is missing."""

    def __init__(self, jobs: list[Job], forms: Forms, baseline: dict[str, str] | None) -> None:
        self.names, self.forms, self.baseline = [job.name for job in jobs], forms, baseline
        streams = [path for path in forms if path == "-" or path.startswith("/dev/")]
        self.files = [p for p in forms if p not in streams and (os.path.isfile(p) or not os.path.exists(p))]
        self.results: dict[str, Result] = {}
        self._changed, self._done = threading.Event(), threading.Event()
        self._writer = threading.Thread(target=self._keep_writing, daemon=True)
        for path in forms:
            if os.path.isdir(path):
                raise InputError(f"cannot write {path}: Is a directory")
            os.makedirs(os.path.dirname(path) or ".", exist_ok=True)

    def add(self, result: Result) -> None:
        self.results[result.name] = result
        self._changed.set()

    def write(self, final: bool = False) -> Summary:
        from ptokit.validate.result import not_run
        from ptokit.validate.summary import Summary

        results = (self.results.get(name) or not_run(name, "the run is partial") for name in self.names)
        summary = Summary(results, self.baseline)
        for path in self.forms if final else self.files:
            write_output(path, self.forms[path](summary))
        return summary

    def _keep_writing(self) -> None:
        while self._changed.wait() and not self._done.is_set():
            self._changed.clear()
            start = monotonic()
            with suppress(OSError):  # the last write will meet it too, and tell
                self.write()
            self._done.wait(20 * (monotonic() - start))  # so that reports take a twentieth of the time at most

    def __enter__(self) -> None:
        self._writer.start()

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._changed.set()
        self._writer.join()
