"""Where a case's files come from: this machine's disk, or contents that travelled with the case."""

from __future__ import annotations

import io
import os
import stat
from fnmatch import fnmatchcase
from glob import glob
from typing import BinaryIO

from ptokit.errors import InputError


class Files:
    """The files that a case may read. With their `contents` by path, the disk is never touched."""

    def __init__(self, contents: dict[str, bytes] | None = None) -> None:
        self.contents = contents

    def exists(self, path: str) -> bool:
        return os.path.exists(path) if self.contents is None else path in self.contents

    def matching(self, folder: str, pattern: str) -> list[str]:
        """The files under a folder whose paths from there fit a glob. As in a shell, `*` passes over hidden names."""
        if self.contents is None:
            paths = (os.path.join(folder, name) for name in glob(pattern, root_dir=folder or "."))
            return sorted(filter(os.path.isfile, paths))
        prefix, depth = os.path.join(folder, ""), pattern.count("/")
        names = [path.removeprefix(prefix) for path in self.contents if path.startswith(prefix)]
        return sorted(prefix + name for name in names if name.count("/") == depth and fnmatchcase(name, pattern))

    def open(self, path: str) -> BinaryIO:
        if self.contents is not None:
            if path not in self.contents:
                raise InputError(f"cannot read {path}: No such file or directory")
            return io.BytesIO(self.contents[path])
        try:
            if stat.S_ISCHR(os.stat(path).st_mode):
                raise InputError(f"cannot read {path}: it is a device")
            return open(path, "rb")
        except (OSError, ValueError) as problem:
            raise InputError(f"cannot read {path}: {getattr(problem, 'strerror', problem)}") from None

    def read(self, path: str, limit: int) -> bytes:
        with self.open(path) as file:
            data = file.read(limit + 1)
        if len(data) > limit:
            raise InputError(f"{path} is larger than the limit of {limit >> 20} MiB")
        return data

    def read_text(self, path: str, limit: int) -> str:
        try:
            return self.read(path, limit).decode("utf-8-sig")
        except UnicodeDecodeError:
            raise InputError(f"{path}: this is not UTF-8 text; save the file as UTF-8") from None


DISK = Files()
