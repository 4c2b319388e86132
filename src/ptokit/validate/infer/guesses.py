"""Values for the parameters that the user has left open: scalars, and buffers' sizes and contents."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import inf
from typing import TYPE_CHECKING

import numpy as np

from ptokit.numbers.dtypes import Array, dtype_of

if TYPE_CHECKING:
    from ptokit.validate.infer.parameter_use import Parameter

_USUAL = {"dimension": 128, "count": 4, "offset": 0, "peer": 0}  # by the first role that a scalar has
_WHOLE_VIEW_BYTES = 16 << 20  # a larger view gets only the bytes that the kernel can reach
_UNBOUNDED_BYTES = 1 << 20
# Seeded data repeats. A prime, so that no stride of a kernel lands on the same data again; and within deflate's
# window as f32, so that a model's weights are saved in a fraction of the time and room.
_PERIOD = 8111


@dataclass(frozen=True)
class Guess:
    """The values for what the user has left open.

    `values` goes by parameter name. An integer buffer counts from 1 up to its value, and then again.
    """

    blocks: int = 1
    seed_outputs: bool = False  # so that a result of zero tells from no result
    ranks: int = 2  # for a kernel that has peers
    rank_in: str = ""  # the scalar that takes the rank; by default, each that chooses a peer
    values: Mapping[str, int] = field(default_factory=dict)

    def takes_rank(self, parameter: Parameter) -> bool:
        chooses_peer = "peer" in parameter.roles and parameter.name not in self.values
        return parameter.name == self.rank_in if self.rank_in else chooses_peer

    def scalar(self, parameter: Parameter) -> int:
        usual = next((value for role, value in _USUAL.items() if role in parameter.roles), 1)
        return self.values.get(parameter.name, usual)

    def highest(self, parameter: Parameter) -> int:
        return self.values.get(parameter.name, 64 if "awaited" in parameter.roles else 3)


def guess_scalar(parameter: Parameter, guess: Guess, rank: int) -> float:
    if parameter.element.is_float:
        return 0.75
    if guess.takes_rank(parameter):
        return rank
    return min(guess.scalar(parameter), (1 << max(parameter.element.bits - 1, 1)) - 1)


def guess_size(parameter: Parameter) -> int:
    """A view of constant sizes is taken at its word, so that an access beyond it is still found."""
    if not parameter.used:
        return 1
    declared, reached = parameter.declared, parameter.reached
    if "workspace" in parameter.roles:  # a ring's view is of one slot
        declared = max(declared, reached)
    size = declared if 0 < declared <= _WHOLE_VIEW_BYTES else min(declared or inf, reached or _UNBOUNDED_BYTES)
    return max(1, -(-int(size if size < inf else _UNBOUNDED_BYTES) // parameter.element.bytes))


def guess_array(parameter: Parameter, count: int, guess: Guess, seed: tuple[int, int]) -> Array:
    """Floats lie between 1/8 and 1, where logarithms, roots and quotients are all defined."""
    element, roles = parameter.element, parameter.roles
    dtype, period = dtype_of(element), min(count, _PERIOD)
    only_written = "written" in roles and "read" not in roles
    if "workspace" in roles or {"signal", "written"} <= roles or (only_written and not guess.seed_outputs):
        return np.zeros(count, dtype)
    if "awaited" in roles:
        return np.full(count, guess.highest(parameter), dtype)
    if element.is_integer and element.bits >= 32 and (parameter.name in guess.values or roles & {"offset", "count"}):
        top = guess.highest(parameter)
        return (np.arange(count) % max(top, 1) + min(top, 1)).astype(dtype)
    random = np.random.default_rng(seed)
    if element.is_integer:
        values = random.integers(1, 2 if element.bits == 1 else 8, period).astype(dtype)
    elif dtype.kind == "u":  # a format that NumPy holds as bits: small codes are finite in all of them
        values = (random.integers(1, 4, period) * 0x11).astype(dtype)
    else:
        values = random.uniform(0.125, 1, period).astype(dtype)
    return np.resize(values, count)
