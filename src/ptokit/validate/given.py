"""What the user says of a bare kernel's launch: its entry, and the values of some parameters."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ptokit.ir.diagnostics import suggestion
from ptokit.ir.types import PointerType, ScalarType
from ptokit.ops.structure import functions
from ptokit.validate.arrays import read_npy, typed
from ptokit.validate.case import RUNTIME
from ptokit.validate.files import InputError

if TYPE_CHECKING:
    from collections.abc import Sequence

    from ptokit.ir.nodes import Op
    from ptokit.validate.kernels import Kernel
    from ptokit.validate.survey import Parameter


class Unlaunchable(InputError):
    """A sound kernel that cannot be launched as it stands."""


def choose_entries(kernel: Kernel, names: Sequence[str]) -> list[Op]:
    """PyPTO's `X_aic` and `X_aiv` go together, also when only X or one of them is named."""
    defined = functions(kernel.module)
    names = [name.removeprefix("@") for listed in names for name in listed.split(",")]
    if len(names) == 1:
        stem = names[0].removesuffix("_aic").removesuffix("_aiv")
        pair = [f"{stem}_aic", f"{stem}_aiv"]
        if stem not in defined and all(name in defined for name in pair):
            names = pair
    try:
        return kernel.entries(names or None)
    except ValueError as problem:
        raise Unlaunchable(f"{kernel.name}: {str(problem).replace('entry=', '--entry')}") from None


def given_values(kernel: str, words: Sequence[str], parameters: list[Parameter]) -> dict[int, Any]:
    """By position: what `words` give, and what the board fills in."""
    given: dict[int, Any] = {}
    for parameter, text in _assign(words, parameters).items():
        given[parameter.index] = _parse(parameter, text)
    sizes = {  # a Python kernel takes the run-time sizes of an array under these names
        f"{parameter.name}_size{axis}": size
        for parameter in parameters
        for axis, size in enumerate(getattr(given.get(parameter.index), "shape", ()))
    }
    for parameter in parameters:
        if parameter.name in sizes:
            given.setdefault(parameter.index, sizes[parameter.name])
        if not isinstance(parameter.value.type, PointerType | ScalarType):
            raise Unlaunchable(f"{kernel}: the host cannot pass {parameter.value}, a {parameter.value.type}")
        runtime = "comm_context" if "context" in parameter.roles else _runtime_by_name(parameter)
        if runtime:
            given.setdefault(parameter.index, runtime)
    return given


def _assign(words: Sequence[str], parameters: list[Parameter]) -> dict[Parameter, str]:
    """Values with no name go to the parameters in order."""
    by_name = {parameter.name: parameter for parameter in parameters}
    named, unnamed = {}, []
    for word in words:
        name, equals, text = word.partition("=")
        if not equals or "/" in name:
            unnamed.append(word)
        elif parameter := by_name.get(name := name.removeprefix("%")):
            named[parameter] = text
        else:
            hint = suggestion(name, list(by_name)) or f"; there are: {', '.join(by_name) or 'none'}"
            raise InputError(f"the kernel has no parameter {name!r}{hint}")
    rest = [parameter for parameter in parameters if parameter not in named]
    if len(unnamed) > len(rest):
        raise InputError(f"{unnamed[len(rest)]!r} is one argument too many; the parameters are: {', '.join(by_name)}")
    return dict(zip(rest, unnamed)) | named


def _parse(parameter: Parameter, text: str) -> Any:
    """An array, a number, or the name of a value that the board fills in."""
    if text in RUNTIME:
        return text
    if parameter.is_pointer:
        return typed(read_npy(text), parameter.element, f"{parameter.value}: {text}")
    try:
        if parameter.element.is_float:
            return float(text)
        return {"true": 1, "false": 0}[text] if text in ("true", "false") else int(text, 16 if "0x" in text else 10)
    except ValueError:
        kind = "a number" if parameter.element.is_float else "an integer"
        raise InputError(f"{parameter.value}: {parameter.value.type} needs {kind}, not {text[:40]!r}") from None


def _runtime_by_name(parameter: Parameter) -> str | None:
    integer = not parameter.is_pointer and parameter.element.is_integer
    return next((name for name in RUNTIME[:3] if integer and parameter.name.endswith(name)), None)
