"""The service's dealings with the outside, one at a time: it polls GitHub and delivers the posts that are due."""

from __future__ import annotations

import asyncio
import logging
import os
import subprocess
import threading
import time

from gidgethub import BadRequest

from ptokit.service.github.client import FAILURES, GitHubClient, connect, is_final, pause_for
from ptokit.service.github.poller import Poller
from ptokit.service.queue import RunQueue
from ptokit.service.state.records import Post

_log = logging.getLogger(__name__)
_TICK = 1.0
_REPORT_SECONDS = 120
_MAX_FAILURES = 5  # failures of a post before those behind it may pass, and before a refusal is taken as final
_MAX_BACKOFF = 3600


class DeliveryLoop:
    """The loop that polls GitHub and then delivers the posts that are due, minding rate limits."""

    def __init__(self, queue: RunQueue, token: str | None, stop: threading.Event) -> None:
        self._queue, self._store, self._config = queue, queue.store, queue.config
        self._token, self._stop = token, stop
        self._period = self._config.github.poll_seconds if self._config.github else _TICK
        self._client: GitHubClient | None = None
        self._troubles: dict[str, str] = {}

    def work(self) -> None:
        asyncio.run(self._work())

    async def _work(self) -> None:
        async with connect() as http:
            if self._config.github and self._token:
                self._client = GitHubClient(http, self._config.github, self._token)
            poller = Poller(self._queue, self._client) if self._client else None
            self._store.note("troubles", self._troubles)
            limited = 0
            while not self._stop.is_set():
                pause = self._period
                try:
                    await self._round(poller)
                    self._tell("rate limit")
                    limited = 0
                except FAILURES as problem:
                    self._tell("rate limit", problem)
                    pause += pause_for(problem, limited) or 0
                    limited += 1
                await asyncio.to_thread(self._stop.wait, pause)

    async def _round(self, poller: Poller | None) -> None:
        """Only a rate limit ends it early."""
        try:
            if poller:
                await poller.poll()
            self._tell("polling")
        except FAILURES as problem:  # a feed that is down must not hold back the answers
            if pause_for(problem) is not None:
                raise
            self._tell("polling", problem)
        for post in self._store.posts_due(time.time()):
            if self._stop.is_set() or not await self._deliver(post):
                break

    async def _deliver(self, post: Post) -> bool:
        """Whether to go on to the next post. They keep their order through a short outage."""
        try:
            if post.kind == "report":
                self._run_report_command(post)
            elif self._client:
                self._store.mark_post(post, post.remote)
                self._store.mark_post(post, await self._client.send(post))
        except (*FAILURES, OSError, subprocess.SubprocessError) as problem:
            if pause_for(problem) is not None:
                raise
            if is_final(problem, is_repeated=post.failures >= _MAX_FAILURES and "polling" not in self._troubles):
                self._store.give_up_post(post, _describe(problem))
                _log.error("%s: %s; it is given up", post.key, _describe(problem))
                self._tell(post.key)
                return True
            self._tell(post.key, problem)
            let_pass = isinstance(problem, BadRequest) or post.failures >= _MAX_FAILURES
            backoff = min(self._period * 2 ** min(post.failures, 30), _MAX_BACKOFF)
            self._store.settle_post(post, time.time() + (backoff if let_pass else 0))
            return let_pass
        self._store.settle_post(post)
        self._tell(post.key)
        return True

    def _run_report_command(self, post: Post) -> None:
        if self._config.report_command:
            variables = {f"PTOKIT_{name.upper()}": post.content[name] for name in ("issue", "action", "title")}
            subprocess.run(
                self._config.report_command,
                input=post.content["body"].encode(errors="replace"),
                env=os.environ | variables,
                timeout=_REPORT_SECONDS,
                check=True,
            )

    def _tell(self, what: str, problem: Exception | None = None) -> None:
        """A trouble is logged once, and is on the dashboard until it is over."""
        if self._troubles.get(what) == (text := _describe(problem) if problem else None):
            return
        if text:
            self._troubles[what] = text
            _log.warning("%s: %s; it will be tried again", what, text)
        else:
            del self._troubles[what]
        self._store.note("troubles", self._troubles)


def _describe(problem: Exception) -> str:
    if isinstance(problem, subprocess.CalledProcessError):  # its own text has the command, which may hold a secret
        return f"report_command exited with {problem.returncode}"
    if isinstance(problem, subprocess.TimeoutExpired):
        return f"report_command took more than {_REPORT_SECONDS} s"
    return f"{getattr(problem, 'status_code', type(problem).__name__)}: {problem}"[:300]
