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
    """A syntax that is given as format texts; see the top of this file."""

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
            mark, name = word[0], word[1:]
            if not name:
                elements.append((LITERAL, word))
            elif mark == "$" and name in operands:
                elements.append((OPERAND_LIST if operands[name].variadic else OPERAND, name))
            elif mark == "$":
                elements.append((ATTR, name))
            elif mark == "^":
                elements.append((OPERAND_TYPE if name in operands else RESULT_TYPE, name))
            elif word == "(?":
                elements.append((GROUP, self._compile(words)))
            elif word in ("attrs", "~attrs"):
                elements.append((ATTRS if word == "attrs" else QUIET_ATTRS, None))
            elif mark == "{":
                elements.append((NAMED_ATTRS, word[1:-1].split(",")))
            elif name[-1] == "(":
                elements += [(LITERAL, word[:-1]), (LITERAL, "(")]
            else:
                elements.append((LITERAL, word))
        return elements

    def parse(self, parser: Parser, op: Op) -> list[Type]:
        start = parser.at
        failures = []
        for elements in self.formats:
            written: dict[str, Type] = {}
            try:
                self._read(elements, parser, op, written)
            except CompileError as failure:
                # The exception itself would form a cycle that keeps every caller's frame, and so its arrays.
                failures.append((parser.at, failure.diagnostics))
                parser.at, op.operands, op.roles, op.attrs = start, [], [], {}
            else:
                results = self.signature.results
                if len(written) == len(results) <= 1:
                    return [*written.values()]
                return [t for name in results if (t := written.get(name) or results[name].fixed)]
        raise CompileError(*max(failures, key=lambda pair: pair[0])[1])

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

    def print(self, printer: Printer, op: Op) -> str | None:
        return printer.formatted(op, self.formats)
