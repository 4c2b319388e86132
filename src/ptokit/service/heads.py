"""Since when each pull request has had its head, so that a command runs only a commit that its author could see.

Only the times that GitHub sets count. A commit's own dates are whatever its author wrote.
"""

from __future__ import annotations

from ptokit.service.github import Client, Json, seconds
from ptokit.service.store import Store


class Heads:
    """A push moves a pull request's `updated_at`, so a head is no younger than that was when it was first seen."""

    def __init__(self, store: Store, client: Client) -> None:
        self._store, self._client = store, client

    async def start(self) -> None:
        """Once for a database. A comment moves `updated_at` too, so a head must be seen before its first command."""
        if not self._store.recall("github:heads"):
            pulls = await self._client.open_pulls()
            with self._store.transaction():
                for pull in pulls:
                    self.see(pull)
                self._store.note("github:heads", True)

    def see(self, pull: Json) -> float:
        """The time by which the pull request certainly had its head."""
        key, head = f"head-since:{pull['number']}", pull["head"]["sha"]
        known, since = self._store.recall(key, [None, 0])
        if known != head:
            since = max(since, seconds(pull["updated_at"]))
            self._store.note(key, [head, since])
        return float(since)

    async def predates(self, pull: Json, comment: Json) -> bool:
        """Whether the head was certainly there, and stayed there, from before the comment. Times are whole seconds."""
        written = seconds(comment["created_at"])
        if self.see(pull) >= written:
            return False
        # Between two polls, a head may have been taken away for the comment and then put back. That takes force.
        forced = await self._client.last_force_push(pull["number"])
        if forced > self.see(pull):
            since = max(forced, seconds(pull["updated_at"]))
            self._store.note(f"head-since:{pull['number']}", [pull["head"]["sha"], since])
        return self.see(pull) < written
