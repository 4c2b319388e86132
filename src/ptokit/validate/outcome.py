"""What came of a run, held against what its case asks."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from ptokit.analysis.findings import ERRORS

if TYPE_CHECKING:
    from ptokit.analysis.findings import Finding, Report
    from ptokit.validate.case import Case
    from ptokit.validate.compare import Comparison
    from ptokit.validate.trial import Trial


def errors_of(report: Report) -> list[Finding]:
    return [finding for finding in report.findings if finding.severity == "error"]


@dataclass
class Outcome:
    """A run's findings and outputs. A case that expects a finding has no outputs worth comparing."""

    case: Case
    report: Report
    comparisons: list[Comparison]

    @staticmethod
    def of(trial: Trial, report: Report) -> Outcome:
        return Outcome(trial.case, report, [] if trial.case.expect else trial.compare())

    @property
    def unwanted(self) -> list[Finding]:
        """The findings that fail the case, errors first. An expected error may bring others, but a warning none."""
        if self.case.expect in ERRORS:
            return []
        findings = sorted(self.report.findings, key=lambda finding: finding.severity)
        return [finding for finding in findings if finding.severity == "error" or self.case.forbids_warnings]

    @property
    def missed(self) -> str | None:
        """Why the expectation of a finding is not met."""
        kinds = sorted({finding.kind for finding in self.report.findings})
        if self.case.expect and self.case.expect not in kinds:
            return f"expected a finding of the kind {self.case.expect}, but found {', '.join(kinds) or 'none'}"
        return None

    @property
    def mismatches(self) -> list[Comparison]:
        return [comparison for comparison in self.comparisons if not comparison.ok]

    @property
    def passed(self) -> bool:
        return not (self.unwanted or self.missed or self.mismatches)
