"""What each pipe of a core is known to have waited for."""

from __future__ import annotations

from ptokit.check.access_bits import without
from ptokit.target import PIPES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.findings.layout import Party

    Flag = tuple[str, str, int]  # source, destination, id
    Release = tuple[int, str]  # a buffer id, and the pipe that gave it back


class PipeOrder:
    """What each pipe of a core has waited for.

    `behind` holds, for each pipe, raised flag and released buffer id, the accesses that it does not follow.

    Whatever the scalar pipe follows is finished for all, so a set counts only as far as it lies within that of "S".
    `owners` holds the op that raised each flag, and that took each buffer id that is held.
    """

    __slots__ = ("behind", "owners")

    def __init__(self) -> None:
        self.behind: dict[str | Flag | Release, int] = dict.fromkeys(PIPES, 0)
        self.owners: dict[Flag | int, Party] = {}

    def copy(self) -> PipeOrder:
        other = PipeOrder.__new__(PipeOrder)
        other.behind, other.owners = self.behind.copy(), self.owners.copy()
        return other

    def pending(self, pipe: str) -> int:
        """The accesses that may be unfinished when this pipe starts its next op, which the scalar pipe issues."""
        return self.behind[pipe] & self.behind["S"]

    def learn(self, pipe: str, unfinished: int) -> None:
        self.behind[pipe] &= unfinished

    def record(self, added: int, dropped: int = 0) -> None:
        behind = self.behind
        behind["S"] = without(behind["S"], dropped)
        if added:
            self.behind = {who: bits | added for who, bits in behind.items()}

    def rename(self, renamed: dict[int, int]) -> None:
        """Exchange accesses for others, all at once."""
        if not renamed:
            return
        old, self.behind = sum(renamed), self._exact()
        for who, bits in self.behind.items():
            if bits & old:
                self.behind[who] = bits & ~old
                for before, after in renamed.items():
                    if bits & before:
                        self.behind[who] |= after

    def join(self, other: PipeOrder) -> bool:
        """Keep only what both know, where both have the same flags raised. True if something was lost."""
        ours, theirs = self._exact(), other.behind
        # An id that was never released follows nothing, so it is behind all that is outstanding.
        joined = {who: ours.get(who, ours["S"]) | theirs.get(who, -1) & theirs["S"] for who in ours | theirs}
        self.behind = joined
        return joined != ours

    def _exact(self) -> dict[str | Flag | Release, int]:
        return {who: bits & self.behind["S"] for who, bits in self.behind.items()}
