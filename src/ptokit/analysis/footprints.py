"""The bytes that an access may touch, and whether two accesses can meet: in one trip, or trips apart.

Different pointer arguments are taken not to overlap, and a partition to stay inside its view.
"""

from __future__ import annotations

from math import inf

from ptokit.analysis.values import Linear
from ptokit.caching import cached_property

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from ptokit.analysis.values import Values
    from ptokit.ir.nodes import Op, Value
    from ptokit.ops.regions import Region

    Span = tuple[Linear, float]  # a start, and the most that the length can be


class SlotChoice:
    """Which of `count` buffers is meant: `form`, modulo `count`.

    The slots that pops rotate through have no value in the kernel. Their form counts from the first of a
    `run` of pops, which is the list of them all.
    """

    def __init__(self, count: int, form: Linear, run: list[Op] | None = None) -> None:
        self.count, self.form, self.run = count, form, run
        self.family = count, frozenset(form.terms.items()), run and run[0]  # slots a known distance apart
        self.key = self.family, form.const


class LoopTrips:
    """What a comparison across trips needs to know of a loop."""

    def __init__(self, op: Op, defines: Callable[[Value], bool]) -> None:
        counted = op.decl.flow == "for"
        self.op, self.defines = op, defines
        self.index = op.blocks[0].arguments[0] if counted else None
        self.step: int | None = op["step"].const if counted else None

    @cached_property
    def pops(self) -> list[Op]:
        return [op for op in self.op.walk() if op.decl.place == "pop"]

    def advance(self, slot: SlotChoice) -> int | None:
        """How far the slot moves on with each trip, if that is a constant."""
        if slot.run:
            pops = [op for op in self.pops if op["pipe_handle"] is slot.run[0]["pipe_handle"]]
            return len(pops) if pops == slot.run and slot.run[0].parent is self.op and self.step else None
        terms = slot.form.terms
        if any(atom is not self.index and self.defines(atom) for atom in terms):
            return None
        if self.index not in terms:
            return 0
        return terms[self.index] * self.step if self.index and self.step else None


class Footprint:
    """The bytes that an access may touch.

    `memory` is the name of an on-chip memory, a pointer argument, or "gm" for a pointer of unknown origin.
    """

    memory: object
    low: float = -inf
    high: float = inf
    slot: SlotChoice | None = None
    fixed = False  # the same bytes on every trip, as far as is known
    exact = False  # all of its `size` bytes are touched, and its type says so
    size = 0

    def meets(self, other: Footprint) -> bool:
        """Whether both can touch one byte in the same trip of every loop around them both."""
        raise NotImplementedError

    def distance(self, later: Footprint, loop: LoopTrips) -> int | None:
        """The fewest trips, from one up, after which `later` can touch a byte of this; None if it never can."""
        raise NotImplementedError

    def shares_slot(self, other: Footprint) -> bool:
        """Whether both name the same slot, and can meet only where their slots are equal."""
        return False


