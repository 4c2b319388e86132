"""Turns scalar ops into terms. Equal computations give equal terms, and wide arithmetic is taken not to overflow."""

from __future__ import annotations

import operator
from math import inf

from ptokit.check.terms import ANYTHING, ONE, OVERFLOWED, ZERO, Nonlinear, Term, floor_div, hull, term
from ptokit.ir.types import I1, ScalarType
from ptokit.ops.shared.rules import element

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from ptokit.check.terms import Range, Variable
    from ptokit.ir.nodes import Op
    from ptokit.ir.types import Type

_WIDE = 32  # bits


def range_of_type(type_: Type) -> Range:
    assert isinstance(type_, ScalarType)
    unsigned = type_ is I1 or type_.kind == "unsigned"
    if type_.bits >= _WIDE:
        return (0, inf) if unsigned else ANYTHING
    low = 0 if unsigned else -(1 << type_.bits - 1)
    return low, low + (1 << type_.bits) - 1


def _is_wide(type_: Type) -> bool:
    return isinstance(type_, ScalarType) and type_.bits >= _WIDE


def _multiply(a: int, b: int) -> int:
    if abs(a * b) >= OVERFLOWED:
        raise OverflowError
    return a * b


def _divide(a: int, b: int) -> int:
    if a < 0 or b <= 0:
        raise ArithmeticError("the check follows only divisions of natural numbers")
    return a // b


