"""What the commands that run a suite share: their options, and the run itself."""

from __future__ import annotations

import os
import signal
import threading
from collections.abc import Callable
from contextlib import closing
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from ptokit.cli.progress import Progress
from ptokit.errors import InputError
from ptokit.output import write_output

if TYPE_CHECKING:
    from ptokit.validate.report.live_files import LiveReports
    from ptokit.validate.report.summary import SuiteSummary
    from ptokit.validate.run.jobs import Job
    from ptokit.validate.settings import Settings


def file(text: str, *spellings: str) -> Any:
    return Option(*spellings, metavar="FILE", help=text)


def command(text: str) -> Any:
    return Option(metavar="CMD", help=text)


def names(text: str) -> Any:
    return Option(metavar="NAMES", help=text)


Backend = Annotated[Literal["virtual", "npu", "command"], Option(help="Where the cases run.")]
Runner = Annotated[str | None, command("For --backend command: called on each case folder.")]
Health = Annotated[str | None, command("Exits 0 if the device $ACL_DEVICE_ID is usable.")]
Devices = Annotated[str | None, Option(metavar="IDS", help="The pool. Default: $PTOKIT_DEVICES, $DEVICE_ID or 0.")]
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


def pool(backend: str, devices: str | None, health: str | None) -> tuple[str, ...]:
    """The devices' ids. Whoever names devices must not get the virtual board's verdict in place of theirs."""
    from ptokit.validate.run.jobs import split_names

    for option, value in ("--devices", devices), ("--health", health):
        if value is not None and backend == "virtual":
            raise InputError(f"{option} goes with --backend npu or --backend command")
    if devices is None:
        devices = os.environ.get("PTOKIT_DEVICES") or os.environ.get("DEVICE_ID") or "0"
    if not (ids := tuple(dict.fromkeys(split_names(devices)))):
        raise InputError("--devices needs at least one id")
    return ids


def run(
    jobs: list[Job],
    settings: Settings,
    files: tuple[str | None, ...],
    shown: Callable[[SuiteSummary], str],
    baseline: str | None,
    resume: bool,
) -> int:
    """`files` are where the TSV, JUnit, JSON, Markdown and HTML go, and `shown` is what is printed at the end."""
    from ptokit.validate.report import formats
    from ptokit.validate.report.live_files import LiveReports
    from ptokit.validate.report.summary import read_baseline

    forms = zip(files, (formats.tsv, formats.junit, formats.as_json, formats.markdown, formats.html))
    reports = LiveReports(
        jobs, {path: form for path, form in forms if path}, read_baseline(baseline) if baseline else None
    )
    interrupted = _run(jobs, settings, reports, resume)
    summary = reports.summary()
    try:
        reports.write(final=True)
    finally:  # a full disk must not cost the user a long run's verdict
        if "-" not in files:
            write_output("-", shown(summary))
    return interrupted or summary.exit_status


def _run(jobs: list[Job], settings: Settings, reports: LiveReports, resume: bool) -> int:
    """Returns 0, or the exit status for the signal that cut it short."""
    from ptokit.validate.run.resume import ResumeLog
    from ptokit.validate.run.runner import check_settings, run_jobs

    if resume and not reports.files:
        raise InputError("--resume needs the report of the run to finish, such as --results FILE")
    check_settings(settings)  # before an earlier run's reports are replaced
    resume_log = ResumeLog(f"{reports.files[0]}.journal", jobs, settings, resume) if reports.files else None
    reports.results |= resume_log.earlier if resume_log else {}
    reports.write()
    if resume_log:
        resume_log.start()
    cancel, caught = threading.Event(), []

    def stop(number: int, _: object) -> None:
        caught.append(128 + number)
        cancel.set()

    handlers = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    left, failed = [job for job in jobs if job.name not in reports.results], 0
    try:
        with reports, Progress() as progress, closing(run_jobs(left, settings, cancel)) as results:
            for result in results:
                if resume_log:
                    resume_log.add(result)
                reports.add(result)
                failed += result.status == "FAIL"
                progress.show(f"{len(reports.results)} of {len(jobs)} cases, {failed} failed")
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    return caught[0] if caught else 0
