"""Structured control flow. In memory every block ends with its terminator, written in the text or not."""

from __future__ import annotations

from ptokit.ir.nodes import Block, Op
from ptokit.ir.syntax import Syntax
from ptokit.ir.types import INDEX, result_list
from ptokit.ops.declaration import Decl
from ptokit.ops.shared.rules import require, same_type

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from ptokit.emit.writer import Writer
    from ptokit.ir.nodes import Value
    from ptokit.ir.parser import Parser
    from ptokit.ir.printer import Printer
    from ptokit.ir.types import Type
    from ptokit.target import Target

YIELD = "scf.yield"


def parse_body(parser: Parser, op: Op, arguments: Sequence[tuple[str, Type]] = ()) -> None:
    block = parser.region(op, arguments)
    if not block.ops or block.ops[-1].decl.flow != "exit":
        block.append(Op(parser.lookup(YIELD), op.location))


def _print_body(printer: Printer, block: Block) -> str:
    last = block.ops[-1]
    return printer.region(block, ops=block.ops if last.operands or last.attrs else block.ops[:-1])


def parse_assignments(parser: Parser, op: Op) -> list[tuple[str, Type]]:
    """`(%a = %x, %b = %y)`"""
    names = []
    for _ in parser.items("("):
        names.append(parser.value_name())
        parser.expect("=")
        op.add("inits", parser.operand())
    return [(name, value.type) for name, value in zip(names, op.all("inits"))]


def print_assignments(printer: Printer, arguments: Sequence[Value], op: Op) -> str:
    return ", ".join(f"{printer.value(a)} = {printer.value(v)}" for a, v in zip(arguments, op.all("inits")))


def arrow(printer: Printer, op: Op) -> str:
    return f" -> ({printer.types(op.results)})" if op.results else ""


class ForSyntax(Syntax):
    """The syntax of `scf.for`."""

    def parse(self, parser: Parser, op: Op) -> list[Type]:
        name = parser.value_name()
        for keyword, role in ("=", "lower"), ("to", "upper"), ("step", "step"):
            parser.expect(keyword)
            op.add(role, parser.operand())
        carried = parse_assignments(parser, op) if parser.accept("iter_args") else []
        results = parser.type_list() if parser.accept("->") else []
        parse_body(parser, op, [(name, parser.type() if parser.accept(":") else INDEX), *carried])
        parser.attribute_dict(op)
        return results

    def print(self, printer: Printer, op: Op) -> str:
        index, *carried = op.blocks[0].arguments
        lower, upper, step = (printer.value(op[role]) for role in ("lower", "upper", "step"))
        head = f" {printer.value(index)} = {lower} to {upper} step {step}"
        if carried:
            head += f" iter_args({print_assignments(printer, carried, op)}){arrow(printer, op)}"
        if index.type is not INDEX:
            head += f" : {index.type}"
        return f"{head} {_print_body(printer, op.blocks[0])} {printer.attribute_dict(op)}".rstrip()


class IfSyntax(Syntax):
    """The syntax of `scf.if`."""

    def parse(self, parser: Parser, op: Op) -> list[Type]:
        op.add("condition", parser.operand())
        results = parser.type_list() if parser.accept("->") else []
        parse_body(parser, op)
        if parser.accept("else"):
            parse_body(parser, op)
        else:
            Block(op)
        parser.attribute_dict(op)
        return results

    def print(self, printer: Printer, op: Op) -> str:
        then, otherwise = op.blocks
        text = f" {printer.value(op['condition'])}{arrow(printer, op)} {_print_body(printer, then)}"
        if otherwise.ops:
            text += f" else {_print_body(printer, otherwise)}"
        return f"{text} {printer.attribute_dict(op)}".rstrip()


# Rules


def _types(values: Sequence[Value]) -> list[Type]:
    return [value.type for value in values]


def block_fits(block: Block, takes: Sequence[Value], gives: Sequence[Value], ends_with: str = YIELD) -> str | None:
    if not block.ops or block.ops[-1].name != ends_with:
        return f"expects its region to end with {ends_with}"
    for what, found, wanted in (
        ("take", block.arguments, takes),
        ("yield", block.ops[-1].all("values"), gives),
    ):
        if _types(found) != _types(wanted):
            return f"expects its region to {what} {result_list(_types(wanted))}, not {result_list(_types(found))}"
    return None


def _for_fits(op: Op, target: Target) -> str | None:
    if _types(op.all("inits")) != _types(op.results):
        return "expects one result for each of its iter_args, of the same type"
    return block_fits(op.blocks[0], [op["lower"], *op.results], op.results)


def branches_fit(op: Op, target: Target) -> str | None:
    blocks = op.blocks if op.results or op.blocks[-1].ops else op.blocks[:1]
    return next(filter(None, (block_fits(block, [], op.results) for block in blocks)), None)


# C++


def run_block(writer: Writer, block: Block, outputs: Sequence[Value]) -> None:
    writer.ops(block.ops[:-1])
    writer.assign(outputs, block.ops[-1].all("values"))


def _for(op: Op, writer: Writer) -> None:
    index, *carried = op.blocks[0].arguments
    for result, argument, initial in zip(op.results, carried, op.all("inits")):
        writer.define(result, writer.name(initial))
        writer.alias(argument, result)
    i = writer.name(index)
    lower, upper, step = (writer.name(op[role]) for role in ("lower", "upper", "step"))
    with writer.scope(f"for ({writer.type(index)} {i} = {lower}; {i} < {upper}; {i} += {step})"):
        run_block(writer, op.blocks[0], op.results)


def _if(op: Op, writer: Writer) -> None:
    for result in op.results:
        writer.declare(result)
    then, otherwise = op.blocks
    with writer.scope(f"if ({writer.name(op['condition'])})"):
        run_block(writer, then, op.results)
    if len(otherwise.ops) > 1 or op.results:
        with writer.scope("else"):
            run_block(writer, otherwise, op.results)


Decl(YIELD, "values:any*", syntax="attrs (? $values : ^values ?)", flow="exit")
Decl(
    "scf.for",
    "lower:index|signless upper:index|signless step:index|signless inits:any*",
    "results:any*",
    syntax=ForSyntax(),
    regions=1,
    rules=[
        same_type("lower upper step"),
        _for_fits,
        require(lambda op: op["step"].const is None or op["step"].const > 0, "expects a positive step"),
    ],
    cpp=_for,
    flow="for",
)
Decl(
    "scf.if",
    "condition:i1",
    "results:any*",
    syntax=IfSyntax(),
    regions=2,
    rules=[branches_fit],
    cpp=_if,
    flow="if",
)
