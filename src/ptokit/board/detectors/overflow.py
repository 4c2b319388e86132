"""Finds the op that first makes an infinity or a NaN.

NumPy reports the processor's own floating-point flags, which cost nothing to watch and stay down when an op only
passes an infinity on. Rounding to bf16 or an 8-bit float is done in software and raises none, so it is inspected.
"""

from __future__ import annotations

from math import isfinite
from typing import TYPE_CHECKING, Any

import numpy as np

from ptokit.board.memory.wording import describe_elements
from ptokit.ir.types import TileType
from ptokit.numbers.dtypes import widened

if TYPE_CHECKING:
    from collections.abc import Mapping

    from ptokit.board.machine.core import Pipe
    from ptokit.board.machine.observer import RunningStep
    from ptokit.board.memory.window import UsedWindow

_ROUNDED_IN_SOFTWARE = ("bf16", "f8E5M2")  # those of them that have an infinity


def rounds_silently(step: RunningStep, pipe: str) -> bool:
    for use, result in step.writes:
        if result.frame.element.name in _ROUNDED_IN_SOFTWARE and use.mode in ("plain", "atomic"):
            value = step.op.get(use.role)
            if value and isinstance(value.type, TileType) and value.type.pad:
                return False  # the padding may be an infinity on purpose
            sources = [window.frame.element for _, window in step.reads if window.frame.element.is_float]
            computes = pipe == "V" or use.mode == "atomic"
            return any(computes or source.bytes > result.frame.element.bytes for source in sources)
    return False


def sources_are_finite(step: RunningStep, scalars: Mapping[str, Any]) -> bool:
    """False too if it cannot be told any more, because the op has put an infinity where a source was."""
    sources = [window for _, window in step.reads] + [window for use, window in step.writes if use.mode == "atomic"]
    finite_scalars = all(isfinite(scalar) for scalar in scalars.values() if isinstance(scalar, float))
    return finite_scalars and all(np.isfinite(widened(window.load())).all() for window in sources)


def has_infinity(step: RunningStep) -> bool:
    return any(np.isinf(widened(window.load())).any() for _, window in _results(step))


def report_overflow(step: RunningStep, pipe: Pipe, from_finite: bool) -> None:
    """Once one op is named, another is only if all that went into it is known to have been finite."""
    journal = pipe.core.journal
    if not from_finite and any(finding.kind == "overflow" for finding in journal.findings.values()):
        return
    for use, window in _results(step):
        values = widened(window.load())
        spoilt = ~np.isfinite(values)
        if spoilt.any():
            maker = "an atomic add" if use.mode == "atomic" else "an op"
            made = "an infinity" if np.isinf(values).any() else "a NaN"
            journal.add(
                "overflow",
                [pipe.party(step.op, f"writes {step.op[use.role]}, {window.region} of {window.memory.name}")],
                f"{maker} is the first to make {made} in {window.frame.element}, at {describe_elements(spoilt)}",
                "scale the values down, or compute in a wider type",
            )
            return


def _results(step: RunningStep) -> list[UsedWindow]:
    return [(use, window) for use, window in step.writes if use.mode != "scratch"]
