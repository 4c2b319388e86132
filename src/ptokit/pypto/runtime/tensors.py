"""The runtime's tensor: a strided view of a buffer, with what the rules for dependences ask of it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from math import prod
from typing import TYPE_CHECKING

from ptokit.pypto.cpp.numbers import BOOL, UINT32, UINT64, CannotRun
from ptokit.pypto.cpp.values import Object, Struct, Value, first, integer
from ptokit.pypto.names import DATA_TYPES

if TYPE_CHECKING:
    from ptokit.pypto.runtime.dependences import TaskId

MAX_DIMENSIONS = 5


@dataclass(frozen=True)
class TaskTensor(Object):
    """`address` and `size` are the buffer's, in bytes; `start` and `strides` count elements.

    `owner` is the task that allocated the buffer. With `manual_dep`, only that task is waited for.
    """

    address: int
    size: int
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    start: int = 0
    owner: TaskId | None = None
    manual_dep: bool = False
    kind = "a tensor"

    @staticmethod
    def whole(address: int, dtype: str, shape: Sequence[int]) -> TaskTensor:
        return TaskTensor(address, bytes_of(dtype, shape), dtype, tuple(shape), _row_major(shape))

    @property
    def element_bytes(self) -> int:
        return DATA_TYPES[self.dtype].bytes

    @cached_property
    def span(self) -> range:
        """From its first element to its last."""
        last = sum((size - 1) * stride for size, stride in zip(self.shape, self.strides))
        return range(self.start, self.start + last + 1 if all(self.shape) else self.start)

    @cached_property
    def box(self) -> list[range] | None:
        """Its indices along each axis, if it is a box in a row-major buffer. Other views are judged by their spans."""
        strides = [self.size // self.element_bytes, *self.strides]
        if strides[-1] != 1 or not all(strides) or any(outer % inner for outer, inner in pairwise(strides)):
            return None
        box, rest = [], self.start
        for count, (outer, inner) in zip(self.shape, pairwise(strides)):
            index, rest = divmod(rest, inner)
            if index + count > outer // inner:
                return None
            box.append(range(index, index + count))
        return box

    def address_of(self, indices: Sequence[int]) -> int:
        element = self.start + sum(index * stride for index, stride in zip(indices, self.strides))
        if len(indices) > len(self.shape) or (element + 1) * self.element_bytes > self.size:
            raise CannotRun(f"the element {list(indices)} is outside a tensor of the shape {list(self.shape)}")
        return self.address + element * self.element_bytes

    def member(self, name: str) -> Value:
        match name:
            case "buffer":
                return Struct({"addr": UINT64.of(self.address), "size": UINT64.of(self.size)})
            case "start_offset":
                return UINT64.of(self.start)
            case "ndims":
                return UINT32.of(len(self.shape))
            case "shapes" | "strides":
                return [UINT32.of(size) for size in (self.shape if name == "shapes" else self.strides)]
            case "is_contiguous":
                return BOOL.of(self.strides == _row_major(self.shape) or not self.span)
        return super().member(name)

    def with_member(self, name: str, value: Value) -> Object:
        """PyPTO sets these to drop the dimensions of a slice that have the size 1."""
        match name:
            case "ndims" if 0 < (count := integer(value)) <= len(self.shape):
                return replace(self, shape=self.shape[:count], strides=self.strides[:count])
            case "shapes":
                return replace(self, shape=unsigned(value, len(self.shape)))
            case "strides":
                return replace(self, strides=unsigned(value, len(self.shape)))
            case "is_contiguous":  # it follows from the others
                return self
        return super().with_member(name, value)

    def call(self, method: str, arguments: Sequence[Value]) -> Value:
        count = len(self.shape)
        match method, arguments:
            case "ref", []:
                return self
            case "numel", []:
                return UINT64.of(prod(self.shape))
            case "view", [shape, offsets, *manual_dep]:
                changed = self._view(unsigned(shape, count), unsigned(offsets, count))
            case "reshape", [shape, dimensions, *manual_dep]:
                changed = self._reshape(shape_from(shape, dimensions))
            case "transpose", [x, y, *manual_dep]:
                changed = self._transpose(integer(x), integer(y))
            case _:
                return super().call(method, arguments)
        return replace(changed, manual_dep=any(map(integer, manual_dep)))

    def _view(self, shape: tuple[int, ...], offsets: tuple[int, ...]) -> TaskTensor:
        if not all(shape):
            return replace(self, shape=shape)
        if any(offset + size > limit for offset, size, limit in zip(offsets, shape, self.shape)):
            raise CannotRun(f"a view of {list(shape)} at {list(offsets)} leaves a tensor of {list(self.shape)}")
        return replace(self, shape=shape, start=self.start + sum(o * s for o, s in zip(offsets, self.strides)))

    def _reshape(self, shape: tuple[int, ...]) -> TaskTensor:
        if prod(shape) != prod(self.shape):
            raise CannotRun(f"a tensor of {list(self.shape)} cannot take the shape {list(shape)}")
        if not integer(self.member("is_contiguous")):
            raise CannotRun("the runtime reshapes only a contiguous tensor, and this one is a strided view")
        return replace(self, shape=shape, strides=_row_major(shape))

    def _transpose(self, x: int, y: int) -> TaskTensor:
        axes = list(range(len(self.shape)))
        if x not in axes or y not in axes:
            raise CannotRun(f"a tensor of {list(self.shape)} has no axes {x} and {y}")
        axes[x], axes[y] = y, x
        return replace(self, shape=tuple(self.shape[i] for i in axes), strides=tuple(self.strides[i] for i in axes))


def bytes_of(dtype: str, shape: Sequence[int]) -> int:
    return prod(shape) * DATA_TYPES[dtype].bytes


def unsigned(array: Value, count: int) -> tuple[int, ...]:
    """The sizes or indices at the start of an array."""
    return tuple(UINT32.of(integer(item)).value for item in first(array, min(count, MAX_DIMENSIONS + 1)))


def shape_from(array: Value, dimensions: Value) -> tuple[int, ...]:
    if not 0 < (count := integer(dimensions)) <= MAX_DIMENSIONS:
        raise CannotRun(f"a tensor has from 1 to {MAX_DIMENSIONS} dimensions, not {count}")
    return unsigned(array, count)


def _row_major(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(prod(shape[i + 1 :]) for i in range(len(shape)))
