"""MLIR text to ops, in the custom and the generic form. What each op looks like comes from `lookup`."""

from __future__ import annotations

from ptokit.ir.attributes import UNIT, unquote
from ptokit.ir.diagnostics import Location, Source
from ptokit.ir.nodes import Block, Op, Value
from ptokit.ir.reader import Reader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from ptokit.ir.attributes import Attr
    from ptokit.ir.types import Type
    from ptokit.ops.declaration import Decl

SEGMENTS = "operandSegmentSizes"
MAX_LOCATION_TEXT = 4096


class Parser(Reader):
    """Reads a module from text.

    `lookup` gives an op's declaration, or raises LookupError with the reason that there is none.
    """

    def __init__(self, source: Source, lookup: Callable[[str], Decl], left_layout: str | None = None) -> None:
        super().__init__(source, left_layout)
        self.lookup = lookup
        self.scope: dict[str, Value] = {}
        self.aliased_locations: list[Location] = []

    def module(self) -> Op:
        """The whole text as one module, whether or not it says `module`."""
        module = Op(self.lookup("builtin.module"), Location(self.source, 0))
        top = Block(module)
        while token := self.peek():
            if token[0] in "!#" and self.tokens[self.at + 1] == "=":
                self.at += 2
                if token[0] == "!":
                    self.known_types[token] = self.type()
                else:
                    self.attribute_aliases[token] = self.attribute()
            else:
                top.append(self.op())
        if self.aliased_locations:
            self._resolve_locations()
        if len(top.ops) == 1 and top.ops[0].decl is module.decl:
            module = top.ops[0]
            module.parent = None
        return module

    def op(self) -> Op:
        names = self._result_names() if self.tokens[self.at][:1] == "%" else ()
        start = self.at
        token = self.tokens[start]
        generic = token[:1] == '"' and len(token) > 1
        if not (generic or token[:1].isalpha()):
            raise self.unexpected("an op")
        try:
            decl = self.lookup(unquote(token) if generic else token)
        except LookupError as problem:
            raise self.error(str(problem)) from None
        self.at += 1
        op = Op(decl, Location(self.source, start))
        types = self._generic(op) if generic else decl.syntax.parse(self, op)
        if types or names:
            self._define_results(op, names, types)
        if self.tokens[self.at][:3] == "loc":
            self.trailing_location(op.location)
        return op

    def _result_names(self) -> list[str]:
        name = self.tokens[self.at]
        if self.tokens[self.at + 1] == "=" and name != "%":  # nearly always
            self.at += 2
            return [name]
        names = []
        while True:
            name = self.value_name()
            if self.accept(":"):
                count = self.peek()
                if not (count.isascii() and count.isdigit()) or len(count) > 3:
                    raise self.unexpected("the number of results")
                self.at += 1
                names += [name, *(f"{name}#{i}" for i in range(1, int(count)))]
            else:
                names.append(name)
            if self.accept("="):
                return names
            self.expect(",")

    def _define_results(self, op: Op, names: Sequence[str], types: list[Type]) -> None:
        if names and len(names) != len(types):
            raise op.error(f"has {len(types)} results, but {len(names)} names are given")
        op.results = [Value(type_, "", op) for type_ in types]
        for name, value in zip(names, op.results):
            self._define(name, value, op.location.token)
        if op.decl.is_constant and "value" in op.attrs:
            op.results[0].const = op.attrs["value"].value

    def _define(self, name: str, value: Value, at: int) -> None:
        if name in self.scope:
            raise self.error(f"{name} is already defined", at)
        value.name = name[1:]
        self.scope[name] = value

    # Pieces for the ops' syntaxes

    def value_name(self) -> str:
        if self.peek()[:1] != "%" or len(self.peek()) < 2:
            raise self.unexpected("a name such as %x")
        return self.take()

    def find(self, name: str) -> Value | None:
        return self.scope.get(name) or self.scope.get(name.removesuffix("#0"))

    def operand(self) -> Value:
        token = self.tokens[self.at]
        value = self.scope.get(token) or self.find(token)
        if value is None:
            raise self.error(f"{token} is not defined") if token[:1] == "%" else self.unexpected("a value")
        self.at += 1
        return value

    def operand_list(self) -> list[Value]:
        if self.tokens[self.at][:1] != "%":
            return []
        values = [self.operand()]
        while self.tokens[self.at] == "," and self.tokens[self.at + 1][:1] == "%":
            self.at += 1
            values.append(self.operand())
        return values

    def type_of(self, value: Value) -> None:
        """Read a type, which must be the one that `value` was defined with."""
        start = self.at
        if self.known_types.get(self.tokens[start]) is value.type:
            self.at += 1
        else:
            self.check_type(value, self.type(), start)

    def types_of(self, values: Sequence[Value]) -> None:
        for i, value in enumerate(values):
            if i:
                self.expect(",")
            self.type_of(value)

    def check_type(self, value: Value, written: Type, at: int) -> None:
        if written is not value.type:
            raise self.error(f"{value} has the type {value.type}, but is used as {written}", at)

    def signature_of(self, op: Op) -> list[Type]:
        """Read `: (operand types) -> result types`, and return the latter."""
        self.expect(":")
        start = self.at
        function = self.function_type()
        if len(function.inputs) != len(op.operands):
            raise self.error(f"{len(op.operands)} operands are given {len(function.inputs)} types", start)
        for value, written in zip(op.operands, function.inputs):
            self.check_type(value, written, start)
        return list(function.results)

    def attribute_dict(self, op: Op) -> None:
        """Read `{...}` into the op, if it is there."""
        if self.tokens[self.at] == "{":
            for _ in self.items("{"):
                name = self.key()
                name = op.decl.attr_spellings.get(name, name)
                start = self.at
                self._set_attribute(op, name, self.attribute() if self.accept("=") else UNIT, start)

    def declared_attribute(self, op: Op, name: str) -> None:
        start = self.at
        self._set_attribute(op, name, self.attribute(), start)

    def _set_attribute(self, op: Op, name: str, attr: Attr, at: int) -> None:
        spec = op.decl.attrs.get(name)
        if spec and not spec.accepts(attr):
            raise self.error(f"'{op.name}' expects '{name}' to be {spec.expected}, not {attr.text[:80]}", at)
        op.attrs[name] = spec.read(attr) if spec else attr

    def argument(self) -> tuple[str, Type]:
        """`%name: type`. An argument's own attributes and location carry no meaning here."""
        name = self.value_name()
        self.expect(":")
        type_ = self.type()
        if self.peek() == "{":
            self.dictionary()
        self.trailing_location(None)
        return name, type_

    def region(self, owner: Op, arguments: Sequence[tuple[str, Type]] = ()) -> Block:
        block, start, outer = Block(owner), self.at, len(self.scope)
        self.expect("{")
        self.descend()
        if self.peek()[:1] == "^":
            self.at += 1
            if self.peek() == "(":
                arguments = [self.argument() for _ in self.items("(")]
            self.expect(":")
        for name, type_ in arguments:
            self._define(name, block.add_argument(type_), start)
        while (token := self.tokens[self.at]) != "}":
            if token[:1] == "^":
                raise self.error("a region with several blocks (cf branches) is not supported; use scf")
            block.append(self.op())
        self.at += 1
        self.depth -= 1
        while len(self.scope) > outer:
            self.scope.popitem()
        return block

    def trailing_location(self, location: Location | None) -> None:
        start, token = self.at, self.peek()
        if token == "loc" and self.tokens[start + 1] == "(":
            self.at += 1
            token = self.bracketed(start)
        elif token.startswith("loc("):
            self.at += 1
        else:
            return
        if location:
            location.attribute = token
            if "#" in token:
                self.aliased_locations.append(location)

    def _resolve_locations(self) -> None:
        """Write out `loc(#alias)`, whose definitions come last in a file."""
        import re

        resolved: dict[str, str] = {}

        def inline(text: str) -> str:
            text = re.sub(r'"(?:[^"\\]|\\.)*"|#[\w.$]+', lambda m: resolved.get(m[0], _unknown(m[0])), text)
            return text if len(text) <= MAX_LOCATION_TEXT else "loc(unknown)"

        for alias, attr in self.attribute_aliases.items():
            if attr.text.startswith("loc("):
                resolved[alias] = inline(attr.text)[4:-1]
        for location in self.aliased_locations:
            location.attribute = inline(location.attribute or "")

    # The generic form

    def _generic(self, op: Op) -> list[Type]:
        op.operands = [self.operand() for _ in self.items("(")]
        if self.accept("<"):
            self.attribute_dict(op)
            self.expect(">")
        if self.accept("("):
            self.region(op)
            while self.accept(","):
                self.region(op)
            self.expect(")")
        self.attribute_dict(op)
        results = self.signature_of(op)
        segments = op.attrs.pop(SEGMENTS, None) or op.attrs.pop("operand_segment_sizes", None)
        op.assign_roles(segments.value if segments else None)
        return results


def _unknown(word: str) -> str:
    return "unknown" if word[0] == "#" else word
