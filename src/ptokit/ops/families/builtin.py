"""Modules and functions."""

from __future__ import annotations

from ptokit.ir.attributes import Attr, Enum, Spec, Str, bare_or_quoted
from ptokit.ir.nodes import Block
from ptokit.ir.syntax import Syntax
from ptokit.ir.types import FunctionType, ScalarType, intern, result_list
from ptokit.ops.declaration import Decl
from ptokit.ops.shared.rules import require
from ptokit.ops.structure import TAIL_HINT, enclosing_function, ends_on_stores, function_type, has_body, is_entry

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.ir.nodes import Op
    from ptokit.ir.parser import Parser
    from ptokit.ir.printer import Printer
    from ptokit.ir.types import Type
    from ptokit.target import Target

KERNEL_KIND = {"pto.kernel_kind": Enum("#pto.kernel_kind<{}>", "cube vector")}


def keyword_attributes(printer: Printer, op: Op, skip: tuple[str, ...] = ()) -> str:
    text = printer.attribute_dict(op, skip)
    return f" attributes {text}" if text else ""


class ModuleSyntax(Syntax):
    """The syntax of a module."""

    def parse(self, parser: Parser, op: Op) -> list[Type]:
        if parser.peek()[:1] == "@":
            op.set_attr("sym_name", parser.attribute().value)
        if parser.accept("attributes"):
            parser.attribute_dict(op)
        parser.region(op)
        return []

    def print(self, printer: Printer, op: Op) -> str:
        name = f" @{bare_or_quoted(op.attr('sym_name'))}" if "sym_name" in op.attrs else ""
        return f"{name}{keyword_attributes(printer, op, ('sym_name',))} {printer.region(op.blocks[0])}"


class FunctionSyntax(Syntax):
    """The syntax of `func.func`."""

    def parse(self, parser: Parser, op: Op) -> list[Type]:
        if parser.peek() in ("private", "public", "nested"):
            op.set_attr("sym_visibility", parser.take())
        if parser.peek()[:1] != "@":
            raise parser.unexpected("the function's @name")
        op.set_attr("sym_name", parser.attribute().value)
        named = parser.tokens[parser.at + 1][:1] == "%"
        arguments = [parser.argument() if named else ("", parser.type()) for _ in parser.items("(")]
        signature = intern(FunctionType([t for _, t in arguments], parser.type_list() if parser.accept("->") else []))
        op.attrs["function_type"] = Attr(signature.text, signature)
        if parser.accept("attributes"):
            parser.attribute_dict(op)
        if parser.peek() == "{" and (named or not arguments):
            parser.region(op, arguments)
        else:
            Block(op)
        return []

    def print(self, printer: Printer, op: Op) -> str:
        signature, body = function_type(op), op.blocks[0]
        visibility = f" {op.attr('sym_visibility')}" if "sym_visibility" in op.attrs else ""
        inputs = printer.arguments(body.arguments) if body.ops else ", ".join(t.text for t in signature.inputs)
        results = f" -> {result_list(signature.results)}" if signature.results else ""
        attributes = keyword_attributes(printer, op, ("sym_name", "sym_visibility", "function_type"))
        head = f"{visibility} @{bare_or_quoted(op.attr('sym_name'))}({inputs}){results}{attributes}"
        return f"{head} {printer.region(body)}" if body.ops else head


def _function_is_sound(op: Op, target: Target) -> str | None:
    name, signature, body = op.attr("sym_name"), op.attr("function_type"), op.blocks[0]
    if not isinstance(signature, FunctionType):
        return "expects 'function_type' to be a function type"
    if op.attr("sym_visibility") not in (None, "private", "public", "nested"):
        return "expects its visibility to be private, public or nested"
    if not (name.isascii() and name.isidentifier()):
        return f"expects a name that C++ can spell, not {name[:80]!r}"
    if ends_on_stores(op) is None:
        return f"expects {TAIL_HINT} to be barrier-all or mte3-to-s-event0"
    if is_entry(op) and signature.results:
        return "is an entry, so it cannot return a value"
    if len(signature.results) > 1:
        return "can return at most one value"
    if has_body(op) and tuple(argument.type for argument in body.arguments) != signature.inputs:
        return f"has arguments that do not match its type {signature}"
    if has_body(op) and body.ops[-1].name != "func.return":
        return "must end with a return"
    return None


def _return_matches(op: Op, target: Target) -> str | None:
    if op.parent is not enclosing_function(op):
        return "must be the last op of the function itself, not of a region inside it"
    given, wanted = [value.type for value in op.operands], list(function_type(enclosing_function(op)).results)
    return None if given == wanted else f"gives {result_list(given)}, but the function returns {result_list(wanted)}"


def _scalars_of_one_kind(op: Op) -> bool:
    source, result = op["source"].type, op.result.type
    return isinstance(source, ScalarType) and isinstance(result, ScalarType) and source.is_float == result.is_float


Decl(
    "builtin.module",
    attrs={"sym_name": Str(), **KERNEL_KIND},
    syntax=ModuleSyntax(),
    regions=1,
    flow="module",
)
Decl(
    "func.func",
    attrs={
        "sym_name": Str(required=True),
        "function_type": Spec(required=True),
        "sym_visibility": Str(),
        **KERNEL_KIND,
    },
    syntax=FunctionSyntax(),
    regions=1,
    rules=[_function_is_sound],
    flow="function",
)
Decl("func.return", "values:any*", syntax="attrs (? $values : ^values ?)", rules=[_return_matches], flow="exit")
Decl(
    "builtin.unrealized_conversion_cast",
    "source:any",
    "result:any",
    syntax="$source : ^source to ^result attrs",
    rules=[require(_scalars_of_one_kind, "can only convert between integer types, or between float types")],
    cpp="({T}) {source}",
    pure=True,
)
