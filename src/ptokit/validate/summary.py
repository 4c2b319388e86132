"""A run's results taken together: counts, alike failures, the baseline and the exit status."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping

from ptokit.validate.baseline import mark_against
from ptokit.validate.result import FAIL, INFRASTRUCTURE, NOT_RUN, OK, SKIP, Result

_MAX_REASONS = 10


class Summary:
    """`baseline` has an earlier run's status for each id, by which each result is marked new, known or fixed."""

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
            notes.append(f"against the baseline: {counted}" + f" ({fixed})" * bool(fixed))
        skips = Counter(result.cause or result.info for result in self.results if result.status == SKIP)
        notes += [f"skipped {count}: {why}" for why, count in skips.most_common(_MAX_REASONS)]
        if rest := sum(count for _, count in skips.most_common()[_MAX_REASONS:]):
            notes.append(f"skipped {rest} for other reasons, which --results lists")
        noted = [(note, result.name) for result in self.results for note in result.notes]
        firsts = dict(reversed(noted))
        for note, count in Counter(note for note, _ in noted).items():
            notes.append(f"note: {firsts[note]}" + f" and {count - 1} more" * (count > 1) + f": {note}")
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
