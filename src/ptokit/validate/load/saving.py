"""Saves a case as a case's files."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ptokit.cases.arrays import check_size, pack_npz
from ptokit.errors import InputError
from ptokit.output import write_together
from ptokit.validate.load.kernels import is_python
from ptokit.validate.load.loaded_case import arrays_path

if TYPE_CHECKING:
    from ptokit.validate.load.loaded_case import LoadedCase


def destination(output: str | None, source: str, force: bool) -> str:
    """The case file for the kernel or folder `source`."""
    name = source.rpartition("::")[2] if is_python(source) else Path(source).stem
    path = output if output and output.lower().endswith(".json") else os.path.join(output or "", f"{name}.json")
    files = [path, arrays_path(path)]
    if is_python(source):
        files.append(_text_path(path))
    for file in files:
        if os.path.exists(file) and not force:
            raise InputError(f"{file} is there already; --force replaces it")
    return path


def save_case(loaded: LoadedCase, path: str) -> None:
    """The case refers to its kernel where that is. A case may not run Python, so such a kernel's text is saved too."""
    kernel, folder = next(iter(loaded.kernels.values())), os.path.dirname(path) or "."
    files = {_text_path(path): kernel.source} if is_python(kernel.name) else {}
    relative = os.path.relpath(os.path.realpath(next(iter(files), kernel.name)), os.path.realpath(folder))
    arrays = loaded.buffers | {f"golden_{name}": golden for name, golden in loaded.goldens.items()}
    largest = max(arrays, key=lambda name: arrays[name].nbytes, default="")
    check_size(f"{path}: {largest}, with the other arrays and the goldens,", sum(a.nbytes for a in arrays.values()))
    files[arrays_path(path)] = pack_npz(arrays)
    files[path] = replace(loaded.case, kernel=relative).to_json().encode()
    write_together(folder, files)


def _text_path(path: str) -> str:
    return os.path.splitext(path)[0] + ".pto"
