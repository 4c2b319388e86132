"""The calls that the bot makes to GitHub. gidgethub follows pages and makes every GET conditional."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlencode

import httpx2
from gidgethub import BadRequest, HTTPException
from gidgethub.httpx import GitHubAPI

from ptokit import __version__
from ptokit.service.config import GitHubConfig
from ptokit.service.state.records import Post

Json = dict[str, Any]

# ValueError: a proxy's page that claims to be JSON, or a status code that HTTP does not define.
FAILURES = (HTTPException, httpx2.HTTPError, ValueError)
_API_VERSION = "2022-11-28"  # the next one has no `merge_commit_sha`
_MAX_CACHED = 500


def seconds(stamp: str) -> float:
    return datetime.fromisoformat(stamp).timestamp()


def pause_for(problem: Exception, earlier: int = 0) -> float | None:
    """How long a rate limit forbids any request, by GitHub's rules; None if the problem is another.

    `earlier` is the number of rate limits in a row before this one.
    """
    if not isinstance(problem, HTTPException) or problem.status_code not in (403, 429):
        return None
    headers = problem.headers
    if headers.get("retry-after", "").isdecimal():
        return float(headers["retry-after"])
    if headers.get("x-ratelimit-remaining") == "0":
        return max(0, float(headers.get("x-ratelimit-reset", 0)) - time.time())
    return 60 << min(earlier, 6) if problem.status_code == 429 or "rate limit" in str(problem).lower() else None


def is_final(problem: Exception, is_repeated: bool) -> bool:
    """Whether GitHub will never take a post that it has answered so, which must be no rate limit.

    422 is also its answer to too many posts, and 403 and 404 can pass. A token that has expired gets 401.
    """
    if not isinstance(problem, BadRequest) or problem.status_code in (401, 408, 409):
        return False
    details = f"{problem} {getattr(problem, 'errors', '')}".lower()
    if any(sign in details for sign in ("abuse", "too quickly", "spammed")):
        return False
    return is_repeated or problem.status_code in (410, 422)


@contextmanager
def _unless_gone() -> Iterator[None]:
    try:
        yield
    except BadRequest as problem:
        if problem.status_code not in (404, 410):
            raise


def connect() -> httpx2.AsyncClient:
    """GitHub answers with a redirect for a repository that was renamed or moved."""
    return httpx2.AsyncClient(timeout=30, follow_redirects=True, headers={"x-github-api-version": _API_VERSION})


class GitHubClient:
    """GitHub's REST API, for one repository."""

    def __init__(self, http: httpx2.AsyncClient, settings: GitHubConfig, token: str) -> None:
        self._cache: dict[str, Any] = {}
        self._api = GitHubAPI(
            http, f"ptokit/{__version__}", oauth_token=token, cache=self._cache, base_url=settings.api
        )
        self._repo, self._write_seconds = f"/repos/{settings.repo}", settings.write_seconds
        self._last_write = 0.0

    def _list(self, path: str, **query: str) -> AsyncIterator[Json]:
        if len(self._cache) > _MAX_CACHED:
            self._cache.clear()
        return self._api.getiter(f"{self._repo}{path}?{urlencode(query | {'per_page': 100})}")

    async def _get(self, path: str, **variables: str) -> Json | None:
        with _unless_gone():
            found: Json = await self._api.getitem(self._repo + path, variables)
            return found
        return None

    async def _write(self, method: str, path: str, data: Json) -> Json:
        await asyncio.sleep(self._last_write + self._write_seconds - time.monotonic())
        self._last_write = time.monotonic()
        written: Json = await getattr(self._api, method)(self._repo + path, data=data)
        return written

    async def comments_since(self, since: float) -> list[Json]:
        """Oldest first. They are asked for newest first, so that any news changes the first page and its ETag."""
        stamp = datetime.fromtimestamp(since, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        comments = [
            item async for item in self._list("/issues/comments", since=stamp, sort="updated", direction="desc")
        ]
        return sorted(comments, key=lambda comment: comment["id"])

    async def pulls_since(self, since: float) -> list[Json]:
        pulls = []
        async for pull in self._list("/pulls", state="all", sort="updated", direction="desc"):
            if seconds(pull["updated_at"]) < since:
                break
            pulls.append(pull)
        return pulls[::-1]

    async def open_pulls(self) -> list[Json]:
        return [pull async for pull in self._list("/pulls", state="open")]

    async def last_force_push(self, number: int) -> float:
        """0 if there has been none."""
        self._cache.clear()  # as in `_find`
        times = [0.0]
        with _unless_gone():
            async for event in self._list(f"/issues/{number}/events"):
                if event["event"] == "head_ref_force_pushed":
                    times.append(seconds(event["created_at"]))
        return max(times)

    async def pull(self, number: int) -> Json | None:
        return await self._get(f"/pulls/{number}")

    async def may_write(self, login: str) -> bool:
        """`permission` gives the role of maintain as write, and that of triage as read."""
        found = await self._get("/collaborators/{login}/permission", login=login)
        return found is not None and found["permission"] in ("admin", "write")

    async def send(self, post: Post) -> int | None:
        """Make GitHub agree with the post, however often this is called. Returns the comment's id or issue's number."""
        if post.kind == "status":
            await self._send_status(post)
            return None
        marker = f"<!-- ptokit {post.key} -->"
        data = post.content | {"body": f"{marker}\n{post.content['body']}"}
        if post.kind == "comment":
            create, edit, identity = f"/issues/{data.pop('pull')}/comments", "/issues/comments", "id"
        else:
            create, edit, identity = "/issues", "/issues", "number"
        if post.remote is not None and await self._edit(f"{edit}/{post.remote}", data):
            return post.remote
        if post.tried and (found := await self._find(create, marker)):
            await self._write("patch", f"{edit}/{found[identity]}", data)
            return int(found[identity])
        state = data.pop("state", None)
        remote = int((await self._write("post", create, data))[identity])
        if state == "closed":
            await self._write("patch", f"{edit}/{remote}", {"state": state})
        return remote

    async def _edit(self, path: str, data: Json) -> bool:
        """False if somebody has deleted it."""
        with _unless_gone():
            await self._write("patch", path, data)
            return True
        return False

    async def _find(self, path: str, marker: str) -> Json | None:
        login = (await self._api.getitem("/user"))["login"]
        self._cache.clear()  # a full last page has the same ETag when another has come after it
        async for item in self._list(path, **({"state": "all", "creator": login} if path == "/issues" else {})):
            if (item["body"] or "").startswith(marker) and (item["user"] or {}).get("login") == login:
                return item
        return None

    async def _send_status(self, post: Post) -> None:
        data = dict(post.content)
        commit = data.pop("commit")
        if post.tried:
            async for status in self._list(f"/commits/{commit}/statuses"):  # newest first
                if status["context"] == data["context"]:
                    if data.items() <= status.items():
                        return
                    break
        await self._write("post", f"/statuses/{commit}", data)
