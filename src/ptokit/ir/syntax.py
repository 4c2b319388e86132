"""Custom op syntax, declared as a format that drives both the parser and the printer.

A format is words separated by spaces:

    $name        an operand, a list of operands, or an attribute's value
    ^name        the type of an operand or result (the types of a list)
    attrs        a dictionary of the attributes that are not written elsewhere
    ~attrs       the same, accepted here but never printed here
    {a,b}        a dictionary of these attributes, in this order and without their types
    (? ... ?)    an optional group
    ins(  ,  :   anything else stands for itself

An op with several formats is read by the first that fits, and printed by the first that says it all.
"""

from __future__ import annotations

from ptokit.ir.diagnostics import CompileError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ptokit.ir.nodes import Op
    from ptokit.ir.parser import Parser
    from ptokit.ir.printer import Printer
    from ptokit.ir.signature import Signature
    from ptokit.ir.types import Type

    Element = tuple[int, Any]

LITERAL, OPERAND, OPERAND_TYPE, ATTRS, GROUP, RESULT_TYPE, OPERAND_LIST, ATTR, QUIET_ATTRS, NAMED_ATTRS = range(10)


class Syntax:
    """How an op is written after its name. Subclass it, or `Format`, for what a format cannot say."""

    def bind(self, signature: Signature) -> None:
        """Called once, before the first use."""

    def parse(self, parser: Parser, op: Op) -> list[Type]:
        """Fill in `op` and return the types of its results."""
        raise NotImplementedError

    def print(self, printer: Printer, op: Op) -> str | None:
        """The text after the op's name, or None if only the generic form can say it."""
        raise NotImplementedError


class Format(Syntax):
    def __init__(self, *texts: str) -> None:
        self.texts = texts

    def bind(self, signature: Signature) -> None:
        self.signature = signature
        self.formats = [self._compile(text.split()[::-1]) for text in self.texts]

    def _compile(self, words: list[str]) -> list[Element]:
        """Consume `words`, which are in reverse order, up to the end of the current group."""
        operands = self.signature.operands
        elements: list[Element] = []
        while words and (word := words.pop()) != "?)":
            name = word[1:]
            if word == "(?":
                elements.append((GROUP, self._compile(words)))
            elif word in ("attrs", "~attrs"):
                elements.append((ATTRS if word == "attrs" else QUIET_ATTRS, None))
            elif word[0] == "$" and name in operands:
                elements.append((OPERAND_LIST if operands[name].variadic else OPERAND, name))
            elif word[0] == "$":
                elements.append((ATTR, name))
            elif word[0] == "^":
                elements.append((OPERAND_TYPE if name in operands else RESULT_TYPE, name))
            elif word[0] == "{" and name:
                elements.append((NAMED_ATTRS, word[1:-1].split(",")))
            elif name.endswith("("):
                elements += [(LITERAL, word[:-1]), (LITERAL, "(")]
            else:
                elements.append((LITERAL, word))
        return elements

    # Reading

    def parse(self, parser: Parser, op: Op) -> list[Type]:
        start = parser.at
        failures = []
        for elements in self.formats:
            written: dict[str, Type] = {}
            try:
                self._read(elements, parser, op, written)
            except CompileError as failure:
                failures.append((parser.at, failure))
                parser.at, op.operands, op.roles, op.attrs = start, [], [], {}
            else:
                results = self.signature.results
                return [t for name in results if (t := written.get(name) or results[name].fixed)]
        raise max(failures, key=lambda pair: pair[0])[1]

    def _read(self, elements: list[Element], parser: Parser, op: Op, results: dict[str, Type]) -> None:
        tokens = parser.tokens
        for kind, item in elements:
            if kind == LITERAL:
                if tokens[parser.at] != item:
                    raise parser.unexpected(f"'{item}'")
                parser.at += 1
            elif kind == OPERAND:
                op.operands.append(parser.operand())
                op.roles.append(item)
            elif kind == OPERAND_TYPE:
                if op.roles.count(item) == 1:
                    parser.type_of(op.operands[op.roles.index(item)])
                else:
                    parser.types_of(op.all(item))
            elif kind == GROUP:
                if self._starts(item, parser, op):
                    self._read(item, parser, op, results)
            elif kind == RESULT_TYPE:
                results[item] = parser.type()
            elif kind == OPERAND_LIST:
                for value in parser.operand_list():
                    op.add(item, value)
            elif kind == ATTR:
                parser.declared_attribute(op, item)
            elif tokens[parser.at] == "{":
                parser.attribute_dict(op)

    def _starts(self, group: list[Element], parser: Parser, op: Op) -> bool:
        """Whether the optional group is there, judged by its words up to the first that is not a literal."""
        at = parser.at
        for kind, item in group:
            token = parser.tokens[at]
            if kind == LITERAL:
                if token != item:
                    return False
                if item[0].isalpha():
                    return True
                at += 1
            elif kind == OPERAND_TYPE:
                return item in op.roles
            elif kind in (OPERAND, OPERAND_LIST):
                value = parser.find(token)
                if value is None:
                    return token[:1] == "%" and at > parser.at
                bracketed = at > parser.at and group[0][1] != ","
                return bracketed or self.signature.operands[item].accepts(value.type)
            else:
                return kind != ATTR or token[:1] != "%"
        return True

    # Writing

    def print(self, printer: Printer, op: Op) -> str | None:
        for elements in self.formats:
            said: set[str] = set()
            words: list[str | None] = []
            if self._write(elements, printer, op, said, words) and said.issuperset(op.roles):
                rest = printer.attribute_dict(op, skip=said.difference(op.roles))
                if None in words or not rest:
                    return _join([rest if word is None else word for word in words])
        return None

    def _write(
        self, elements: list[Element], printer: Printer, op: Op, said: set[str], words: list[str | None]
    ) -> bool:
        """Append to `words`, with None for the place of the other attributes; false if something is absent."""
        for kind, item in elements:
            if kind == LITERAL:
                words.append(item)
            elif kind in (OPERAND, OPERAND_LIST):
                if kind == OPERAND and item not in op.roles:
                    return False
                said.add(item)
                words.append(printer.values(op.all(item)))
            elif kind == OPERAND_TYPE:
                words.append(printer.types(op.all(item)))
            elif kind == RESULT_TYPE:
                words.append(op[item].type.text)
            elif kind == ATTR:
                spec = self.signature.attrs[item]
                if op.attr(item) is None:
                    return False
                said.add(item)
                words.append(spec.short(op.attrs.get(item) or spec.make(spec.default)))
            elif kind == NAMED_ATTRS:
                said.update(item)
                words.append(printer.named_attributes(op, item))
            elif kind == ATTRS:
                words.append(None)
            elif kind == GROUP and _is_present(item, op) and not self._write(item, printer, op, said, words):
                return False
        return True


def _is_present(group: list[Element], op: Op) -> bool:
    return any(
        _is_present(item, op) if kind == GROUP else item in op.attrs if kind == ATTR else op.get(item)
        for kind, item in group
        if kind in (GROUP, ATTR, OPERAND, OPERAND_LIST, OPERAND_TYPE, RESULT_TYPE)
    )


def _join(words: list[str]) -> str:
    text, previous = "", ""
    for word in filter(None, words):
        after_name = word in "([" and previous not in ("=", ",", ":", "sizes", "valid") and previous[-1:] != "}"
        text += word if word in ",)]" or previous in ("(", "[") or after_name else " " + word
        previous = word
    return text
