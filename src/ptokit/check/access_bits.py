"""Numbers each distinct access, so that a set of accesses is the bits of one integer."""

from __future__ import annotations

from collections import defaultdict

from ptokit.check.handles import ANY_BUFFER
from ptokit.check.terms import Term, variables_of
from ptokit.check.windows import WindowFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from ptokit.check.skeleton import Loop, Touch
    from ptokit.check.terms import Range, Variable
    from ptokit.check.windows import SymbolicWindow
    from ptokit.ops.steps import Use


def packed(bits: int) -> tuple[int, int]:
    """The lowest number in a set, and the set shifted down by it, which is short if its members are of like age."""
    low = (bits ^ (bits - 1)).bit_length() - 1 if bits else 0
    return low, bits >> low


def without(bits: int, others: int) -> int:
    """`bits & ~others`, at half the cost for long integers."""
    return bits ^ (bits & others) if others else bits


class NumberedAccess:
    """A window that one step of an op reads or writes.

    `address` is that of its tile. `carried` is the outermost loop that has gone on to another trip since.
    """

    __slots__ = ("touch", "pipe", "use", "writes", "window", "address", "carried", "number", "harmless", "moment")

    def __init__(
        self, touch: Touch, pipe: str, use: Use, writes: bool, window: SymbolicWindow, carried: Loop | None
    ) -> None:
        self.touch, self.pipe, self.use, self.writes = touch, pipe, use, writes
        self.window, self.carried = window, carried
        self.address: Term | None = None
        self.number = 0
        self.harmless = 0, 0  # packed: the earlier accesses that it has been found not to conflict with
        self.moment: object = None

    @property
    def bit(self) -> int:
        """Not kept, since a long integer for each access would take quadratic memory."""
        return 1 << self.number


class AccessBits:
    """All accesses so far, with the set of those of each pipe, memory, cell and variable."""

    def __init__(self) -> None:
        self.accesses: list[NumberedAccess] = []
        self.known: dict[object, NumberedAccess] = {}
        self.found_steps: dict[object, list[list[NumberedAccess]]] = {}
        self.writes = self.global_ = 0
        self.of_pipe: dict[str, int] = defaultdict(int)
        self.of_memory: dict[str | int, int] = defaultdict(int)
        self._cells: dict[object, tuple[int, int]] = {}  # packed
        self.of_variable: dict[Variable, int] = defaultdict(int)

    def steps(self, touch: Touch, places: Sequence[Term], sizes: Sequence[Range]) -> list[list[NumberedAccess]]:
        """The accesses of each step, where the op's places and sizes are as given."""
        key = touch, *places, *sizes
        if key not in self.found_steps:
            finder = WindowFinder(touch, dict(zip(touch.places, places)), dict(zip(touch.sizes, sizes)))
            steps: list[list[NumberedAccess]] = []
            self.found_steps[key] = steps
            sources: set[object] = set()  # of a copy, which writes nothing where it copies bytes onto themselves
            copies = touch.op.decl.copies and touch.op.decl.copies(touch.op)
            for step in touch.steps:
                steps.append([])
                for writes, uses in (False, step.reads), (True, step.writes):
                    for use in uses:
                        for window, address in finder.windows(use):
                            if copies and not writes and use.mode == "plain" and window.memory != ANY_BUFFER:
                                sources.add(window.key)
                            changes = writes and not (use.mode == "plain" and window.key in sources)
                            steps[-1].append(
                                self._entered(NumberedAccess(touch, step.pipe, use, changes, window, None))
                            )
                            steps[-1][-1].address = address
        return self.found_steps[key]

    def altered(self, access: NumberedAccess, window: SymbolicWindow, carried: Loop | None) -> NumberedAccess:
        return self._entered(NumberedAccess(access.touch, access.pipe, access.use, access.writes, window, carried))

    def of_cell(self, access: NumberedAccess) -> int:
        """The accesses of the same pipe to the same window."""
        first, bits = self._cells[access.pipe, access.window.key]
        return bits << first

    def near(self, memory: str | int) -> int:
        """The accesses that may be to this memory."""
        if isinstance(memory, str):
            return self.of_memory[memory]
        return self.global_ if memory == ANY_BUFFER else self.of_memory[memory] | self.of_memory[ANY_BUFFER]

    def among(self, bits: int) -> Iterator[NumberedAccess]:
        """The newest first."""
        low, bits = packed(bits)
        while bits:
            newest = bits.bit_length() - 1
            bits ^= 1 << newest
            yield self.accesses[low + newest]

    def _entered(self, access: NumberedAccess) -> NumberedAccess:
        window = access.window
        key = access.touch, access.pipe, access.use, access.writes, window.key, access.carried
        if key in self.known:
            return self.known[key]
        self.known[key] = access
        access.number = len(self.accesses)
        bit = access.bit
        self.accesses.append(access)
        self.of_pipe[access.pipe] |= bit
        self.of_memory[window.memory] |= bit
        first, bits = self._cells.get((access.pipe, window.key), (access.number, 0))
        self._cells[access.pipe, window.key] = first, bits | 1 << access.number - first
        if access.writes:
            self.writes |= bit
        if isinstance(window.memory, int):
            self.global_ |= bit
        for variable in variables_of(window.form).union(*[x.variables for x in window.frame]):
            self.of_variable[variable] |= bit
        return access
