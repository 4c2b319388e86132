"""The repository's commits, each as a folder of data."""

from __future__ import annotations

import base64
import os
import subprocess
import threading
import time
from pathlib import Path

from ptokit.errors import InputError
from ptokit.service.work.data_files import check_size, is_data, place

_GIT_SECONDS = 900
_FETCH_PAUSES = (0, 1, 5)


class Mirror:
    """A bare copy of the repository. With no work tree, git runs none of its hooks, filters or submodules."""

    def __init__(self, folder: Path, url: str, token: str | None, limit_mib: int) -> None:
        self._url, self._limit_mib = url, limit_mib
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
        check_size(f"commit {commit[:12]}", [size for _, size in blobs.values()], self._limit_mib)
        folder.mkdir(parents=True, exist_ok=True)
        pipe = subprocess.PIPE
        with subprocess.Popen(["git", "cat-file", "--batch"], env=self._environment, stdin=pipe, stdout=pipe) as git:
            assert git.stdin and git.stdout
            for path, (blob, length) in blobs.items():
                git.stdin.write(f"{blob}\n".encode())
                git.stdin.flush()
                git.stdout.readline()
                with place(folder, path).open("wb") as file:
                    for start in range(0, length, 1 << 20):
                        file.write(git.stdout.read(min(1 << 20, length - start)))
                git.stdout.readline()
