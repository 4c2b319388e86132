"""What the static check has to say."""

from __future__ import annotations

from ptokit.findings.finding import Report

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.ir.diagnostics import Location


class Claim:
    """Something that was proved, not proved or not checked."""

    def __init__(self, message: str, locations: list[Location]) -> None:
        self.message = message
        self.locations = locations

    def __str__(self) -> str:
        return f"{self.locations[0]}: {self.message}"

    def __repr__(self) -> str:
        return f"Claim({self.message!r})"


class CheckReport(Report):
    """The result of the static check.

    Every finding has a witness. The three lists of claims hold no errors, and do not affect `ok`.

    proved        each kernel, on each kind of core, whose own sync is right on every path
    not_proved    each fault that could be neither ruled out nor shown
    not_checked   each op that waits for another core, and each call to a function with no body
    """

    def __init__(self) -> None:
        super().__init__([])
        self.proved: list[Claim] = []
        self.not_proved: list[Claim] = []
        self.not_checked: list[Claim] = []

    @property
    def complete(self) -> bool:
        """Whether nothing was left open."""
        return not (self.not_proved or self.not_checked)

    @property
    def summary(self) -> str:
        errors = sum(finding.severity == "error" for finding in self.findings)
        return (
            f"{errors} {'error' if errors == 1 else 'errors'}, {len(self.proved)} proved, "
            f"{len(self.not_proved)} not proved, {len(self.not_checked)} not checked"
        )

    def __repr__(self) -> str:
        return f"CheckReport({self.summary})"
