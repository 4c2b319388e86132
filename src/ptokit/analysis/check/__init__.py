"""The static check of sync within a core."""

from __future__ import annotations

from ptokit.analysis.check.report import CheckReport, Claim
from ptokit.ops.structure import functions

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.ir.nodes import Op
    from ptokit.target import Target


def check(module: Op, target: Target) -> CheckReport:
    report = CheckReport()
    report.not_proved = [Claim(f"the sync of @{name}", [op.location]) for name, op in functions(module).items()]
    return report
