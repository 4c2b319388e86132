"""Kernels that reduce a contiguous vector to one number for each block. A second launch reduces those."""

from __future__ import annotations

from math import inf
from typing import Any

import numpy as np

from ptokit import lang
from ptokit.blas.kernels.vectors import CHUNK, chunks, load, partners
from ptokit.lang import Pointer, kernel

_SMALLEST, _LARGEST = float(np.finfo(np.float32).tiny), float(np.finfo(np.float32).max)


def _sum(n: int, term: Any) -> Any:
    lanes = lang.zeros(CHUNK)
    for i in chunks(n):
        lanes += term(i)
    return lanes.sum(keepdims=True)


def _put(results: Any, number: Any) -> None:
    block = lang.block_idx()
    results[block : block + 1] = number


@kernel
def total(results: Pointer, n: int, x: Pointer) -> None:
    _put(results, _sum(n, lambda i: load(x, i, n)))


@kernel
def magnitude(results: Pointer, n: int, x: Pointer) -> None:
    _put(results, _sum(n, lambda i: abs(load(x, i, n))))


@kernel
def dot(results: Pointer, n: int, x: Pointer, y: Pointer) -> None:
    _put(results, _sum(n, lambda i: load(x, i, n) * load(y, i, n)))


@kernel
def complex_dot(results: Pointer, n: int, x: Pointer, y: Pointer, *, conjugates: bool, imaginary: bool) -> None:
    """The real or the imaginary part of the sum."""
    other, signs = partners()
    weights = signs * -1.0 if conjugates == imaginary else lang.full(CHUNK, 1.0)

    def term(i: int) -> Any:
        right = load(y, i, n)
        return load(x, i, n) * (lang.gather(right, other[: len(right)]) if imaginary else right) * weights

    _put(results, _sum(n, term))


@kernel
def norm(results: Pointer, n: int, x: Pointer) -> None:
    """The elements are divided by the largest of them, so that no square overflows and none that counts is lost."""
    lanes = lang.zeros(CHUNK)
    for i in chunks(n):
        sizes = abs(load(x, i, n))
        lanes[: len(sizes)] = lang.maximum(lanes, sizes)
    scale = lang.minimum(lang.maximum(lanes.max(), _SMALLEST), _LARGEST)
    _put(results, lang.sqrt(_sum(n, lambda i: (load(x, i, n) / scale) ** 2)) * scale)


@kernel
def best(keys: Pointer, indices: Pointer, n: int, x: Pointer, sign: float) -> None:
    """The largest `sign * |x|` and its first index, from 1. A NaN counts as the lowest key there is."""
    found, index = -inf, 1
    for i in chunks(n):
        signed = abs(load(x, i, n)) * sign
        tile = lang.where(signed == signed, signed, -inf)
        place = tile.argmax()
        if tile[place] > found:
            found, index = tile[place], i + place + 1
    _put(keys, found)
    _put(indices, index)


@kernel
def first_best(result: Pointer, n: int, keys: Pointer, indices: Pointer) -> None:
    result[0] = indices[load(keys, 0, n).argmax()]
