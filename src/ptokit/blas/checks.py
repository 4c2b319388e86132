"""Checks of a routine's arguments. Each gives its argument in the form that plans take, or raises `Refused`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from enum import IntEnum
from numbers import Complex, Integral
from typing import Any, TypeVar

import numpy as np

from ptokit.blas.constants import STORAGE_TYPES, DataType, Diag, Op, Side, Status, Uplo
from ptokit.numbers.dtypes import Array

E = TypeVar("E", bound=IntEnum)

INT32_MIN, INT32_MAX = -(2**31), 2**31 - 1


class Refused(Exception):
    """An error that ends a routine with a status. A routine makes all of its checks before it launches anything."""

    def __init__(self, status: Status, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class TooShort(Refused):
    """The refusal of an array that has fewer items than the call reaches."""


def _require_items(name: str, items: int, reached: int) -> None:
    if items < reached:
        raise TooShort(Status.INVALID_VALUE, f"{name} has {items} items, and the call reaches {reached}")


def integer(value: Any, name: str) -> int:
    require(isinstance(value, Integral), f"{name} is {value!r}, not an integer")
    require(int(value).bit_length() < 64, f"{name} does not fit in 64 bits")
    return value if isinstance(value, int) else int(value)


def require(holds: object, reason: str, status: Status = Status.INVALID_VALUE) -> None:
    if not holds:
        raise Refused(status, reason)


def member(kind: type[E], value: int, name: str, status: Status = Status.INVALID_VALUE) -> E:
    require(value in list(kind), f"{name} is {value!r}, which is no {kind.__name__}", status)
    return kind(value)


def is_upper(uplo: int, status: Status = Status.INVALID_VALUE) -> bool:
    return member(Uplo, uplo, "uplo", status) is Uplo.UPPER


def is_left(side: int, status: Status = Status.INVALID_VALUE) -> bool:
    return member(Side, side, "side", status) is Side.LEFT


def is_transposed(trans: int, status: Status = Status.INVALID_VALUE) -> bool:
    return member(Op, trans, "trans", status) is not Op.N


def is_unit(diag: int) -> bool:
    return member(Diag, diag, "diag") is Diag.UNIT


def has_entries(**sizes: int) -> bool:
    """Refuses a negative size."""
    for name, size in sizes.items():
        require(size >= 0, f"{name} is {size}, which is negative")
    return all(sizes.values())


def at_least(name: str, leading: int, rows: int) -> int:
    require(leading >= max(1, rows), f"{name} is {leading}, and must be at least {max(1, rows)}")
    return leading


def storage_type(stored: Sequence[int], computed: Sequence[int]) -> DataType:
    """The one type of an `_ex` routine's arrays."""
    agree = len(set(stored)) == 1 and stored[0] in STORAGE_TYPES
    require(agree, "the arrays must all be fp32, all fp16 or all bf16", Status.NOT_SUPPORTED)
    require(set(computed) == {DataType.FP32}, "alpha and the arithmetic must be fp32", Status.NOT_SUPPORTED)
    return DataType(stored[0])


def scalar(value: Any, name: str) -> float:
    """A real number, given as itself or as a one-item array, and rounded to fp32."""
    number = complex_scalar(value, name)
    require(not number.imag, f"{name} is {number}, not a real number")
    return number.real


def complex_scalar(value: Any, name: str) -> complex:
    require(value is not None, f"{name} is null")
    if isinstance(value, np.ndarray | np.generic) and value.size == 1:
        value = value.item()
    require(isinstance(value, Complex), f"{name} is not a number or a one-item array")
    require(not isinstance(value, int) or value.bit_length() <= 128, f"{name} is too large for fp32")
    with np.errstate(over="ignore"):
        return complex(np.complex64(complex(value)))


def buffer(array: Any, name: str, size: int, type_: DataType = DataType.FP32) -> Array:
    """A device pointer: an array of at least `size` items that are contiguous in memory, seen flat."""
    require(isinstance(array, np.ndarray), f"{name} is {'null' if array is None else 'not an array'}")
    require(array.dtype == type_.dtype, f"{name} holds {array.dtype}, not {type_.dtype}")
    require(array.flags.c_contiguous or array.flags.f_contiguous, f"{name} is not contiguous")
    require(array.flags.writeable, f"{name} is read-only, and device memory never is; pass a copy")
    require(size * array.itemsize < 2**63, f"{name} would have {size} items, which no address space holds")
    _require_items(name, array.size, size)
    flat: Array = array.reshape(-1, order="A")
    return flat


def span_of(name: str, n: int, increment: int) -> int:
    require(increment not in (0, INT32_MIN), f"inc{name} is {increment}")
    return vector_span(n, increment)


def strided(array: Any, name: str, n: int, increment: int, type_: DataType = DataType.FP32) -> Array:
    return buffer(array, name, span_of(name, n, increment), type_)


def buffers(arrays: Any, name: str, count: int, size: int, type_: DataType = DataType.FP32) -> list[Array]:
    """The first `count` of an array of device pointers."""
    return [buffer(array, f"{name}[{i}]", size, type_) for i, array in enumerate(listed(arrays, name, count))]


def listed(items: Any, name: str, count: int) -> list[Any]:
    """The first `count` items of an array on the host."""
    require(items is not None, f"{name} is null")
    require(isinstance(items, list | tuple) or (isinstance(items, np.ndarray) and items.ndim), f"{name} is not a list")
    _require_items(name, len(items), count)
    return list(items[:count])


def leaves(items: Any) -> Iterator[Any]:
    """A call's arguments, with each array of pointers replaced by its items."""
    for item in items:
        yield from leaves(item) if isinstance(item, list | tuple) else [item]


def require_apart_or_nested(arguments: Any) -> None:
    """The board can place an array within another, but not across its end."""
    arrays = [item for item in leaves(arguments) if isinstance(item, np.ndarray) and item.flags.forc and item.size]
    ends: list[int] = []  # of the arrays that hold this address
    for start, less_size in sorted((array.ctypes.data, -array.nbytes) for array in arrays):
        while ends and ends[-1] <= start:
            ends.pop()
        require(not ends or start - less_size <= ends[-1], "one array partly overlaps another; pass a copy")
        ends.append(start - less_size)


def vector_span(n: int, increment: int) -> int:
    return (n - 1) * abs(increment) + 1 if n > 0 else 0


def matrix_span(rows: int, cols: int, leading: int) -> int:
    """Of a column-major matrix."""
    return (cols - 1) * leading + rows if rows > 0 and cols > 0 else 0
