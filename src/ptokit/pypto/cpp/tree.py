"""The syntax tree of one function. Each node's `at` is the offset in the text that a message points at."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from ptokit.pypto.cpp.lexer import CppSource
from ptokit.pypto.cpp.numbers import Number


class TypeName(NamedTuple):
    """A type, less its qualifiers. `item` is that of a vector's items."""

    name: str
    is_pointer: bool = False
    is_reference: bool = False
    item: TypeName | None = None

    def __str__(self) -> str:
        return f"{self.name}*" if self.is_pointer else self.name


@dataclass
class SyntaxNode:
    at: int


class Expression(SyntaxNode):
    pass


class CppStatement(SyntaxNode):
    pass


@dataclass
class Literal(Expression):
    value: Number


@dataclass
class Name(Expression):
    name: str


@dataclass
class Member(Expression):
    """`owner.name` or `owner->name`."""

    owner: Expression
    name: str


@dataclass
class Index(Expression):
    array: Expression
    index: Expression


@dataclass
class CallExpression(Expression):
    """`name<type>(arguments)`, or with an `owner`, a call of its method."""

    owner: Expression | None
    name: str
    type: TypeName | None
    arguments: list[Expression]


@dataclass
class Cast(Expression):
    type: TypeName
    operand: Expression


@dataclass
class Unary(Expression):
    operator: str
    operand: Expression


@dataclass
class Binary(Expression):
    operator: str
    left: Expression
    right: Expression


@dataclass
class Choice(Expression):
    condition: Expression
    if_true: Expression
    if_false: Expression


@dataclass
class Assignment(Expression):
    """`target = value`, or with an `operator` such as +, `target += value`. `target++` `gives_old`."""

    operator: str
    target: Expression
    value: Expression
    gives_old: bool = False


@dataclass
class Lambda(Expression):
    """One without parameters, which is called where it stands."""

    type: TypeName
    body: Compound


@dataclass
class Compound(CppStatement):
    statements: list[CppStatement]


@dataclass
class Declaration(CppStatement):
    """A variable. It starts from a `value`, from `items` in braces or parentheses, or from neither."""

    type: TypeName
    name: str
    length: Expression | None
    value: Expression | None
    items: list[Expression] | None


@dataclass
class UnionDeclaration(CppStatement):
    name: str
    members: dict[str, TypeName]


@dataclass
class Evaluation(CppStatement):
    expression: Expression


@dataclass
class If(CppStatement):
    condition: Expression
    then: Compound
    otherwise: Compound | None


@dataclass
class LoopStatement(CppStatement):
    """A `for` or a `while`. What a `for` starts with stands before it, in a block that holds both."""

    condition: Expression | None
    step: Expression | None
    body: Compound


@dataclass
class Guarded(CppStatement):
    """`MACRO(arguments) { body }`."""

    macro: CallExpression
    body: Compound


@dataclass
class Jump(CppStatement):
    """`break`, `continue` or `return`."""

    keyword: str
    value: Expression | None


class Function(NamedTuple):
    """An entry point, which has one parameter."""

    source: CppSource
    parameter: str
    body: Compound
