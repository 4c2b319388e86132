"""A cursor over tokens that reads types and attributes: the layer under the op parser."""

from __future__ import annotations

from ptokit.ir.attributes import UNIT, Attr, bare_or_quoted, unquote, wrap
from ptokit.ir.diagnostics import CompileError, Location, Source, error
from ptokit.ir.lexer import tokenize, without_comments
from ptokit.ir.type_parser import MAX_TYPE_TEXT, TypeParser
from ptokit.ir.types import I1, I64, SCALARS, FunctionType, ScalarType, Type, intern

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

MAX_NESTING = 128
_TOO_LONG = f"a type or attribute is longer than the limit of {MAX_TYPE_TEXT} characters"
_CLOSERS = {"<": ">", "(": ")", "[": "]", "{": "}"}
_FLOAT_CODES = {"f16": ">e", "f32": ">f", "f64": ">d", "bf16": ">f"}


class Reader:
    """A position in the tokens, from which types and attributes are read."""

    def __init__(self, source: Source, left_layout: str | None) -> None:
        self.source = source
        try:
            self.tokens = tokenize(source.text)
        except ValueError as problem:
            raise error(None, f"{source.name} {problem}") from None
        self.at = 0
        self.depth = 0
        self.type_parser = TypeParser(left_layout)
        self.known_types = self.type_parser.known
        self.attribute_aliases: dict[str, Attr] = {}
        if self.tokens[-4:-3] == ['"']:  # where the lexer stopped
            raise self.error("this string is not closed on its line", len(self.tokens) - 4)

    # Tokens

    def peek(self) -> str:
        return self.tokens[self.at]

    def take(self) -> str:
        token = self.tokens[self.at]
        if not token:
            raise self.error("unexpected end of the file")
        self.at += 1
        return token

    def accept(self, token: str) -> bool:
        found = self.tokens[self.at] == token
        self.at += found
        return found

    def expect(self, *tokens: str) -> None:
        for token in tokens:
            if not self.accept(token):
                raise self.unexpected(f"'{token}'")

    def items(self, opener: str) -> Iterator[None]:
        """Yield once for each item of a bracketed, comma-separated list, for the caller to read it."""
        self.expect(opener)
        self.descend()
        if not self.accept(_CLOSERS[opener]):
            yield
            while self.accept(","):
                yield
            self.expect(_CLOSERS[opener])
        self.depth -= 1

    def descend(self) -> None:
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise self.error(f"nesting is deeper than the limit of {MAX_NESTING}")

    def error(self, message: str, at: int | None = None) -> CompileError:
        return error(Location(self.source, self.at if at is None else at), message)

    def unexpected(self, wanted: str) -> CompileError:
        token = self.peek()
        return self.error(f"expected {wanted}, found {repr(token[:40]) if token else 'the end of the file'}")

    def bracketed(self, start: int) -> str:
        """Pass the brackets that open here, and return the source text from token `start` to their end."""
        opener, depth = self.peek(), 0
        while True:
            self._stop_if_too_long(start)
            token = self.take()
            depth += (token == opener) - (token == _CLOSERS[opener])
            if not depth:
                return without_comments(
                    self.source.text[self.source.offset(start) : self.source.offset(self.at - 1) + 1]
                )
            if depth > MAX_NESTING:
                raise self.error(f"nesting is deeper than the limit of {MAX_NESTING}")

    # Types

    def type(self) -> Type:
        start = self.at
        text = self.tokens[start]
        if found := self.known_types.get(text):
            self.at += 1
            return found
        if text == "(":
            return self.function_type()
        if text == "<":  # MLIR prints a pointer without its name where the op implies it
            text = "!pto.ptr" + self.bracketed(start)
        elif text[:1] != "!" and not text[:1].isalpha():
            raise self.unexpected("a type")
        elif self.take()[-1] != ">" and self.peek() == "<":
            text = self.bracketed(start)
        try:
            return self.type_parser.parse(self._bounded([text]))
        except ValueError as problem:
            raise self.error(str(problem), start) from None

    def type_list(self) -> list[Type]:
        """One type, or any number in parentheses."""
        return [self.type() for _ in self._bounded_items("(")] if self.peek() == "(" else [self.type()]

    def function_type(self) -> FunctionType:
        inputs = [self.type() for _ in self._bounded_items("(")]
        self.expect("->")
        results = self.type_list()
        if any(isinstance(type_, FunctionType) for type_ in inputs + results):
            raise self.error("a function type cannot hold another", self.at - 1)
        return intern(FunctionType(inputs, results))

    def _bounded(self, parts: list[str]) -> str:
        """The parts of one type or attribute, joined. Aliases of aliases could otherwise grow without end."""
        if sum(map(len, parts)) > MAX_TYPE_TEXT:
            raise self.error(_TOO_LONG, self.at - 1)
        return ", ".join(parts)

    def _bounded_items(self, opener: str) -> Iterator[None]:
        start = self.at
        for _ in self.items(opener):
            self._stop_if_too_long(start)
            yield

    def _stop_if_too_long(self, start: int) -> None:
        """By the count of tokens alone, so that a huge type or attribute is refused long before its end."""
        if self.at - start > MAX_TYPE_TEXT:
            raise self.error(_TOO_LONG, start)

    # Attributes

    def attribute(self) -> Attr:
        start, token = self.at, self.peek()
        first = token[:1]
        if first.isdigit() or token == "-":
            return self._number()
        if token == "[":
            elements = [self.attribute() for _ in self._bounded_items("[")]
            return Attr(f"[{self._bounded([e.text for e in elements])}]", [e.value for e in elements])
        if token == "{":
            entries = self.dictionary()
            self._bounded([attr.text for attr in entries.values()])
            return Attr(dictionary_text(entries), {key: attr.value for key, attr in entries.items()})
        if token == "<":
            text = self.bracketed(start)
            return Attr(text, text[1:-1].strip())
        if first == "!" or token == "(" or token in SCALARS:
            type_ = self.type()
            return Attr(type_.text, type_)
        if not (first.isalpha() or (first in '"@#' and len(token) > 1)):
            raise self.unexpected("an attribute")
        self.at += 1
        if first == '"':
            return Attr(token, unquote(token))
        if first == "@":
            return Attr(token, unquote(token[1:]) if token[1] == '"' else token[1:])
        if token in ("true", "false"):
            return Attr(token, token == "true", I1)
        if token == "array":
            return self._dense_array()
        return self._named(start, token)

    def _named(self, start: int, text: str) -> Attr:
        """A dialect's attribute, an alias, `dense<...> : type` and its like, or a bare keyword."""
        if text[-1] not in ">)" and (self.peek() == "<" or (text == "loc" and self.peek() == "(")):
            text = self.bracketed(start)
        if text[0] == "#" and "<" not in text and "." not in text:
            if text not in self.attribute_aliases:
                raise self.error(f"undefined attribute alias '{text}'", start)
            return self.attribute_aliases[text]
        if text.startswith("dense"):
            self.expect(":")
            type_ = self.type()
            return Attr(f"{text} : {type_}", text[6:-1], type_)
        body = text.partition("<")[2][:-1].strip()
        if text.startswith("#pto<"):  # the mnemonic is inside: #pto<cmp eq>, #pto<layout<nd>>
            body = " ".join(body.replace("<", " ").replace(">", " ").split()[1:])
        return UNIT if text == "unit" else Attr(text, body or text)

    def _dense_array(self) -> Attr:
        start = self.at
        self.expect("<")
        type_ = self.type()
        numbers: list[object] = []
        while self.accept("," if numbers else ":"):
            self._stop_if_too_long(start)
            numbers.append(self.attribute().value)
        self.expect(">")
        listed = ", ".join(map(str, numbers)).lower()
        return Attr(f"array<{type_}: {listed}>" if numbers else f"array<{type_}>", numbers)

    def _number(self) -> Attr:
        start = self.at
        sign = "-" if self.accept("-") else ""
        digits = self.tokens[self.at]
        if not (digits[:1].isdigit() and digits.isascii()) or len(digits) > 400:
            raise self.unexpected("a number")
        self.at += 1
        typed = self.peek() == ":" and self.tokens[self.at + 1] in self.known_types
        self.at += typed
        type_ = self.type() if typed else SCALARS["f64"] if "." in digits else I64
        if not isinstance(type_, ScalarType):
            raise self.error(f"a number cannot have the type {type_}", start)
        text = f"{sign}{digits} : {type_}" if typed else sign + digits
        if "." in digits:
            if not type_.is_float:
                raise self.error(f"{sign}{digits} is not an integer, which {type_} needs", start)
            return Attr(text, float(sign + digits), type_)
        number = int(sign + digits, 16 if digits.startswith("0x") else 10)
        if not -(1 << type_.bits - 1) <= number < 1 << type_.bits:
            raise self.error(f"{sign}{digits} does not fit in {type_}", start)
        if not type_.is_float:
            return Attr(text, wrap(number, type_), type_)
        if sign or not digits.startswith("0x") or type_.text not in _FLOAT_CODES:
            raise self.error(f"a constant of type {type_} needs a decimal point, as in 1.0", start)
        return Attr(text, _float_from_bits(number, type_), type_)

    def key(self) -> str:
        token = self.peek()
        if not (token[:1].isalpha() or token[:1] == "_" or (token[:1] == '"' and len(token) > 1)):
            raise self.unexpected("an attribute's name")
        self.at += 1
        return unquote(token) if token[0] == '"' else token

    def dictionary(self) -> dict[str, Attr]:
        return {self.key(): self.attribute() if self.accept("=") else UNIT for _ in self._bounded_items("{")}


def _float_from_bits(bits: int, type_: ScalarType) -> float:
    import struct

    padding = b"\0\0" if type_.text == "bf16" else b""
    return float(struct.unpack(_FLOAT_CODES[type_.text], bits.to_bytes(type_.bytes) + padding)[0])


def dictionary_text(entries: dict[str, Attr]) -> str:
    items = (bare_or_quoted(key) + ("" if attr is UNIT else f" = {attr.text}") for key, attr in entries.items())
    return f"{{{', '.join(items)}}}"
