"""MLIR text to a flat list of token strings. Importing `re` would take as long as compiling a typical kernel.

A dialect type or attribute with no nested brackets or comments is a single token, so the parser can look it up whole.
So is `loc("file":1:2)`. A character that starts nothing longer is a token by itself.
"""

from __future__ import annotations

from itertools import islice, repeat

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

MAX_TOKENS = 3_000_000
_LONGEST_NUMBER = 512
_DIGITS = "0123456789"
_LETTERS = "_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
_SPACES = " \t\n\r\f\v"
_WORD = _LETTERS + _DIGITS + ".$"


def tokenize(text: str) -> list[str]:
    """The tokens, then enough empty ones that the parser can look ahead without a bounds check."""
    tokens = list(islice(_scan(text), MAX_TOKENS + 1))
    if len(tokens) > MAX_TOKENS:
        raise ValueError(f"has more than the limit of {MAX_TOKENS:,} tokens")
    if "//" in text:
        tokens = [token for token in tokens if token[:2] != "//"]
    tokens += "", "", ""
    return tokens


def without_comments(text: str) -> str:
    pieces, kept, at = [], 0, 0
    for token in _scan(text) if "//" in text else ():
        at = text.index(token, at) + len(token)
        if token[:2] == "//":
            pieces.append(text[kept : at - len(token)])
            kept = at
    return "".join(pieces) + text[kept:]


def token_offsets(text: str) -> Iterator[int]:
    """Where each token begins; past the last one, the end of the text for ever."""
    at = 0
    for token in _scan(text):
        at = text.index(token, at)
        if token[:2] != "//":
            yield at
        at += len(token)
    yield from repeat(len(text.rstrip()))


def _scan(text: str) -> Iterator[str]:
    """Tokens and comments, up to the quote of a string that is not closed."""
    text += "\n"
    data = text.encode("ascii", "replace")
    spaces, words, names, brackets, stops = (
        _marks(data, kind) for kind in (_SPACES, _WORD, _WORD + "-", '<>"/', '"\\\n')
    )
    end = spaces.find(0)
    while end >= 0:
        start, first = end, text[end]
        end += 1
        if first == " ":
            continue
        if first in ",:=()[]{}":
            yield first
            continue
        if first in "%^@" and names[end]:
            end = names.find(0, end)
            if text[end] == "#" and first != "@" and text[end + 1] in _DIGITS:
                end = _skip(text, end + 1, _DIGITS)
        elif first in _LETTERS:
            end = words.find(0, end)
            if first == "l" and text.startswith('loc("', start):
                end = _location_end(text, stops, end + 1) or end
        elif first in _SPACES:
            end = spaces.find(0, end)
            continue
        elif first in "!#" and words[end]:
            end = words.find(0, end)
            if text[end] == "<" and text[closer := brackets.find(1, end + 1)] == ">":
                end = closer + 1
        elif first in _DIGITS:
            end = _number_end(text, start)
        elif text.startswith(('"', '@"'), start):
            if not (end := _string_end(text, stops, start + (first == "@"))):
                yield '"'
                return
        elif text.startswith("//", start):
            end = text.index("\n", start)
        elif text.startswith("->", start):
            end += 1
        yield text[start:end]


def _marks(data: bytes, kind: str) -> bytes:
    """1 for each character of this kind and 0 for any other, so that one `find` passes a whole run of them."""
    table = bytearray(256)
    for code in kind.encode():
        table[code] = 1
    return data.translate(table)


def _skip(text: str, at: int, kind: str) -> int:
    """A run that is too long for any number is cut, and the reader refuses its first part."""
    run = text[at : at + _LONGEST_NUMBER]
    return at + len(run) - len(run.lstrip(kind))


def _number_end(text: str, start: int) -> int:
    if text.startswith("0x", start) and (end := _skip(text, start + 2, _DIGITS + "abcdefABCDEF")) > start + 2:
        return end
    end = _skip(text, start, _DIGITS)
    if text[end] != ".":
        return end
    end = _skip(text, end + 1, _DIGITS)
    if text[end] not in "eE":
        return end
    exponent = end + 1 + (text[end + 1] in "+-")
    return _skip(text, exponent, _DIGITS) if text[exponent] in _DIGITS else end


def _string_end(text: str, stops: bytes, quote: int) -> int:
    """0 if the line ends first."""
    at = stops.find(1, quote + 1)
    while text[at] == "\\" and text[at + 1] != "\n":
        at = stops.find(1, at + 2)
    return at + 1 if text[at] == '"' else 0


def _location_end(text: str, stops: bytes, quote: int) -> int:
    """0 unless only a line and a column follow the file's name."""
    if not (end := _string_end(text, stops, quote)):
        return 0
    end = _skip(text, end, _DIGITS + ":")
    return end + 1 if text[end] == ")" else 0
