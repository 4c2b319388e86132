"""Scalar floating-point arithmetic, conversions to and from it, and absolute values."""

from __future__ import annotations

from ptokit.ops.declaration import Decl
from ptokit.ops.families.arith import INTEGER, NARROWS, WIDENS, OptimisationFlags, Predicate
from ptokit.ops.shared.rules import element, same, same_type

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ptokit.emit.writer import Writer
    from ptokit.ir.nodes import Op
    from ptokit.ops.declaration import Cpp, Rule

FLOAT = "f16|bf16|f32|f64"
_FASTMATH = {"fastmath": OptimisationFlags("fastmath")}
_FLAGS = "(? fastmath $fastmath ?) attrs"


def _builtin(name: str) -> Callable[[Op, Writer], None]:
    """A C library function, which exists only for float and double."""

    def emit(op: Op, writer: Writer) -> None:
        suffix, cast = ("", "") if element(op.result).bits == 64 else ("f", "(float) ")
        arguments = ", ".join(f"{cast}{{{role}}}" for role in op.roles)
        writer.template(op, f"({{T}}) __builtin_{name}{suffix}({arguments})")

    return emit


def _arithmetic(name: str, roles: str, cpp: Cpp, kinds: str = FLOAT) -> None:
    Decl(
        name,
        " ".join(f"{role}:{kinds}" for role in roles.split()),
        f"result:{kinds}",
        attrs=_FASTMATH,
        syntax=f"{' , '.join(f'${role}' for role in roles.split())} {_FLAGS} : ^result",
        rules=[same_type(f"{roles} result")],
        cpp=cpp,
        pure=True,
    )


_LHS_IS_LESS = "{lhs} < {rhs} || ({lhs} == {rhs} && __builtin_signbit((float) {lhs}))"  # -0 is less than +0
_BINARY: dict[str, Cpp] = {
    "addf": "{lhs} + {rhs}",
    "subf": "{lhs} - {rhs}",
    "mulf": "{lhs} * {rhs}",
    "divf": "{lhs} / {rhs}",
    "remf": _builtin("fmod"),
    "maximumf": "{rhs} != {rhs} || " + _LHS_IS_LESS + " ? {rhs} : {lhs}",
    "minimumf": "{lhs} != {lhs} || " + _LHS_IS_LESS + " ? {lhs} : {rhs}",
    "maxnumf": "{lhs} != {lhs} || {lhs} < {rhs} ? {rhs} : {lhs}",
    "minnumf": "{rhs} != {rhs} || {lhs} < {rhs} ? {lhs} : {rhs}",
}
for _name, _cpp in _BINARY.items():
    _arithmetic(f"arith.{_name}", "lhs rhs", _cpp)
_arithmetic("arith.negf", "operand", "-{operand}")
_arithmetic("math.absf", "operand", _builtin("fabs"))
_arithmetic("math.absi", "operand", "({T}) ({operand} < 0 ? 0 - ({U}) {operand} : ({U}) {operand})", INTEGER)

# In the order of their numbers. An `o` comparison fails on a NaN, and a `u` comparison holds.
_COMPARISONS = {
    "false": "false",
    "oeq": "{lhs} == {rhs}",
    "ogt": "{lhs} > {rhs}",
    "oge": "{lhs} >= {rhs}",
    "olt": "{lhs} < {rhs}",
    "ole": "{lhs} <= {rhs}",
    "one": "{lhs} < {rhs} || {lhs} > {rhs}",
    "ord": "{lhs} == {lhs} && {rhs} == {rhs}",
    "ueq": "!({lhs} < {rhs} || {lhs} > {rhs})",
    "ugt": "!({lhs} <= {rhs})",
    "uge": "!({lhs} < {rhs})",
    "ult": "!({lhs} >= {rhs})",
    "ule": "!({lhs} > {rhs})",
    "une": "{lhs} != {rhs}",
    "uno": "{lhs} != {lhs} || {rhs} != {rhs}",
    "true": "true",
}
Decl(
    "arith.cmpf",
    f"lhs:{FLOAT} rhs:{FLOAT}",
    "result:i1",
    attrs={"predicate": Predicate(list(_COMPARISONS)), **_FASTMATH},
    syntax=f"$predicate , $lhs , $rhs {_FLAGS} : ^lhs",
    rules=[same_type("lhs rhs")],
    cpp=lambda op, writer: writer.template(op, _COMPARISONS[op.attr("predicate")]),
    pure=True,
)


def _from_signed(op: Op, writer: Writer) -> None:
    writer.template(op, "({T}) ({source} ? -1 : 0)" if element(op["source"]).bits == 1 else "({T}) ({S}) {source}")


def _to_unsigned(op: Op, writer: Writer) -> None:
    writer.template(op, f"({{T}}) ({writer.scalar(element(op.result), 'unsigned')}) {{source}}")


_SAME_WIDTH = same("source result", "width", lambda value: element(value).bits)
_CASTS: list[tuple[str, str, str, Cpp, list[Rule]]] = [
    ("extf", FLOAT, FLOAT, "({T}) {source}", [WIDENS]),
    ("truncf", FLOAT, FLOAT, "({T}) {source}", [NARROWS]),
    ("sitofp", "int", FLOAT, _from_signed, []),
    ("uitofp", "int", FLOAT, "({T}) ({U}) {source}", []),
    ("fptosi", FLOAT, "int", "({T}) {source}", []),
    ("fptoui", FLOAT, "int", _to_unsigned, []),
    ("bitcast", "scalar", "scalar", "ptoas_bitcast<{T}>({source})", [_SAME_WIDTH]),
]
for _name, _source, _result, _cpp, _rules in _CASTS:
    Decl(
        f"arith.{_name}",
        f"source:{_source}",
        f"result:{_result}",
        attrs=_FASTMATH,
        syntax=f"$source {_FLAGS} : ^source to ^result",
        rules=_rules,
        cpp=_cpp,
        pure=True,
    )
