"""Ops to MLIR text, in the custom or the generic form."""

from __future__ import annotations

from ptokit.ir.attributes import Attr
from ptokit.ir.parser import SEGMENTS
from ptokit.ir.reader import dictionary_text
from ptokit.ir.types import FunctionType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Container, Sequence

    from ptokit.ir.nodes import Block, Op, Value


def print_module(module: Op, generic: bool = False) -> str:
    return Printer(generic).op(module) + "\n"


class Printer:
    """Values keep their source names where those are unique within the function."""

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

    def _generic(self, op: Op) -> str:
        groups = [op.all(role) for role in op.decl.operands]
        operands = [value for group in groups for value in group]
        declared = {name: attr for name, attr in op.attrs.items() if name in op.decl.attrs}
        others = {name: attr for name, attr in op.attrs.items() if name not in declared}
        if op.decl.segmented:
            declared[SEGMENTS] = Attr(f"array<i32: {', '.join(str(len(group)) for group in groups)}>", None)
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
