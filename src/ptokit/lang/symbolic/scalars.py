"""Run-time numbers: 64-bit integers, float32 and booleans, with Python's arithmetic."""

from __future__ import annotations

import operator
from collections.abc import Callable
from math import ceil, floor, inf
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np

from ptokit.analysis.values import Linear
from ptokit.ir.attributes import Attr, wrap
from ptokit.ir.nodes import Value
from ptokit.ir.types import F32, I1, I64, INDEX, ScalarType
from ptokit.lang.symbolic.elements import element_of
from ptokit.lang.tracing.source import Refusal
from ptokit.lang.tracing.trace import current
from ptokit.numbers.dtypes import dtype_of

Size: TypeAlias = "int | Scalar"
KINDS = {I1: "bool", INDEX: "int", F32: "float"}  # each is promoted to the next

# Python's function, and the ops for integers and for floats.
_BINARY: dict[str, tuple[Callable[[Any, Any], Any], str, str]] = {
    "+": (operator.add, "addi", "addf"),
    "-": (operator.sub, "subi", "subf"),
    "*": (operator.mul, "muli", "mulf"),
    "/": (operator.truediv, "", "divf"),
    "//": (operator.floordiv, "floordivsi", ""),
    "%": (operator.mod, "remsi", ""),
    "&": (operator.and_, "andi", ""),
    "|": (operator.or_, "ori", ""),
    "^": (operator.xor, "xori", ""),
    "<<": (operator.lshift, "shli", ""),
    ">>": (operator.rshift, "shrsi", ""),
    "min": (min, "minsi", "minimumf"),
    "max": (max, "maxsi", "maximumf"),
}
_NEUTRAL = {"+": 0, "-": 0, "*": 1, "//": 1}


def _operator(symbol: str, reflected: bool = False) -> Callable[[Scalar, Any], Any]:
    def method(self: Scalar, other: Any) -> Any:
        if not is_number(other):
            return NotImplemented
        function = binary if symbol in _BINARY else compare
        return function(symbol, other, self) if reflected else function(symbol, self, other)

    return method


class Scalar:
    """A number that is known only when the kernel runs. `dtype` is its type in NumPy, unless it is Python's own."""

    __array_ufunc__ = None  # so that a NumPy scalar on the left leaves the operation to this class

    def __init__(self, value: Value, dtype: np.dtype[Any] | None = None) -> None:
        self._value, self._dtype = value, dtype

    __add__, __radd__ = _operator("+"), _operator("+", True)
    __sub__, __rsub__ = _operator("-"), _operator("-", True)
    __mul__, __rmul__ = _operator("*"), _operator("*", True)
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", True)
    __floordiv__, __rfloordiv__ = _operator("//"), _operator("//", True)
    __mod__, __rmod__ = _operator("%"), _operator("%", True)
    __and__, __rand__ = _operator("&"), _operator("&", True)
    __or__, __ror__ = _operator("|"), _operator("|", True)
    __xor__, __rxor__ = _operator("^"), _operator("^", True)
    __lshift__, __rlshift__ = _operator("<<"), _operator("<<", True)
    __rshift__, __rrshift__ = _operator(">>"), _operator(">>", True)
    __lt__, __le__, __gt__, __ge__ = _operator("lt"), _operator("le"), _operator("gt"), _operator("ge")
    __eq__, __ne__ = _operator("eq"), _operator("ne")

    def __neg__(self) -> Any:
        return Scalar(current().value("arith.negf", F32, operand=self._value)) if kind_of(self) is F32 else 0 - self

    def __abs__(self) -> Any:
        if kind_of(self) is F32:
            return Scalar(current().value("math.absf", F32, operand=self._value))
        return binary("max", self, -self)

    def __invert__(self) -> Any:
        return self ^ (True if kind_of(self) is I1 else -1)

    def __pow__(self, exponent: int) -> Any:
        return power(self, exponent)

    def __pos__(self) -> Any:
        return self + 0 if kind_of(self) is I1 else self

    def __bool__(self) -> bool:
        raise Refusal("this needs a compile-time constant, but the value is known only at run time")

    __index__ = __float__ = __bool__

    def __repr__(self) -> str:
        return f"a run-time {KINDS[kind_of(self)]}"


