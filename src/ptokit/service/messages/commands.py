"""`/run BOARD [cases] [flags]` and `/cancel [RUN]`. Only a text's first line counts."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from ptokit.service.state.records import COMMIT_PATTERN

# Each flag that is allowed, and what it sets in `CompileChoices`.
FLAGS: dict[str, dict[str, Any]] = {
    **{f"--pto-level=level{n}": {"level": f"level{n}"} for n in (1, 2, 3)},
    "--enable-insert-sync": {"insert_sync": True},
    "--no-insert-sync": {"insert_sync": False},
    "--strict": {"strict": True},
}
MAX_CASES = 200
_INVISIBLE = re.compile("[\u200b-\u200f\u2060\ufeff]")
_CASE = re.compile(r"[\w*][\w.+*/@:=-]{0,199}")


class RequestRefused(Exception):
    """A request that is not taken. `phrase` is a key of `phrases.PHRASES`, about the `word`."""

    def __init__(self, phrase: str, word: object = "") -> None:
        self.phrase, self.word = phrase, str(word)[:80]


@dataclass
class RunCommand:
    """A parsed `/run`."""

    board: str
    cases: list[str]
    flags: list[str]
    commit: str | None = None  # the head that its author has looked at

    @property
    def run_fields(self) -> dict[str, Any]:
        """As fields of a `NewRun`."""
        return {"board": self.board, "cases": self.cases, "flags": self.flags}


@dataclass
class CancelCommand:
    """A parsed `/cancel`. With no number, it is for all of a pull request's runs."""

    run: int | None


def _words(text: str) -> list[str]:
    """As they look: pasting brings invisible characters, and a Chinese input method types wide ones."""
    line = next(iter(_INVISIBLE.sub("", text).strip().splitlines()), "")
    return re.findall(r"[^\s,、]+", unicodedata.normalize("NFKC", line))


def is_command(text: str) -> bool:
    return [word.lower() for word in _words(text)[:1]] in (["/run"], ["/cancel"])


def parse(text: str, boards: Collection[str]) -> RunCommand | CancelCommand:
    if not is_command(text):
        raise RequestRefused("no_command", text.strip())
    verb, *words = _words(text)
    if verb.lower() == "/cancel":
        if not re.fullmatch(r"(#?[0-9]{1,18})?", number := " ".join(words)):
            raise RequestRefused("bad_run", number)
        return CancelCommand(int(number.lstrip("#")) if number else None)
    if not words:
        raise RequestRefused("no_board")
    if (board := words[0].lower()) not in boards:
        raise RequestRefused("bad_board", words[0])
    command = RunCommand(board, [], [])
    rest = " ".join(word.lower() if word.startswith("-") else word.removeprefix("./") or word for word in words[1:])
    for word in dict.fromkeys(re.sub("(--pto-level|--commit) ", r"\1=", rest).split()):
        if word.partition("=")[0] == "--commit":
            # A fork can make two commits whose hashes begin alike.
            if command.commit or not re.fullmatch(COMMIT_PATTERN, commit := word.partition("=")[2].lower()):
                raise RequestRefused("bad_commit")
            command.commit = commit
        elif word in FLAGS:
            if any(FLAGS[flag].keys() == FLAGS[word].keys() for flag in command.flags):
                raise RequestRefused("clashing_flag", word)
            command.flags.append(word)
        elif word.startswith("-"):
            raise RequestRefused("bad_flag", word)
        elif _CASE.fullmatch(word) and ".." not in word.split("/"):
            command.cases.append(word)
        else:
            raise RequestRefused("bad_case", word)
    if len(command.cases) > MAX_CASES:
        raise RequestRefused("many_cases", MAX_CASES)
    return command
