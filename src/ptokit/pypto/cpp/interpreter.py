"""Runs a function's syntax tree against a `Library`, within a budget of steps."""

from __future__ import annotations

from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

from ptokit.ir.diagnostics import Location
from ptokit.pypto.cpp import tree
from ptokit.pypto.cpp.numbers import BOOL, NUMBER_TYPES, CannotRun, Number, NumberType, binary, common_type, unary
from ptokit.pypto.cpp.tree import Expression, TypeName
from ptokit.pypto.cpp.values import (
    DevicePointer,
    Object,
    Pending,
    Union,
    Value,
    describe,
    integer,
    number,
    unknown_call,
)

MAX_ARRAY_ITEMS = 1 << 20
_ITEMS_PER_STEP = 16  # what making an array costs
_AUTO = TypeName("auto")
_EXTREMES: dict[str, Callable[[float, float], float]] = {"std::min": min, "std::max": max}


class Library:
    """What interpreted code can name besides the language itself. A method raises `CannotRun` for what it lacks."""

    def constant(self, name: str) -> Value:
        raise CannotRun(f"ptokit knows nothing called {name}")

    def call(self, call: tree.CallExpression, arguments: Sequence[Value], location: Location) -> Value:
        raise unknown_call(f"function {call.name}", arguments)

    def construct(self, type_: str, arguments: Sequence[Value]) -> Value:
        raise unknown_call(f"constructor of {type_}", arguments)

    def guard(self, macro: str, arguments: Sequence[Value]) -> AbstractContextManager[None]:
        """What `MACRO(arguments) { ... }` does around its block."""
        raise unknown_call(f"macro {macro}", arguments)

    def size_of(self, type_: str) -> int:
        """In bytes, of a type that is not one of C++'s numbers."""
        raise CannotRun(f"ptokit knows no size of {type_}")

    def declared(self, name: str, value: Value) -> None:
        """Is told of each variable as it gets its first value."""


@dataclass
class _Local:
    type: TypeName
    value: Value


@dataclass
class _PendingJump:
    """A jump on its way out of the blocks around it."""

    keyword: str
    value: Value


_Running = Generator[Pending, None, _PendingJump | None]


