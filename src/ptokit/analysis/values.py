"""Integer values as linear forms over the values that cannot be seen through, with their ranges.

An integer of 32 bits or more is taken not to wrap unless its constants say so, as it is by whoever computes an index.
A narrower one is followed only while its range fits its type.
"""

from __future__ import annotations

from math import inf

from ptokit.ops.shared.rules import element

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.ir.nodes import Value
    from ptokit.ir.types import ScalarType

    Terms = dict[Value, int]
    Bounds = tuple[float, float]

_MAX_TERMS = 8
_WIDE = 32  # bits


class Linear:
    """A linear form: `const` plus each term's value times its factor."""

    __slots__ = ("const", "terms")

    def __init__(self, const: int, terms: Terms | None = None) -> None:
        self.const = const
        self.terms = terms or {}

    def plus(self, other: Linear, times: int = 1) -> Linear:
        terms = self.terms
        if other.terms:
            terms = terms | {atom: terms.get(atom, 0) + times * factor for atom, factor in other.terms.items()}
            terms = {atom: factor for atom, factor in terms.items() if factor}
        return Linear(self.const + times * other.const, terms)


ZERO = Linear(0)


class Values:
    """The linear form and the range of each integer value, worked out when it is first asked for."""

    def __init__(self) -> None:
        self.forms: dict[Value, Linear] = {}
        self.atom_bounds: dict[Value, Bounds] = {}

    def of(self, value: Value) -> Linear:
        if value.const is not None:
            return Linear(value.const)
        pending = [] if value in self.forms else [value]
        while pending:  # not recursion: a chain of additions can be thousands long
            top = pending[-1]
            if top in self.forms:
                pending.pop()
            elif missing := [x for x in _inputs(top) if x.const is None and x not in self.forms]:
                pending += missing
            else:
                self.forms[top] = self._derive(top)
        return self.forms[value]

    def bounds(self, form: Linear) -> Bounds:
        low: float = form.const
        high: float = form.const
        for atom, factor in form.terms.items():
            ends = [factor * end for end in self.atom_bounds[atom]]
            low, high = low + min(ends), high + max(ends)
        return low, high

    def most(self, value: Value, limit: int) -> int:
        """The largest that a size can be, between 0 and `limit`."""
        most = self.bounds(self.of(value))[1] if value.const is None else value.const
        return int(max(0, min(limit, most)))

    def modulo(self, form: Linear, modulus: int) -> Linear:
        """A canonical form that is congruent to `form`, looking through the remainders in it."""
        total = Linear(form.const)
        for atom, factor in form.terms.items():
            inner = self._dividend(atom, modulus) or Linear(0, {atom: 1})
            total = total.plus(inner, factor)
        return Linear(total.const % modulus, {a: f % modulus for a, f in total.terms.items() if f % modulus})

    def _dividend(self, atom: Value, modulus: int) -> Linear | None:
        op = atom.owner
        if atom.is_argument or op.decl.algebra not in ("rem", "urem", "and") or op["rhs"].const is None:
            return None
        divisor, dividend = op["rhs"].const + (op.decl.algebra == "and"), self.of(op["lhs"])
        power_of_two = divisor & (divisor - 1) == 0
        exact = (
            power_of_two or op.decl.algebra == "rem" or (op.decl.algebra == "urem" and self.bounds(dividend)[0] >= 0)
        )
        return dividend if divisor > 0 and divisor % modulus == 0 and exact else None

    def _derive(self, value: Value) -> Linear:
        inputs = [self.of(x) for x in _inputs(value)]
        ranges = [self.bounds(form) for form in inputs]
        algebra = "index" if value.is_argument and inputs else "" if value.is_argument else value.owner.decl.algebra
        form = _linear(algebra, value, inputs, ranges) if inputs and element(value).bits > 1 else None
        type_ = element(value)
        if form and len(form.terms) <= _MAX_TERMS and not _may_wrap(type_, self.bounds(form), form):
            return form
        bounds = _bounds(algebra, ranges) if inputs else (-inf, inf)
        if type_.bits == 1 or _may_wrap(type_, bounds, ZERO):
            bounds = (-inf, inf) if type_.bits >= _WIDE else _range(type_)
        self.atom_bounds[value] = bounds
        return Linear(0, {value: 1})


def _range(type_: ScalarType) -> Bounds:
    low = 0 if type_.bits == 1 or type_.kind == "unsigned" else -(1 << type_.bits - 1)
    return low, low + (1 << type_.bits) - 1


def _may_wrap(type_: ScalarType, bounds: Bounds, form: Linear) -> bool:
    low, high = _range(type_)
    if type_.bits < _WIDE:
        return bounds[0] < low or bounds[1] > high
    ends = [end for end in bounds if abs(end) != inf]
    return any(not low <= end <= high for end in ends) or any(abs(n) > high for n in (form.const, *form.terms.values()))


def _inputs(value: Value) -> list[Value]:
    op = value.owner
    if value.is_argument:
        return (
            [op["lower"], op["upper"], op["step"]]
            if op.decl.flow == "for" and value is op.blocks[0].arguments[0]
            else []
        )
    return op.operands if op.decl.algebra not in ("", "compare") else []


def _linear(algebra: str, value: Value, inputs: list[Linear], ranges: list[Bounds]) -> Linear | None:
    a, b = inputs[0], inputs[-1]
    match algebra:
        case "add" | "sub":
            return a.plus(b, 1 if algebra == "add" else -1)
        case "mul" if not (a.terms and b.terms):
            return ZERO.plus(b, a.const) if b.terms else ZERO.plus(a, b.const)
        case "shl" if not b.terms and 0 <= b.const < 32:
            return ZERO.plus(a, 1 << b.const)
        case "xor" if ranges[1] == (1, 1) and ranges[0][0] >= 0 and ranges[0][1] <= 1:
            return b.plus(a, -1)
        case "min" | "max" if ranges[0][1] <= ranges[1][0] or ranges[1][1] <= ranges[0][0]:
            return a if (ranges[0][1] <= ranges[1][0]) == (algebra == "min") else b
        case "select" if not (inputs[1].terms or b.terms):
            return b.plus(a, inputs[1].const - b.const)
        case "cast" | "ucast":
            source, result = element(value.owner["source"]).bits, element(value).bits
            fits = result >= source or (ranges[0][0] >= -(1 << result - 1) and ranges[0][1] < 1 << result - 1)
            keeps_sign = ranges[0][0] >= 0 if algebra == "ucast" else source > 1
            return a if fits and keeps_sign else None
    return None


def _bounds(algebra: str, ranges: list[Bounds]) -> Bounds:
    (low, high), (least, most) = ranges[0], ranges[min(1, len(ranges) - 1)]
    match algebra:
        case "index":
            step = ranges[2][0]
            known = low == high and most < inf and 0 < step == ranges[2][1]
            return low, max(low, low + (most - 1 - low) // step * step if known else most - 1)
        case "min":
            return min(low, least), min(high, most)
        case "max":
            return max(low, least), max(high, most)
        case "select":
            return min(least, ranges[2][0]), max(most, ranges[2][1])
        case "rem" | "urem" if least > 0:
            return (0 if low >= 0 or algebra == "urem" else 1 - most), min(most - 1, high if low >= 0 else inf)
        case "and" if least >= 0:
            return 0, most
        case "div" | "udiv" if low >= 0 and least > 0:
            return 0, high // least if high < inf else inf
        case "mul" if low >= 0 and least >= 0:
            return low * least, high * most if 0 < high < 1 << 64 and 0 < most < 1 << 64 else inf
    return -inf, inf
