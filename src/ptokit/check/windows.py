"""The bytes that an op's uses cover, and whether two such windows can meet."""

from __future__ import annotations

from math import gcd, prod

from ptokit.check.handles import ANY_BUFFER
from ptokit.check.terms import ZERO, Term, total
from ptokit.ir.types import PointerType, TileType, ViewType
from ptokit.ops.layouts import counts_halves, folded_shape, in_elements, packed, tile_strides, view_axes
from ptokit.ops.regions import Region, cut, merged, tile_region

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence

    from ptokit.check.handles import TermHandle
    from ptokit.check.skeleton import Touch
    from ptokit.check.terms import Atom, Form, Range
    from ptokit.ir.types import ScalarType
    from ptokit.ops.steps import Use

_MAX_SIZE = 1 << 40  # stands for a size or an index with no known bound
_AXIS_BITS = 96  # how far apart the dimensions with run-time strides are laid
_MAX_TRIED = 4


class SymbolicWindow:
    """The bytes that a use covers, at an address that may be a term.

    `region`, moved by the sum `form`, of an on-chip memory (by name) or of a buffer (by number).

    A view with run-time strides is taken not to overlap itself. Its region is laid out with huge strides in place
    of those, and compares only with others of the same `frame`. An `exact` region is not just an upper bound.
    `span` holds all its bytes, and stays as it is when the window is rewritten.
    """

    __slots__ = ("memory", "frame", "form", "region", "exact", "span", "key")

    def __init__(
        self,
        memory: str | int,
        frame: tuple[Term, ...],
        form: Form,
        region: Region,
        exact: bool,
        span: Range | None = None,
    ) -> None:
        self.memory, self.frame, self.form, self.region, self.exact = memory, frame, form, region, exact
        low, high = Term(0, form).range()
        self.span = span or (region.low + low, region.high + high)
        self.key = memory, frame, form, region.key, exact, self.span

    def rewritten(self, rewrite: Callable[[Term], Term]) -> SymbolicWindow:
        offset, frame = rewrite(Term(0, self.form)), tuple(map(rewrite, self.frame))
        return SymbolicWindow(self.memory, frame, offset.form, self.region.shifted(offset.const), self.exact, self.span)

    def is_comparable(self, other: SymbolicWindow) -> bool:
        return self.memory == other.memory != ANY_BUFFER and self.frame == other.frame

    def may_meet(self, other: SymbolicWindow, range_of: Callable[[Atom], Range] = lambda atom: atom.range) -> bool:
        """For two windows that may be of the same memory."""
        if not self.is_comparable(other):
            return True
        if self.span[1] <= other.span[0] or other.span[1] <= self.span[0]:
            return False
        a, b = self.region, other.region
        if self.form == other.form:
            return a.overlaps(b)
        distance = Term(0, self.form) - Term(0, other.form)
        spans = [(factor, *[_finite(end) for end in range_of(atom)]) for atom, factor in distance.form]
        spans += [(stride, 0, count - 1) for count, stride in a.axes]
        spans += [(-stride, 0, count - 1) for count, stride in b.axes]
        positive = sorted([(step, low, high) if step > 0 else (-step, -high, -low) for step, low, high in spans])
        return _may_sum_to(positive, b.low - a.low - a.width + 1, b.low - a.low + b.width - 1)


def _finite(bound: float) -> int:
    return int(max(-_MAX_SIZE, min(_MAX_SIZE, bound)))


