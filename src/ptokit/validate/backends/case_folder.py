"""A case as a folder of upstream's kind: raw arrays named `v1`, `v2`, ..., which a run overwrites."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ptokit.cases.schema import Case
from ptokit.validate.backends.failure_kinds import FailureKind
from ptokit.validate.backends.host_program import host_program, launchers, why_not_on_one_device
from ptokit.validate.backends.processes import CommandFailure
from ptokit.validate.result import HARNESS

if TYPE_CHECKING:
    from ptokit.validate.load.loaded_case import LoadedCase

_NO_OUTPUT = FailureKind("the run left no usable output", HARNESS)


def file_names(loaded: LoadedCase) -> dict[str, str]:
    """Each buffer's name in the folder. With a single launch, `vN` is its Nth argument."""
    launch, *others = loaded.case.program.values()
    order = [*(argument.buffer for argument in launch.args or () if not others), *loaded.buffers]
    return {name: f"v{order.index(name) + 1}" for name in loaded.buffers}


def kernel_stems(loaded: LoadedCase) -> dict[str, str]:
    """For each launch, what its kernel's files are called: `STEM.pto` and `STEM_kernel.cpp`."""
    stem = re.sub(r"\W", "_", Path(loaded.path).stem, flags=re.ASCII)
    distinct = list(dict.fromkeys(map(id, loaded.kernels.values())))
    return {key: f"{stem}_{distinct.index(id(k))}" if len(distinct) > 1 else stem for key, k in loaded.kernels.items()}


def write_folder(loaded: LoadedCase, folder: str) -> None:
    names, stems = file_names(loaded), kernel_stems(loaded)
    for key, kernel in loaded.kernels.items():
        Path(folder, f"{stems[key]}.pto").write_text(kernel.program.ir, "utf-8")
        Path(folder, f"{stems[key]}_kernel.cpp").write_text(kernel.program.cpp, "utf-8")
    for name, golden in loaded.goldens.items():
        golden.tofile(Path(folder, f"golden_{names[name]}.bin"))
    Path(folder, "outputs.txt").write_text("".join(f"{names[name]}\n" for name in loaded.goldens))
    Path(folder, "case.json").write_text(_local_case(loaded, names, stems).to_json())
    if not why_not_on_one_device(loaded):
        Path(folder, "main.cpp").write_text(host_program(loaded, names), "utf-8")
        for launcher in launchers(loaded).values():
            Path(folder, f"{launcher.name}.cpp").write_text(launcher.source(), "utf-8")
    write_inputs(loaded, folder)


def write_inputs(loaded: LoadedCase, folder: str) -> None:
    for name, file in file_names(loaded).items():
        loaded.buffers[name].tofile(Path(folder, f"{file}.bin"))


def read_outputs(loaded: LoadedCase, folder: str) -> None:
    names = file_names(loaded)
    for name in loaded.goldens:
        path, buffer = Path(folder, f"{names[name]}.bin"), loaded.buffers[name]
        if (size := path.stat().st_size if path.is_file() else 0) != buffer.nbytes:
            raise CommandFailure(f"{path.name} has {size} bytes, not {buffer.nbytes}", kind=_NO_OUTPUT)
        loaded.buffers[name] = np.fromfile(path, np.uint8).view(buffer.dtype)


def _local_case(loaded: LoadedCase, names: dict[str, str], stems: dict[str, str]) -> Case:
    """The case, in the names of the folder's own files."""

    def renamed(item: Any) -> Any:
        if isinstance(item, dict):
            return {k: names[v] if k in ("buffer", "fill") and v is not None else renamed(v) for k, v in item.items()}
        return [renamed(part) for part in item] if isinstance(item, list) else item

    keys = renamed(loaded.case.keys())
    for key, kernel in loaded.kernels.items():
        launch = keys["steps"][list(loaded.case.program).index(key)] if loaded.case.steps else keys
        launch |= {"kernel": f"{stems[key]}.pto", "flags": ["--pto-level=level3"]}
        keys |= {"arch": kernel.target.name}
    keys.setdefault("block_dim", 1)
    if loaded.case.windows:
        keys["windows"] = [[names[name] for name in window] for window in loaded.case.windows]
    return Case.of(keys)
