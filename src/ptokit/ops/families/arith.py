"""Scalar integer arithmetic. A row's Python function both folds constants and runs on the board."""

from __future__ import annotations

from ptokit.ir.attributes import Attr, Spec, wrap
from ptokit.ir.syntax import Syntax
from ptokit.ir.types import I1, INDEX, ScalarType, ShapedType
from ptokit.ops.declaration import Decl
from ptokit.ops.shared.rules import element, require, same_type

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ptokit.emit.writer import Writer
    from ptokit.ir.nodes import Op
    from ptokit.ir.parser import Parser
    from ptokit.ir.printer import Printer
    from ptokit.ir.types import Type
    from ptokit.ops.declaration import Algebra, Rule

INTEGER = "index|int"


class ConstantSyntax(Syntax):
    """The syntax of `arith.constant`."""

    def parse(self, parser: Parser, op: Op) -> list[Type]:
        parser.attribute_dict(op)
        start = parser.at
        value = op.attrs["value"] = parser.attribute()
        if value.type is None:
            raise parser.error("expected a number and its type, as in 1 : index", start)
        return [value.type]

    def print(self, printer: Printer, op: Op) -> str:
        return " ".join(filter(None, [" ", printer.attribute_dict(op, ("value",)), op.attrs["value"].text]))[1:]


class Predicate(Spec):
    """A comparison's name. The generic form holds its position among `names`."""

    def __init__(self, names: list[str]) -> None:
        super().__init__(required=True)
        self.names = names
        self.expected = f"one of {', '.join(names)}"

    def accepts(self, attr: Attr) -> bool:
        return attr.text.strip('"') in self.names or (type(attr.value) is int and 0 <= attr.value < len(self.names))

    def read(self, attr: Attr) -> Attr:
        return self.make(self.names[attr.value] if type(attr.value) is int else attr.text.strip('"'))

    def make(self, value: str) -> Attr:
        return Attr(f"{self.names.index(value)} : i64", value)

    def short(self, attr: Attr) -> str:
        return str(attr.value)


class OptimisationFlags(Spec):
    """An attribute that permits optimisations, `overflow<nsw>` or `fastmath<...>`. It is kept but never used."""

    def __init__(self, mnemonic: str) -> None:
        super().__init__()
        self.mnemonic = mnemonic

    def make(self, value: str) -> Attr:
        return Attr(f"#arith.{self.mnemonic}<{value}>", value)

    def short(self, attr: Attr) -> str:
        return f"<{attr.value}>"


def _constant_fits(op: Op) -> bool:
    value, type_ = op.attrs["value"], op.result.type
    return value.type is type_ and isinstance(type_, ScalarType) != isinstance(value.value, str)


def _constant(op: Op, writer: Writer) -> None:
    type_, value = op.result.type, op.attr("value")
    if isinstance(type_, ShapedType):
        lanes = [str(int(item) & 0xFFFF) for item in value.strip("[]").split(",")]
        writer.define(op.result, f"{writer.type(op.result)}{{{', '.join(lanes * (4 // len(lanes)))}}}")
    else:
        writer.define(op.result, writer.literal(value, element(op.result)), const=True)


def _four_counts(op: Op) -> bool:
    """The only vector that the dialect uses is the four counts of a merge sort."""
    if not isinstance(op.result.type, ShapedType):
        return True
    items = [item.strip().removeprefix("-") for item in op.attr("value").strip("[]").split(",")]
    numbers = all(item.isascii() and item.isdigit() and len(item) < 6 for item in items)
    return op.result.type.text == "vector<4xi16>" and len(items) in (1, 4) and numbers


Decl(
    "arith.constant",
    "",
    "result:index|scalar|vector",
    attrs={"value": Spec(required=True)},
    syntax=ConstantSyntax(),
    rules=[
        require(_constant_fits, "expects a value of its result's type"),
        require(_four_counts, "supports only one kind of vector: four integers in a vector<4xi16>"),
    ],
    cpp=_constant,
    pure=True,
    algebra="constant",
)


def _truncated(a: int, b: int) -> int:
    return a // b if (a < 0) == (b < 0) else -(-a // b)


class UndefinedResult(ArithmeticError):
    """Operands for which an integer op's C++ has no defined result. `problem` is worded to follow the op's name."""

    def __init__(self, problem: str, fix: str) -> None:
        self.problem, self.fix = problem, fix


def _shift_is_defined(a: int, b: int, bits: int) -> None:
    if not 0 <= b < bits:
        raise UndefinedResult(f"shifts {bits} bits by {b}", f"keep the count between 0 and {bits - 1}")


