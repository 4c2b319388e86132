"""What the service takes from a commit or an upload: plain files of data. Scripts and links never reach the disk."""

from __future__ import annotations

from pathlib import Path

from ptokit.cases.discover import KERNEL_SUFFIXES
from ptokit.cases.program_folder import is_generated_cpp
from ptokit.errors import InputError

DATA_SUFFIXES = (*KERNEL_SUFFIXES, ".json", ".npz", ".csv")
MAX_FILES = 100_000


def is_data(path: str) -> bool:
    """Whether it is of a kind that the service takes, and stays inside the folder that it is joined to."""
    strays = {"", ".", "..", ".git"}.intersection(path.split("/")) or "\\" in path
    names_code = "::" in path  # as in `file.py::kernel`
    is_of_a_kind = path.lower().endswith(DATA_SUFFIXES) or is_generated_cpp(path)
    return is_of_a_kind and path.isprintable() and not (strays or names_code)


def is_kernel(path: str) -> bool:
    return is_data(path) and path.lower().endswith(KERNEL_SUFFIXES)


def check_size(what: str, sizes: list[int], limit_mib: int) -> None:
    if len(sizes) > MAX_FILES or sum(sizes) > limit_mib << 20:
        found = f"{len(sizes)} files and {sum(sizes) >> 20} MiB"
        raise InputError(f"{what} unpacks to {found}; the limits are {MAX_FILES} and {limit_mib} MiB")


def place(folder: Path, path: str) -> Path:
    (folder / path).parent.mkdir(parents=True, exist_ok=True)
    return folder / path
