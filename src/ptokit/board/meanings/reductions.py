"""Reductions. Integers wrap. A row is folded in f32 at least; the order of a device's own sums is not published."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from ptokit.board.meaning import computes
from ptokit.board.numeric import Array, widened

_FOLDS: dict[str, Callable[..., Array]] = {
    "prod": np.multiply.reduce,
    "max": np.maximum.reduce,
    "min": np.minimum.reduce,
    "argmax": np.argmax,
    "argmin": np.argmin,
}


def _reduce(fold: Callable[..., Array], axis: int, src: Array, dst: Array) -> None:
    folded = fold(widened(src), axis=axis, keepdims=True)
    dst[...] = folded[: dst.shape[0], : dst.shape[1]]


for _name, _fold in _FOLDS.items():
    computes(f"pto.trow{_name}")(partial(_reduce, _fold, 1))
    computes(f"pto.tcol{_name}")(partial(_reduce, _fold, 0))
computes("pto.trowsum")(partial(_reduce, np.add.reduce, 1))


@computes("pto.tcolsum")
def column_sum(src: Array, dst: Array, isBinary: bool) -> None:
    """Each addition rounds to the element type, so the order shows: row after row, or pairs of pairs."""
    rows = src[:, : dst.shape[1]]
    while isBinary and len(rows) > 1:
        pairs = rows[:-1:2] + rows[1::2]
        if len(rows) % 2:
            pairs[0] += rows[-1]
        rows = pairs
    dst[0] = np.add.reduce(rows, axis=0, dtype=rows.dtype)
