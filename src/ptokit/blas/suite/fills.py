"""The vendor's fill patterns, `METHOD[_PATTERN][_v1[_v2]]`. Random values match its generator bit for bit."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ptokit.numbers.dtypes import Array

DEFAULT_SEED = 42
_LIMITS = np.finfo(np.float32)
_EXTREMES = np.array([1, 0, -1, _LIMITS.max, _LIMITS.tiny, -_LIMITS.max, _LIMITS.smallest_subnormal], np.float32)
PATTERNS = ("NORM", "UPPER", "LOWER", "DIAG", "ALTER", "EXTREME", "ILLCOND", "BANDED")


def _words(count: int, seed: int) -> Array:
    return np.random.RandomState(seed % 2**32 or DEFAULT_SEED).randint(0, 2**32, count, np.uint32)


def uniform(count: int, low: float, high: float, seed: int) -> Array:
    """What libstdc++'s `uniform_real_distribution<float>` makes of MT19937."""
    words = _words(count, seed)
    units = np.minimum(words.astype(np.float32) / np.float32(2**32), np.nextafter(np.float32(1), np.float32(0)))
    with np.errstate(all="ignore"):
        values: Array = units * (np.float32(high) - np.float32(low)) + np.float32(low)
    return values


def whole_numbers(count: int, low: int, high: int, seed: int) -> Array:
    """From `low` to `high`, as `uniform_int_distribution` makes them, save that it draws again once in millions."""
    return low + (_words(count, seed).astype(np.int64) * (high - low + 1) >> 32)


@dataclass(frozen=True)
class FillPattern:
    """A rule for an operand's values. `method` is NULLPTR, INDEX, VALUE, RANDOM or MIXED. All that it makes is f32."""

    method: str
    pattern: str = "NORM"
    first: float = 1
    second: float = 1

    @staticmethod
    def parse(text: str) -> FillPattern:
        method, *words = text.upper().split("_")
        if method == "MIXED" and words in (["RANDOM", "INF"], ["RANDOM", "NAN"]):
            return FillPattern(method, first=float(words[1]))
        if method not in ("NULLPTR", "INDEX", "VALUE", "RANDOM"):
            raise ValueError(text)
        pattern = words.pop(0) if words and words[0] in PATTERNS else "NORM"
        if pattern == "BANDED":
            words = words[2:]  # the bandwidths, which the row has in columns too
        numbers = [_number(word) for word in words] or [0.0 if method == "VALUE" else 1.0]
        if len(numbers) > 2:
            raise ValueError(text)
        return FillPattern(method, pattern, numbers[0], numbers[-1])

    def values(self, count: int, seed: int) -> Array:
        if self.pattern == "ALTER":
            return FillPattern("INDEX").values(count, seed) * np.resize(np.array([1, -1], np.float32), count)
        if self.pattern == "EXTREME":
            return np.resize(_EXTREMES, count)
        if self.method == "INDEX":
            return (np.arange(count, dtype=np.float32) + abs(self.first)) * np.float32(-1 if self.first < 0 else 1)
        if self.method == "VALUE":
            return np.full(count, self.first, np.float32)
        if self.method == "MIXED":
            return np.where(np.arange(count) < count // 2, uniform(count, -1, 1, seed), np.float32(self.first))
        low, high = (float(_LIMITS.max) if bound < 0 else bound for bound in (self.first, self.second))
        return uniform(count, -low, high, seed)

    def strided(self, count: int, increment: int, seed: int) -> Array:
        """A vector with zeros in its gaps. A negative increment puts the first value last."""
        data = np.zeros(max(count - 1, 0) * abs(increment) + 1, np.float32)
        if count > 0:
            values = self.values(count, seed)
            data[:: abs(increment) or 1] = values[:: 1 if increment > 0 else -1][: len(data)]
        return data

    def matrix(self, rows: int, cols: int, leading: int, seed: int) -> Array:
        """A column-major matrix, flat. A dense fill covers the padding too."""
        rows, cols, leading = max(rows, 0), max(cols, 0), max(leading, rows, 1)
        structured = self.pattern == "DIAG" or (
            self.method != "VALUE" and self.pattern in ("UPPER", "LOWER", "ILLCOND")
        )
        if not structured:
            plain = FillPattern("VALUE", first=self.first) if self.method == "VALUE" else self
            return plain.values(max(leading * cols, 1), seed)
        j, i = np.indices((max(cols, 1), leading))
        chosen = (i < rows) & {"UPPER": i <= j, "LOWER": i >= j, "DIAG": i == j}.get(self.pattern, True)
        data = np.zeros(chosen.shape, np.float32)
        data[chosen] = self.first if self.method == "VALUE" else uniform(int(chosen.sum()), -2, 2, seed)
        if self.pattern == "ILLCOND":
            data *= np.where(j % 2, np.float32(1e-6), np.float32(1e6))
        return data.reshape(-1)

    def banded(self, rows: int, cols: int, below: int, above: int, leading: int, seed: int) -> Array:
        """Band storage, flat: entry (i, j) is at row `above + i - j` of column j, and the rest is zero."""
        j, k = np.indices((max(cols, 1), max(leading, 1)))
        i = k - above + j
        chosen = (k <= below + above) & (i >= 0) & (i < rows)
        data = np.zeros(chosen.shape, np.float32)
        data[chosen] = self.values(int(chosen.sum()), seed)
        return data.reshape(-1)


def _number(word: str) -> float:
    """`N` negates a number or an exponent, and `P` changes nothing."""
    if word in ("INF", "NAN"):
        return float(word)
    sign = -1 if word.startswith("N") else 1
    digits = word[1:] if word.startswith(("N", "P")) else word
    return sign * float(digits.replace("EN", "E-"))
