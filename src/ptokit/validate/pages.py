"""The page of one run."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ptokit.insight.page import findings_fragment, page, run_fragment, text_fragment
from ptokit.insight.wording import counted
from ptokit.validate.execute import finding_json

if TYPE_CHECKING:
    from collections.abc import Sequence

    from ptokit.insight.recording import Recording
    from ptokit.validate.outcome import Outcome
    from ptokit.validate.trial import Trial


def outcome_page(
    trial: Trial,
    outcome: Outcome,
    recording: Recording | None,
    outputs: Sequence[str] = (),
    answers: Sequence[tuple[str, str]] = (),
) -> str:
    """`outputs` tells of the comparisons at more length, and each of `answers` is a heading and its text."""
    said = [*(outputs or map(str, outcome.comparisons)), *filter(None, [outcome.missed])]
    texts = [("outputs", "\n".join(said)), *answers]
    fragments = [findings_fragment([finding_json(finding) for finding in outcome.report.findings])]
    fragments += [text_fragment(heading[0].upper() + heading[1:], text) for heading, text in texts if text]
    if recording:
        fragments.append(run_fragment(recording.json()))
    if trial.assumed:
        fragments.append(text_fragment("Assumed", "\n".join(trial.assumed)))
    targets = " and ".join(sorted({str(kernel.target) for kernel in trial.kernels.values()}))
    board = counted(trial.case.rank_count, f"virtual {targets} device")
    expected = f"; the case expects {trial.case.expect}" * bool(trial.case.expect)
    return page(trial.path, *fragments, status="OK" if outcome.passed else "FAIL", subtitle=board + expected)
