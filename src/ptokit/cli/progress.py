"""A line on standard error that tells how far a long job has got."""

from __future__ import annotations

import sys
from time import monotonic
from typing import TYPE_CHECKING, Self

from ptokit.cli.streams import tell

if TYPE_CHECKING:
    from rich.status import Status

_SECONDS_BETWEEN_LINES = 10


class Progress:
    """A line that tells how far a job has got.

    On a terminal it is redrawn in place and leaves no trace. In a log it is a line now and then.
    """

    def __init__(self) -> None:
        self._status: Status | None = None
        self._last_line = monotonic()

    def show(self, text: str) -> None:
        if sys.stderr.isatty():
            from rich.console import Console

            self._status = self._status or Console(stderr=True).status("")
            self._status.update(text)
            self._status.start()
        elif monotonic() - self._last_line >= _SECONDS_BETWEEN_LINES:
            tell([f"pto: {text}"])
            self._last_line = monotonic()

    def clear(self) -> None:
        if self._status:
            self._status.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()
