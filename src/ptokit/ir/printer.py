"""Ops to MLIR text, in the custom or the generic form."""

from __future__ import annotations

from ptokit.ir.attributes import Attr
from ptokit.ir.parser import SEGMENTS
from ptokit.ir.reader import dictionary_text
from ptokit.ir.syntax import ATTR, ATTRS, GROUP, LITERAL, NAMED_ATTRS, OPERAND, OPERAND_LIST, OPERAND_TYPE, RESULT_TYPE
from ptokit.ir.types import FunctionType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Container, Sequence

    from ptokit.ir.nodes import Block, Op, Value
    from ptokit.ir.syntax import Element


def print_module(module: Op, generic: bool = False) -> str:
    return Printer(generic).op(module) + "\n"


class Printer:
    """Writes a module as text. Values keep their source names where those are unique within the function."""

    def __init__(self, generic: bool) -> None:
        self.generic = generic
        self.indent = ""
        self.names: dict[Value, str] = {}
        self.taken: dict[str, int] = {}  # a name, and the last suffix tried for it

    def op(self, op: Op) -> str:
        if op.decl.isolated:
            self.taken = {}
        results = f"{self.values(op.results)} = " if op.results else ""
        custom = None if self.generic else op.decl.syntax.print(self, op)
        text = self._generic(op) if custom is None else op.decl.short_name + custom
        location = f" {op.location.attribute}" if op.location.attribute else ""
        return results + text + location

    def value(self, value: Value) -> str:
        if value not in self.names:
            name = stem = value.name.replace("#", "_")
            if not stem or stem[0].isdigit():
                name = stem = "v" + stem
            while name in self.taken:
                self.taken[stem] += 1
                name = f"{stem}_{self.taken[stem]}"
            self.taken[name] = 0
            self.names[value] = "%" + name
        return self.names[value]

    def values(self, values: Sequence[Value]) -> str:
        return ", ".join([self.value(value) for value in values])

    def types(self, values: Sequence[Value]) -> str:
        return ", ".join([value.type.text for value in values])

    def arguments(self, values: Sequence[Value]) -> str:
        return ", ".join(f"{self.value(value)}: {value.type}" for value in values)

    def attribute_dict(self, op: Op, skip: Container[str] = ()) -> str:
        """The attributes not in `skip`, under their custom spellings; nothing if there are none."""
        entries = {_spelled(op, name): attr for name, attr in op.attrs.items() if name not in skip}
        return dictionary_text(entries) if entries else ""

    def named_attributes(self, op: Op, names: list[str]) -> str:
        items = []
        for name in filter(op.attrs.__contains__, names):
            attr = op.attrs[name]
            items.append(f"{_spelled(op, name)} = {attr.value if type(attr.value) is int else attr.text}")
        return f"{{{', '.join(items)}}}"

    def region(self, block: Block, label: bool = False, ops: Sequence[Op] | None = None) -> str:
        """`label` writes the block's arguments; `ops` stands in for its ops, to leave a terminator out."""
        outer = self.indent
        lines = ["{"]
        if label and block.arguments:
            lines.append(f"{outer}^bb0({self.arguments(block.arguments)}):")
        self.indent += "  "
        for op in block.ops if ops is None else ops:
            lines.append(self.indent + self.op(op))
        self.indent = outer
        return "\n".join([*lines, outer + "}"])

    def formatted(self, op: Op, formats: list[list[Element]]) -> str | None:
        for elements in formats:
            said: set[str] = set()
            words: list[str | None] = []
            if self._write(elements, op, said, words) and said.issuperset(op.roles):
                rest = self.attribute_dict(op, skip=said.difference(op.roles))
                if None in words or not rest:
                    return _join([rest if word is None else word for word in words])
        return None

    def _write(self, elements: list[Element], op: Op, said: set[str], words: list[str | None]) -> bool:
        """Append to `words`, with None for the place of the other attributes; false if something is absent."""
        for kind, item in elements:
            if kind == LITERAL:
                words.append(item)
            elif kind in (OPERAND, OPERAND_LIST):
                if kind == OPERAND and item not in op.roles:
                    return False
                said.add(item)
                words.append(self.values(op.all(item)))
            elif kind == OPERAND_TYPE:
                words.append(self.types(op.all(item)))
            elif kind == RESULT_TYPE:
                words.append(op[item].type.text)
            elif kind == ATTR:
                spec = op.decl.attrs[item]
                if op.attr(item) is None:
                    return False
                said.add(item)
                words.append(spec.short(op.attrs.get(item) or spec.make(spec.default)))
            elif kind == NAMED_ATTRS:
                said.update(item)
                words.append(self.named_attributes(op, item))
            elif kind == ATTRS:
                words.append(None)
            elif kind == GROUP and _is_present(item, op) and not self._write(item, op, said, words):
                return False
        return True

    def _generic(self, op: Op) -> str:
        groups = [op.all(role) for role in op.decl.operands]
        operands = [value for group in groups for value in group]
        declared = {name: attr for name, attr in op.attrs.items() if name in op.decl.attrs}
        others = {name: attr for name, attr in op.attrs.items() if name not in declared}
        if op.decl.segmented:
            sizes = op.decl.stated_sizes([len(group) for group in groups])
            declared[SEGMENTS] = Attr(f"array<i32: {', '.join(map(str, sizes))}>", None)
        words = [f'"{op.name}"({self.values(operands)})']
        if declared:
            words.append(f"<{dictionary_text(declared)}>")
        if op.blocks:
            regions = []
            for block in op.blocks:
                regions.append(self.region(block, label=True))
            words.append(f"({', '.join(regions)})")
        if others:
            words.append(dictionary_text(others))
        signature = FunctionType([v.type for v in operands], [v.type for v in op.results])
        return " ".join([*words, ":", signature.text])


def _spelled(op: Op, name: str) -> str:
    spec = op.decl.attrs.get(name)
    return (spec and spec.spelled) or name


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