def power(base: Any, exponent: Any, times: Callable[[Any, Any], Any] = operator.mul) -> Any:
    if type(exponent) is not int or exponent < 1:
        raise Refusal(f"the exponent must be a constant positive integer, not {exponent!r}; see pl.sqrt and pl.exp")
    if exponent == 1:
        return base
    half = power(base, exponent // 2, times)
    return times(times(half, half), base) if exponent % 2 else times(half, half)


def is_number(x: object) -> bool:
    return isinstance(x, Scalar | Real | np.bool_)


def kind_of(*numbers: Any) -> ScalarType:
    """The type in which numbers meet."""
    kinds: set[object] = set()
    for x in numbers:
        if not is_number(x):
            raise Refusal(f"expected a number, not {x!r}")
        constant = I1 if isinstance(x, bool | np.bool_) else INDEX if isinstance(x, Integral) else F32
        kinds.add(x._value.type if isinstance(x, Scalar) else constant)
    return next(kind for kind in reversed(KINDS) if kind in kinds)


def integer(x: Any, what: str) -> Size:
    if not is_number(x) or kind_of(x) is F32:
        raise Refusal(f"{what} must be an integer, not {x!r}")
    return Scalar(to_value(x)) if isinstance(x, Scalar) else int(x)


def _constant(number: Any, type_: ScalarType) -> Value:
    if type_.is_integer:
        if not -(1 << type_.bits - 1) <= number < 1 << type_.bits:
            raise Refusal(f"{type_.name} cannot hold {number}")
        number = wrap(int(number), type_)
        text = str(bool(number)).lower() if type_ is I1 else f"{number} : {type_}"
    else:
        with np.errstate(over="ignore"):
            held = np.array(float(number), dtype_of(type_))
        number = float(held)
        text = f"{number:.9e}" if np.isfinite(number) else f"0x{int(held.view(f'u{type_.bytes}')):X}"
        text += f" : {type_}"
    trace = current()
    value = trace.pure("arith.constant", type_, value=trace.known.setdefault(text, Attr(text, number, type_)))
    value.const, value.name = number, f"c{number}".replace("-", "m") if type_ is INDEX else "cst"
    return value


def to_value(x: Any, type_: ScalarType = INDEX) -> Value:
    """A number as an operand of any type. A float is cut towards zero to make an integer."""
    kind = kind_of(x)
    if not isinstance(x, Scalar):
        return _constant(x, type_)
    if kind is type_:
        return x._value
    if type_ is I1:
        return to_value(x != 0, I1)
    trace = current()
    if kind is I1:
        return trace.pure("arith.select", type_, condition=x._value, lhs=_constant(1, type_), rhs=_constant(0, type_))
    if type_.is_float and type_ is not F32:
        return trace.value("arith.truncf", type_, source=to_value(x, F32))
    if type_ is F32:
        return trace.value("arith.sitofp", F32, source=to_value(x, I64))
    if kind is F32:
        return to_value(from_value(trace.value("arith.fptosi", I64, source=x._value)), type_)
    return trace.pure("arith.index_cast", type_, source=x._value)


def from_value(value: Value, least: float = -inf) -> Scalar:
    """A result of any scalar type, widened. `least` is what an integer is known not to be below."""
    trace, type_ = current(), element_of(value.type)
    if type_ not in KINDS and type_.is_float:
        value = trace.value("arith.extf", F32, source=value)
    elif type_ not in KINDS:
        value = trace.pure(
            "arith.index_castui" if type_.kind == "unsigned" else "arith.index_cast", INDEX, source=value
        )
    if least > -inf:
        trace.values.forms[value], trace.values.atom_bounds[value] = Linear(0, {value: 1}), (least, inf)
    return Scalar(value)


def from_element(value: Value) -> Scalar:
    """An element of a tile or a tensor."""
    return Scalar(from_value(value)._value, dtype_of(element_of(value.type)))


def as_run_time(size: Size) -> Scalar:
    """A size as a run-time value, even if it is a constant."""
    return Scalar(to_value(size))


def form(x: Size) -> Linear:
    return current().values.of(x._value) if isinstance(x, Scalar) else Linear(x)


def bounds(x: Size) -> tuple[float, float]:
    """The least and the most that an integer can be."""
    trace, own = current(), form(x)
    low, high = trace.values.bounds(own)
    within = {scope for term in own.terms for scope in trace.cells[term].scope.chain}
    for loop, fact in trace.positive:
        if loop in within:  # a value that exists outside the loop too is also there when it takes no trip
            low = max(low, 1 + trace.values.bounds(own.plus(fact, -1))[0])
    return low, high


def is_multiple(x: Size, unit: int) -> bool:
    rest = current().values.modulo(form(x), unit)
    return not (rest.const or rest.terms)


def binary(symbol: str, a: Any, b: Any) -> Any:
    function, for_integers, for_floats = _BINARY[symbol]
    if not (isinstance(a, Scalar) or isinstance(b, Scalar)):
        return function(a, b)
    kind = kind_of(a, b)
    if kind is F32 or not for_integers:
        if not for_floats:
            raise Refusal(f"'{symbol}' needs integers")
        return Scalar(current().value(f"arith.{for_floats}", F32, lhs=to_value(a, F32), rhs=to_value(b, F32)))
    if kind is I1 and symbol in "&|^":
        return Scalar(current().pure(f"arith.{for_integers}", I1, lhs=to_value(a, I1), rhs=to_value(b, I1)))
    return _integer_binary(symbol, for_integers, integer(a, "an operand"), integer(b, "an operand"))


def _integer_binary(symbol: str, name: str, a: Size, b: Size) -> Any:
    trace = current()
    if symbol in "+*" and isinstance(a, int):
        a, b = b, a
    if isinstance(b, int) and b == _NEUTRAL.get(symbol):
        return a
    if symbol in ("min", "max"):
        for low, high in (a, b), (b, a):
            if _is_at_most(low, high):
                return low if symbol == "min" else high
    make = trace.pure
    if symbol in ("//", "%"):
        if isinstance(b, int) and not b:
            raise ZeroDivisionError("integer division or modulo by zero")
        make = trace.pure if bounds(b)[0] > 0 else trace.value  # it must stay under the branch that guards it
        if bounds(a)[0] >= 0 and bounds(b)[0] >= 0:
            name = name.removeprefix("floor")
        elif symbol == "%":
            return _remainder(a, b)
    result = Scalar(make(f"arith.{name}", INDEX, lhs=to_value(a), rhs=to_value(b)))
    if symbol == "min" and result._value in trace.values.of(result._value).terms:
        trace.values.atom_bounds[result._value] = min(bounds(a)[0], bounds(b)[0]), bounds(result)[1]
        trace.limits[result._value] = _limits(a) | _limits(b)
    return result if form(result).terms else form(result).const


def _remainder(a: Size, b: Size) -> Any:
    """With the divisor's sign, as Python's."""
    result, values = a - a // b * b, current().values
    if isinstance(result, Scalar) and bounds(b)[0] > 0 and result._value.owner.operands[:1] == [to_value(a)]:
        values.forms[result._value] = Linear(0, {result._value: 1})
        values.atom_bounds[result._value] = 0, values.bounds(form(b))[1] - 1
    return result


def _limits(x: Size) -> set[Value]:
    return {to_value(x), *current().limits.get(to_value(x), ())}


def _is_at_most(a: Size, b: Size) -> bool:
    return bounds(b - a)[0] >= 0 or to_value(b) in _limits(a)


def compare(relation: str, a: Any, b: Any) -> Any:
    if kind_of(a) is INDEX and isinstance(b, float) and abs(b) < 2.0**63:  # float32 would round the integer
        if relation in ("eq", "ne") and not b.is_integer():
            return relation == "ne"
        b = ceil(b) if relation in ("lt", "ge") else floor(b)
    if kind_of(a, b) is F32:
        predicate = "une" if relation == "ne" else f"o{relation}"
        return Scalar(
            current().value("arith.cmpf", I1, predicate=predicate, lhs=to_value(a, F32), rhs=to_value(b, F32))
        )
    low, high = bounds(integer(a, "an operand") - integer(b, "an operand"))
    answers = {getattr(operator, relation)(difference, 0) for difference in (low, high, min(max(0, low), high))}
    if len(answers) == 1:
        return answers.pop()
    predicate = relation if relation in ("eq", "ne") else f"s{relation}"
    return Scalar(current().pure("arith.cmpi", I1, predicate=predicate, lhs=to_value(a), rhs=to_value(b)))


def truth(x: Any) -> bool | Scalar:
    if not isinstance(x, Scalar):
        return bool(x)
    decided: bool | Scalar = x if kind_of(x) is I1 else x != 0
    return decided


def select(condition: Any, a: Any, b: Any) -> Any:
    if not isinstance(condition := truth(condition), Scalar):
        return a if condition else b
    kind = kind_of(a, b)
    choices = {"lhs": to_value(a, kind), "rhs": to_value(b, kind)}
    return Scalar(current().pure("arith.select", kind, condition=condition._value, **choices))


def least(a: Size, b: Size) -> Any:
    return binary("min", a, b)


def greatest(a: Size, b: Size) -> Any:
    return binary("max", a, b)


def same(a: object, b: object) -> bool:
    """Whether two numbers are known to be equal."""
    if isinstance(a, Scalar) and isinstance(b, Scalar):
        return a._value is b._value
    return not isinstance(a, Scalar) and not isinstance(b, Scalar) and a == b
