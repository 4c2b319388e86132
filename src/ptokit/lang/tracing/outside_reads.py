"""What a kernel takes from the Python around it while it is compiled, and whether that has changed since."""

from __future__ import annotations

import builtins
import math
from collections.abc import Callable, Iterator, Mapping
from enum import Enum
from hashlib import blake2b
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np


class _Missing:
    """The value of a name that is not defined."""


_MAX_DEPTH = 16
_BY_VALUE = type(None), type(...), int, str, bytes, range
_BY_IDENTITY = ModuleType, type, FunctionType, CodeType, np.ufunc, np.dtype, Enum
_CONTAINERS = tuple, list, set, frozenset, dict
_FIXED_PACKAGES = "ptokit", "numpy", "ml_dtypes", "math"
_PURE_BUILTINS = """abs all any bin bool bytes callable chr dict divmod enumerate filter float format frozenset hex int
    isinstance issubclass iter len list map max min next ord pow print range repr reversed round set slice sorted str
    sum tuple type zip""".split()
_PURE = {*(getattr(builtins, name) for name in _PURE_BUILTINS), np.dtype, np.finfo, np.iinfo}


def is_fixed(thing: object) -> bool:
    """Whether a module, class or function is a library's that nobody changes."""
    name = thing.__name__ if isinstance(thing, ModuleType) else getattr(thing, "__module__", None)
    return isinstance(name, str) and name.partition(".")[0] in _FIXED_PACKAGES


class Identity:
    """A wrapper of an object, which equals only a wrapper of the very same one."""

    def __init__(self, thing: object) -> None:
        self.thing = thing

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Identity) and other.thing is self.thing


def snapshot(value: Any, opaque: list[object], depth: int = 0) -> Any:
    """Equal for equal contents of equal types. Objects that it cannot see all of are added to `opaque`."""
    if (
        isinstance(value, (*_BY_VALUE, float, np.ndarray))
        and hasattr(value, "__dict__")
        and not isinstance(value, Enum)
    ):
        opaque.append(value)  # of a subclass, with attributes of its own
    if isinstance(value, _BY_VALUE):
        return type(value), value
    if isinstance(value, float | complex | np.generic):
        return type(value), repr(value)  # which tells -0.0 from 0.0, and finds NaN equal to NaN
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return value.dtype, value.shape, blake2b(value.tobytes()).digest()
    is_container = isinstance(value, _CONTAINERS) and depth < _MAX_DEPTH
    is_plain = type(value) in _CONTAINERS if is_container else _is_unchanging(value)
    if not (is_plain or (isinstance(value, tuple) and is_fixed(type(value)))):
        opaque.append(value)
    if not is_container:
        return Identity(value)
    items = value.items() if isinstance(value, dict) else value
    return type(value), [snapshot(item, opaque, depth + 1) for item in items]


def _is_unchanging(value: object) -> bool:
    """Whether all that a kernel can take from it is read by a step of its own: an attribute, or a call."""
    return isinstance(value, _BY_IDENTITY) or (callable(value) and not _is_method(value) and _is_pure(value))


def _is_method(value: object) -> bool:
    return not isinstance(getattr(value, "__self__", math), ModuleType)


class OutsideReads:
    """What one compilation has read outside the kernel. A read that cannot be repeated makes it never current."""

    def __init__(self) -> None:
        self._reads: dict[object, tuple[Callable[[], Any], Any]] = {}
        self._opaque: list[object] = []

    def read(self, key: object, getter: Callable[[], Any]) -> Any:
        value = getter()
        if key not in self._reads:
            self._reads[key] = getter, snapshot(value, self._opaque)
        return value

    def attribute(self, owner: Any, name: str) -> Any:
        """An attribute of any other object belongs to a value that has been read, or made from such values."""
        if isinstance(owner, ModuleType | type | FunctionType | Enum) and not is_fixed(owner):
            self.read((id(owner), name), lambda: getattr(owner, name, _Missing))
        return getattr(owner, name)

    def calling(self, function: Any, arguments: list[Any]) -> None:
        """A function is about to run as plain Python, where it may read anything unless it is known not to."""
        for called in function, *(x for x in arguments if callable(x) and not isinstance(x, type)):
            if not _is_pure(called):
                self._opaque.append(called)

    def is_current(self) -> bool:
        return not self._opaque and all(snapshot(getter(), []) == then for getter, then in self._reads.values())


def _is_pure(function: Any) -> bool:
    if any(function is pure for pure in _PURE) or isinstance(function, np.ufunc):
        return True
    if isinstance(function, BuiltinFunctionType):
        if function.__name__ in ("format", "format_map"):  # a field such as {0.size} reads an attribute
            return False
        return function.__self__ is math or isinstance(function.__self__, (*_CONTAINERS, *_BY_VALUE[2:], float))
    if isinstance(function, type) and issubclass(function, np.generic):
        return True
    maker = function if isinstance(function, type | FunctionType | MethodType) else type(function)
    return str(maker.__module__).startswith("ptokit.")


class OuterNames(Mapping[str, Any]):
    """A function's closure and then its globals, as they are at present."""

    def __init__(self, function: FunctionType, outside: Callable[[], OutsideReads]) -> None:
        self._cells = dict(zip(function.__code__.co_freevars, function.__closure__ or ()))
        self._globals, self._outside = function.__globals__, None if is_fixed(function) else outside

    def _find(self, name: str) -> Any:
        if name not in self._cells:
            return self._globals.get(name, _Missing)
        try:
            return self._cells[name].cell_contents
        except ValueError:  # not assigned yet
            return _Missing

    def __getitem__(self, name: str) -> Any:
        key = id(self._cells.get(name, self._globals)), name
        value = self._outside().read(key, lambda: self._find(name)) if self._outside else self._find(name)
        if value is _Missing:
            raise KeyError(name)
        return value

    def __iter__(self) -> Iterator[str]:
        return iter(self.unrecorded())

    def __len__(self) -> int:
        return len(self.unrecorded())

    def unrecorded(self) -> dict[str, Any]:
        found = {name: self._find(name) for name in (*self._globals, *self._cells)}
        return {name: value for name, value in found.items() if value is not _Missing}
