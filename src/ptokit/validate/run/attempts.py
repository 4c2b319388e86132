"""Runs a built case on the devices of a pool: again if it fails, and on another if the device is at fault."""

from __future__ import annotations

from dataclasses import replace
from math import inf
from typing import TYPE_CHECKING

from ptokit.validate.backends.devices import DevicePool, NoDevice
from ptokit.validate.backends.failure_kinds import KILLED
from ptokit.validate.backends.processes import CommandFailure
from ptokit.validate.result import INFRASTRUCTURE, OK, Result, not_run

if TYPE_CHECKING:
    from ptokit.validate.load.loaded_case import LoadedCase
    from ptokit.validate.run.case_run import CaseRun

SLACK_SECONDS = 10  # a command is stopped at its own limit, and the worker should outlast that


class DeviceAttempts:
    """The runs of one built case on devices, until it passes or its reruns are used up."""

    def __init__(self, case_run: CaseRun) -> None:
        self.case_run, self.settings = case_run, case_run.settings
        self.pool = DevicePool(self.settings.devices, case_run.state, case_run.backend.check_health)
        self.was_killed = False

    def run(self, loaded: LoadedCase, folder: str) -> Result:
        tried: list[str] = []
        results: list[Result] = []
        try:
            while len(results) <= self.settings.reruns and not (results and results[-1].status == OK):
                results.append(self._once(loaded, folder, tried))
        except NoDevice:
            if not results:
                return not_run(self.case_run.job.name, "no device is left", INFRASTRUCTURE)
        # A kernel that is wrong only now and then is still wrong.
        result = next((result for result in results if result.blame != INFRASTRUCTURE), results[-1])
        result.flaky, result.attempts = results[0].status != results[-1].status, len(tried)
        return result

    def _once(self, loaded: LoadedCase, folder: str, tried: list[str]) -> Result:
        """One run on a device that works. Those that do not are set aside on the way."""
        case_run, pool = self.case_run, self.pool
        while True:
            case_run.enter("run", inf)  # the wait for a device is not the case's fault
            with pool.take(avoid=tried) as device:
                case_run.enter("run", self.settings.timeout + SLACK_SECONDS)
                tried.append(device)
                after = loaded.copy()
                try:
                    report = case_run.backend.run(after, folder, device)
                except CommandFailure as failure:
                    # A case that is killed on one device after another must not take the whole pool with it.
                    again = failure.kind is KILLED and self.was_killed
                    if failure.kind.spoils_device and not again:
                        self.was_killed |= failure.kind is KILLED
                        pool.set_aside(device, str(failure))
                        continue
                    pool.doubt(device)
                    return replace(case_run.failed(failure), device=device)
            case_run.enter("compare", self.settings.timeout)
            return replace(case_run.verdict(loaded, after, report), device=device, cycles=None)
