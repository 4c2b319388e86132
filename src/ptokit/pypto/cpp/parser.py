"""Tokens to the syntax tree of one function. Whatever else the file holds is passed over."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping
from contextlib import contextmanager

from ptokit.ir.diagnostics import CompileError
from ptokit.pypto.cpp import tree
from ptokit.pypto.cpp.lexer import CppSource, CppToken, tokenize
from ptokit.pypto.cpp.numbers import BOOL, INT32, NUMBER_TYPES, literal
from ptokit.pypto.cpp.tree import Compound, CppStatement, Expression, TypeName

MAX_DEPTH = 100
MAX_NAME_LENGTH = 1024
VECTOR = "std::vector"
_LEVELS = "||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %"
_PRECEDENCE = {symbol: level for level, symbols in enumerate(_LEVELS) for symbol in symbols.split()}
_ASSIGNMENTS = {"=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>="}
_QUALIFIERS = {"const", "constexpr", "volatile", "__gm__"}
_CASTS = {"static_cast", "reinterpret_cast", "const_cast"}
_OWN_TYPES = {*NUMBER_TYPES, "void", "auto", VECTOR}
_UNKNOWN_KEYWORDS = {
    "asm",
    "class",
    "delete",
    "do",
    "goto",
    "new",
    "sizeof",
    "static",
    "struct",
    "switch",
    "throw",
    "try",
}


def parse_function(source: CppSource, name: str, types: Container[str], renamed: Mapping[str, str]) -> tree.Function:
    """`types` are the classes that the code may name. Each word that is in `renamed` is read as its value there."""
    tokens = [
        token._replace(text="::".join(renamed.get(word, word) for word in token.text.split("::")))
        for token in tokenize(source)
    ]
    start = next((i for i, token in enumerate(tokens) if token.text == name and tokens[i + 1].text == "("), None)
    if start is None:
        raise source.error(0, f"the file has no function {name}")
    return _CppParser(source, tokens, start + 2, types).function()


class _CppParser:
    def __init__(self, source: CppSource, tokens: list[CppToken], position: int, types: Container[str]) -> None:
        self.source, self.tokens, self.position, self.types = source, tokens, position, types
        self.depth = 0

    def peek(self, ahead: int = 0) -> CppToken:
        return self.tokens[min(self.position + ahead, len(self.tokens) - 1)]

    def take(self) -> CppToken:
        self.position += 1
        return self.peek(-1)

    def accept(self, *texts: str) -> bool:
        found = self.peek().text in texts
        self.position += found
        return found

    def expect(self, *texts: str) -> None:
        for text in texts:
            if not self.accept(text):
                raise self.unexpected(repr(text))

    def unexpected(self, wanted: str) -> CompileError:
        token = self.peek()
        if token.kind in ("directive", "string") or token.text in _UNKNOWN_KEYWORDS:
            return self.source.error(token.at, f"ptokit does not interpret {token.text[:40].strip()!r}")
        found = repr(token.text[:40]) if token.text else "the end of the file"
        return self.source.error(token.at, f"expected {wanted}, not {found}")

    def identifier(self) -> str:
        if self.peek().kind != "name" or self.peek().text in _UNKNOWN_KEYWORDS:
            raise self.unexpected("a name")
        if len(self.peek().text) > MAX_NAME_LENGTH:
            raise self.source.error(self.peek().at, f"this name is longer than the limit of {MAX_NAME_LENGTH}")
        return self.take().text

    def deepen(self) -> None:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise self.source.error(self.peek().at, f"this nests more deeply than the limit of {MAX_DEPTH}")

    @contextmanager
    def nested(self) -> Iterator[None]:
        depth = self.depth
        self.deepen()
        yield
        self.depth = depth

    def is_type(self, ahead: int = 0) -> bool:
        text = self.peek(ahead).text
        return text in _QUALIFIERS or text in _OWN_TYPES or text in self.types

    def type(self) -> TypeName:
        while self.accept(*_QUALIFIERS):
            pass
        if not self.is_type() and self.peek().kind == "name" and self.peek().text not in _UNKNOWN_KEYWORDS:
            raise self.source.error(self.peek().at, f"ptokit knows no type {self.peek().text[:40]}")
        name = self.identifier()
        item = self.type_argument() if name == VECTOR else None
        return TypeName(name, self.accept("*"), self.accept("&"), item)

    def type_argument(self) -> TypeName:
        self.expect("<")
        with self.nested():
            type_ = self.type()
        self.expect(">")
        return type_

    def function(self) -> tree.Function:
        self.type()
        parameter = self.identifier()
        self.expect(")")
        return tree.Function(self.source, parameter, self.block())

    def block(self) -> Compound:
        block = Compound(self.peek().at, [])
        self.expect("{")
        while not self.accept("}"):
            block.statements.append(self.statement())
        return block

    def body(self) -> Compound:
        return self.block() if self.peek().text == "{" else Compound(self.peek().at, [self.statement()])

    def statement(self) -> CppStatement:
        _, text, at = self.peek()
        with self.nested():
            if text == "{":
                return self.block()
            if self.accept("if"):
                return tree.If(at, self.condition(), self.body(), self.body() if self.accept("else") else None)
            if self.accept("while"):
                return tree.LoopStatement(at, self.condition(), None, self.body())
            if self.accept("for"):
                self.expect("(")
                start = self.simple_statement()
                return Compound(
                    at, [start, tree.LoopStatement(at, self.optional(";"), self.optional(")"), self.body())]
                )
            if self.accept("break", "continue", "return"):
                return tree.Jump(at, text, self.optional(";"))
            return self.union(at) if self.accept("union") else self.simple_statement()

    def condition(self) -> Expression:
        self.expect("(")
        expression = self.expression()
        self.expect(")")
        return expression

    def optional(self, closer: str) -> Expression | None:
        expression = None if self.peek().text == closer else self.expression()
        self.expect(closer)
        return expression

    def simple_statement(self) -> CppStatement:
        token, following = self.peek(), self.peek(1)
        if self.accept(";"):
            return Compound(token.at, [])
        statement: CppStatement
        if token.kind == following.kind == "name" or (self.is_type() and following.text in ("*", "&", "<")):
            statement = self.declaration()
        else:
            expression = self.expression()
            if isinstance(expression, tree.CallExpression) and not expression.owner and self.peek().text == "{":
                return tree.Guarded(token.at, expression, self.block())
            statement = tree.Evaluation(token.at, expression)
        self.expect(";")
        return statement

    def declaration(self) -> CppStatement:
        type_ = self.type()
        found = tree.Declaration(self.peek().at, type_, self.identifier(), None, None, None)
        if self.accept("["):
            found.length = self.expression()
            self.expect("]")
        if self.accept("("):
            found.items = self.listed(")")
        elif self.accept("=") and self.peek().text != "{":
            found.value = self.expression()
        elif self.accept("{"):
            found.items = self.listed("}")
        return found

    def union(self, at: int) -> CppStatement:
        members = {}
        self.expect("{")
        while not self.accept("}"):
            type_ = self.type()
            members[self.identifier()] = type_
            self.expect(";")
        name = self.identifier()
        self.expect(";")
        return tree.UnionDeclaration(at, name, members)

    def listed(self, closer: str) -> list[Expression]:
        items = []
        while not self.accept(closer):
            items.append(self.expression())
            if self.peek().text != closer and not self.accept(","):
                raise self.unexpected(f"',' or {closer!r}")
        return items

    def expression(self) -> Expression:
        with self.nested():
            left = self.binary(0)
            _, text, at = self.peek()
            if self.accept("?"):
                if_true = self.expression()
                self.expect(":")
                return tree.Choice(at, left, if_true, self.expression())
            if self.accept(*_ASSIGNMENTS):
                return tree.Assignment(at, text[:-1], left, self.expression())
            return left

    def binary(self, least: int) -> Expression:
        """Each operator of a chain makes the tree deeper, so each counts as a level."""
        depth, left = self.depth, self.unary()
        while _PRECEDENCE.get(self.peek().text, -1) >= least:
            self.deepen()
            _, text, at = self.take()
            left = tree.Binary(at, text, left, self.binary(_PRECEDENCE[text] + 1))
        self.depth = depth
        return left

    def unary(self) -> Expression:
        _, text, at = self.peek()
        if self.accept("-", "+", "!", "~", "&", "++", "--"):
            self.deepen()
            return _stepped(at, text, self.unary(), False) if len(text) == 2 else tree.Unary(at, text, self.unary())
        # A variable may be called `half`, so a type's name alone does not make a cast.
        closes = self.peek(2).text == ")" or (self.peek(2).text, self.peek(3).text) == ("*", ")")
        if text == "(" and self.is_type(1) and (closes or self.peek(1).text in _QUALIFIERS):
            self.deepen()
            self.take()
            type_ = self.type()
            self.expect(")")
            return tree.Cast(at, type_, self.unary())
        return self.postfix(self.primary())

    def postfix(self, operand: Expression) -> Expression:
        while self.peek().text in (".", "->", "[", "++", "--"):
            self.deepen()
            _, text, at = self.take()
            if text == "[":
                operand = tree.Index(at, operand, self.expression())
                self.expect("]")
            elif text in ("++", "--"):
                operand = _stepped(at, text, operand, True)
            else:
                at, name = self.peek().at, self.identifier()
                if self.accept("("):
                    operand = tree.CallExpression(at, operand, name, None, self.listed(")"))
                else:
                    operand = tree.Member(at, operand, name)
        return operand

    def primary(self) -> Expression:
        kind, text, at = self.peek()
        if text == "(":
            return self.condition()
        if kind == "number" and (value := literal(text)):
            self.take()
            return tree.Literal(at, value)
        if self.accept("true", "false"):
            return tree.Literal(at, BOOL.of(text == "true"))
        if self.accept(*_CASTS):
            return tree.Cast(at, self.type_argument(), self.condition())
        if self.accept("["):
            self.expect("&", "]", "(", ")", "->")
            called = tree.Lambda(at, self.type(), self.block())
            self.expect("(", ")")
            return called
        if kind != "name":
            raise self.unexpected("an expression")
        name = self.identifier()
        has_type = self.peek().text == "<" and self.is_type(1) and self.peek(2).text == ">"
        type_ = self.type_argument() if has_type else None
        return tree.CallExpression(at, None, name, type_, self.listed(")")) if self.accept("(") else tree.Name(at, name)


def _stepped(at: int, symbol: str, target: Expression, gives_old: bool) -> Expression:
    return tree.Assignment(at, symbol[0], target, tree.Literal(at, INT32.of(1)), gives_old)
