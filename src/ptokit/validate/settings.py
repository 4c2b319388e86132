"""The settings with which a suite is run. The settings travel to every worker."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from ptokit.validate.load.kernels import CompileChoices


@dataclass(frozen=True)
class Settings:
    """How a suite is to be run.

    A command is one string, split as a shell would split it but never run by one.

    ptoas       another compiler, whose planned and synchronised IR the virtual board runs
    runner      what the `command` back end calls on each case folder
    health      exits 0 if a device is usable
    stage       "build" stops before anything runs
    reruns      how often a failure on a device is tried again
    keep        a folder in which to keep the case folders
    timeout     seconds for a case, counted afresh for each run on a device
    memory      MiB of address space for a case; 0 for no limit
    jobs        how many cases at once; 0 for one a core
    pages       for which results to make `Result.html`: none, failures or all
    """

    backend: Literal["virtual", "npu", "command"] = "virtual"
    choices: CompileChoices = field(default_factory=CompileChoices)
    ptoas: str | None = None
    runner: str | None = None
    health: str | None = None
    devices: tuple[str, ...] = ("0",)
    stage: Literal["build", "run"] = "run"
    reruns: int = 1
    keep: str | None = None
    timeout: float = 300
    memory: int = 16384
    max_steps: int | None = None
    jobs: int = 0
    cluster: str | None = None
    pages: Literal["none", "failures", "all"] = "none"
