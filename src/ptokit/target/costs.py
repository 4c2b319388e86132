"""Modelled cycles, from the figures in pto-isa's cost model. Nothing here was measured on a device.

Each function gives (busy, drain): how long the op holds its pipe, and how much later its result is there.
No bandwidths are published for A5, so it uses A3's.
"""

from __future__ import annotations

from math import ceil

from ptokit.target import REPEAT_BYTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

    VectorCost = Literal["add", "mul", "div", "log", "reduce"]

CLOCK_HZ = 1.85e9
ISSUE_CYCLES = 1  # what the scalar pipe spends on handing an op or a flag to another pipe
SCALAR_ACCESS_CYCLES = 4
CACHE_MISS_CYCLES = 200

_GIB_PER_SECOND = {
    ("gm", "vec"): 100.9,
    ("gm", "mat"): 135.0,
    ("vec", "gm"): 188.46,
    ("mat", "gm"): 32.0,
    ("acc", "gm"): 70.0,
    ("vec", "vec"): 1024.0,
    ("vec", "mat"): 128.0,
    ("acc", "vec"): 128.0,
    ("acc", "mat"): 128.0,
    ("mat", "left"): 441.0,
    ("mat", "right"): 220.5,
}
_OTHER_PATHS = 32.0
# start, per repeat, drain
_VECTOR: dict[VectorCost, tuple[int, int, int]] = {
    "add": (10, 2, 14),
    "mul": (10, 2, 15),
    "div": (11, 4, 19),
    "log": (13, 2, 20),
    "reduce": (14, 7, 32),
}


def transfer(source: str, destination: str, size: int) -> tuple[int, int]:
    bytes_per_cycle = _GIB_PER_SECOND.get((source, destination), _OTHER_PATHS) * 2**30 / CLOCK_HZ
    return ceil(size / bytes_per_cycle), 0


def vector(kind: VectorCost, size: int) -> tuple[int, int]:
    start, per_repeat, drain = _VECTOR[kind]
    return start + per_repeat * ceil(size / REPEAT_BYTES), drain


def matmul(m: int, n: int, k: int, element_bytes: int) -> tuple[int, int]:
    boxes = ceil(m / 16) * ceil(n / 16) * ceil(k * element_bytes / 32)
    return boxes * (2 if element_bytes == 4 else 1), 6


def scalar(elements: int) -> tuple[int, int]:
    return SCALAR_ACCESS_CYCLES * elements, 0