def _quotient_is_defined(a: int, b: int, bits: int) -> None:
    if b == -1 and a == -1 << bits - 1:
        raise UndefinedResult(f"divides the least {bits}-bit integer by -1", "divide in a wider type")


def _guarded(
    fold: Callable[[Op], Callable[..., int]], guard: Callable[[int, int, int], None] | None
) -> Callable[[Op], Callable[..., int]]:
    if guard is None:
        return fold

    def guarded_fold(op: Op) -> Callable[..., int]:
        function, bits = fold(op), element(op.result).bits

        def run(a: int, b: int) -> int:
            guard(a, b, bits)
            return function(a, b)

        return run

    return guarded_fold


def _on_bits(function: Callable[[int, int], int], unsigned: bool) -> Callable[[Op], Callable[..., int]]:
    """`function` as an op on integers of the op's width."""

    def fold(op: Op) -> Callable[..., int]:
        source, result = element(op["lhs"]), element(op.result)
        mask, half = (1 << source.bits) - 1, 1 << source.bits - 1
        if unsigned:
            return lambda a, b: wrap(function(a & mask, b & mask), result)
        if source.kind == "unsigned" or result is I1:
            return lambda a, b: wrap(function((a + half & mask) - half, (b + half & mask) - half), result)
        return lambda a, b: (function(a, b) + half & mask) - half

    return fold


