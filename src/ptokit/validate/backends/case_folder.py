"""A case as a folder of upstream's kind: raw arrays named `v1`, `v2`, ..., which a run overwrites."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ptokit.cases.schema import Case
from ptokit.validate.backends.failure_kinds import Signature
from ptokit.validate.backends.host_program import host_program, launchers, why_not_on_one_device
from ptokit.validate.backends.processes import Failure
from ptokit.validate.result import HARNESS

if TYPE_CHECKING:
    from ptokit.validate.load.loaded_case import Trial

_NO_OUTPUT = Signature("the run left no usable output", HARNESS)


def file_names(trial: Trial) -> dict[str, str]:
    """Each buffer's name in the folder. With a single launch, `vN` is its Nth argument."""
    launch, *others = trial.case.program.values()
    order = [*(argument.buffer for argument in launch.args or () if not others), *trial.buffers]
    return {name: f"v{order.index(name) + 1}" for name in trial.buffers}


def kernel_stems(trial: Trial) -> dict[str, str]:
    """For each launch, what its kernel's files are called: `STEM.pto` and `STEM_kernel.cpp`."""
    stem = re.sub(r"\W", "_", Path(trial.path).stem, flags=re.ASCII)
    distinct = list(dict.fromkeys(map(id, trial.kernels.values())))
    return {key: stem + f"_{distinct.index(id(k))}" * (len(distinct) > 1) for key, k in trial.kernels.items()}


def write_folder(trial: Trial, folder: str) -> None:
    names, stems = file_names(trial), kernel_stems(trial)
    for key, kernel in trial.kernels.items():
        Path(folder, f"{stems[key]}.pto").write_text(kernel.program.ir, "utf-8")
        Path(folder, f"{stems[key]}_kernel.cpp").write_text(kernel.program.cpp, "utf-8")
    for name, golden in trial.goldens.items():
        golden.tofile(Path(folder, f"golden_{names[name]}.bin"))
    Path(folder, "outputs.txt").write_text("".join(f"{names[name]}\n" for name in trial.goldens))
    Path(folder, "case.json").write_text(_local_case(trial, names, stems).to_json())
    if not why_not_on_one_device(trial):
        Path(folder, "main.cpp").write_text(host_program(trial, names), "utf-8")
        for launcher in launchers(trial).values():
            Path(folder, f"{launcher.name}.cpp").write_text(launcher.source(), "utf-8")
    write_inputs(trial, folder)


def write_inputs(trial: Trial, folder: str) -> None:
    for name, file in file_names(trial).items():
        trial.buffers[name].tofile(Path(folder, f"{file}.bin"))


def read_outputs(trial: Trial, folder: str) -> None:
    names = file_names(trial)
    for name in trial.goldens:
        path, buffer = Path(folder, f"{names[name]}.bin"), trial.buffers[name]
        if (size := path.stat().st_size if path.is_file() else 0) != buffer.nbytes:
            raise Failure(f"{path.name} has {size} bytes, not {buffer.nbytes}", signature=_NO_OUTPUT)
        trial.buffers[name] = np.fromfile(path, np.uint8).view(buffer.dtype)


def _local_case(trial: Trial, names: dict[str, str], stems: dict[str, str]) -> Case:
    """The case, in the names of the folder's own files."""

    def renamed(item: Any) -> Any:
        if isinstance(item, dict):
            return {k: names[v] if k in ("buffer", "fill") and v is not None else renamed(v) for k, v in item.items()}
        return [renamed(part) for part in item] if isinstance(item, list) else item

    keys = renamed(trial.case.keys())
    for key, kernel in trial.kernels.items():
        launch = keys["steps"][list(trial.case.program).index(key)] if trial.case.steps else keys
        launch |= {"kernel": f"{stems[key]}.pto", "flags": ["--pto-level=level3"]}
        keys |= {"arch": kernel.target.name}
    keys.setdefault("block_dim", 1)
    if trial.case.windows:
        keys["windows"] = [[names[name] for name in window] for window in trial.case.windows]
    return Case.of(keys)
