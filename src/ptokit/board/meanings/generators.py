from __future__ import annotations

import numpy as np

from ptokit.board.issue.registry import computes
from ptokit.numbers.dtypes import Array

_WORD = 0xFFFFFFFF
_MULTIPLIERS = np.uint64(0xD2511F53), np.uint64(0xCD9E8D57)
_KEY_STEPS = 0x9E3779B9, 0xBB67AE85
_LANES = 64  # the counters that the vector unit enciphers at once


@computes("pto.tci")
def count(S: int, dst: Array, descending: bool) -> None:
    dst[...] = S + np.arange(dst.shape[1]) * (-1 if descending else 1)


@computes("pto.ttri")
def triangle(diagonal: int, dst: Array, upperOrLower: int) -> None:
    above = np.arange(dst.shape[1]) - np.arange(len(dst))[:, None]
    dst[...] = above >= diagonal if upperOrLower else above <= diagonal


@computes("pto.trandom")
def random(
    key0: int, key1: int, counter0: int, counter1: int, counter2: int, counter3: int, dst: Array, rounds: int
) -> None:
    """Philox 4x32: each value of a 128-bit counter gives four neighbouring elements."""
    rows, cols = dst.shape
    # The library moves the counter on by a full batch at a time, but by only a part of one at the end of a row.
    per_row = (cols - 1) // (4 * _LANES) * _LANES + (cols - 1) % _LANES + 1
    carry = np.add.outer(np.arange(rows) * per_row, np.arange(-(-cols // 4))).astype(np.uint64)
    words = []
    for start in counter0, counter1, counter2, counter3:
        total = carry + (start & _WORD)
        words.append(total & _WORD)
        carry = total >> 32
    for i in range(rounds):
        first, second = words[0] * _MULTIPLIERS[0], words[2] * _MULTIPLIERS[1]
        keys = [(key + i * step) & _WORD for key, step in zip((key0, key1), _KEY_STEPS)]
        words = [second >> 32 ^ words[1] ^ keys[0], second & _WORD, first >> 32 ^ words[3] ^ keys[1], first & _WORD]
    dst[...] = np.stack(words, axis=-1).reshape(rows, -1)[:, :cols]
