"""Runs a built case on the devices of a pool: again if it fails, and on another if the device is at fault."""

from __future__ import annotations

from dataclasses import replace
from math import inf
from typing import TYPE_CHECKING

from ptokit.validate.backends.devices import NoDevice, Pool
from ptokit.validate.backends.failure_kinds import KILLED
from ptokit.validate.backends.processes import Failure
from ptokit.validate.result import INFRASTRUCTURE, OK, Result, not_run

if TYPE_CHECKING:
    from ptokit.validate.load.loaded_case import Trial
    from ptokit.validate.run.case_run import Hearing

SLACK_SECONDS = 10  # a command is stopped at its own limit, and the worker should outlast that


class Attempts:
    """Those of one case."""

    def __init__(self, hearing: Hearing) -> None:
        self.hearing, self.settings = hearing, hearing.settings
        self.pool = Pool(self.settings.devices, hearing.state, hearing.backend.check_health)
        self.was_killed = False

    def run(self, trial: Trial, folder: str) -> Result:
        tried: list[str] = []
        results: list[Result] = []
        try:
            while len(results) <= self.settings.reruns and not (results and results[-1].status == OK):
                results.append(self._once(trial, folder, tried))
        except NoDevice:
            if not results:
                return not_run(self.hearing.job.name, "no device is left", INFRASTRUCTURE)
        # A kernel that is wrong only now and then is still wrong.
        result = next((result for result in results if result.blame != INFRASTRUCTURE), results[-1])
        result.flaky, result.attempts = results[0].status != results[-1].status, len(tried)
        return result

    def _once(self, trial: Trial, folder: str, tried: list[str]) -> Result:
        """One run on a device that works. Those that do not are set aside on the way."""
        hearing, pool = self.hearing, self.pool
        while True:
            hearing.enter("run", inf)  # the wait for a device is not the case's fault
            with pool.take(avoid=tried) as device:
                hearing.enter("run", self.settings.timeout + SLACK_SECONDS)
                tried.append(device)
                after = trial.copy()
                try:
                    report = hearing.backend.run(after, folder, device)
                except Failure as failure:
                    # A case that is killed on one device after another must not take the whole pool with it.
                    again = failure.signature is KILLED and self.was_killed
                    if failure.signature.spoils_device and not again:
                        self.was_killed |= failure.signature is KILLED
                        pool.set_aside(device, str(failure))
                        continue
                    pool.doubt(device)
                    return replace(hearing.failed(failure), device=device)
            hearing.enter("compare", self.settings.timeout)
            return replace(hearing.verdict(trial, after, report), device=device, cycles=None)
