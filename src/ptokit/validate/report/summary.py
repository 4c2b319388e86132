"""A run's results taken together: counts, alike failures, the exit status, and an earlier run as a baseline."""

from __future__ import annotations

import csv
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ptokit.cases.files import DISK
from ptokit.errors import InputError
from ptokit.validate.result import FAIL, INFRASTRUCTURE, NOT_RUN, OK, SKIP, Result, novelty, tells_of_kernel

_MAX_REASONS = 10
_MAX_BYTES = 256 << 20


class SuiteSummary:
    """All the results of a run, with their counts.

    `baseline` has an earlier run's status for each id, by which each result is marked new, known or fixed.
    """

    def __init__(self, results: Iterable[Result], baseline: Mapping[str, str] | None = None) -> None:
        self.results = list(results)
        if baseline is not None:
            mark_against(baseline, self.results)
        self.counts = Counter(result.status for result in self.results)
        self.evidence = Counter(result.evidence for result in self.results if result.status == OK)
        self.vacuous = sum(result.vacuous for result in self.results)
        self.not_run = sum(result.stage == NOT_RUN for result in self.results)
        self.incidents = {device: why for result in self.results for device, why in result.incidents.items()}

    @property
    def headline(self) -> str:
        return " / ".join(f"{status} {self.counts[status]}" for status in (OK, FAIL, SKIP))

    @property
    def notes(self) -> list[str]:
        """What the headline hides, a line each."""
        notes = [f"incident: device {device} was set aside: {why}" for device, why in self.incidents.items()]
        if self.counts[OK]:
            evidence = ", ".join(f"{count} {kind}" for kind, count in self.evidence.most_common())
            notes.append(f"passes: {evidence}; {self.vacuous} vacuous")
        if blame := Counter(result.blame for result in self.results if result.status == FAIL):
            notes.append("blame: " + ", ".join(f"{count} {who}" for who, count in blame.most_common()))
        if flaky := [result.name for result in self.results if result.flaky]:
            notes.append(f"flaky: {', '.join(flaky)}")
        if marks := Counter(result.baseline for result in self.results if result.baseline):
            fixed = ", ".join(result.name for result in self.results if result.baseline == "fixed")
            counted = ", ".join(f"{marks[mark]} {mark}" for mark in ("new", "known", "fixed"))
            notes.append(f"against the baseline: {counted}" + (f" ({fixed})" if fixed else ""))
        skips = Counter(result.cause or result.info for result in self.results if result.status == SKIP)
        notes += [f"skipped {count}: {why}" for why, count in skips.most_common(_MAX_REASONS)]
        if rest := sum(count for _, count in skips.most_common()[_MAX_REASONS:]):
            notes.append(f"skipped {rest} for other reasons, which --results lists")
        noted = [(note, result.name) for result in self.results for note in result.notes]
        firsts = dict(reversed(noted))
        for note, count in Counter(note for note, _ in noted).items():
            others = f" and {count - 1} more" if count > 1 else ""
            notes.append(f"note: {firsts[note]}{others}: {note}")
        if self.not_run:
            notes.append(f"PARTIAL: {self.not_run} of {len(self.results)} cases have not run")
        return notes

    @property
    def failures(self) -> list[list[Result]]:
        """Those that are alike are in one list. Known ones come last."""
        groups: dict[tuple[str, ...], list[Result]] = {}
        for result in self.results:
            if result.status == FAIL:
                key = result.baseline, result.stage, result.blame, result.cause or result.info
                groups.setdefault(key, []).append(result)
        return sorted(groups.values(), key=lambda group: group[0].baseline == "known")

    @property
    def exit_status(self) -> int:
        """A failure that the baseline knows does not count."""
        blame = {result.blame for result in self.results if result.status == FAIL and result.baseline != "known"}
        return 1 if blame - {INFRASTRUCTURE} else 3 if blame or self.not_run else 0


def mark_against(baseline: Mapping[str, str], results: Sequence[Result]) -> None:
    """Upstream's ids are shorter than ours, so the end of an id will do, unless that is another case's own id."""
    ids = {result.name for result in results}
    for result in results:
        parts = result.name.split("/")
        ends = [end for i in range(1, len(parts)) if (end := "/".join(parts[i:])) not in ids]
        earlier = next((baseline[name] for name in [result.name, *ends] if name in baseline), None)
        result.baseline = novelty(result.status, earlier)


def read_baseline(path: str) -> dict[str, str]:
    """From a results TSV, ours or upstream's, or from a JSON report."""
    text = DISK.read_text(path, _MAX_BYTES)
    try:
        if text.lstrip().startswith("{"):
            rows = [(row["name"], row["status"], row.get("blame")) for row in json.loads(text)["results"]]
        else:
            rows = list(_table(path, text))
        return {name: status if tells_of_kernel(status, blame) else SKIP for name, status, blame in rows}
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
