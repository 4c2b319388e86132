"""Digests, by content, of what a verdict depends on: a case's files, ptokit itself, and a back end's tools."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from importlib.metadata import distributions
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

import ptokit
from ptokit.cases.arrays import LIMIT_VARIABLE
from ptokit.validate.backends import make_backend

if TYPE_CHECKING:
    from ptokit.validate.settings import Settings

_LIBRARIES = ("numpy", "ml_dtypes", "scipy")
_MAX_SCRIPT_BYTES = 1 << 20


def digest(*things: object) -> str:
    return hashlib.sha256(repr(things).encode()).hexdigest()[:32]


def of_files(paths: Iterable[str]) -> str:
    return digest([_of_file(path) for path in paths])


def of_settings(settings: Settings) -> str:
    """Of those that bear on a pass, and of the tools that they name, wherever the cases run."""
    bearing = replace(settings, health=None, devices=(), keep=None, timeout=0, memory=0, jobs=0, cluster=None)
    if not settings.cluster:
        return digest(bearing, of_tools(settings))
    from ptokit.validate.run.cluster import ask_workers

    return digest(bearing, ask_workers(of_tools, settings) or uuid4())  # what is unknown matches nothing


def of_tools(settings: Settings) -> str:
    """Of this machine's. A copy of ptokit that is being edited keeps its version, so its source counts too."""
    backend = make_backend(settings)
    libraries = [found.version for name in _LIBRARIES for found in distributions(name=name)]
    files = [*_under(os.path.dirname(ptokit.__file__)), *_programs(backend.tools)]
    files += [path for folder in backend.tool_folders for path in _under(folder)]
    limit = os.environ.get(LIMIT_VARIABLE)
    return digest(ptokit.__version__, sys.version, libraries, limit, backend.tools, of_files(files))


def _of_file(path: str) -> str | None:
    try:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def _under(root: str) -> Iterator[str]:
    for folder, folders, names in os.walk(root):
        folders[:] = sorted(name for name in folders if name != "__pycache__")
        yield from (os.path.join(folder, name) for name in sorted(names))


def _programs(words: Sequence[str]) -> list[str]:
    """The files among a command's words. A tool is often a wrapper, so also the programs that each script names."""
    found = [word for word in words if os.path.isabs(word) and os.path.isfile(word)]
    for path in found:  # it grows meanwhile
        found += sorted({*_named_by(path)}.difference(found))
    return found


def _named_by(script: str) -> Iterator[str]:
    if not os.access(script, os.R_OK) or os.path.getsize(script) > _MAX_SCRIPT_BYTES:
        return
    if not (text := Path(script).read_bytes()).startswith(b"#!"):
        return
    folder = os.path.dirname(os.path.realpath(script))
    for word in set(re.findall(r"[\w./+-]+", os.fsdecode(text))):
        for path in shutil.which(word) or word, os.path.join(folder, word.lstrip("/")):
            is_program = path.endswith((".py", ".sh", ".so")) or os.access(path, os.X_OK)
            if os.path.isabs(path) and os.path.isfile(path) and is_program:
                yield os.path.realpath(path)
