"""The zip file of `pto submit`: packed by the client, checked when it arrives, and unpacked for each run."""

from __future__ import annotations

import os
import shutil
import unicodedata
import zipfile
import zlib
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import IO

from ptokit.cases.discover import is_case
from ptokit.cases.program_folder import MANIFEST, is_program
from ptokit.errors import InputError
from ptokit.service.work.data_files import DATA_SUFFIXES, check_size, is_data, place
from ptokit.validate.run.jobs import Job


def pack_upload(folder: str, jobs: Sequence[Job], archive: IO[bytes]) -> None:
    """The jobs of a folder, with the files that they name, which may lie outside it."""
    files = sorted({os.path.abspath(path) for job in jobs for path in job.files})
    root = os.path.commonpath([os.path.abspath(folder), *map(os.path.dirname, files)])
    if is_program(os.path.join(root, MANIFEST)):  # its id is the name of its folder
        root = os.path.dirname(root)
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as packed:
        for path in files:
            if not is_data(name := os.path.relpath(path, root)):
                raise InputError(f"{path} cannot be submitted: the service takes only {', '.join(DATA_SUFFIXES)}")
            packed.write(path, name)


def check_upload(archive: Path, limit_mib: int) -> None:
    try:
        with zipfile.ZipFile(archive) as opened:
            members = [member for member in opened.infolist() if not member.is_dir()]
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        raise InputError("the upload is not a zip file") from None
    if not members:
        raise InputError("the upload is empty")
    check_size("the upload", [member.file_size for member in members], limit_mib)
    for member in members:
        if not is_data(member.filename):
            kinds = ", ".join(DATA_SUFFIXES)
            raise InputError(f"the upload holds {member.filename[:80]!r}; it may hold only {kinds}, by relative paths")
    _check_names([member.filename for member in members])


def _check_names(names: list[str]) -> None:
    """No member may hide another, on any file system, or lie where cases are not looked for."""
    first: dict[str, str] = {}
    for name in names:
        if (key := unicodedata.normalize("NFD", unicodedata.normalize("NFD", name).casefold())) in first:
            raise InputError(f"the upload holds two files of one name: {first[key][:80]!r} and {name[:80]!r}")
        first[key] = name
        if is_case(name) and any(folder.startswith(".") for folder in name.split("/")[:-1]):
            raise InputError(f"the upload holds {name[:80]!r}, which would not be run, as its folder is hidden")
    keys = sorted(key.split("/") for key in first)
    for outer, inner in pairwise(keys):
        if inner[: len(outer)] == outer:
            raise InputError(f"the upload holds {first['/'.join(outer)][:80]!r} both as a file and as a folder")


def unpack_upload(archive: Path, folder: Path) -> None:
    """Of an archive that `check_upload` has passed. zipfile reads no more than a member's stated size."""
    try:
        with zipfile.ZipFile(archive) as opened:
            for member in opened.infolist():
                if not member.is_dir():
                    with opened.open(member) as source, place(folder, member.filename).open("xb") as target:
                        shutil.copyfileobj(source, target)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError) as problem:
        raise InputError(f"cannot unpack the upload: {problem}") from None
