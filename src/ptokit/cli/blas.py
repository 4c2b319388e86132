"""`pto blas`: the vendor's CSV cases, run against the BLAS or written out as cases."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from ptokit.cli import suite
from ptokit.cli.options import Json
from ptokit.cli.streams import tell
from ptokit.errors import InputError

if TYPE_CHECKING:
    from ptokit.blas.suite.jobs import RowJob
    from ptokit.numbers.dtypes import Array

app = Typer(help="Test the BLAS on the vendor's CSV cases, or write one as a case.", no_args_is_help=True)

Soc = Annotated[
    str,
    Option("--soc", "--arch", metavar="NAME", help="The board: a3, a5, or a name such as ascend910b3 or ascend950."),
]
MaxElements = Annotated[int | None, Option(min=0, metavar="N", help="Skip a row that has a larger operand.")]


def _rows(paths: list[str], soc: str, ops: list[str], max_elements: int | None) -> list[RowJob]:
    from ptokit.blas.suite.jobs import MAX_ELEMENTS, arch_of, find_row_jobs
    from ptokit.blas.suite.row_run import all_drivers
    from ptokit.validate.run.jobs import split_names

    all_drivers()  # so that a missing extra is told once, and not for each row
    limit = MAX_ELEMENTS if max_elements is None else max_elements
    jobs = find_row_jobs(paths, arch_of(soc), split_names(*ops), limit)
    if all(job.settled for job in jobs):
        problems = "; ".join(job.settled.info for job in jobs if job.settled)
        raise InputError(problems or f"there is no row of a NAME_test.csv in {', '.join(paths)}")
    return jobs


@app.command(short_help="Run every row against a float64 reference.")
def test(
    paths: Annotated[list[str], Argument(metavar="CSV_OR_DIR...", help="NAME_test.csv files, or their folders.")],
    soc: Soc = "a3",
    ops: Annotated[list[str] | None, suite.names("Only these targets or families, such as saxpy,gemv.")] = None,
    only: Annotated[list[str] | None, suite.names("Only these rows, by case name or id.")] = None,
    max_elements: MaxElements = None,
    backend: suite.Backend = "virtual",
    runner: suite.Runner = None,
    health: suite.Health = None,
    devices: suite.Devices = None,
    reruns: suite.Reruns = 1,
    keep: suite.Keep = None,
    jobs: suite.Jobs = 0,
    timeout: suite.Timeout = 300,
    memory: suite.Memory = 16384,
    cluster: suite.Cluster = None,
    baseline: suite.Baseline = None,
    results: suite.Results = None,
    junit: suite.Junit = None,
    json_report: suite.JsonReport = None,
    markdown: suite.Markdown = None,
    html: suite.Html = None,
    resume: suite.Resume = False,
    as_json: Json = False,
) -> int:
    """Run every row, and compare with a float64 reference under the vendor's tolerance.

    Exit 0 if clean, 1 for a failure, 2 for unusable input, 3 if only the infrastructure failed.
    """
    from ptokit.blas.suite.jobs import vendor_summary
    from ptokit.validate.report import formats
    from ptokit.validate.run.jobs import select, split_names
    from ptokit.validate.settings import Settings

    settings = Settings(
        backend=backend,
        runner=runner,
        health=health,
        devices=suite.pool(backend, devices, health),
        reruns=reruns,
        keep=keep,
        timeout=timeout,
        memory=memory,
        jobs=jobs,
        cluster=cluster,
    )
    chosen = select([*_rows(paths, soc, ops or [], max_elements)], split_names(*only or ()))
    shown = formats.as_json if as_json else lambda summary: formats.text(summary) + vendor_summary(chosen, summary)
    return suite.run(chosen, settings, (results, junit, json_report, markdown, html), shown, baseline, resume)


@app.command(short_help="Write a row's call as a case.")
def export(
    path: Annotated[str, Argument(metavar="CSV", help="A file called NAME_test.csv.")],
    case: Annotated[str, Argument(metavar="CASE", help="The row's case_name.")],
    output: Annotated[str, Option("--output", "-o", metavar="DIR", help="The folder to write to.")] = ".",
    soc: Soc = "a3",
    max_elements: MaxElements = None,
) -> int:
    """Write a row's call as a case: its kernels, their C++, its arguments and its block counts.

    The golden is the virtual board's result, which must first pass the row.
    """
    from ptokit.blas.handle import Handle
    from ptokit.blas.recording import Recording
    from ptokit.blas.suite.bench import Bench
    from ptokit.blas.suite.row_run import run_row
    from ptokit.cases.save import write_files
    from ptokit.validate.run.jobs import select

    rows = {job.name: job for job in _rows([path], soc, [], max_elements)}
    first, *others = select([*rows.values()], [case])
    if others:
        raise InputError(f"{case!r} names {1 + len(others)} rows, such as {first.name} and {others[0].name}")
    job = rows[first.name]
    if not (job.row and job.arch):
        raise InputError(job.settled and job.settled.info)
    handle, stem = Handle(job.arch), re.sub(r"[^\w-]", "_", f"{job.row.target}_{job.name.rpartition('/')[2]}")
    bench, recording, files = Bench(job.row, handle, job.max_elements), Recording(handle), dict[str, bytes]()

    def keep_last(arrays: list[Array]) -> None:
        nonlocal files
        files = recording.take().files(os.path.join(output, f"{stem}.json"), arrays) if recording.launches else files

    bench.after_call = keep_last
    if (verdict := run_row(bench)).status == "FAIL":
        tell([f"pto: {job.name} fails, so nothing is written: {verdict.info}"])
        return 1
    if verdict.status == "SKIP" or not files:
        raise InputError(f"{job.name} launches no kernel: {verdict.info}")
    write_files(files)
    print(*files, sep="\n")
    return 0
