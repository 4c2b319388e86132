"""The chip's cross-core counters, and the points at which the sets of several cores are gathered into one."""

from __future__ import annotations

from collections import deque
from typing import TYPE_CHECKING

from ptokit.board.channel import Channel, Token
from ptokit.board.clock import ISSUED, SCALAR, Clock

if TYPE_CHECKING:
    from collections.abc import Collection, Sequence

    from ptokit.board.core import Core, Pipe
    from ptokit.board.journal import Party

MAX_COUNT = 15
TOO_FEW = "too few blocks were launched to reach the count"
_MAX_NAMED = 4


def joined(tokens: Collection[Token]) -> Token:
    last = max(tokens, key=lambda token: token.time)
    return Token(Clock.of_all([token.clock for token in tokens]), last.time, last.cause)


def named(cores: Sequence[Core]) -> str:
    rest = f" and {len(cores) - _MAX_NAMED} more" if len(cores) > _MAX_NAMED else ""
    return ", ".join(map(str, cores[:_MAX_NAMED])) + rest


class Gathering:
    """Passes on one token when each of `senders` has sent one. `absent` says why that can never be."""

    def __init__(self, senders: Sequence[Core], absent: tuple[str, str] | None = None) -> None:
        self.sent: dict[Core, deque[Token]] = {core: deque() for core in senders}
        self.absent = absent

    def send(self, core: Core, token: Token) -> Token | None:
        self.sent[core].append(token)
        if self.absent or not all(self.sent.values()):
            return None
        return joined([tokens.popleft() for tokens in self.sent.values()])

    def awaited(self) -> list[Core]:
        return [core for core, tokens in self.sent.items() if not tokens]


class Counter(Channel):
    """One of a core's counters. How high it can get is judged by order: a set may always outrun a wait."""

    def __init__(self, name: str, core: Core) -> None:
        super().__init__(name)
        self.core = core
        self.raised = 0
        self.lowered: deque[tuple[int, int]] = deque(maxlen=MAX_COUNT + 1)  # the lane and count of the latest waits
        self.mode: int | None = None  # of the latest set to arrive
        self.own_mode: int | None = None  # of the latest set that this core sent with the same id
        self.source: Gathering | None = None  # of the sets that the latest wait expects

    def raise_(self, token: Token, setter: Party, mode: int) -> None:
        journal = self.core.journal
        if self.mode not in (None, mode) and not self._at_most(0, token):
            headline = f"{self.name} is set in mode {mode} while a set in mode {self.mode} may still be pending"
            journal.add("flag-misuse", [setter], headline, "wait for every earlier set first, or use another id")
        if not self._at_most(MAX_COUNT - 1, token):
            headline = (
                f"{self.name} can overflow: it holds {MAX_COUNT}, and nothing keeps the sets from getting further ahead"
            )
            journal.add("flag-misuse", [setter], headline, "have the waiting core signal back, and wait for that")
        self.mode = mode
        self.raised += 1
        self.put(token)

    def lower(self, pipe: Pipe) -> Channel | None:
        if not self.tokens:
            return self
        pipe.learn(self.tokens.popleft())
        if pipe.lane == SCALAR:
            self.lowered.append((ISSUED, self.core.next_epoch()))
        else:
            pipe.issued += 1
            self.lowered.append((pipe.lane, pipe.issued))
        return None

    def _at_most(self, most: int, token: Token) -> bool:
        """Whether the token's sender knows that no more than `most` sets are still to be waited for."""
        if self.raised <= most:
            return True
        spare = most - len(self.tokens)
        return spare >= 0 and token.clock.knows(self.core.number, *self.lowered[-1 - spare])

    def awaited(self) -> list[Core]:
        return self.source.awaited() if self.source else []

    def why(self) -> tuple[str, str] | None:
        if self.source and self.source.absent:
            return self.source.absent
        if not (cores := self.awaited()):
            return None
        return (
            f"a cross-core set that was never sent: {self.name} has been raised {self.raised} times, "
            f"and the next needs a set from {named(cores)}",
            "have each of those cores set it once for every wait, with the same id and mode",
        )