class OnChip(Footprint):
    """A footprint in one of the chip's memories. One of `regions`: the one that `slot` says, or with no slot, any."""

    def __init__(self, memory: str, regions: tuple[Region, ...], slot: SlotChoice | None, exact: bool) -> None:
        self.memory, self.regions, self.slot, self.exact = memory, regions, slot, exact
        self.low, self.high = min([r.low for r in regions]), max([r.high for r in regions])
        self.fixed, self.size = slot is None, regions[0].size
        self.solid = len(regions) == 1 and not regions[0].axes
        self._pairs: dict[OnChip, list[tuple[int, int]]] = {}

    def pairs(self, other: OnChip) -> list[tuple[int, int]]:
        """Which of its regions meet which of the other's."""
        if other not in self._pairs:
            self._pairs[other] = [
                (i, j) for i, a in enumerate(self.regions) for j, b in enumerate(other.regions) if a.overlaps(b)
            ]
        return self._pairs[other]

    def _gaps(self, other: Footprint) -> set[int] | None:
        """If the two rotate together: how far `other` would have to move on to meet this, in any way it can."""
        assert isinstance(other, OnChip)
        a, b = self.slot, other.slot
        if not (a and b and a.family == b.family):
            return None
        return {(j - i + a.form.const - b.form.const) % a.count for i, j in self.pairs(other)}

    def meets(self, other: Footprint) -> bool:
        assert isinstance(other, OnChip)
        if self.solid and other.solid:
            return self.low < other.high and other.low < self.high
        gaps = self._gaps(other)
        return bool(self.pairs(other)) if gaps is None else 0 in gaps

    def distance(self, later: Footprint, loop: LoopTrips) -> int | None:
        gaps = self._gaps(later)
        if not (gaps and self.slot):
            return 1 if self.meets(later) else None
        advance, count = loop.advance(self.slot), self.slot.count
        if advance is None:
            return 1
        return next((trips for trips in range(1, count + 1) if advance * trips % count in gaps), None)

    def shares_slot(self, other: Footprint) -> bool:
        if not (self.slot and other.slot and self.slot.key == other.slot.key):
            return False
        return self._gaps(other) == {0}

    def __str__(self) -> str:
        slots = f", in {len(self.regions)} slots" if self.slot else ""
        where = self.regions[0] if len(self.regions) == 1 else f"bytes {self.low} to {self.high - 1}{slots}"
        return f"{where} of {self.memory}"


class Global(Footprint):
    """A footprint in global memory.

    `flat` spans bytes from the pointer; `axes` span indices of the view `tensor`. Either may be unknown.
    """

    def __init__(
        self, values: Values, memory: object, flat: Span | None, tensor: Op | None = None, axes: Sequence[Span] = ()
    ) -> None:
        self.values, self.memory, self.flat, self.tensor, self.axes = values, memory, flat, tensor, axes

    def _spans(self, other: Footprint) -> list[tuple[Span, Span]]:
        """Pairs of which any one, if apart, shows that the footprints are."""
        assert isinstance(other, Global)
        spans = list(zip(self.axes, other.axes)) if self.tensor and self.tensor is other.tensor else []
        return [*spans, (self.flat, other.flat)] if self.flat and other.flat else spans

    def _unrelated(self, other: Footprint) -> bool:
        return self.memory is not other.memory and "gm" not in (self.memory, other.memory)

    def meets(self, other: Footprint) -> bool:
        if self._unrelated(other):
            return False
        for (start, length), (other_start, other_length) in self._spans(other):
            low, high = self.values.bounds(other_start.plus(start, -1))
            if low >= length or high <= -other_length:
                return False
        return True

    def distance(self, later: Footprint, loop: LoopTrips) -> int | None:
        if self._unrelated(later):
            return None
        spans = self._spans(later)
        if self.tensor and any(map(loop.defines, self.tensor.operands)):  # it is another view on every trip
            spans = spans[-1:] if self.flat and isinstance(later, Global) and later.flat else []
        return None if any(self._apart(span, other, loop) for span, other in spans) else 1

    def _apart(self, span: Span, later: Span, loop: LoopTrips) -> bool:
        """Whether `later` misses `span` one or more trips on."""
        (start, length), (later_start, later_length) = span, later
        factor = start.terms.get(loop.index, 0) if loop.index else 0
        together = loop.index if loop.index and later_start.terms.get(loop.index, 0) == factor else None
        varying = [
            Linear(0, {atom: f for atom, f in form.terms.items() if atom is not together and loop.defines(atom)})
            for form in (start, later_start)
        ]
        low, high = self.values.bounds(later_start.plus(varying[1], -1).plus(start.plus(varying[0], -1), -1))
        (first_low, first_high), (later_low, later_high) = map(self.values.bounds, varying)
        low, high = low + later_low - first_high, high + later_high - first_low
        if together and factor:
            move = factor * (loop.step or 1)
            low, high = (low + move, inf) if move > 0 else (-inf, high + move)
        return low >= length or high <= -later_length

    def __str__(self) -> str:
        return "global memory" if self.memory == "gm" else f"global memory at {self.memory}"
