"""Turns what has happened on GitHub into runs and replies. Seeing the same thing twice does nothing."""

from __future__ import annotations

import time
from typing import Any

from ptokit.service.config import REVIEWS
from ptokit.service.github.client import GitHubClient, Json, seconds
from ptokit.service.github.heads import Heads
from ptokit.service.messages.commands import CancelCommand, RequestRefused, RunCommand, is_command, parse
from ptokit.service.queue import RunQueue
from ptokit.service.state.records import NewRun

_OVERLAP = 300  # seconds that are read again, since a listing can lag or shift between its pages
_MAX_MERGE_AGE = 7 * 86_400


class Poller:
    """The reader of a repository's new pushes, merges and comments."""

    def __init__(self, queue: RunQueue, client: GitHubClient) -> None:
        self._queue, self._store, self._config, self._client = queue, queue.store, queue.config, client
        self._since = self._store.recall("github:since") or int(time.time())
        self._store.note("github:since", self._since)
        self._heads = Heads(self._store, client)

    async def poll(self) -> None:
        """A cursor moves only when all before it is stored."""
        await self._heads.start()
        feeds = {
            "github:pulls": (self._client.pulls_since, self._see_pull),
            "github:comments": (self._client.comments_since, self._see_comment),
        }
        for key, (listed, see) in feeds.items():
            cursor = self._store.recall(key, self._since)
            items = await listed(max(self._since, cursor - _OVERLAP))
            for item in items:
                await see(item)
            if (latest := max((seconds(item["updated_at"]) for item in items), default=0)) > cursor:
                self._store.note(key, latest)

    async def _see_pull(self, pull: Json) -> None:
        number, head = pull["number"], pull["head"]["sha"]
        await self._heads.see(pull)
        with self._store.transaction():
            if pull["state"] == "open" and self._store.recall(f"head:{number}") != head:
                self._store.note(f"head:{number}", head)
                self._store.note(f"pull:{head}", number)
                if self._config.github and self._config.github.review:
                    self._review(pull)
            if self._is_fresh_merge(pull) and not self._store.recall(f"merged:{number}"):
                self._store.note(f"merged:{number}", True)
                for name, board in self._config.boards.items():
                    if board.on_merge:
                        self._run_merge(pull, name)

    def _is_fresh_merge(self, pull: Json) -> bool:
        merged = pull["merged_at"] and seconds(pull["merged_at"]) >= max(self._since, time.time() - _MAX_MERGE_AGE)
        return bool(merged) and pull["base"]["ref"] == self._config.repository.branch

    def _review(self, pull: Json) -> None:
        for state in "queued", "running":
            for stale in self._store.runs(board=REVIEWS, state=state, pull=pull["number"]):
                self._queue.finish(stale.id, "cancelled")
        order = NewRun(board=REVIEWS, trigger="review", **_about(pull))
        try:
            self._queue.add(order)
        except RequestRefused:
            self._queue.finish(self._store.add_run(order).id, "error", "the queue of reviews is full")

    def _run_merge(self, pull: Json, board: str) -> None:
        origin = f"merge:{pull['number']}:{board}"
        about = _about(pull, commit=pull["merge_commit_sha"], origin=origin)
        try:
            self._add(NewRun(board=board, trigger="merge", mainline=True, **about))
        except RequestRefused as refusal:
            self._queue.comment(origin, pull["number"], self._queue.comments.refusal(refusal))

    def _add(self, order: NewRun) -> None:
        """With the latest upload for the commit, on any board of the same architecture."""
        boards = self._config.boards
        alike = {name for name, board in boards.items() if board.arch == boards[order.board].arch}
        submissions = self._store.runs(commit=order.commit, trigger="submit")
        order.upload = next((run.upload for run in submissions if run.board in alike), None)
        self._queue.add(order)

    async def _see_comment(self, comment: Json) -> None:
        origin, text = f"comment:{comment['id']}", comment["body"] or ""
        if not is_command(text) or seconds(comment["created_at"]) < self._since or self._store.recall(origin):
            return
        number, login = int(comment["issue_url"].rpartition("/")[2]), (comment["user"] or {}).get("login", "ghost")
        allowed = await self._client.may_write(login)
        pull = await self._client.pull(number) if allowed else None
        was_seen = bool(pull and await self._heads.predates(pull, comment))
        with self._store.transaction():
            self._store.note(origin, True)
            try:
                if not pull:
                    raise RequestRefused("no_pull" if allowed else "no_access", login)
                command = parse(text, self._config.boards)
                if isinstance(command, CancelCommand):
                    self._cancel(number, command.run)
                else:
                    _check_consent(comment, command, pull["head"]["sha"], was_seen)
                    about = _about(pull, origin=origin, requester=login, source_url=comment["html_url"])
                    self._add(NewRun(trigger="comment", **command.run_fields, **about))
            except RequestRefused as refusal:
                self._queue.comment(origin, number, self._queue.comments.refusal(refusal))

    def _cancel(self, pull: int, number: int | None) -> None:
        """Each cancelled run's own result is the reply."""
        runs = [run for state in ("running", "queued") for run in self._store.runs(state=state, pull=pull, id=number)]
        if not [self._queue.finish(run.id, "cancelled") for run in runs if run.board != REVIEWS]:
            raise RequestRefused("no_runs")


def _check_consent(comment: Json, command: RunCommand, head: str, was_seen: bool) -> None:
    """Refuse unless the comment's author has asked for this very commit. Others can edit a comment."""
    if comment["updated_at"] != comment["created_at"]:
        raise RequestRefused("edited")
    if command.commit not in (None, head):
        raise RequestRefused("other_head", head)
    if not (command.commit or was_seen):
        raise RequestRefused("unseen_head", head)


def _about(pull: Json, **overrides: str) -> dict[str, Any]:
    head = pull["head"]["sha"]
    place = {"pull": pull["number"], "title": pull["title"], "source_url": pull["html_url"]}
    return place | {"commit": head, "head": head, "base": pull["base"]["sha"]} | overrides
