"""Runs a case again from its first inputs: as it was, or sequentially, to tell whose fault a wrong output is.

The board works through a core's ops in program order wherever no pipe is blocked. So a missing wait is a `race`
but seldom a wrong value, and values alone do not settle the matter: the findings of both runs count too.
"""

from __future__ import annotations

import os
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ptokit.insight.sequential import sequential
from ptokit.validate.on_board import Outcome, execute

if TYPE_CHECKING:
    from ptokit.cases.compare import Comparison
    from ptokit.validate.load.kernels import LoadedKernel
    from ptokit.validate.load.loaded_case import LoadedCase

_REASONS = {
    "arithmetic": "gives the same wrong values, so neither planning nor sync is why: "
    "look at the kernel's arithmetic and indices, or at the expected values",
    "arithmetic or addresses": "gives the same wrong values, so sync is not why: look at the kernel's arithmetic "
    "and indices, or at its tiles' addresses, which that run kept",
    "sync": "gives the right values, so the arithmetic is right and the sync is wrong",
    "planning": "gives the right values only if no tiles share bytes, so the arithmetic is right and the "
    "addresses are wrong",
    "both": "gives other values, which are wrong too, so there are two faults: fix the sync that the findings "
    "name, and then look at the kernel's arithmetic and indices",
    "findings": "is wrong too, but has findings that no order within a core can cure ({}): fix those first",
}


@dataclass(frozen=True)
class MismatchCause:
    """Why an output is wrong, as a word for programs and as a sentence for people."""

    cause: str
    reason: str


class Rerun:
    """A case with a copy of its first inputs, from which it can run again. Make it before the case runs."""

    def __init__(self, loaded: LoadedCase, max_steps: int | None = None) -> None:
        self.loaded, self.max_steps = loaded, max_steps
        self.inputs = {name: array.copy() for name, array in loaded.buffers.items()}

    def fresh(self) -> LoadedCase:
        return replace(self.loaded, buffers={name: array.copy() for name, array in self.inputs.items()})

    def run(self, loaded: LoadedCase) -> Outcome:
        with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere):  # the kernel has printed once already
            return Outcome.of(loaded, execute(loaded, self.max_steps))

    def verdict(self, wrong: Comparison) -> MismatchCause:
        cause, doubts = self._cause(wrong)
        return MismatchCause(cause, "plain sequential execution " + _REASONS[cause].format(", ".join(doubts)))

    def _cause(self, wrong: Comparison) -> tuple[str, list[str]]:
        apart = _output(self._apart, wrong)
        if _same(apart, wrong) and not _doubts(self._apart):
            return "arithmetic", []
        # Generators make one tile a view of another by giving both one address, so setting them apart can do harm.
        in_place = _output(self._in_place, wrong)
        if in_place.ok or apart.ok:
            return "sync" if in_place.ok else "planning", []
        if doubts := _doubts(self._in_place):
            return "findings", doubts
        return "arithmetic or addresses" if _same(in_place, wrong) else "both", []

    @cached_property
    def _apart(self) -> Outcome:
        return self._sequential(apart=True)

    @cached_property
    def _in_place(self) -> Outcome:
        return self._sequential(apart=False)

    def _sequential(self, apart: bool) -> Outcome:
        loaded = self.fresh()
        loaded.change_kernels(lambda _, kernel: _plain(kernel, apart))
        return self.run(loaded)


def _plain(kernel: LoadedKernel, apart: bool) -> LoadedKernel:
    level = kernel.program._compiled.level
    return replace(kernel, program=sequential(kernel.source, kernel.name, kernel.target.name, level, apart))


def _output(outcome: Outcome, like: Comparison) -> Comparison:
    return next(comparison for comparison in outcome.comparisons if comparison.rule is like.rule)


def _same(a: Comparison, b: Comparison) -> bool:
    bits = f"u{a.got.itemsize}"
    return np.array_equal(a.wrong, b.wrong) and np.array_equal(a.got[a.wrong].view(bits), b.got[b.wrong].view(bits))


def _doubts(outcome: Outcome) -> list[str]:
    """The kinds of finding after which values prove nothing. An overflow is arithmetic like any other."""
    return sorted({finding.kind for finding in outcome.report.findings} - {"overflow", "disputed"})
