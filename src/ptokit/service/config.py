"""The config file. Every key has a default, and with no file there are two virtual boards."""

from __future__ import annotations

import os
import tomllib
from datetime import time
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, ValidationError, model_validator

from ptokit.validate.files import DISK, InputError

REVIEWS = "review"  # the queue that reviews wait in, beside the boards' own

Language = Literal["en", "zh"]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Suite(_Table):
    """A folder in the repository or under `--cases`. `kind` is a key of `suites.KINDS`."""

    kind: Literal["cases", "blas"] = "cases"
    path: str = "."

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _inside(self) -> Self:
        if os.path.isabs(self.path) or ".." in self.path.split("/"):
            raise ValueError("a suite's path must be relative, and have no '..'")
        return self


class Board(_Table):
    arch: Literal["a3", "a5"]
    backend: Literal["virtual", "npu", "command"] = "virtual"
    devices: Annotated[list[str | int], Field(min_length=1)] = [0]
    runner: str | None = None
    health: str | None = None
    cluster: str | None = None
    jobs: Annotated[int, Field(ge=0)] = 0
    timelines: Literal["all", "failures", "none"] = "all"
    suites: Annotated[list[Suite], Field(min_length=1)] = [Suite()]
    on_merge: bool = True
    daily: time | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.backend == "command") != bool(self.runner):
            raise ValueError("the command back end needs a runner, and no other takes one")
        return self


class Repository(_Table):
    url: str | None = None
    branch: Annotated[str, Field(pattern=r"^\w[\w./-]*$")] = "main"


class GitHub(_Table):
    repo: Annotated[str, Field(pattern=r"^[\w.-]+/[\w.-]+$")]
    api: Annotated[str, Field(pattern=r"^https?://")] = "https://api.github.com"
    token_variable: str = "GITHUB_TOKEN"
    poll_seconds: PositiveFloat = 20
    write_seconds: Annotated[float, Field(ge=0)] = 1  # the pause between writes that GitHub asks for
    review: bool = True


class Limits(_Table):
    queue: PositiveInt = 1000
    upload_mib: PositiveInt = 512
    unpacked_mib: PositiveInt = 4096
    case_seconds: PositiveFloat = 600
    case_mib: PositiveInt = 8192
    blas_elements: PositiveInt = 100_000
    run_minutes: PositiveFloat = 480
    keep_days: PositiveFloat = 30


class Config(_Table):
    url: Annotated[str, Field(pattern=r"^https?://[^\s()<>]+$")] | None = None
    language: Language = "en"
    report_command: list[str] = []
    repository: Repository = Repository()
    github: GitHub | None = None
    limits: Limits = Limits()
    boards: dict[Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9_-]{0,31}$")], Board] = {}

    @model_validator(mode="before")
    @classmethod
    def _beside_virtual_boards(cls, keys: dict[str, Any]) -> dict[str, Any]:
        """The boards a3 and a5 always exist, and need not be told their arch."""
        boards = keys.get("boards", {})
        if not isinstance(boards, dict) or not all(isinstance(board, dict) for board in boards.values()):
            raise ValueError("boards: each must be a table, such as [boards.a3]")
        if REVIEWS in boards:
            raise ValueError(f"boards: the name {REVIEWS!r} is reserved")
        virtual = {arch: {"arch": arch} | boards.get(arch, {}) for arch in ("a3", "a5")}
        return keys | {"boards": virtual | {name: board for name, board in boards.items() if name not in virtual}}

    @model_validator(mode="after")
    def _repository_of_github(self) -> Self:
        if self.github and not self.repository.url:
            site = self.github.api.rstrip("/").removesuffix("/api/v3").replace("://api.", "://")
            self.repository.url = f"{site}/{self.github.repo}.git"
        return self

    def link(self, path: str) -> str:
        return (self.url or "").rstrip("/") + path


def read_config(path: str | None) -> Config:
    try:
        return Config.model_validate(tomllib.loads(DISK.read(path, 1 << 20).decode("utf-8-sig")) if path else {})
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as problem:
        raise InputError(f"{path}: this is not TOML: {problem}") from None
    except ValidationError as problem:
        described = [
            ": ".join(filter(None, [".".join(map(str, item["loc"])), item["msg"].removeprefix("Value error, ")]))
            for item in problem.errors()
        ]
        text = "; ".join(described).replace("Extra inputs are not permitted", "there is no such key")
        raise InputError(f"{path}: {text}") from None
