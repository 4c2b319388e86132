"""The runtime's logger, whose level PyPTO sets. The board writes nothing to it."""

import logging

__all__ = ["get_logger", "parse_level"]

_LEVELS = {"debug": 10, "info": 20, "timing": 25, "warn": 30, "warning": 30, "error": 40, "null": 60}


def get_logger() -> logging.Logger:
    return logging.getLogger("simpler")


def parse_level(level: int | str) -> int:
    return level if isinstance(level, int) else _LEVELS.get(level.lower(), _LEVELS["timing"])
