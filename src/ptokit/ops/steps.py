"""What an op does to memory: on which pipes, and which bytes of which operands.

The planner, the sync inserter, the static check and the board all read this and nothing else. The board
hands an op's meaning exactly the windows declared here, so a meaning cannot touch undeclared bytes.
"""

from __future__ import annotations

from itertools import pairwise

from ptokit.target import HIDDEN_SCRATCH

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence
    from typing import Literal

    # The valid (rows, cols) of each tile operand, and the 2-D shape of each view, by operand name.
    Shapes = Mapping[str, tuple[int, int]]
    Extent = Callable[[Shapes], tuple[int, int]]
    Mode = Literal["plain", "scratch", "atomic", "signal", "sparse", "handover"]

HUGE = 1 << 62
# Where the library loops on the scalar pipe, it does so between these flags, so others see one vector op.
SCALAR_LOOP = (("V", "S", 0), ("S", "V", 0))


class Use:
    """A window of one operand (of each item, if it is a list).

    `extent` gives the window's rows and columns, which are then cut to the operand's own; the default is
    the valid region. It must not shrink as a shape grows, because static analyses pass upper bounds.
    `origin` names the two index operands that hold the window's first row and column.
    `packed` gives the shape that the op takes a tile in boxes to have, where its pitch follows the valid sizes and
    not its type. It must not shrink either.
    `sizes` are those that the op takes a view to have, where it ignores the view's own and may step past them.
    `at` is bytes of the unified buffer that the library takes for itself; such a use has no role.

    `mode` is one of:
        plain
        scratch    destroyed, and never read before it is written
        atomic     an atomic add, which does not race with another
        signal     a notify or a poll, which does not race with another
        sparse     only some elements of the window count, so it may hold unwritten bytes or pass a tile's edge
        handover   a slot that changes hands between cores; this pipe waits for it but moves no bytes
    """

    __slots__ = ("role", "extent", "origin", "mode", "packed", "sizes", "at")

    def __init__(
        self,
        role: str,
        extent: Extent | None = None,
        origin: tuple[str, str] | None = None,
        mode: Mode = "plain",
        packed: Extent | None = None,
        sizes: tuple[int, ...] = (),
        at: range | None = None,
    ) -> None:
        self.sizes, self.at = sizes, at
        self.role = role
        self.extent = extent
        self.origin = origin
        self.mode = mode
        self.packed = packed


def valid_of(role: str) -> Extent:
    return lambda shapes: shapes[role]


def over(role: str, other: str, origin: tuple[str, str] | None = None, mode: Mode = "plain") -> Use:
    """`role` at the indices of the valid region of `other`: how most ops read their sources."""
    return Use(role, lambda shapes: shapes[other], origin, mode)


def whole(role: str, mode: Mode = "plain") -> Use:
    return Use(role, lambda shapes: (HUGE, HUGE), mode=mode)


TMP = whole("tmp", "scratch")


def hidden(size: int) -> Use:
    """The first bytes of A3's hidden scratch."""
    return Use("", mode="scratch", at=HIDDEN_SCRATCH[:size])


class Step:
    """Work on one pipe. A use may be given as just an operand's name; absent operands are passed over.

    An op orders its own steps, with event id 0 between consecutive pipes. A last step with no uses says that
    the op ends by making that pipe wait. `events` lists other (source, destination, id) that it takes silently.

    The library itself makes the step wait for the pipes in `awaits`, and those in `releases` wait for the step.
    The check and the board count on that; the inserter does not.
    """

    __slots__ = ("pipe", "reads", "writes", "events", "awaits", "releases")

    def __init__(
        self,
        pipe: str,
        reads: Sequence[Use | str] = (),
        writes: Sequence[Use | str] = (),
        events: Sequence[tuple[str, str, int]] = (),
        awaits: Sequence[str] = (),
        releases: Sequence[str] = (),
    ) -> None:
        self.pipe, self.awaits, self.releases = pipe, awaits, releases
        self.reads = tuple(Use(use) if isinstance(use, str) else use for use in reads)
        self.writes = tuple(Use(use) if isinstance(use, str) else use for use in writes)
        self.events = tuple(events)


def silent_events(steps: Sequence[Step]) -> list[tuple[str, str, int]]:
    """Every flag that an op with these steps sets and waits for by itself."""
    between = [(a.pipe, b.pipe, 0) for a, b in pairwise(steps) if a.pipe != b.pipe]
    return between + [event for step in steps for event in step.events]
