"""An earlier run's statuses, by which failures are new, known or fixed."""

from __future__ import annotations

import csv
import json
from collections.abc import Iterator, Mapping, Sequence

from ptokit.validate.files import DISK, InputError
from ptokit.validate.result import FAIL, INFRASTRUCTURE, OK, SKIP, Result

_MAX_BYTES = 256 << 20


def mark_against(baseline: Mapping[str, str], results: Sequence[Result]) -> None:
    """Upstream's ids are shorter than ours, so the end of an id will do, unless that is another case's own id."""
    ids = {result.name for result in results}
    for result in results:
        parts = result.name.split("/")
        ends = [end for i in range(1, len(parts)) if (end := "/".join(parts[i:])) not in ids]
        failed = next((baseline[name] for name in [result.name, *ends] if name in baseline), None) == FAIL
        result.baseline = {FAIL: "known" if failed else "new", OK: "fixed" if failed else ""}.get(result.status, "")


def read_baseline(path: str) -> dict[str, str]:
    """From a results TSV, ours or upstream's, or from a JSON report.

    What the infrastructure spoiled says nothing of a kernel, and so excuses no failure.
    """
    text = DISK.read_text(path, _MAX_BYTES)
    try:
        if text.lstrip().startswith("{"):
            rows = [(row["name"], row["status"], row.get("blame")) for row in json.loads(text)["results"]]
        else:
            rows = list(_table(path, text))
        return {name: SKIP if blame == INFRASTRUCTURE else status for name, status, blame in rows}
    except (KeyError, TypeError, ValueError, RecursionError, csv.Error):
        wanted = "a JSON report, or a tab-separated table with the columns testcase and status"
        raise InputError(f"{path}: a baseline is {wanted}") from None


def _table(path: str, text: str) -> Iterator[tuple[str, str, str | None]]:
    """Each line is parsed alone: upstream quotes nothing, so a stray quote must not swallow the next rows."""
    header: list[str] = []
    for number, line in enumerate(text.splitlines(), 1):
        cells = [cell.strip() for cell in next(csv.reader([line], delimiter="\t"))]
        if {"testcase", "status"} <= set(lowered := [cell.lower() for cell in cells]):
            header = lowered
        elif header and any(cells):
            row = dict(zip(header, cells))
            if (status := row.get("status", "").upper()) not in (OK, FAIL, SKIP):
                raise InputError(f"{path}:{number}: the status must be OK, FAIL or SKIP, not {status[:40]!r}")
            yield row["testcase"].removeprefix("'"), status, row.get("blame", "").lower()
    if not header:
        raise ValueError
