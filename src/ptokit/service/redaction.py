"""Keeps tokens out of logs, pages and comments."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable
from functools import partial

Redact = Callable[[str], str]


def redactor(*tokens: str | None) -> Redact:
    """It also hides a password in a URL. A short token counts only as a whole word, or it would garble all text."""
    known = [re.escape(t) if len(t) >= 12 else rf"(?<![\w/.-]){re.escape(t)}(?![\w/.-])" for t in tokens if t]
    return partial(re.compile("|".join([*known, r"(?<=://)[^/\s@\"]+(?=@)"])).sub, "***")


def start_log(redact: Redact) -> None:
    class Redacting(logging.Formatter):
        def format(self, record: logging.LogRecord) -> str:
            return redact(super().format(record))

    handler = logging.StreamHandler()
    handler.setFormatter(Redacting("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(handlers=[handler])
