"""The vendor's calls on the handle itself. `Handle(arch)` is its Create."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from ptokit import __version__
from ptokit.blas.checks import buffer, require
from ptokit.blas.constants import DataType, Status
from ptokit.blas.handle import Handle, routine


@routine()
def destroy(handle: Handle) -> None:
    """Any later call gives NOT_INITIALIZED."""
    handle._is_destroyed, handle._lent = True, None


@routine()
def set_stream(handle: Handle, stream: object) -> None:
    """Only remembered, since each call finishes before it returns. As the vendor's, it undoes `set_workspace`."""
    handle._stream, handle._lent = stream, None


@routine()
def get_stream(handle: Handle, stream: Any) -> None:
    """Puts it into a one-item list."""
    require(isinstance(stream, list) and stream, "stream is not a one-item list")
    stream[0] = handle._stream


@routine()
def set_workspace(handle: Handle, workspace: Any, size: int) -> None:
    """Later calls take their scratch memory from these bytes, and give ALLOC_FAILED if they are too few."""
    require(size > 0, f"size is {size}")
    is_bytes = isinstance(workspace, np.ndarray) and workspace.dtype == np.uint8
    handle._lent = buffer(workspace.view(np.int8) if is_bytes else workspace, "workspace", size, DataType.INT8)[:size]


def get_version(handle: Handle | None, version: Any) -> Status:
    """ptokit's version, in the vendor's form: 10000 major + 100 minor + patch. It needs no handle."""
    return _get_version(handle or Handle(), version)


@routine()
def _get_version(handle: Handle, version: Any) -> None:
    major, minor, patch = map(int, re.findall(r"\d+", __version__)[:3])
    buffer(version, "version", 1, DataType.INT32)[0] = 10000 * major + 100 * minor + patch
