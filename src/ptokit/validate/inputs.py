"""A path on a command line, be it a case or a bare kernel, as kernels or as a trial."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ptokit.cases.discover import is_case
from ptokit.cases.files import DISK, Files
from ptokit.errors import InputError
from ptokit.validate.load.kernels import Choices, Kernel, load_kernel

if TYPE_CHECKING:
    from ptokit.validate.infer.user_values import Request
    from ptokit.validate.load.loaded_case import Trial


def open_kernels(path: str, choices: Choices) -> list[Kernel]:
    if not is_case(path):
        return [load_kernel(path, choices)]
    from ptokit.cases.schema import read_case
    from ptokit.validate.load.loaded_case import compile_kernels

    return list({id(kernel): kernel for kernel in compile_kernels(path, read_case(path), choices).values()}.values())


def open_trial(path: str, choices: Choices, request: Request, files: Files = DISK) -> Trial:
    if not is_case(path):
        from ptokit.validate.infer.bare_kernel import Bare
        from ptokit.validate.infer.guesses import Guess

        return Bare(load_kernel(path, choices, files=files), request).trial(Guess())
    from ptokit.validate.load.loaded_case import load_trial

    if request.arguments:
        raise InputError(f"{request.arguments[0]!r} is one argument too many: a case has its own")
    trial = load_trial(path, choices, files)
    launches = [step for step in trial.case.steps or () if step.args is not None]
    for option, key, value in ("--blocks", "block_dim", request.blocks), ("--entry", "entry", request.entry):
        if value and launches and all(getattr(step, key) is not None for step in launches):
            raise InputError(f"{option} would change nothing, as each step of {path} has its own {key}")
    trial.case.block_dim = request.blocks or trial.case.block_dim
    trial.case.entry = list(request.entry) or trial.case.entry
    return trial
