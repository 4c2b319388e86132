"""The NumPy interface: functions that take arrays of any layout, return new ones, and raise ValueError."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ptokit.blas.constants import DataType, Status
from ptokit.blas.handle import Handle
from ptokit.numbers.dtypes import Array


def call(arch: str, routine: Callable[..., Status], *arguments: Any) -> None:
    handle = Handle(arch)
    if (status := routine(handle, *arguments)) != Status.SUCCESS:
        raise ValueError(f"{status.name}: {handle.reason}")


def operand(array: Any, name: str, ndim: int, type_: DataType = DataType.FP32) -> Array:
    """A column-major copy in a storage type."""
    given = np.asarray(array)
    if given.ndim != ndim:
        wanted = "1 dimension" if ndim == 1 else f"{ndim} dimensions"
        raise ValueError(f"{name} must have {wanted}, but its shape is {given.shape}")
    if not np.can_cast(given.dtype, complex if type_ is DataType.COMPLEX64 else float):
        raise ValueError(f"{name} holds {given.dtype}, which cannot be taken as {type_.dtype}")
    return np.array(given, type_.dtype, order="F")


def single_type(*arrays: Any) -> DataType:
    """The single-precision type, real or complex, that holds them all."""
    return DataType.COMPLEX64 if any(map(np.iscomplexobj, arrays)) else DataType.FP32
