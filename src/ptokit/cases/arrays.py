"""`.npy` and `.npz` files, read without pickle and with each size checked before any memory is taken."""

from __future__ import annotations

import io
import os
import zipfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from math import prod
from typing import IO

import numpy as np
from numpy.lib import format as npy

from ptokit.cases.files import DISK, Files
from ptokit.errors import InputError
from ptokit.ir.types import ScalarType
from ptokit.numbers.dtypes import Array, dtype_of

LIMIT_VARIABLE = "PTOKIT_MAX_CASE_MIB"
_DEFAULT_LIMIT_MIB = 4096
_CHUNK = 1 << 22


def check_size(what: str, size: int) -> None:
    """The limit is on all the arrays of one case together."""
    text = os.environ.get(LIMIT_VARIABLE, str(_DEFAULT_LIMIT_MIB))
    if not text.isdecimal():
        raise InputError(f"{LIMIT_VARIABLE} must be a whole number, not {text!r}")
    if size > int(text) << 20:
        raise InputError(f"{what} would take {size >> 20} MiB, past the limit of {text} MiB (set {LIMIT_VARIABLE})")


def read_npy(path: str, files: Files = DISK) -> Array:
    with files.open(path) as file, _explained(path):
        return _read(file, path, 1 << 62)


def names_in_npz(path: str, files: Files = DISK) -> list[str]:
    with files.open(path) as file, _explained(path), zipfile.ZipFile(file) as archive:
        names = Counter(name.removesuffix(".npy") for name in archive.namelist())
    if twice := [name for name, count in names.items() if count > 1]:
        raise InputError(f"{path} has two arrays called {twice[0][:60]!r}")
    return list(names)


def read_npz(path: str, names: Sequence[str], files: Files = DISK) -> dict[str, Array]:
    """Those of `names` that the file holds, flat."""
    with files.open(path) as file, _explained(path), zipfile.ZipFile(file) as archive:
        members = {info.filename.removesuffix(".npy"): info for info in archive.infolist()}
        members = {name: members[name] for name in names if name in members}
        check_size(f"{path}: its arrays", sum(info.file_size for info in members.values()))
        arrays = {}
        for name, info in members.items():
            with _explained(f"{path}: {name}"), archive.open(info) as member:
                arrays[name] = _read(member, f"{path}: {name}", info.file_size).reshape(-1)
        return arrays


@contextmanager
def _explained(what: str) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as problem:  # for damaged bytes, NumPy, zipfile and its codecs raise a dozen kinds
        raise InputError(f"{what}: this is not a sound NumPy file: {str(problem)[:120]}") from None


def _read(file: IO[bytes], what: str, available: int) -> Array:
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, by_columns, dtype = read_header(file)
    if dtype.kind not in "biufV" or dtype.names or dtype.subdtype or dtype.itemsize not in (1, 2, 4, 8):
        raise InputError(f"{what}: needs an array of numbers, not of {dtype}; pickled objects are never loaded")
    size = prod(shape) * dtype.itemsize
    check_size(what, size)
    if size > available:
        raise EOFError("it is shorter than its header says")
    data = np.empty(size, np.uint8)
    for start in range(0, size, _CHUNK):
        chunk = file.read(wanted := min(_CHUNK, size - start))
        if len(chunk) < wanted:
            raise EOFError("it is shorter than its header says")
        data[start : start + wanted] = np.frombuffer(chunk, np.uint8)
    array = data.view(dtype).reshape(shape, order="F" if by_columns else "C")
    return array.astype(dtype.newbyteorder("="), order="C", copy=False)


def typed(array: Array, element: ScalarType, what: str) -> Array:
    """The same memory as `element`. It may come as that type, as integers of either sign, or as raw bits."""
    dtype = dtype_of(element)
    fits = array.dtype.kind in ("iubV" if dtype.kind in "iu" else "uV") and array.itemsize == dtype.itemsize
    if array.dtype != dtype and not fits:
        raise InputError(f"{what} holds {array.dtype}, but {element} needs {dtype}, or uint{8 * element.bytes} as bits")
    return array.view(dtype)


def storable(array: Array) -> Array:
    """The types that NumPy lacks, as unsigned integers."""
    return array if array.dtype.isbuiltin == 1 else array.view(f"u{array.itemsize}")


def pack_npy(array: Array) -> bytes:
    np.save(stream := io.BytesIO(), storable(array), allow_pickle=False)
    return stream.getvalue()


def pack_npz(arrays: Mapping[str, Array]) -> bytes:
    """The same arrays always give the same bytes."""
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, storable(array), allow_pickle=False)
    return stream.getvalue()
