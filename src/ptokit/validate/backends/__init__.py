"""Where a case runs. A back end is a subclass of `Backend` and a row of `BACKENDS`."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from ptokit.errors import InputError
from ptokit.validate.backends.processes import call, split_command

if TYPE_CHECKING:
    from ptokit.findings.finding import Report
    from ptokit.validate.load.kernels import LoadedKernel
    from ptokit.validate.load.loaded_case import LoadedCase
    from ptokit.validate.settings import Settings

BACKENDS = {"virtual": "Virtual", "npu": "Npu", "command": "Command"}  # a module of this package, and its class


class Backend:
    """A place where cases run.

    One is made for each case. A method says that it failed by raising `CommandFailure`.

    The constructor raises InputError if the settings, or this machine, will not do. It lists the words of the
    commands that decide a verdict in `tools`, and the folders of their headers in `tool_folders`.
    """

    uses_devices = True

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.health = split_command("--health", settings.health) if settings.health else None
        self.tools: list[str] = []
        self.tool_folders: list[str] = []

    def refusal(self, loaded: LoadedCase) -> str | None:
        """Why this back end cannot run the case, which is then skipped."""
        return None

    def compile(self, kernel: LoadedKernel, flags: list[str]) -> LoadedKernel:
        """The kernel that is to be checked and run."""
        return kernel

    def build(self, loaded: LoadedCase, folder: str) -> None:
        """All the work that needs no device. `folder` is the case's own, and empty."""

    def run(self, loaded: LoadedCase, folder: str, device: str) -> Report:
        """Run once from `loaded.buffers`, and leave the outputs there. The device is locked meanwhile."""
        raise NotImplementedError

    def check_health(self, device: str) -> None:
        """Called before a device's first case, and after each failure on it."""
        if self.health:
            words = [word.replace("{device}", device) for word in self.health]
            call(words, self.settings.timeout, environment=device_environment(device))


def device_environment(device: str) -> dict[str, str]:
    return {"ACL_DEVICE_ID": device, "DEVICE_ID": device}


def make_backend(settings: Settings) -> Backend:
    if settings.backend not in BACKENDS:
        raise InputError(f"there is no back end {settings.backend!r}; there are: {', '.join(BACKENDS)}")
    for option, owner in ("ptoas", "virtual"), ("runner", "command"):
        if getattr(settings, option) and settings.backend != owner:
            raise InputError(f"--{option} goes with --backend {owner}")
    backend: Backend = getattr(import_module(f"{__name__}.{settings.backend}"), BACKENDS[settings.backend])(settings)
    return backend
