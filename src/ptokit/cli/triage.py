"""`pto triage`."""

from __future__ import annotations

from typing import Annotated

from typer import Argument

from ptokit.cli.options import Json
from ptokit.cli.suite import Baseline


def triage(
    log: Annotated[str, Argument(metavar="LOG", help="A log of upstream's board validation, or of one build or run.")],
    baseline: Baseline = None,
    as_json: Json = False,
) -> int:
    """Put each failure in a log down to the kernel, the harness or the infrastructure.

    Exit 0 if nothing failed, 1 for a failure, 2 for bad input, 3 if only the infrastructure failed.
    """
    from ptokit.cases.files import DISK
    from ptokit.errors import InputError
    from ptokit.validate.backends.triage import MAX_LOG_BYTES, triage
    from ptokit.validate.report import formats
    from ptokit.validate.report.summary import SuiteSummary, read_baseline

    results = triage(DISK.read(log, MAX_LOG_BYTES).decode("utf-8-sig", errors="replace"))
    if not results:
        raise InputError(f"{log} has no case of upstream's board validation in it, and no failure")
    summary = SuiteSummary(results, read_baseline(baseline) if baseline else None)
    print((formats.as_json if as_json else formats.text)(summary), end="")
    return summary.exit_status
