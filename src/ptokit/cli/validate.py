"""`pto validate`: a whole suite."""

from __future__ import annotations

import os
import signal
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from time import monotonic
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from ptokit.cli.options import Arch, InsertSync, Json, Level, MaxSteps, Strict
from ptokit.cli.progress import Progress
from ptokit.cli.streams import write_output
from ptokit.validate.files import InputError

if TYPE_CHECKING:
    from ptokit.validate.jobs import Job
    from ptokit.validate.result import Result
    from ptokit.validate.settings import Settings
    from ptokit.validate.summary import Summary

    Forms = dict[str, Callable[[Summary], str]]  # by the file that each goes to


def _file(text: str, *names: str) -> Any:
    return Option(*names, metavar="FILE", help=text)


def _command(text: str) -> Any:
    return Option(metavar="CMD", help=text)


def _names(text: str) -> Any:
    return Option(metavar="NAMES", help=text)


def validate(
    paths: Annotated[list[str], Argument(metavar="DIR...", help="Folders of cases and bare kernels, or single ones.")],
    only: Annotated[list[str] | None, _names("Only these cases, samples or ids. Default: $RUN_ONLY_CASES.")] = None,
    skip: Annotated[list[str] | None, _names("Skip these, and those in $SKIP_CASES.")] = None,
    manifest: Annotated[str | None, _file("The ids that must be there, one a line.")] = None,
    backend: Annotated[Literal["virtual", "npu", "command"], Option(help="Where the cases run.")] = "virtual",
    ptoas: Annotated[str | None, _command("Another compiler, whose IR the virtual board runs.")] = None,
    runner: Annotated[str | None, _command("For --backend command: called on each case folder.")] = None,
    health: Annotated[str | None, _command("Exits 0 if the device $ACL_DEVICE_ID is usable.")] = None,
    devices: Annotated[str, Option(metavar="IDS", envvar=["PTOKIT_DEVICES", "DEVICE_ID"], help="The pool.")] = "0",
    stage: Annotated[Literal["build", "run"], Option(help="build stops before anything runs.")] = "run",
    reruns: Annotated[int, Option(min=0, metavar="N", help="Rerun a failure on a device, to tell if it is flaky.")] = 1,
    keep: Annotated[str | None, Option(metavar="DIR", help="Keep the case folders here.")] = None,
    jobs: Annotated[int, Option("--jobs", "-j", min=0, metavar="N", help="Cases at once; 0 is one a core.")] = 0,
    timeout: Annotated[float, Option(min=0.001, max=1e6, metavar="SECONDS", help="The time limit of a case.")] = 300,
    memory: Annotated[int, Option(min=0, max=1 << 30, metavar="MIB", help="Its memory limit; 0 is none.")] = 16384,
    cluster: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")] = None,
    baseline: Annotated[str | None, _file("An earlier run's TSV or JSON. Its failures do not fail this run.")] = None,
    results: Annotated[str | None, _file("Write a TSV.")] = None,
    junit: Annotated[str | None, _file("Write JUnit XML.")] = None,
    json_report: Annotated[str | None, _file("Write JSON.")] = None,
    markdown: Annotated[str | None, _file("Write Markdown.")] = None,
    html: Annotated[str | None, _file("Write a page with each failure's diagnosis.")] = None,
    resume: Annotated[bool, Option("--resume", help="Finish the run that wrote the same reports.")] = False,
    arch: Arch = None,
    level: Level = None,
    insert_sync: InsertSync = None,
    strict: Strict = False,
    max_steps: MaxSteps = None,
    as_json: Json = False,
) -> int:
    """Compile, check, run and compare many cases.

    Exit 0 if clean, 1 for a failure, 2 for unusable input, 3 if only the infrastructure failed.
    """
    from ptokit.validate import reports
    from ptokit.validate.jobs import find_jobs, read_manifest, select, split_names
    from ptokit.validate.kernels import Choices
    from ptokit.validate.settings import Settings
    from ptokit.validate.summary import read_baseline

    if not (pool := tuple(dict.fromkeys(split_names(devices)))):
        raise InputError("--devices needs at least one id")
    settings = Settings(
        backend=backend,
        choices=Choices(arch, level, insert_sync, strict),
        ptoas=ptoas,
        runner=runner,
        health=health,
        devices=pool,
        stage=stage,
        reruns=reruns,
        keep=keep,
        timeout=timeout,
        memory=memory,
        max_steps=max_steps,
        jobs=jobs,
        cluster=cluster,
    )
    skips = dict.fromkeys(split_names(os.environ.get("SKIP_CASES", "")), "listed in SKIP_CASES")
    skips |= dict.fromkeys(split_names(*skip or ()), "listed in --skip")
    wanted = split_names(*only or [os.environ.get("RUN_ONLY_CASES", "")])
    chosen = select(find_jobs(paths), wanted, skips, arch, read_manifest(manifest) if manifest else ())
    files = results, junit, json_report, markdown, html
    forms = zip(files, (reports.tsv, reports.junit, reports.as_json, reports.markdown, reports.html))
    ledger = _Ledger(
        chosen, {path: form for path, form in forms if path}, read_baseline(baseline) if baseline else None
    )
    interrupted = _run(chosen, settings, ledger, resume)
    summary = ledger.write(final=True)
    if "-" not in files:
        write_output("-", (reports.as_json if as_json else reports.text)(summary))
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
