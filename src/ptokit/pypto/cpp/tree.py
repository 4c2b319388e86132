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
class Node:
    at: int


class Expression(Node):
    pass


class Statement(Node):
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
class Call(Expression):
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
    body: Block


@dataclass
class Block(Statement):
    statements: list[Statement]


@dataclass
class Declaration(Statement):
    """A variable. It starts from a `value`, from `items` in braces or parentheses, or from neither."""

    type: TypeName
    name: str
    length: Expression | None
    value: Expression | None
    items: list[Expression] | None


@dataclass
class UnionDeclaration(Statement):
    name: str
    members: dict[str, TypeName]


@dataclass
class Evaluation(Statement):
    expression: Expression


@dataclass
class If(Statement):
    condition: Expression
    then: Block
    otherwise: Block | None


@dataclass
class Loop(Statement):
    """A `for` or a `while`. What a `for` starts with stands before it, in a block that holds both."""

    condition: Expression | None
    step: Expression | None
    body: Block


@dataclass
class Guarded(Statement):
    """`MACRO(arguments) { body }`."""

    macro: Call
    body: Block


@dataclass
class Jump(Statement):
    """`break`, `continue` or `return`."""

    keyword: str
    value: Expression | None


class Function(NamedTuple):
    """An entry point, which has one parameter."""

    source: CppSource
    parameter: str
    body: Block