def _may_sum_to(spans: list[tuple[int, int, int]], low: int, high: int) -> bool:
    """False if no sum of `step * x`, with each x in its span, lies from `low` to `high`. The steps ascend."""
    *rest, (step, first, last) = spans
    first = max(first, -((sum(s * most for s, _, most in rest) - low) // step))
    last = min(last, (high - sum(s * least for s, least, _ in rest)) // step)
    if first > last or not rest:
        return first <= last
    other, least, most = rest[-1]
    if last - first < _MAX_TRIED and other != step:
        return any(_may_sum_to(rest, low - step * x, high - step * x) for x in range(first, last + 1))
    both = gcd(step, other)
    rest[-1] = both, (step * first + other * least) // both, (step * last + other * most) // both
    return _may_sum_to(sorted(rest), low, high)


class WindowFinder:
    """Finds the windows of an op, given what its `places` come to and the ranges of its `sizes`."""

    def __init__(self, touch: Touch, places: Mapping[Term, Term], sizes: Mapping[Term, Range]) -> None:
        self.operands, self.places, self.sizes = touch.operands, places, sizes
        self.exact = all(low == high for low, high in sizes.values())
        self.shapes = {role: self._shape(handles[0]) for role, handles in self.operands.items() if handles[0].sizes}

    def place(self, x: Term) -> Term:
        return self.places.get(x, x)

    def windows(self, use: Use) -> list[tuple[SymbolicWindow, Term | None]]:
        """One for each operand in the use's role, with its address if it is a tile."""
        if use.at:
            return [(SymbolicWindow("vec", (), (), Region(use.at.start, len(use.at)), True), None)]
        found: list[tuple[SymbolicWindow, Term | None]] = []
        for handle in self.operands.get(use.role, ()):
            if isinstance(handle.type, PointerType):
                found.append((self._element(handle, handle.type), None))
                continue
            rows, cols = use.extent(self.shapes) if use.extent else self._shape(handle)
            if rows <= 0 or cols <= 0:
                continue
            origin = [self.place(self.operands[role][0].parts[0]) for role in use.origin or ()] or [ZERO, ZERO]
            if isinstance(handle.type, TileType):
                address = self.place(handle.parts[0])
                tile = packed(handle.type, use.packed(self.shapes)) if use.packed else handle.type
                if use.packed and not self.exact:  # a smaller pitch may reach any byte before the last
                    reach = tile.bytes if use.origin else tile_region(tile, 0, *map(min, (rows, cols), tile.shape)).high
                    found.append(
                        (SymbolicWindow(tile.memory, (), address.form, Region(address.const, reach), False), address)
                    )
                else:
                    found.append((self._of_tile(tile, address, (rows, cols), origin), address))
            elif isinstance(handle.type, ViewType) and use.sizes:
                shape = folded_shape(handle.layout, use.sizes)
                found.append((self._of_view(handle, handle.type.element, shape, origin, use.sizes), None))
            elif isinstance(handle.type, ViewType) and all(self._shape(handle)):
                found.append((self._of_view(handle, handle.type.element, (rows, cols), origin), None))
        return found

    def _most(self, handle: TermHandle) -> list[int]:
        return [max(0, _finite(self.sizes[x][1]) if x.form else x.const) for x in handle.sizes]

    def _shape(self, handle: TermHandle) -> tuple[int, int]:
        most = self._most(handle)
        if isinstance(handle.type, TileType):
            return min(most[0], handle.type.rows), min(most[1], handle.type.cols)
        assert isinstance(handle.type, ViewType)
        return folded_shape(handle.layout, in_elements(handle.type.element, handle.layout, most, ())[0])

    def _buffer(self, handle: TermHandle) -> int:
        buffer = self.place(handle.parts[0])
        return ANY_BUFFER if buffer.form else buffer.const

    def _element(self, handle: TermHandle, pointer: PointerType) -> SymbolicWindow:
        offset = self.place(handle.parts[1])
        memory = self._buffer(handle) if pointer.space == "gm" else pointer.space
        return SymbolicWindow(memory, (), offset.form, Region(offset.const, pointer.element.bytes), True)

    def _of_tile(self, tile: TileType, address: Term, shape: Sequence[int], origin: Sequence[Term]) -> SymbolicWindow:
        sizes, starts, exact = list(map(min, shape, tile.shape)), [0, 0], self.exact
        for axis, (start, box, stride) in enumerate(zip(origin, tile.box, tile_strides(tile))):
            if not start.form:
                starts[axis] = start.const
            elif boxes := start.divided(box):
                address += boxes * (stride * tile.element.bytes)
            else:
                sizes[axis], exact = tile.shape[axis], False
        return SymbolicWindow(tile.memory, (), address.form, tile_region(tile, address.const, *sizes, *starts), exact)

    def _of_view(
        self,
        view: TermHandle,
        element: ScalarType,
        shape: Sequence[int],
        origin: Sequence[Term],
        sizes: Sequence[int] = (),
    ) -> SymbolicWindow:
        (offsets, _, strides), size = view.dimensions, element.bytes
        steps: Sequence[int] = [
            1 << _AXIS_BITS * (len(strides) - i) if x.form else x.const * size for i, x in enumerate(strides)
        ]
        address = total(self.place(offset) * step for offset, step in zip(offsets, steps))
        most, steps = in_elements(element, view.layout, sizes or self._most(view), steps)
        if counts_halves(element):
            if (half := address.divided(2)) is None:
                return SymbolicWindow(self._buffer(view), (), (), Region(-_MAX_SIZE, 2 * _MAX_SIZE), False)
            address = half
        frame: tuple[Term, ...] = ()
        if any(stride.form for stride in strides):
            frame = Term(size), *map(self.place, (view.parts[1], *strides))
        else:
            address += self.place(view.parts[1])
        kept = []
        for group, length, start in zip(view_axes(view.layout, len(most)), shape, origin):
            axes = merged([(most[axis], steps[axis]) for axis in group])
            if not start.form and (self.exact or len(axes) == 1):
                skipped, axes, _ = cut(axes, start.const, min(length, prod(count for count, _ in axes)))
                address += skipped
            kept += axes
        return SymbolicWindow(self._buffer(view), frame, address.form, Region(address.const, size, kept), self.exact)
