"""Tells when a name is another spelling of a known one, so that a slip is refused and not passed over."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache

_MAX_LENGTH = 40


@lru_cache(maxsize=1024)
def normalised(name: str) -> str:
    """Without letter case, separators or a plural's s."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold()).removesuffix("s")


def meant(name: str, known: Mapping[str, str]) -> str | None:
    """The key of `known` that `name` resembles. Each key has the other words for it, between spaces."""
    word = normalised(name)
    for key, synonyms in known.items():
        if word in map(normalised, [key, *synonyms.split()]):
            return key
    if len(word) > _MAX_LENGTH:
        return None
    return next((key for key in known if _is_slip(word, key)), None)


def _is_slip(word: str, key: str) -> bool:
    """Whether one letter is added, dropped, changed, or swapped with the next."""
    target = normalised(key)
    if len(word) < 3 or word in ("file", "tag"):  # notes of their own, though one letter from a key
        return False
    plural = target + "s" if key.endswith("s") else target
    return any(_one_edit(a, b) for a, b in ((word, target), (word, plural), (word + "s", plural)))


def _one_edit(a: str, b: str) -> bool:
    start = next((i for i, (x, y) in enumerate(zip(a, b)) if x != y), min(len(a), len(b)))
    a, b = a[start:], b[start:]
    return a[1:] == b[1:] or a[1:] == b or a == b[1:] or (a[:2] == b[1::-1] and a[2:] == b[2:])
