"""Calls, and the sections that give one function a cube half and a vector half."""

from __future__ import annotations

from ptokit.ir.attributes import Symbol
from ptokit.ir.syntax import Syntax
from ptokit.ir.types import FunctionType
from ptokit.ops.declaration import Decl

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.emit.writer import Writer
    from ptokit.ir.nodes import Op
    from ptokit.ir.parser import Parser
    from ptokit.ir.printer import Printer
    from ptokit.ir.types import Type


class CallSyntax(Syntax):
    """The syntax of `func.call`."""

    def parse(self, parser: Parser, op: Op) -> list[Type]:
        parser.declared_attribute(op, "callee")
        for _ in parser.items("("):
            op.add("arguments", parser.operand())
        parser.attribute_dict(op)
        return parser.signature_of(op)

    def print(self, printer: Printer, op: Op) -> str:
        signature = FunctionType([v.type for v in op.operands], [v.type for v in op.results])
        call = f" {op.attrs['callee'].text}({printer.values(op.operands)}) {printer.attribute_dict(op, ('callee',))}"
        return f"{call.rstrip()} : {signature}"


class SectionSyntax(Syntax):
    """The syntax of a section of code for one kind of core."""

    def parse(self, parser: Parser, op: Op) -> list[Type]:
        parser.region(op)
        parser.attribute_dict(op)
        return []

    def print(self, printer: Printer, op: Op) -> str:
        return f" {printer.region(op.blocks[0])} {printer.attribute_dict(op)}".rstrip()


def _call(op: Op, writer: Writer) -> None:
    call = f"{op.attr('callee')}({', '.join(map(writer.name, op.operands))})"
    if op.results:
        writer.define(op.result, call)
    else:
        writer.line(call + ";")


def _section(op: Op, writer: Writer) -> None:
    writer.guarded(op, op.blocks[0].ops)


Decl(
    "func.call",
    "arguments:any*",
    "results:any*",
    attrs={"callee": Symbol(required=True)},
    syntax=CallSyntax(),
    cpp=_call,
    flow="call",
)
for _kind in "cube", "vector":
    Decl(f"pto.section.{_kind}", syntax=SectionSyntax(), regions=1, cpp=_section, core=_kind, flow="section")
