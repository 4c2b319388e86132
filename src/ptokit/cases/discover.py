"""Finds the cases, the programs and the bare kernels under some paths."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

from ptokit.cases.files import DISK
from ptokit.cases.program_folder import ARRAYS, MANIFEST, is_program
from ptokit.cases.spelling import meant
from ptokit.errors import InputError

KERNEL_SUFFIXES = (".pto", ".ptobc")
MAX_CASE_BYTES = 16 << 20
_IN_NO_PATH = re.compile("[\0\ud800-\udc7f\udd00-\udfff]")  # the other surrogates stand for a file name's raw bytes


def is_case(path: str) -> bool:
    return path.lower().endswith(".json")


def arrays_path(path: str) -> str:
    return os.path.splitext(path)[0] + ".npz"


def beside(path: str, name: str) -> str:
    """The file that the case at `path` calls `name`. Cases written on Windows have backslashes."""
    joined = os.path.join(os.path.dirname(path), _IN_NO_PATH.sub("?", name.replace("\\", "/")))
    tidy = os.path.normpath(joined)
    return tidy if os.path.realpath(tidy) == os.path.realpath(joined) else joined


def find_inputs(roots: Sequence[str]) -> list[tuple[str, str]]:
    """Each path, with the folder that it was found under. A kernel that a case names is not also listed bare."""
    found: dict[str, tuple[str, str]] = {}
    named: set[str] = set()
    for root in roots:
        if not os.path.exists(root.partition("::")[0]):
            raise InputError(f"cannot read {root}: No such file or directory")
        is_folder = os.path.isdir(root)
        for path in _walk(root) if is_folder else [root]:
            kernels = kernels_named(path) if is_case(path) and not is_program(path) else []
            if kernels is not None or not is_folder:
                found.setdefault(os.path.abspath(path), (path, root if is_folder else os.path.dirname(root)))
                named.update(map(os.path.realpath, kernels or ()))
    if not found:
        raise InputError(f"there is no case or kernel in {', '.join(roots)}")
    return [item for path, item in found.items() if os.path.realpath(path) not in named or is_case(path)]


def _walk(root: str) -> Iterator[str]:
    for folder, folders, names in os.walk(root, onerror=_unreadable):
        if (MANIFEST in names or ARRAYS in names) and is_program(manifest := os.path.join(folder, MANIFEST)):
            folders.clear()
            yield manifest
            continue
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(names):
            path = os.path.join(folder, name)
            wanted = (is_case(name) or name.lower().endswith(KERNEL_SUFFIXES)) and not name.startswith(".")
            if wanted and (os.path.isfile(path) or not os.path.exists(path)):
                yield path


def _unreadable(problem: OSError) -> None:
    raise InputError(f"cannot read {problem.filename}: {problem.strerror}")


def peek(path: str) -> dict[str, Any] | None:
    """A case's keys, unchecked. Empty if it is broken, and None if it is JSON of some other kind."""
    try:
        keys = json.loads(DISK.read(path, MAX_CASE_BYTES))
    except (InputError, ValueError, RecursionError):
        return {}
    keys = keys if isinstance(keys, dict) else {}
    has_arrays = os.path.exists(arrays_path(path)) or is_program(path)
    named = {meant(key, dict.fromkeys(("kernel", "args"), "")) for key in keys}
    is_spelt_as_one = keys.keys() & {"kernel", "block_dim"} or keys.keys() >= {"steps", "outputs"}
    return keys if has_arrays or is_spelt_as_one or named >= {"kernel", "args"} else None


def kernels_named(path: str) -> list[str] | None:
    """None if the file is not a case. One that is too broken to tell is taken to name the kernel beside it."""
    if (keys := peek(path)) is None:
        return None
    steps = keys["steps"] if isinstance(keys.get("steps"), list) else []
    names = [step.get("kernel") for step in [keys, *steps] if isinstance(step, dict)]
    named = list(dict.fromkeys(beside(path, name) for name in names if isinstance(name, str)))
    return named or [os.path.splitext(path)[0] + ".pto"]