class Integers:
    """Makes the terms of integer ops, and shares equal ones.

    `unsigned` collects the variables that a simplification has taken not to be negative.
    """

    def __init__(self) -> None:
        self.functions: dict[tuple[object, ...], Nonlinear] = {}
        self.unsigned: set[Variable] = set()

    def of(self, op: Op, operands: Sequence[Term]) -> Term:
        """The result of an op that has a `fold`."""
        assert op.decl.fold
        fold, source = op.decl.fold(op), op.operands[0].type
        found = None
        if any(operand.form for operand in operands):
            if op.decl.algebra in ("cast", "ucast"):
                found = self._cast(op, operands[0])
            elif source is I1:
                found = self._logic(fold, *operands)
            elif op.decl.algebra == "compare":
                found = self._compare(op, *operands)
            elif _is_wide(source):
                found = self._arithmetic(op, fold, *operands)
                if found and abs(found.const) >> element(op.result).bits - 1:  # then it certainly wraps
                    found = None
        identity = op.name, op.attr("predicate"), source, op.result.type
        return found or self._function("other", operands, fold, range_of_type(op.result.type), identity=identity)

    def at_least_zero(self, x: Term) -> Term:
        low, high = x.range()
        return ONE if low >= 0 else ZERO if high < 0 else self._function("ge", [x], lambda a: int(a >= 0), (0, 1))

    def less(self, a: Term, b: Term) -> Term:
        return self.at_least_zero(b - a - 1)

    def equal(self, a: Term, b: Term) -> Term:
        return self._function("eq", [a - b], lambda x: int(x == 0), (0, 1))

    def select(self, condition: Term, a: Term, b: Term) -> Term:
        if a == b or not condition.form:
            return a if condition.const else b
        range_, natural = hull(a.range(), b.range()), a.is_natural() and b.is_natural()
        return self._function("select", [condition, a, b], lambda c, x, y: x if c else y, range_, natural)

    def times(self, a: Term, b: Term) -> Term:
        if not (a.form and b.form):
            return a * b.const if a.form else b * a.const
        corners = [x * y if x and y else 0 for x in a.range() for y in b.range()]
        natural = a.is_natural() and b.is_natural()
        return self._function("mul", [a, b], _multiply, (min(corners), max(corners)), natural)

    def modulo(self, x: Term, by: int) -> Term:
        """For an `x` that is not negative."""
        return self._function("mod", [x, Term(by)], operator.mod, (0, by - 1))

    def quotient(self, x: Term, by: Term) -> Term:
        """For an `x` that is not negative, and a positive `by`."""
        if not by.form:
            low, high = (floor_div(max(0, end), by.const) for end in x.range())
            return x.divided(by.const) or self._function("div", [x, by], _divide, (low, high))
        product = x.form[0][0] if x.form and x == term(x.form[0][0]) else None
        if isinstance(product, Nonlinear) and product.kind == "mul" and product.operands[0] == by:
            return product.operands[1]
        return self._function("quotient", [x, by], _divide, ANYTHING, natural=True)

    def extreme(self, choose: Callable[..., float], a: Term, b: Term) -> Term:
        """`choose` is `min` or `max`."""
        low, high = (a - b).range()
        if low >= 0 or high <= 0:
            return a if (low >= 0) == (choose is max) else b
        if (a.form[0][0].number if a.form else -1) < (b.form[0][0].number if b.form else -1):
            a, b = b, a
        low, high = map(choose, a.range(), b.range())
        natural = bool(choose(a.is_natural(), b.is_natural()))
        return self._function(choose.__name__, [a, b], lambda x, y: int(choose(x, y)), (low, high), natural)

    def _function(
        self,
        kind: str,
        operands: Sequence[Term],
        compute: Callable[..., int],
        range_: Range,
        natural: bool = False,
        identity: object = None,
    ) -> Term:
        if not any(operand.form for operand in operands):
            try:
                return Term(compute(*[operand.const for operand in operands]))
            except ArithmeticError:
                pass
        key = kind, identity, *operands
        if key not in self.functions:
            self.functions[key] = Nonlinear(kind, tuple(operands), compute, range_, natural)
        return term(self.functions[key])

    def _taken_as_unsigned(self, *terms: Term) -> bool:
        if not all(x.is_natural() for x in terms):
            return False
        self.unsigned.update(*[x.variables for x in terms if x.range()[0] < 0])
        return True

    def _cast(self, op: Op, x: Term) -> Term | None:
        source = op.operands[0].type
        if source is I1:
            return x if op.decl.algebra == "ucast" else x * -1
        return x if _is_wide(op.result.type) and (op.decl.algebra == "cast" or self._taken_as_unsigned(x)) else None

    def _logic(self, fold: Callable[..., int], a: Term, b: Term) -> Term | None:
        try:
            table = [(fold(x, 0), fold(x, 1)) for x in (1, 0)]
        except ArithmeticError:
            return None
        return self.select(a, *[b * (true - false) + false for false, true in table])

    def _compare(self, op: Op, a: Term, b: Term) -> Term | None:
        predicate = op.attr("predicate")
        if predicate in ("eq", "ne"):
            return self.equal(a, b) if predicate == "eq" else ONE - self.equal(a, b)
        if predicate[0] == "u" and not self._taken_as_unsigned(a, b):
            return None
        if predicate[1] == "g":
            a, b = b, a
        return self.less(a, b + (predicate[2] == "e"))

    def _arithmetic(self, op: Op, fold: Callable[..., int], a: Term, b: Term) -> Term | None:
        algebra, by = op.decl.algebra, 0 if b.form else b.const
        if algebra in ("add", "sub"):
            return a + b if algebra == "add" else a - b
        if algebra == "mul":
            return self.times(a, b)
        if algebra == "shl" and 0 < by < _WIDE:
            return a * (1 << by)
        if algebra in ("min", "max"):
            return self.extreme(min if algebra == "min" else max, a, b)
        if algebra == "and" and by > 0 and not by & by + 1:
            return self.modulo(a, by + 1)
        if algebra in ("rem", "urem") and by > 0:
            low = 1 - by if algebra == "rem" and a.range()[0] < 0 else 0
            return self._function("mod", [a, b], fold, (low, by - 1), a.is_natural(), identity=algebra)
        if algebra in ("div", "udiv") and (b.form or by > 0):
            # An unsigned division of what may be negative counts a loop's trips, or means nothing.
            if self._taken_as_unsigned(a, b) or algebra == "udiv":
                return self.quotient(a, b)
            return a.divided(by) if by else None
        return None
