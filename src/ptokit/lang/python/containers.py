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
from ptokit.lang.tracing.trace import Scope, current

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


def passed_on(copy: Any, *sources: Any) -> Any:
    """A run-time loop or branch has made `copy` for one of `sources`. A change to one would not show in the other."""
    if isinstance(copy, list):
        current().made_in.update({id(each): (each, None) for each in (copy, *sources)})
    return copy


def is_from_outside(value: Any, scope: Scope) -> bool:
    """Whether a list may have another name outside a loop or a branch."""
    return current().made_in.get(id(value), (value, None))[1] is not scope


def iterate(items: Any) -> Iterator[Any]:
    with changing_only_own([items] if _advances(items) else []):
        iterator: Iterator[Any] = iter(items)
    return iterator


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
        if _contents(value) == contents:
            continue
        if _advances(value):
            raise Refusal(f"a run-time loop or branch cannot advance a {type(value).__name__} from before it")
        if trace.made_in[id(value)][1] is None:
            raise Refusal("a run-time loop or branch has passed this list on as a copy; change list(...) of it")
        raise Refusal(f"a run-time loop or branch cannot change a {type(value).__name__}; assign a new one")
