"""Makes a case of a folder of upstream's kind: `v1.bin`, `golden_v2.bin`, and the host program that reads them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ptokit.board.from_ir.kernel import parameters
from ptokit.cases.arrays import check_size
from ptokit.cases.files import DISK
from ptokit.cases.schema import Argument, Case, Output
from ptokit.errors import InputError
from ptokit.ir.types import PointerType, ScalarType
from ptokit.numbers.dtypes import Array, dtype_of
from ptokit.validate.infer.user_values import choose_entries, runtime_by_name
from ptokit.validate.load.loaded_case import LoadedCase

if TYPE_CHECKING:
    from ptokit.ir.nodes import Value
    from ptokit.validate.load.kernels import LoadedKernel

_MAX_SOURCE_BYTES = 16 << 20
_UPSTREAM_TOLERANCES: dict[str, dict[str, Any]] = {
    "f32": {"atol": 1e-4, "rtol": 1e-4},
    "f16": {"atol": 1e-2, "rtol": 1e-2},
    "bf16": {"max_ulp": 1.0},
}


def kernel_in(folder: Path) -> str:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    found = sorted(folder.glob("*.pto"))
    if len(found) != 1:
        raise InputError(f"{folder} has {len(found)} .pto files, so name the kernel with --kernel")
    return str(found[0])


def import_folder(folder: Path, kernel: LoadedKernel, entry: Sequence[str], blocks: int | None) -> LoadedCase:
    entries = choose_entries(kernel, entry)
    try:
        wanted = parameters(entries)
    except ValueError as problem:
        raise InputError(f"{kernel.name}: {problem}") from None
    check_size(f"the arrays of {folder}", sum(path.stat().st_size for path in folder.glob("*.bin")))
    host, launcher = (_text(folder / name) for name in ("main.cpp", "launch.cpp"))
    launched = re.search(r"<<<\s*(\d{1,4})\s*,", launcher)
    names = [function.attr("sym_name") for function in entries]
    case = Case(kernel=kernel.name, flags=kernel.flags, entry=names if len(names) > 1 else names[0], args=[])
    case.block_dim = blocks or (max(1, int(launched[1])) if launched else 1)
    loaded, arguments, outputs = LoadedCase(str(folder), case, {"args": kernel}, {}), [], []
    for number, parameter in enumerate(wanted, 1):
        name, type_ = f"v{number}", parameter.type
        if not isinstance(type_, PointerType):
            arguments.append(_scalar(name, parameter, host, loaded.assumed))
        elif (folder / f"{name}.bin").exists():
            arguments.append(Argument(buffer=name, dtype=type_.element.name))
            loaded.buffers[name] = _array(folder / f"{name}.bin", type_.element)
            if (golden := folder / f"golden_{name}.bin").exists():
                loaded.goldens[name] = _array(golden, type_.element, like=loaded.buffers[name])
                outputs.append(Output(buffer=name, **_UPSTREAM_TOLERANCES.get(type_.element.name, {})))
        else:
            arguments.append(Argument(runtime="null_pointer", guessed=True))
            loaded.assumed.append(f"a null pointer for {parameter}, since there is no {name}.bin")
    if not loaded.buffers:
        raise InputError(f"{folder} has no v1.bin, v2.bin, ... for the pointers of @{names[-1]}")
    for golden in sorted(folder.glob("golden_*.bin")):
        if (name := golden.stem.removeprefix("golden_")) not in loaded.goldens:
            raise InputError(f"nothing would be compared with {golden}: no pointer of @{names[-1]} has a {name}.bin")
    if not (blocks or launched):
        loaded.assumed.append("1 block, since no launch.cpp gives their number")
    case.args, case.outputs = arguments, outputs
    return loaded


def _text(path: Path) -> str:
    return DISK.read(str(path), _MAX_SOURCE_BYTES).decode(errors="replace") if path.exists() else ""


def _array(path: Path, element: ScalarType, like: Array | None = None) -> Array:
    size = path.stat().st_size
    if size % element.bytes:
        raise InputError(f"{path} has {size} bytes, which is no whole number of {element}")
    if like is not None and size != like.nbytes:
        raise InputError(f"{path} has {size} bytes, but its buffer has {like.nbytes}")
    return np.fromfile(path, np.uint8).view(dtype_of(element))


def _scalar(name: str, parameter: Value, host: str, assumed: list[str]) -> Argument:
    """The value that the host program declares, as in `int32_t v3 = 32;`."""
    if runtime_by_name(parameter) == "subblock_idx":
        assumed.append(f"subblock_idx for {parameter}, by its name")
        return Argument(runtime="subblock_idx")
    declared = re.search(
        rf"(?m)^\s*[\w:]+ {name}\s*(?:=\s*|\{{)(true|false|-?\d{{1,20}}(\.\d*)?([eE][-+]?\d{{1,3}})?)", host
    )
    if declared is None:
        assumed.append(f"1 for {parameter}, since no main.cpp gives {name}")
        return Argument(scalar=1, guessed=True)
    text = {"true": "1", "false": "0"}.get(declared[1], declared[1])
    return Argument(scalar=float(text) if declared[2] or declared[3] else int(text))
