"""MLIR text to a flat list of token strings, in one pass of one regular expression."""

from __future__ import annotations

import re
from itertools import repeat

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

# A dialect type or attribute with no nested brackets is a single token, so the parser can look it up whole.
_TOKEN = re.compile(
    r"\s*+(?://.*\s*+)*+("
    r"[%^][\w.$-]++(?:#\d+)?"
    r"|[,:=()\[\]{}]"
    r'|[!#][\w.$]+(?:<[^<>"]*+>)?'
    r'|loc\("[^"\\\n]*+":\d+:\d+\)'
    r"|[A-Za-z_][\w.$]*"
    r"|0x[0-9a-fA-F]+|\d+(?:\.\d*(?:[eE][-+]?\d+)?)?"
    r'|@?"(?:[^"\\\n]|\\.)*+"|@[\w.$-]+'
    r"|->|.|)",
    re.ASCII,
)


def tokenize(text: str) -> list[str]:
    """The tokens, then enough empty ones that the parser can look ahead without a bounds check."""
    return [*_TOKEN.findall(text), "", "", ""]


def token_offsets(text: str, start: int) -> Iterator[int]:
    """Where each token from `start` on begins; past the last one, the end of the text for ever."""
    yield from (match.start(1) for match in _TOKEN.finditer(text, start) if match[1])
    yield from repeat(len(text.rstrip()))
