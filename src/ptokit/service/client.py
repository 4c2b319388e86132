"""The client's side of `pto submit`."""

from __future__ import annotations

import re
import time
from tempfile import TemporaryFile
from typing import Any

import httpx2

from ptokit.errors import InputError
from ptokit.service.state.records import COMMIT_PATTERN, Run
from ptokit.service.work.selection import named_arch
from ptokit.service.work.uploads import pack_upload
from ptokit.validate.run.jobs import find_jobs

_POLL_SECONDS = 0.5
_OUTAGE_SECONDS = 600  # a wait outlasts a restart of the service


class ServiceClient:
    """A connection to a running service, for uploading cases and waiting for their runs."""

    def __init__(self, url: str, token: str | None) -> None:
        if not (token and token.isascii() and token.strip().isprintable()):
            raise InputError("give the service's token with --token, or in PTOKIT_TOKEN")
        try:
            self._http = httpx2.Client(base_url=url, headers={"authorization": f"Bearer {token.strip()}"}, timeout=120)
        except httpx2.InvalidURL as problem:
            raise InputError(f"--server: {problem}") from None
        if self._http.base_url.scheme not in ("http", "https"):
            raise InputError("--server must start with http:// or https://")

    def _call(self, method: str, path: str, patience: float = 0, **options: Any) -> Any:
        deadline = time.monotonic() + patience
        while True:
            try:
                response = self._http.request(method, path, **options)
                # Another server error is how a proxy says that the service is down.
                if not response.is_server_error or response.status_code == 507:
                    break
                trouble = f"{response.status_code} {response.reason_phrase}"
            except httpx2.HTTPError as problem:
                trouble = str(problem)
            if time.monotonic() >= deadline:
                raise InputError(f"cannot reach the service at {self._http.base_url}: {trouble}")
            time.sleep(_POLL_SECONDS)
        if "json" not in response.headers.get("content-type", ""):
            raise InputError(f"{self._http.base_url} answered {response.status_code}, and not as pto serve does")
        if not response.is_success:
            raise InputError(f"the service refused ({response.status_code}): {response.json().get('detail')}")
        return response.json()

    def submit(self, folder: str, boards: list[str], commit: str, pull: int | None, mainline: bool) -> list[Run]:
        if not re.fullmatch(COMMIT_PATTERN, commit := commit.lower()):
            raise InputError("--commit needs the commit's whole hash, as `git rev-parse HEAD` prints it")
        jobs = find_jobs([folder])
        boards = boards or sorted({named_arch(job) or "a3" for job in jobs})
        query = {"commit": commit, "board": boards, "mainline": mainline} | ({"pull": pull} if pull else {})
        with TemporaryFile() as archive:
            pack_upload(folder, jobs, archive)
            archive.seek(0)
            return [Run(**run) for run in self._call("POST", "/api/submissions", params=query, content=archive)]

    def wait(self, run: Run) -> Run:
        while not run.is_over:
            time.sleep(_POLL_SECONDS)
            run = Run(**self._call("GET", f"/api/runs/{run.id}", _OUTAGE_SECONDS))
        return run
