"""Lists and other objects of Python's that a kernel changes.

The body of a run-time loop or branch is read once, however often it runs. So it may change only what it has made.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ptokit.lang.tracing.outside_reads import snapshot
from ptokit.lang.tracing.source import Refusal
from ptokit.lang.tracing.trace import current

_CONTAINERS = list, dict, set, deque, bytearray, np.ndarray


def _is_changeable(value: object) -> bool:
    is_authors = hasattr(value, "__dict__") and not type(value).__module__.startswith(("ptokit.", "builtins", "numpy"))
    return is_authors or isinstance(value, _CONTAINERS) or _advances(value)


def _advances(value: object) -> bool:
    """Whether each use moves it on: an iterator, or a source of random numbers."""
    return isinstance(value, Iterator) or type(value).__module__.startswith(("random", "numpy.random"))


def made_here(value: Any) -> Any:
    if _is_changeable(value):
        trace = current()
        trace.made_in.setdefault(id(value), (value, trace.scope))
    return value


def _contents(value: Any) -> Any:
    if _advances(value):
        return object()
    if isinstance(value, deque | bytearray):
        value = list(value)
    return snapshot([value, getattr(value, "__dict__", None)], [])


@contextmanager
def changing_only_own(values: Iterable[Any]) -> Iterator[None]:
    trace = current()
    older = [x for x in values if _is_changeable(x) and trace.made_in.get(id(x), (x, trace.root))[1] is not trace.scope]
    for value in older:  # so that a call which returns it does not seem to have made it
        trace.made_in.setdefault(id(value), (value, trace.root))
    before = [*map(_contents, older)]
    yield
    for value, contents in zip(older, before):
        if _contents(value) != contents:
            raise Refusal(f"a run-time loop or branch cannot change a {type(value).__name__}; assign a new one")
