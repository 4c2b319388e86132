"""Searches, on the virtual board, for guesses with which a bare kernel runs clean and computes something."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from ptokit.cases.schema import Output
from ptokit.errors import InputError
from ptokit.validate.infer.bare_kernel import BareKernel
from ptokit.validate.infer.guesses import Guess
from ptokit.validate.infer.parameter_use import guesses_behind
from ptokit.validate.on_board import errors_of, execute

if TYPE_CHECKING:
    from ptokit.findings.finding import Finding, Report
    from ptokit.ir.types import ScalarType
    from ptokit.validate.infer.parameter_use import Parameter
    from ptokit.validate.load.loaded_case import LoadedCase

_MAX_RUNS = 24
_BLOCKS = 2
_SCALARS = (0, 1, 2, 16, 128, 1024)
_INDICES = (1, 200, 1 << 12, 0)
_TOLERANCES = {"f64": 1e-9, "f32": 1e-4, "f16": 2e-3, "bf16": 1e-2}


@dataclass
class Candidate:
    """A guess, the case before and after its run, and the guessed parameters that are behind what is amiss."""

    guess: Guess
    before: LoadedCase
    after: LoadedCase
    report: Report
    doubtful: list[str]
    kernel_faults: list[Finding]
    idle: bool  # no output changed

    @property
    def flaws(self) -> tuple[int, ...]:
        """Fewer is better, and all zeros cannot be bettered."""
        errors = len(errors_of(self.report))
        return errors, errors - len(self.kernel_faults), self.idle


def search_guesses(bare: BareKernel, max_steps: int | None = None) -> Candidate:
    """Changes one guess at a time, and keeps a change that helps. A fault that no guess explains ends the search."""
    best = _try(bare, Guess(blocks=_BLOCKS if bare.takes_block_index else 1, seed_outputs=True), max_steps)
    tried, changes = [best.guess], _changes(bare, best)
    while any(best.flaws) and not best.kernel_faults and len(tried) < _MAX_RUNS:
        guess = next((guess for guess in changes if guess not in tried), None)
        if guess is None:
            break
        tried.append(guess)
        try:
            other = _try(bare, guess, max_steps)
        except InputError:  # the guess makes the buffers too large
            continue
        if other.flaws < best.flaws:
            best, changes = other, _changes(bare, other)
        del other
    if best.guess.blocks < tried[0].blocks and not any(best.flaws):  # what was changed since may have made room
        other = _try(bare, replace(best.guess, blocks=_BLOCKS), max_steps)
        if not any(other.flaws):
            return other
        kinds = dict.fromkeys(finding.kind for finding in errors_of(other.report))
        best.before.assumed.append(f"no second block, which gives {' and '.join(kinds)}")
    return best


def _try(bare: BareKernel, guess: Guess, max_steps: int | None) -> Candidate:
    before = bare.case_for(guess)
    after = before.copy()
    report = execute(after, max_steps)
    blamed = [(finding, guesses_behind(after, finding)) for finding in errors_of(report)]
    doubtful = list(dict.fromkeys(name for _, names in blamed for name in names))
    idle = bool(before.written) and not changed(before, after)
    if idle and not blamed:
        doubtful = [str(parameter.value) for parameter in bare.open if parameter in bare.usage.deciding]
    return Candidate(guess, before, after, report, doubtful, [finding for finding, names in blamed if not names], idle)


def _changes(bare: BareKernel, best: Candidate) -> Iterator[Guess]:
    guess = best.guess
    doubtful = [p for p in bare.open if str(p.value) in best.doubtful and p.element.is_integer]
    scalars, buffers = [p for p in doubtful if not p.is_pointer], [p for p in doubtful if p.is_pointer]

    def with_value(parameters: list[Parameter], value: int) -> Guess:
        return replace(guess, values={**guess.values, **{parameter.name: value for parameter in parameters}})

    if best.doubtful == ["--blocks"]:
        yield replace(guess, blocks=1)
    if bare.has_peers:
        yield from (replace(guess, ranks=ranks) for ranks in (4, 8) if ranks > guess.ranks)
        yield from (replace(guess, rank_in=parameter.name) for parameter in scalars)
    for i in range(max(len(_SCALARS), len(_INDICES))):
        for group, values in (buffers, _INDICES), (scalars, _SCALARS):
            if group and i < len(values):
                yield with_value(group, values[i])
                yield from (with_value([parameter], values[i]) for parameter in group)
        if i == 1 and "--blocks" in best.doubtful:
            yield replace(guess, blocks=1)


def changed(before: LoadedCase, after: LoadedCase) -> list[str]:
    """The buffers that a run changed, but for the library's workspaces."""
    names = before.written or list(before.buffers)
    return [n for n in names if not np.array_equal(before.buffers[n].view(np.uint8), after.buffers[n].view(np.uint8))]


def usual_rule(name: str, element: ScalarType) -> Output:
    tolerance = _TOLERANCES.get(element.name, 0.0)
    return Output(buffer=name, atol=tolerance, rtol=tolerance)


def take_goldens(before: LoadedCase, after: LoadedCase) -> None:
    """Make what the virtual board computed the golden of `before`, labelled as such."""
    names, elements = before.written or changed(before, after), before.case.elements
    before.goldens = {name: after.buffers[name] for name in names if name in elements}
    before.case.outputs = [usual_rule(name, elements[name]) for name in before.goldens]
    before.case.golden = "virtual"
