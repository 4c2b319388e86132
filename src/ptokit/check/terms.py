"""Integers as the check sees them: sums of multiples of variables, and of functions that are not linear."""

from __future__ import annotations

from itertools import count
from math import gcd, inf

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    Range = tuple[float, float]  # both ends included; each is whole or infinite
    Form = tuple[tuple["Atom", int], ...]  # atoms and their factors, oldest first

ANYTHING = -inf, inf
OVERFLOWED = 1 << 64  # no integer type reaches this, so the check stops following a number there
_numbers = count()


class Atom:
    """A part of a term: a variable, or a function that is not linear.

    `natural` says that it cannot be negative unless an input is. `height` and `size` measure it as a tree.
    """

    def __init__(self, range_: Range, natural: bool) -> None:
        self.number = next(_numbers)
        self.range = tamed(range_)
        self.natural = natural or range_[0] >= 0
        self.variables: frozenset[Variable] = frozenset()
        self.height, self.size = 0, 1


class Variable(Atom):
    """An integer that the skeleton reads or assigns.

    An `input` may hold any value of its range: it is an argument, or was read from memory.

    `depth` counts the loops that give it a new life in each trip. A `counter` goes up or down by steps.
    """

    def __init__(self, name: str, range_: Range = ANYTHING, depth: int = 0, input: bool = False) -> None:
        super().__init__(range_, input)
        self.name, self.depth, self.input = name, depth, input
        self.counter = False
        self.variables = frozenset([self])


class Nonlinear(Atom):
    """A function of terms that is not linear.

    `kind` is ge and eq (against zero), select, mod and div (by a positive constant), or any other name.
    """

    def __init__(
        self, kind: str, operands: tuple[Term, ...], compute: Callable[..., int], range_: Range, natural: bool
    ) -> None:
        super().__init__(range_, natural)
        self.kind, self.operands, self.compute = kind, operands, compute
        self.variables = frozenset().union(*[operand.variables for operand in operands])
        self.height = 1 + max(operand.height for operand in operands)
        self.size = 1 + sum(operand.size for operand in operands)


class Term:
    """A linear form over atoms: `const` plus the sum that `form` stands for."""

    __slots__ = ("const", "form")

    def __init__(self, const: int, form: Form = ()) -> None:
        self.const, self.form = const, form

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Term) and self.const == other.const and self.form == other.form

    def __hash__(self) -> int:
        return hash((self.const, self.form))

    def __add__(self, other: Term | int) -> Term:
        if isinstance(other, int):
            return Term(self.const + other, self.form)
        if not (self.form and other.form):
            return Term(self.const + other.const, self.form or other.form)
        factors = dict(self.form)
        for atom, factor in other.form:
            factors[atom] = factors.get(atom, 0) + factor
        form = sorted([item for item in factors.items() if item[1]], key=lambda item: item[0].number)
        return Term(self.const + other.const, tuple(form))

    def __sub__(self, other: Term | int) -> Term:
        return self + other * -1

    def __mul__(self, by: int) -> Term:
        return Term(self.const * by, tuple([(atom, factor * by) for atom, factor in self.form if by]))

    @property
    def variables(self) -> frozenset[Variable]:
        return variables_of(self.form)

    @property
    def height(self) -> int:
        return max([atom.height for atom, _ in self.form], default=0)

    @property
    def size(self) -> int:
        return sum([atom.size for atom, _ in self.form])

    @property
    def overflows(self) -> bool:
        return abs(self.const) >= OVERFLOWED or any(abs(factor) >= OVERFLOWED for _, factor in self.form)

    @property
    def stride(self) -> int:
        """Any two of its values differ by a multiple of this."""
        return gcd(*[factor for _, factor in self.form])

    def divided(self, by: int) -> Term | None:
        """None unless the division is always exact."""
        if self.const % by or self.stride % by:
            return None
        return Term(self.const // by, tuple([(atom, factor // by) for atom, factor in self.form]))

    def range(self, of_atom: Callable[[Atom], Range] = lambda atom: atom.range) -> Range:
        low: float = self.const
        high = low
        for atom, factor in self.form:
            least, most = scaled(of_atom(atom), factor)
            low, high = low + least, high + most
        return low, high

    def is_natural(self, of_atom: Callable[[Atom], Range] = lambda atom: atom.range) -> bool:
        """Whether it cannot be negative unless an input is."""
        return self.range(lambda atom: meet(of_atom(atom), (0, inf)) if atom.natural else of_atom(atom))[0] >= 0

    def replaced(self, replace: Callable[[Atom], Term | None]) -> Term:
        """With each atom for which `replace` gives a term exchanged for that term."""
        result = self
        for atom, factor in self.form:
            if (other := replace(atom)) is not None:
                result += (other - term(atom)) * factor
        return result


ZERO, ONE = Term(0), Term(1)


def term(atom: Atom) -> Term:
    return Term(0, ((atom, 1),))


def total(terms: Iterable[Term]) -> Term:
    return sum(terms, ZERO)


def variables_of(form: Form) -> frozenset[Variable]:
    return form[0][0].variables if len(form) == 1 else frozenset().union(*[atom.variables for atom, _ in form])


def primitive(x: Term) -> tuple[Form, int]:
    """The one form that all multiples of `x`'s share, and the multiple of it that `x` holds."""
    scale = x.stride if x.form[0][1] > 0 else -x.stride
    return (x.form if scale == 1 else tuple([(atom, factor // scale) for atom, factor in x.form])), scale


def scaled(range_: Range, by: int) -> Range:
    return (range_[0] * by, range_[1] * by) if by > 0 else (range_[1] * by, range_[0] * by)


def tamed(range_: Range) -> Range:
    """Bounds that are multiplied again and again would grow without end."""
    low, high = range_
    return min(low, OVERFLOWED) if low > -OVERFLOWED else -inf, max(high, -OVERFLOWED) if high < OVERFLOWED else inf


def meet(a: Range, b: Range) -> Range:
    return max(a[0], b[0]), min(a[1], b[1])


def hull(a: Range, b: Range) -> Range:
    return min(a[0], b[0]), max(a[1], b[1])


def floor_div(bound: float, by: int) -> float:
    return bound * by if bound in ANYTHING else bound // by
