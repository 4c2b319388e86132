"""The user's own runner, on a case folder: for a board behind a queue, or another simulator."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ptokit.errors import InputError
from ptokit.findings.finding import Report
from ptokit.validate.backends import Backend, device_environment
from ptokit.validate.backends.case_folder import read_outputs, write_folder, write_inputs
from ptokit.validate.backends.processes import call, split_command

if TYPE_CHECKING:
    from ptokit.validate.load.loaded_case import LoadedCase
    from ptokit.validate.settings import Settings


class Command(Backend):
    """The back end that calls the user's runner on each case's folder."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        if not settings.runner:
            raise InputError("--backend command needs --runner")
        self.runner = split_command("--runner", settings.runner)
        if not any("{folder}" in word for word in self.runner):
            self.runner.append("{folder}")
        self.tools = self.runner

    def build(self, loaded: LoadedCase, folder: str) -> None:
        write_folder(loaded, folder)

    def run(self, loaded: LoadedCase, folder: str, device: str) -> Report:
        write_inputs(loaded, folder)
        words = [word.replace("{device}", device).replace("{folder}", folder) for word in self.runner]
        call(words, self.settings.timeout, folder, device_environment(device))
        read_outputs(loaded, folder)
        return Report([])
