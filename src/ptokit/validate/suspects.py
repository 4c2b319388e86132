"""Which of the harness's guesses a finding may come of."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ptokit.analysis.findings import Finding
    from ptokit.validate.trial import Trial

# The kinds of finding that another size, count or index can cure.
_OF_ARGUMENTS = (
    "out-of-bounds",
    "invalid-shape",
    "misaligned",
    "trap",
    "deadlock",
    "shared-line",
    "invalid-async",
    "library-limit",
    "undefined",
)


def guesses_behind(trial: Trial, finding: Finding) -> list[str]:
    """The guessed parameters, and `--blocks` if that was a guess, that an error may come of."""
    names: dict[str, None] = {}
    for key, step in trial.case.program.items():
        if step.args is None or not (trial.case.guessed_blocks or any(argument.guessed for argument in step.args)):
            continue
        kernel = trial.kernels[key]
        if finding.kind in _OF_ARGUMENTS or (finding.kind == "race" and kernel.checked.ok):
            from ptokit.validate.survey import Survey

            survey = Survey(kernel, kernel.entries(step.entry), {})
            behind = {p.index for location in finding.locations for p in survey.depends.get(location, ())}
            pairs = zip(survey.parameters, step.args or ())
            names |= {str(p.value): None for p, argument in pairs if argument.guessed and p.index in behind}
            names |= {"--blocks": None} if trial.case.guessed_blocks else {}
    return list(names)
