"""The rarer control flow: a loop that tests a condition, and a region that runs once."""

from __future__ import annotations

from ptokit.ir.nodes import Op
from ptokit.ir.syntax import Syntax
from ptokit.ir.types import FunctionType
from ptokit.ops.declaration import Decl
from ptokit.ops.families.scf import (
    arrow,
    block_fits,
    branches_fit,
    parse_assignments,
    parse_body,
    print_assignments,
    run_block,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.emit.writer import Writer
    from ptokit.ir.parser import Parser
    from ptokit.ir.printer import Printer
    from ptokit.ir.types import Type
    from ptokit.target import Target


class WhileSyntax(Syntax):
    """The syntax of `scf.while`."""

    def parse(self, parser: Parser, op: Op) -> list[Type]:
        carried = parse_assignments(parser, op) if parser.peek() == "(" else []
        results = parser.signature_of(op)
        parser.region(op, carried)
        parser.expect("do")
        parse_body(parser, op)
        if parser.accept("attributes"):
            parser.attribute_dict(op)
        return results

    def print(self, printer: Printer, op: Op) -> str:
        before, after = op.blocks
        signature = FunctionType([v.type for v in op.operands], [v.type for v in op.results])
        head = f" ({print_assignments(printer, before.arguments, op)})" if op.operands else ""
        tail = f" attributes {printer.attribute_dict(op)}" if op.attrs else ""
        return f"{head} : {signature} {printer.region(before)} do {printer.region(after, label=True)}{tail}"


class ScopeSyntax(Syntax):
    """The syntax of `scf.execute_region`."""

    def parse(self, parser: Parser, op: Op) -> list[Type]:
        results = parser.type_list() if parser.accept("->") else []
        parse_body(parser, op)
        parser.attribute_dict(op)
        return results

    def print(self, printer: Printer, op: Op) -> str:
        return f"{arrow(printer, op)} {printer.region(op.blocks[0])} {printer.attribute_dict(op)}".rstrip()


def _while_fits(op: Op, target: Target) -> str | None:
    before, after = op.blocks
    return block_fits(before, op.operands, op.results, "scf.condition") or block_fits(after, op.results, op.operands)


def _while(op: Op, writer: Writer) -> None:
    before, after = op.blocks
    for argument, initial in zip(before.arguments, op.operands):
        writer.define(argument, writer.name(initial))
    for result, argument in zip(op.results, after.arguments):
        writer.declare(result)
        writer.alias(argument, result)
    with writer.scope("while (true)"):
        run_block(writer, before, op.results)
        writer.line(f"if (!{writer.name(before.ops[-1]['condition'])}) break;")
        run_block(writer, after, before.arguments)


def _scope(op: Op, writer: Writer) -> None:
    for result in op.results:
        writer.declare(result)
    with writer.scope(""):
        run_block(writer, op.blocks[0], op.results)


Decl(
    "scf.condition",
    "condition:i1 values:any*",
    syntax="( $condition ) attrs (? $values : ^values ?)",
    flow="exit",
)
Decl(
    "scf.while",
    "inits:any*",
    "results:any*",
    syntax=WhileSyntax(),
    regions=2,
    rules=[_while_fits],
    cpp=_while,
    flow="while",
)
Decl(
    "scf.execute_region",
    "",
    "results:any*",
    syntax=ScopeSyntax(),
    regions=1,
    rules=[branches_fit],
    cpp=_scope,
    flow="scope",
)
