"""Multi-buffers: in a loop with several buffers, each trip loads into another slot than the last."""

from __future__ import annotations

from ptokit.ir.nodes import Op
from ptokit.ir.types import SCALARS, MultiTileType, TileType, intern
from ptokit.lang.lower.buffers import TileBuffer, allocate, with_valid
from ptokit.lang.symbolic.scalars import Scalar, Size, to_value
from ptokit.lang.tracing.trace import current
from ptokit.ops.shared.movement import is_low_precision

_FACTOR_SLOTS = 2


class MultiBuffering:
    """The state of a loop whose loads take turns among `count` buffers."""

    def __init__(self, trip: Scalar, count: int) -> None:
        self.trip, self.count = trip, count
        self.factors: dict[str, list[Op]] = {"left": [], "right": []}

    def finish(self) -> None:
        """The factors of a trip's products take the two halves of their memory in turn, from trip to trip too."""
        for slots in self.factors.values():
            for i, op in enumerate(slots):
                op.operands[1] = to_value((self.trip * (len(slots) % _FACTOR_SLOTS) + i) % _FACTOR_SLOTS)


def _multi_buffering() -> MultiBuffering | None:
    loops = [scope for scope in current().scope.chain if scope.is_loop]
    return loops[-1].multi_buffering if loops else None


def _slot(type_: TileType, count: int, index: Size, hoisted: bool) -> tuple[Op, TileBuffer]:
    trace, whole = current(), with_valid(type_, *type_.shape)
    held = whole.replace(element=SCALARS["i8"]) if is_low_precision(whole.element) else whole
    loop = [scope for scope in trace.scope.chain if scope.is_loop][-1]
    line = trace.line
    with trace.at(loop.outside if hoisted and loop.outside else trace.cell):
        trace.line = line
        ring = trace.value("pto.alloc_multi_tile", intern(MultiTileType(held, count)))
    op = trace.op("pto.multi_tile_get", [held], source=ring, slot=to_value(index))
    return op, TileBuffer(op.result, *type_.shape).as_bits_of(type_.element)


def for_load(type_: TileType, rows: Size, cols: Size) -> TileBuffer:
    if not (multi_buffering := _multi_buffering()):
        return allocate(type_, rows, cols)
    return _slot(type_, multi_buffering.count, multi_buffering.trip % multi_buffering.count, hoisted=True)[1].resized(
        rows, cols
    )


def for_factor(type_: TileType, rows: Size, cols: Size) -> TileBuffer:
    """Its ring lives only as long as its product, so that all products of the loop can share the memory."""
    multi_buffering = _multi_buffering()
    if not multi_buffering or _FACTOR_SLOTS * type_.bytes > current().target.plannable[type_.space]:
        return allocate(type_, rows, cols)
    op, buffer = _slot(type_, _FACTOR_SLOTS, 0, hoisted=False)
    multi_buffering.factors[type_.space].append(op)
    return buffer.resized(rows, cols)
