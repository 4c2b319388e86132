"""The devices of one machine. Its state is in files, so the worker processes of a run share it."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from time import sleep
from urllib.parse import quote

from filelock import FileLock, Timeout

from ptokit.validate.backends.processes import CommandFailure

_RETRY_SECONDS = 0.02


class NoDevice(Exception):
    """The error for a case that finds every device set aside."""


class DevicePool:
    """The devices that a run may use, each taken for one case at a time.

    `state` is a folder that lasts for the run. The locks are the machine's, so other runs honour them too.

    `incidents` holds the devices that this very object has set aside.
    """

    def __init__(self, devices: Sequence[str], state: str, check_health: Callable[[str], None]) -> None:
        self.devices, self.state, self.check_health = devices, Path(state), check_health
        self.incidents: dict[str, str] = {}
        self.locks = Path(os.environ.get("PTOKIT_LOCK_DIR") or f"{tempfile.gettempdir()}/ptokit-locks-{os.getuid()}")
        self.locks.mkdir(parents=True, exist_ok=True)

    @contextmanager
    def take(self, avoid: Sequence[str] = ()) -> Iterator[str]:
        """Waits for a healthy device and locks it. Those in `avoid` serve only if there is no other."""
        while usable := [device for device in self.devices if not self._mark(device, "aside").exists()]:
            for device in [device for device in usable if device not in avoid] or usable:
                try:
                    lock = FileLock(self.locks / f"{quote(device, safe='')}.lock", mode=0o666).acquire(blocking=False)
                except Timeout:
                    continue
                with lock:
                    if self._is_healthy(device):
                        yield device
                        return
            sleep(_RETRY_SECONDS)
        raise NoDevice

    def set_aside(self, device: str, reason: str) -> None:
        """Call it while holding the device."""
        self._mark(device, "aside").touch()
        self.incidents[device] = reason

    def doubt(self, device: str) -> None:
        """A fault can spoil a device for later cases, so its health is checked again before the next."""
        self._mark(device, "healthy").unlink(missing_ok=True)

    def _is_healthy(self, device: str) -> bool:
        if self._mark(device, "aside").exists():
            return False
        if not self._mark(device, "healthy").exists():
            try:
                self.check_health(device)
            except CommandFailure as failure:
                self.set_aside(device, f"it failed its health check: {failure.line or failure}")
                return False
            self._mark(device, "healthy").touch()
        return True

    def _mark(self, device: str, kind: str) -> Path:
        return self.state / f"{quote(device, safe='')}.{kind}"
