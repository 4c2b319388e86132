"""Since when each pull request has had its head, so that a command runs only a commit that its author could see.

Only the times that GitHub sets count. A commit's own dates are whatever its author wrote.
"""

from __future__ import annotations

from ptokit.service.github.client import GitHubClient, Json, seconds
from ptokit.service.state.store import ServiceStore


class Heads:
    """The record of each pull request's head, and of the time by which it certainly had that head.

    That time is the pull request's `updated_at` when the head was first seen. Pushes and comments both move it, though
    GitHub promises neither. Either is enough to make a head that is pushed after a comment look no older than that.
    """

    def __init__(self, store: ServiceStore, client: GitHubClient) -> None:
        self._store, self._client = store, client

    async def start(self) -> None:
        """Once for a database. As a comment moves `updated_at`, a head must be seen before its first command."""
        if not self._store.recall("github:heads"):
            pulls = await self._client.open_pulls()
            with self._store.transaction():
                for pull in pulls:
                    self._since(pull)
                self._store.note("github:heads", True)

    async def see(self, pull: Json) -> None:
        """A force push's event may be dated after `updated_at`. It is settled at once, before a comment moves that."""
        known, _ = self._store.recall(_key(pull), [None, 0])
        self._since(pull)
        if known not in (None, pull["head"]["sha"]):
            await self._allow_for_force(pull)

    async def predates(self, pull: Json, comment: Json) -> bool:
        """Whether the head was certainly there, and stayed there, from before the comment. Times are whole seconds."""
        written = seconds(comment["created_at"])
        return self._since(pull) < written and await self._allow_for_force(pull) < written

    def _since(self, pull: Json) -> float:
        known, since = self._store.recall(_key(pull), [None, 0])
        if known != pull["head"]["sha"]:
            since = max(since, seconds(pull["updated_at"]))
            self._store.note(_key(pull), [pull["head"]["sha"], since])
        return float(since)

    async def _allow_for_force(self, pull: Json) -> float:
        """Between two polls, a head may have been taken away for a comment and then put back. That takes force."""
        since, forced = self._since(pull), await self._client.last_force_push(pull["number"])
        if forced > since:
            latest = await self._client.pull(pull["number"]) or pull
            since = max(forced, seconds(latest["updated_at"]))
            self._store.note(_key(pull), [latest["head"]["sha"], since])
        return since


def _key(pull: Json) -> str:
    return f"head-since:{pull['number']}"