class Interpreter:
    """One run of one function. A step is a statement or an operand, and the budget holds `max_steps` of them."""

    def __init__(
        self, function: tree.Function, library: Library, max_steps: int, globals_: Mapping[str, Value] = {}
    ) -> None:
        self.function, self.library, self.max_steps = function, library, max_steps
        self.steps = 0
        self.scopes = [{name: _Local(_AUTO, value) for name, value in globals_.items()}]

    def run(self, argument: Value) -> _Running:
        """Yields each call that waits, and goes on when it is resumed. Raises CompileError."""
        self.scopes.append({self.function.parameter: _Local(_AUTO, argument)})
        return self._block(self.function.body)

    def _block(self, block: tree.Compound) -> _Running:
        self.scopes.append({})
        leaving = None
        for statement in block.statements:
            try:
                self._spend(1)
                leaving = yield from self._execute(statement)
            except CannotRun as refusal:
                raise self.function.source.error(statement.at, str(refusal)) from None
            if leaving:
                break
        self.scopes.pop()
        return leaving

    def _spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > self.max_steps:
            raise CannotRun(f"the function does not end within the step budget of {self.max_steps}")

    def _execute(self, statement: tree.CppStatement) -> _Running:
        match statement:
            case tree.Evaluation(expression=expression):
                yield from self._awaited(expression)
            case tree.Declaration(type=type_, name=name, value=tree.Name(name=other)) if type_.is_reference and (
                variable := self._find(other)
            ):
                self.scopes[-1][name] = variable
            case tree.Declaration(type=type_, name=name, value=source):
                value = self._convert((yield from self._awaited(source)), type_) if source else self._make(statement)
                self.scopes[-1][name] = _Local(type_, value)
                self.library.declared(name, value)
            case tree.UnionDeclaration(name=name, members=members):
                types = {member: number_type(type_) for member, type_ in members.items()}
                self.scopes[-1][name] = _Local(_AUTO, Union(types))
            case tree.If(condition=condition, then=then, otherwise=otherwise):
                if branch := then if self._holds(condition) else otherwise:
                    return (yield from self._block(branch))
            case tree.LoopStatement():
                return (yield from self._loop(statement))
            case tree.Compound():
                return (yield from self._block(statement))
            case tree.Guarded(macro=macro, body=body):
                with self.library.guard(macro.name, [*map(self._evaluate, macro.arguments)]):
                    return (yield from self._block(body))
            case tree.Jump(keyword=keyword, value=source):
                return _PendingJump(keyword, self._evaluate(source) if source else None)
        return None

    def _loop(self, loop: tree.LoopStatement) -> _Running:
        while not loop.condition or self._holds(loop.condition):
            self._spend(1)
            leaving = yield from self._block(loop.body)
            if leaving and leaving.keyword != "continue":
                return leaving if leaving.keyword == "return" else None
            if loop.step:
                self._evaluate(loop.step)
        return None

    def _awaited(self, expression: Expression) -> Generator[Pending, None, Value]:
        """Only a call that is a whole statement, or the whole of what is assigned, can wait."""
        if isinstance(expression, tree.Assignment):
            return self._assign(expression, (yield from self._awaited(expression.value)))
        value = self._evaluate(expression)
        if isinstance(value, Pending):
            yield value
            return value.result
        return value

    def _make(self, declaration: tree.Declaration) -> Value:
        """The first value of a variable that is not given one with `=`."""
        type_, items = declaration.type, [*map(self._evaluate, declaration.items or ())]
        if type_.item:
            if len(items) > 1:
                raise unknown_call("constructor of a vector", items)
            return self._array(type_.item, integer(items[0]) if items else 0, [], is_zeroed=True)
        if declaration.length:
            length = integer(self._evaluate(declaration.length))
            return self._array(type_, length, items, is_zeroed=declaration.items is not None)
        if type_.name in NUMBER_TYPES and len(items) <= 1:
            return self._convert(items[0], type_) if items else self._default(type_, declaration.items is not None)
        return self.library.construct(type_.name, items)

    def _array(self, item: TypeName, length: int, given: list[Value], is_zeroed: bool) -> Value:
        if not len(given) <= length <= MAX_ARRAY_ITEMS:
            raise CannotRun(f"this array must have from {len(given)} to {MAX_ARRAY_ITEMS} items, not {length}")
        self._spend(length // _ITEMS_PER_STEP)
        return [self._convert(value, item) for value in given] + [self._default(item, is_zeroed)] * (
            length - len(given)
        )

    def _default(self, type_: TypeName, is_zeroed: bool) -> Value:
        if type_.name in NUMBER_TYPES:
            return NUMBER_TYPES[type_.name].of(0) if is_zeroed else None
        return self.library.construct(type_.name, ())

    def _convert(self, value: Value, type_: TypeName) -> Value:
        if type_.is_pointer and isinstance(value, Number | DevicePointer):
            known = NUMBER_TYPES.get(type_.name)
            address = value.address if isinstance(value, DevicePointer) else integer(value)
            return DevicePointer(address, known.bytes if known else self.library.size_of(type_.name))
        if type_.name in NUMBER_TYPES and not type_.is_pointer:
            return NUMBER_TYPES[type_.name].of(number(value).value)
        return value

    def _find(self, name: str) -> _Local | None:
        for scope in reversed(self.scopes):
            if name in scope:
                return scope[name]
        return None

    def _holds(self, condition: Expression) -> bool:
        return bool(number(self._evaluate(condition)).value)

    def _evaluate(self, expression: Expression) -> Value:
        self.steps += 1
        try:
            return self._value(expression)
        except CannotRun as refusal:
            raise self.function.source.error(expression.at, str(refusal)) from None

    def _value(self, expression: Expression) -> Value:
        evaluate = self._evaluate
        match expression:
            case tree.Name(name=name):
                return variable.value if (variable := self._find(name)) else self.library.constant(name)
            case tree.Literal(value=constant):
                return constant
            case tree.CallExpression():
                return self._call(expression)
            case tree.Member(owner=owner, name=name):
                return _object(evaluate(owner)).member(name)
            case tree.Index(array=array, index=index):
                items, i = _item(evaluate(array), evaluate(index))
                return items[i]
            case tree.Cast(type=type_, operand=operand):
                return self._convert(evaluate(operand), type_)
            case tree.Binary(operator="&&", left=left, right=right):
                return BOOL.of(self._holds(left) and self._holds(right))
            case tree.Binary(operator="||", left=left, right=right):
                return BOOL.of(self._holds(left) or self._holds(right))
            case tree.Binary(operator=symbol, left=left, right=right):
                return _operate(symbol, evaluate(left), evaluate(right))
            case tree.Unary(operator=symbol, operand=operand):
                return _object(evaluate(operand)) if symbol == "&" else unary(symbol, number(evaluate(operand)))
            case tree.Choice(condition=condition, if_true=if_true, if_false=if_false):
                return evaluate(if_true if self._holds(condition) else if_false)
            case tree.Assignment(value=source):
                return self._assign(expression, evaluate(source))
        assert isinstance(expression, tree.Lambda)
        try:
            next(self._block(expression.body))
        except StopIteration as end:
            return self._convert(end.value and end.value.value, expression.type)
        raise CannotRun("ptokit cannot wait inside a lambda")

    def _call(self, call: tree.CallExpression) -> Value:
        owner = self._evaluate(call.owner) if call.owner else None
        arguments = [*map(self._evaluate, call.arguments)]
        if isinstance(owner, list) and call.name == "data":
            return owner
        if call.owner:
            return _object(owner).call(call.name, arguments)
        if call.name in _EXTREMES and len(arguments) == 2:
            a, b = map(number, arguments)
            type_ = number_type(call.type) if call.type else common_type(a.type, b.type)
            return type_.of(_EXTREMES[call.name](type_.of(a.value).value, type_.of(b.value).value))
        return self.library.call(call, arguments, Location(self.function.source, call.at))

    def _assign(self, assignment: tree.Assignment, value: Value) -> Value:
        old, store = self._place(assignment.target)
        if assignment.operator:
            value = _operate(assignment.operator, old, value)
        if isinstance(old, Number):
            value = old.type.of(number(value).value)
        store(value)
        return old if assignment.gives_old else value

    def _place(self, target: Expression) -> tuple[Value, Callable[[Value], None]]:
        """What is there now, and a function that stores. Objects are never changed: their holder gets a new one."""
        match target:
            case tree.Name(name=name) if variable := self._find(name):
                return variable.value, lambda value: setattr(variable, "value", self._convert(value, variable.type))
            case tree.Member(owner=owner, name=name):
                holder, store = self._place(owner)
                return _object(holder).member(name), lambda value: store(_object(holder).with_member(name, value))
            case tree.Index(array=tree.Name(name=name), index=index) if variable := self._find(name):
                items, i = _item(variable.value, self._evaluate(index))
                item = variable.type.item or variable.type
                return items[i], lambda value: items.__setitem__(i, self._convert(value, item))
            case tree.Index(array=tree.Member() as array, index=index):
                holder, store = self._place(array)
                items, i = _item(holder, self._evaluate(index))
                return items[i], lambda value: store([*items[:i], value, *items[i + 1 :]])
        raise CannotRun("this assigns to something that is no variable, or that has not been declared")


def number_type(type_: TypeName) -> NumberType:
    if type_.is_pointer or type_.name not in NUMBER_TYPES:
        raise CannotRun(f"this needs a type of number, not {type_}")
    return NUMBER_TYPES[type_.name]


def _object(value: Value) -> Object:
    if not isinstance(value, Object):
        raise CannotRun(f"this needs an object, not {describe(value)}")
    return value


def _item(array: Value, index: Value) -> tuple[list[Value], int]:
    if not isinstance(array, list):
        raise CannotRun(f"this needs an array, not {describe(array)}")
    if not 0 <= (i := integer(index)) < len(array):
        raise CannotRun(f"the index {i} is outside an array of {len(array)} items")
    return array, i


def _operate(symbol: str, left: Value, right: Value) -> Value:
    if isinstance(left, DevicePointer) and symbol == "+":
        return DevicePointer((left.address + integer(right) * left.step) % (1 << 64), left.step)
    return binary(symbol, number(left), number(right))
