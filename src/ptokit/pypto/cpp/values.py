"""What an expression can give: a number, an array, or an object with the members and methods that it declares."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ptokit.pypto.cpp.numbers import CannotRun, Number, NumberType


class Object:
    """A value of a class. Interpreted code reaches nothing of it but what these three methods give."""

    kind = "an object"  # for messages

    def member(self, name: str) -> Value:
        raise CannotRun(f"ptokit knows no member {name} of {self.kind}")

    def with_member(self, name: str, value: Value) -> Object:
        """A copy in which that member is changed. The value has the member's type."""
        raise CannotRun(f"ptokit cannot set the member {name} of {self.kind}")

    def call(self, method: str, arguments: Sequence[Value]) -> Value:
        raise unknown_call(f"method {method} of {self.kind}", arguments)


Value = Number | Object | list["Value"] | None  # None is what a void function gives, or an unset variable holds


@dataclass(frozen=True)
class Constant(Object):
    """An enumerator, such as `DataType::FLOAT32`."""

    enum: str
    name: str
    kind = "an enumerator"


@dataclass(frozen=True)
class DevicePointer(Object):
    """An address in device memory, which is only passed on. `step` is the size of what it points at."""

    address: int
    step: int
    kind = "a pointer"


@dataclass(frozen=True)
class Struct(Object):
    """A plain struct."""

    members: Mapping[str, Value]
    kind = "a struct"

    def member(self, name: str) -> Value:
        return self.members[name] if name in self.members else super().member(name)

    def with_member(self, name: str, value: Value) -> Object:
        return Struct({**self.members, name: value})


@dataclass(frozen=True)
class Union(Object):
    """Numbers that share their bytes."""

    types: Mapping[str, NumberType]
    bits: int = 0
    kind = "a union"

    def member(self, name: str) -> Value:
        return self.types[name].from_bits(self.bits) if name in self.types else super().member(name)

    def with_member(self, name: str, value: Value) -> Object:
        return replace(self, bits=number(value).bits)


class Pending(Object):
    """The result of a call that has to wait. The interpreter yields it, and reads `result` when it is resumed."""

    kind = "a call that waits inside a larger expression"
    result: Value = None


def describe(value: Value) -> str:
    if isinstance(value, Number):
        return value.type.name
    return value.kind if isinstance(value, Object) else "no value" if value is None else "an array"


def unknown_call(what: str, arguments: Sequence[Value]) -> CannotRun:
    given = ", ".join(map(describe, arguments[:8])) or "no arguments"
    return CannotRun(f"ptokit knows no {what} that takes {given}")


def number(value: Value) -> Number:
    if not isinstance(value, Number):
        raise CannotRun(f"this needs a number, not {describe(value)}")
    return value


def integer(value: Value) -> int:
    if (found := number(value)).type.element:
        raise CannotRun(f"this needs an integer, not {found.type.name}")
    return int(found.value)


def first(array: Value, count: int) -> list[Value]:
    """What a function sees that is given an array and a count. With a count of 0 the array may be null."""
    if not count:
        return []
    if not (isinstance(array, list) and 0 < count <= len(array)):
        has = f"one of {len(array)}" if isinstance(array, list) else describe(array)
        raise CannotRun(f"this needs an array of {count} items, not {has}")
    return array[:count]
