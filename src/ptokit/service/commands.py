"""`/run BOARD [cases] [flags]` and `/cancel [RUN]`. Only a text's first line counts."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

# Each flag that is allowed, and what it sets in `validate.kernels.Choices`.
FLAGS: dict[str, dict[str, Any]] = {
    **{f"--pto-level=level{n}": {"level": f"level{n}"} for n in (1, 2, 3)},
    "--enable-insert-sync": {"insert_sync": True},
    "--no-insert-sync": {"insert_sync": False},
    "--strict": {"strict": True},
}
MAX_CASES = 200
_CASE = re.compile(r"[\w*][\w.+*/@:=-]{0,199}")


class Refusal(Exception):
    """A request that is not taken. `phrase` is a key of `phrases.PHRASES`, about the `word`."""

    def __init__(self, phrase: str, word: object = "") -> None:
        self.phrase, self.word = phrase, str(word)[:80]


@dataclass
class RunCommand:
    board: str
    cases: list[str]
    flags: list[str]


@dataclass
class CancelCommand:
    run: int | None


def _words(text: str) -> list[str]:
    return re.findall(r"[^\s,，、]+", next(iter(text.strip().splitlines()), ""))  # noqa: RUF001


def is_command(text: str) -> bool:
    return [word.lower() for word in _words(text)[:1]] in (["/run"], ["/cancel"])


def parse(text: str, boards: Collection[str]) -> RunCommand | CancelCommand:
    if not is_command(text):
        raise Refusal("no_command", text.strip())
    verb, *words = _words(text)
    if verb.lower() == "/cancel":
        if not re.fullmatch(r"(#?[0-9]{1,18})?", number := " ".join(words)):
            raise Refusal("bad_run", number)
        return CancelCommand(int(number.lstrip("#")) if number else None)
    if not words:
        raise Refusal("no_board")
    if (board := words[0].lower()) not in boards:
        raise Refusal("bad_board", words[0])
    command = RunCommand(board, [], [])
    for word in dict.fromkeys(re.sub(r"(?<=--pto-level) ", "=", " ".join(words[1:])).split()):
        if word in FLAGS:
            command.flags.append(word)
        elif word.startswith("-"):
            raise Refusal("bad_flag", word)
        elif _CASE.fullmatch(word) and ".." not in word.split("/"):
            command.cases.append(word)
        else:
            raise Refusal("bad_case", word)
    if len(command.cases) > MAX_CASES:
        raise Refusal("many_cases", MAX_CASES)
    return command