# In C++, {T} is the result's type, and {S} and {U} are the first operand's as signed and as unsigned.
_WRAPPING = "({T}) (({U}) {lhs} %s ({U}) {rhs})"
_SIGNED = "({T}) (({S}) {lhs} %s ({S}) {rhs})"
_ROUNDED = "{lhs} / {rhs} %s ({lhs} %% {rhs} != 0 && ({lhs} < 0) %s ({rhs} < 0))"
_BINARY: list[tuple[str, Callable[[int, int], int], bool, str, Algebra]] = [
    ("addi", lambda a, b: a + b, False, _WRAPPING % "+", "add"),
    ("subi", lambda a, b: a - b, False, _WRAPPING % "-", "sub"),
    ("muli", lambda a, b: a * b, False, _WRAPPING % "*", "mul"),
    ("divsi", _truncated, False, _SIGNED % "/", "div"),
    ("divui", lambda a, b: a // b, True, _WRAPPING % "/", "udiv"),
    ("remsi", lambda a, b: a - b * _truncated(a, b), False, _SIGNED % "%", "rem"),
    ("remui", lambda a, b: a % b, True, _WRAPPING % "%", "urem"),
    ("floordivsi", lambda a, b: a // b, False, _ROUNDED % ("-", "!="), ""),
    ("ceildivsi", lambda a, b: -(-a // b), False, _ROUNDED % ("+", "=="), ""),
    (
        "ceildivui",
        lambda a, b: -(-a // b),
        True,
        "({T}) ({lhs} ? (({U}) {lhs} - 1) / ({U}) {rhs} + 1 : 0)",
        "",
    ),
    ("minsi", min, False, "{lhs} < {rhs} ? {lhs} : {rhs}", "min"),
    ("maxsi", max, False, "{lhs} < {rhs} ? {rhs} : {lhs}", "max"),
    ("minui", min, True, "({U}) {lhs} < ({U}) {rhs} ? {lhs} : {rhs}", ""),
    ("maxui", max, True, "({U}) {lhs} < ({U}) {rhs} ? {rhs} : {lhs}", ""),
    ("andi", lambda a, b: a & b, False, "{lhs} & {rhs}", "and"),
    ("ori", lambda a, b: a | b, False, "{lhs} | {rhs}", "or"),
    ("xori", lambda a, b: a ^ b, False, "{lhs} ^ {rhs}", "xor"),
    ("shli", lambda a, b: a << b, True, _WRAPPING % "<<", "shl"),
    ("shrsi", lambda a, b: a >> b, False, _SIGNED % ">>", ""),
    ("shrui", lambda a, b: a >> b, True, _WRAPPING % ">>", ""),
]
_GUARDS = dict.fromkeys(("shli", "shrsi", "shrui"), _shift_is_defined)
_GUARDS |= dict.fromkeys(("divsi", "remsi", "floordivsi", "ceildivsi"), _quotient_is_defined)
_ON_I1 = {"addi": "{lhs} != {rhs}", "minsi": "{lhs} || {rhs}", "maxsi": "{lhs} && {rhs}"}  # signed, true is -1


def _by_width(wide: str, on_i1: str) -> Callable[[Op, Writer], None]:
    return lambda op, writer: writer.template(op, on_i1 if op.result.type is I1 else wide)


_OVERFLOW, _ONE_TYPE = {"overflowFlags": OptimisationFlags("overflow")}, [same_type("lhs rhs result")]
for _name, _function, _unsigned, _cpp, _algebra in _BINARY:
    Decl(
        f"arith.{_name}",
        f"lhs:{INTEGER} rhs:{INTEGER}",
        f"result:{INTEGER}",
        attrs=_OVERFLOW,
        syntax="$lhs , $rhs (? overflow $overflowFlags ?) attrs : ^result",
        rules=_ONE_TYPE,
        cpp=_by_width(_cpp, _ON_I1.get(_name, _cpp)),
        pure=True,
        fold=_guarded(_on_bits(_function, _unsigned), _GUARDS.get(_name)),
        algebra=_algebra,
    )

_TESTS: dict[str, Callable[[int, int], int]] = {
    "eq": lambda a, b: a == b,
    "ne": lambda a, b: a != b,
    "lt": lambda a, b: a < b,
    "le": lambda a, b: a <= b,
    "gt": lambda a, b: a > b,
    "ge": lambda a, b: a >= b,
}
_ORDERS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_COMPARISONS = {"eq": "==", "ne": "!="} | {sign + name: text for sign in "su" for name, text in _ORDERS.items()}


def _compare(op: Op) -> Callable[..., int]:
    predicate = op.attr("predicate")
    return _on_bits(_TESTS[predicate[-2:]], predicate[0] == "u")(op)


def _compare_cpp(op: Op, writer: Writer) -> None:
    predicate = op.attr("predicate")
    cast = "({U}) " if predicate[0] == "u" else "-" if predicate[0] == "s" and op["lhs"].type is I1 else ""
    writer.template(op, f"{cast}{{lhs}} {_COMPARISONS[predicate]} {cast}{{rhs}}")


Decl(
    "arith.cmpi",
    f"lhs:{INTEGER} rhs:{INTEGER}",
    "result:i1",
    attrs={"predicate": Predicate(list(_COMPARISONS))},
    syntax="$predicate , $lhs , $rhs attrs : ^lhs",
    rules=[same_type("lhs rhs")],
    cpp=_compare_cpp,
    pure=True,
    fold=_compare,
    algebra="compare",
)
Decl(
    "arith.select",
    "condition:i1 lhs:any rhs:any",
    "result:any",
    syntax="$condition , $lhs , $rhs attrs : ^result",
    rules=_ONE_TYPE,
    cpp="{condition} ? {lhs} : {rhs}",
    pure=True,
    algebra="select",
)


def _resize(unsigned: bool) -> Callable[[Op], Callable[..., int]]:
    def fold(op: Op) -> Callable[..., int]:
        source, result = element(op["source"]), element(op.result)
        mask, half = (1 << source.bits) - 1, 0 if unsigned else 1 << source.bits - 1
        return lambda a: wrap((a + half & mask) - half, result)

    return fold


def _resize_cpp(unsigned: bool) -> Callable[[Op, Writer], None]:
    def emit(op: Op, writer: Writer) -> None:
        if op.result.type is I1:
            text = "{source} & 1"
        elif op["source"].type is I1 and not unsigned:
            text = "{source} ? -1 : 0"
        else:
            text = "({T}) ({U}) {source}" if unsigned else "({T}) {source}"
        writer.template(op, text)

    return emit


WIDENS = require(lambda op: element(op.result).bits > element(op["source"]).bits, "expects a wider result")
NARROWS = require(lambda op: element(op.result).bits < element(op["source"]).bits, "expects a narrower result")
_ONE_INDEX = require(
    lambda op: (op["source"].type is INDEX) != (op.result.type is INDEX),
    "expects an index on exactly one side",
)
_CASTS: list[tuple[str, bool, Rule]] = [
    ("index_cast", False, _ONE_INDEX),
    ("index_castui", True, _ONE_INDEX),
    ("extsi", False, WIDENS),
    ("extui", True, WIDENS),
    ("trunci", False, NARROWS),
]
for _name, _unsigned, _rule in _CASTS:
    Decl(
        f"arith.{_name}",
        f"source:{INTEGER}",
        f"result:{INTEGER}",
        syntax="$source attrs : ^source to ^result",
        rules=[_rule],
        cpp=_resize_cpp(_unsigned),
        pure=True,
        fold=_resize(_unsigned),
        algebra="ucast" if _unsigned else "cast",
    )
