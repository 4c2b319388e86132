"""Attributes, and the specifications that ops declare them with."""

from __future__ import annotations

from ptokit.ir.types import ScalarType, Type

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Attr:
    """An attribute of an op.

    `text` is the MLIR spelling; `value` is plain Python (an enum is its keyword, a symbol its name).
    """

    __slots__ = ("text", "value", "type")

    def __init__(self, text: str, value: Any, type_: Type | None = None) -> None:
        self.text = text
        self.value = value
        self.type = type_

    def __repr__(self) -> str:
        return self.text


UNIT = Attr("unit", True)


def quote(text: str) -> str:
    """An MLIR string literal."""
    plain = (chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:02X}" for byte in text.encode())
    return f'"{"".join(plain)}"'


def unquote(literal: str) -> str:
    body = literal[1:-1]
    if "\\" not in body:
        return body
    import re

    named = {b"n": b"\n", b"t": b"\t"}

    def unescape(match: re.Match[bytes]) -> bytes:
        return bytes([int(match[1], 16)]) if match[1] else named.get(match[2], match[2])

    return re.sub(rb"\\(?:([0-9a-fA-F]{2})|(.))", unescape, body.encode()).decode(errors="replace")


def bare_or_quoted(name: str) -> str:
    plain = name.isascii() and name.replace(".", "_").replace("$", "_").isidentifier()
    return name if plain else quote(name)


def wrap(number: int, type_: ScalarType) -> int:
    """`number` cut to the type's width: from zero if it is unsigned or i1, otherwise signed."""
    if type_.kind == "unsigned" or type_.bits == 1:
        return number & ((1 << type_.bits) - 1)
    half = 1 << (type_.bits - 1)
    return ((number + half) & (2 * half - 1)) - half


class Spec:
    """What an op's attribute may be. This base accepts anything.

    `spelled` is its key in the op's custom syntax, where that differs from its name.
    """

    expected = "an attribute"

    def __init__(self, default: Any = None, *, required: bool = False, spelled: str | None = None) -> None:
        self.default = default
        self.required = required
        self.spelled = spelled

    def accepts(self, attr: Attr) -> bool:
        return True

    def make(self, value: Any) -> Attr:
        assert isinstance(value, Attr)
        return value

    def read(self, attr: Attr) -> Attr:
        """The attribute in its canonical spelling."""
        return attr if type(self) is Spec else self.make(attr.value)

    def short(self, attr: Attr) -> str:
        """The spelling inside a custom syntax, which need not repeat what the declaration says."""
        return attr.text


class Int(Spec):
    """An integer of a given width."""

    def __init__(self, type_: str = "i32", default: int | None = None, **options: Any) -> None:
        super().__init__(default, **options)
        self.type = type_
        self.expected = f"an {type_} integer"

    def accepts(self, attr: Attr) -> bool:
        bits = int(self.type[1:])
        return type(attr.value) is int and -(1 << bits - 1) <= attr.value < 1 << bits

    def make(self, value: int) -> Attr:
        return Attr(f"{value} : {self.type}", value)

    def short(self, attr: Attr) -> str:
        return str(attr.value)


class Bool(Spec):
    """True or false."""

    expected = "true or false"

    def accepts(self, attr: Attr) -> bool:
        return attr.text in ("true", "false", "0 : i1", "1 : i1")

    def make(self, value: bool) -> Attr:
        return Attr("true" if value else "false", bool(value))


class Str(Spec):
    """A string."""

    expected = "a string"

    def accepts(self, attr: Attr) -> bool:
        return attr.text.startswith('"')

    def make(self, value: str) -> Attr:
        return Attr(quote(value), value)


class Symbol(Spec):
    """The name of a function, as in `@kernel`."""

    expected = "a symbol such as @name"

    def accepts(self, attr: Attr) -> bool:
        return attr.text.startswith("@")

    def make(self, value: str) -> Attr:
        return Attr("@" + bare_or_quoted(value), value)


class Ints(Spec):
    """A list of integers; `dense` ones are spelled `array<i64: ...>` in the generic form."""

    expected = "a list of integers"

    def __init__(self, *, dense: bool = False, **options: Any) -> None:
        super().__init__(**options)
        self.dense = dense

    def accepts(self, attr: Attr) -> bool:
        return isinstance(attr.value, list) and all(type(item) is int for item in attr.value)

    def make(self, value: list[int]) -> Attr:
        items = ", ".join(map(str, value))
        dense = f"array<i64: {items}>" if value else "array<i64>"
        return Attr(dense if self.dense else f"[{items}]", list(value))

    def short(self, attr: Attr) -> str:
        return str(attr.value)


class Enum(Spec):
    """One of some keywords. `spelling` is the attribute's text with `{}` for the keyword.

    `cases` lists the keywords, each as `keyword` or `keyword=CppName`.
    """

    def __init__(self, spelling: str, cases: str, default: str | None = None, **options: Any) -> None:
        super().__init__(default, **options)
        self.spelling = spelling
        self.cpp = {case.partition("=")[0]: case.rpartition("=")[2] for case in cases.split()}
        self.expected = f"{spelling.format('...')} with one of {', '.join(self.cpp)}"
        self._made: dict[str, Attr] = {}

    def accepts(self, attr: Attr) -> bool:
        if not isinstance(attr.value, str) or attr.value not in self.cpp:
            return False
        mnemonic = self.spelling[5:].partition("{")[0].rstrip("< ")
        return attr.text[5:].startswith(mnemonic) if attr.text.startswith("#") else attr.text[0] != '"'

    def make(self, value: str) -> Attr:
        if value not in self._made:
            self._made[value] = Attr(self.spelling.format(value), value)
        return self._made[value]

    def short(self, attr: Attr) -> str:
        return f"<{attr.value}>" if self.spelling.startswith("#pto.") else str(attr.value)
