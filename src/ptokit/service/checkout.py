"""Data from a commit or an upload, as plain files in a new folder. Scripts and links never reach the disk."""

from __future__ import annotations

import base64
import os
import shutil
import subprocess
import threading
import time
import zipfile
import zlib
from pathlib import Path

from ptokit.validate.discover import KERNEL_SUFFIXES
from ptokit.validate.files import InputError

DATA_SUFFIXES = (*KERNEL_SUFFIXES, ".json", ".npz", ".csv")
MAX_FILES = 100_000
_GIT_SECONDS = 900
_FETCH_PAUSES = (0, 1, 5)


def is_data(path: str) -> bool:
    """Whether it is of a kind that the service takes, and stays inside the folder that it is joined to."""
    strays = {"", ".", "..", ".git"}.intersection(path.split("/")) or "\\" in path
    names_code = "::" in path  # as in `file.py::kernel`
    return path.lower().endswith(DATA_SUFFIXES) and path.isprintable() and not (strays or names_code)


def _check_size(what: str, sizes: list[int], limit_mib: int) -> None:
    if len(sizes) > MAX_FILES or sum(sizes) > limit_mib << 20:
        found = f"{len(sizes)} files and {sum(sizes) >> 20} MiB"
        raise InputError(f"{what} unpacks to {found}; the limits are {MAX_FILES} and {limit_mib} MiB")


def _place(folder: Path, path: str) -> Path:
    (folder / path).parent.mkdir(parents=True, exist_ok=True)
    return folder / path


class Mirror:
    """A bare copy of the repository. With no work tree, git runs none of its hooks, filters or submodules."""

    def __init__(self, folder: Path, url: str, token: str | None, limit_mib: int) -> None:
        self._folder, self._url, self._limit_mib = folder, url, limit_mib
        self._fetching = threading.Lock()
        self._environment = {key: value for key, value in os.environ.items() if key != "GIT_WORK_TREE"}
        self._environment |= {"GIT_DIR": str(folder), "GIT_TERMINAL_PROMPT": "0"}
        if token and url.startswith("https://"):  # in the environment, it shows in no command line and no message
            credentials = base64.b64encode(f"x-access-token:{token}".encode()).decode()
            self._environment |= {
                "GIT_CONFIG_COUNT": "1",
                "GIT_CONFIG_KEY_0": f"http.{url}.extraHeader",
                "GIT_CONFIG_VALUE_0": f"Authorization: Basic {credentials}",
            }

    def _git(self, *words: str) -> str:
        try:
            done = subprocess.run(
                ["git", *words], env=self._environment, input=b"", capture_output=True, timeout=_GIT_SECONDS
            )
        except (OSError, subprocess.TimeoutExpired) as problem:
            raise InputError(f"git {words[0]} failed: {problem}") from None
        if done.returncode:
            raise InputError(f"git {words[0]} failed: {done.stderr.decode(errors='replace').strip()[-1000:]}")
        return os.fsdecode(done.stdout)

    def fetch(self, name: str) -> str:
        """Bring a commit or a ref here, and return the commit."""
        with self._fetching:
            self._git("init", "--quiet", "--bare")
            for pause in _FETCH_PAUSES:
                time.sleep(pause)
                try:
                    self._git("fetch", "--quiet", "--no-tags", "--", self._url, f"+{name}:refs/fetched/{name}")
                    break
                except InputError:
                    if pause == _FETCH_PAUSES[-1]:
                        raise
            return self._git("rev-parse", f"refs/fetched/{name}^{{commit}}").strip()

    def change(self, base: str, head: str) -> tuple[str, set[str]]:
        """The commit where `head` left `base`, and the files that it has changed since."""
        fork = self._git("merge-base", self.fetch(base), self.fetch(head)).strip()
        return fork, set(self._git("diff-tree", "-r", "-z", "--name-only", fork, head).split("\0")[:-1])

    def export(self, commit: str, folder: Path) -> None:
        blobs = {}
        for entry in self._git("ls-tree", "-r", "-l", "-z", commit).split("\0")[:-1]:
            description, path = entry.split("\t", 1)
            mode, _, blob, size = description.split()
            if mode.startswith("100") and is_data(path):
                blobs[path] = blob, int(size)
        _check_size(f"commit {commit[:12]}", [size for _, size in blobs.values()], self._limit_mib)
        folder.mkdir(parents=True, exist_ok=True)
        pipe = subprocess.PIPE
        with subprocess.Popen(["git", "cat-file", "--batch"], env=self._environment, stdin=pipe, stdout=pipe) as git:
            assert git.stdin and git.stdout
            for path, (blob, length) in blobs.items():
                git.stdin.write(f"{blob}\n".encode())
                git.stdin.flush()
                git.stdout.readline()
                with _place(folder, path).open("wb") as file:
                    for start in range(0, length, 1 << 20):
                        file.write(git.stdout.read(min(1 << 20, length - start)))
                git.stdout.readline()


def check_upload(archive: Path, limit_mib: int) -> None:
    try:
        with zipfile.ZipFile(archive) as opened:
            members = [member for member in opened.infolist() if not member.is_dir()]
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        raise InputError("the upload is not a zip file") from None
    if not members:
        raise InputError("the upload is empty")
    _check_size("the upload", [member.file_size for member in members], limit_mib)
    for member in members:
        if not is_data(member.filename):
            kinds = ", ".join(DATA_SUFFIXES)
            raise InputError(f"the upload holds {member.filename[:80]!r}; it may hold only {kinds}, by relative paths")


def unpack_upload(archive: Path, folder: Path) -> None:
    """Of an archive that `check_upload` has passed. zipfile reads no more than a member's stated size."""
    try:
        with zipfile.ZipFile(archive) as opened:
            for member in opened.infolist():
                if not member.is_dir():
                    with opened.open(member) as source, _place(folder, member.filename).open("wb") as target:
                        shutil.copyfileobj(source, target)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError) as problem:
        raise InputError(f"cannot unpack the upload: {problem}") from None
