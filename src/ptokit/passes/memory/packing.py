"""Ways to lay buffers with lifetimes out in one memory. Each sets the items' addresses and says if they fit."""

from __future__ import annotations

from ptokit.ir.types import TileType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.analysis.liveness import Buffer, Liveness

_MAX_SORTED = 2000  # `largest_first` compares every pair


class BufferGroup:
    """Buffers that lie at one address, which must end at or below `limit`."""

    def __init__(self, buffer: Buffer, limit: int) -> None:
        self.buffers, self.limit = [buffer], limit
        self.size, self.first, self.last = buffer.size, buffer.first, buffer.last
        self.address = 0


class FreeSpace:
    """The part of a memory that is the planner's: from `base` up, less the spans that the author has `pinned`."""

    def __init__(self, base: int, alignment: int, pinned: list[tuple[int, int]]) -> None:
        self.base, self.alignment, self.pinned = base, alignment, pinned

    def gap(self, item: BufferGroup, others: list[BufferGroup], start: int) -> int | None:
        """The lowest address from `start` at which the item misses the others."""
        address = start + -start % self.alignment
        taken = self.pinned + [(other.address, other.address + other.size) for other in others]
        for low, high in sorted(taken) if item.size else ():
            if low >= address + item.size:
                break
            address = max(address, high + -high % self.alignment)
        return address if address + item.size <= item.limit else None


def peak(spans: list[tuple[int, int, int]]) -> tuple[int, int]:
    """The most bytes that are live at once, and the last position where they are, for each (first, last, size)."""
    total = most = at = 0
    changes = [(first, size) for first, _, size in spans] + [(last + 1, -size) for _, last, size in spans]
    for position, change in sorted(changes):
        total += change
        most, at = max((most, at), (total, position))
    return most, at


def may_fit(items: list[BufferGroup], room: FreeSpace) -> bool:
    """A quick test, which spares the layouts that compare pairs a search that must fail. The top item is not padded."""
    most, _ = peak([(item.first, item.last, item.size + -item.size % room.alignment) for item in items])
    return room.base + most - room.alignment < max(item.limit for item in items)


def side_by_side(items: list[BufferGroup], room: FreeSpace) -> bool:
    start = room.base
    for item in items:
        if (address := room.gap(item, [], start)) is None:
            return False
        item.address, start = address, address + item.size
    return True


def _in_order_of_use(items: list[BufferGroup], room: FreeSpace, rotate: bool) -> bool:
    alive: list[BufferGroup] = []
    start = top = room.base
    for item in sorted(items, key=lambda item: (item.first, -item.last)):
        address = room.gap(item, [], start) if start >= top else None  # above them all, none is in the way
        if address is None:
            alive = [other for other in alive if other.last >= item.first]
            address = room.gap(item, alive, start)
        if address is None and (address := room.gap(item, alive, room.base)) is None:
            return False
        top = max(top, address + item.size)
        item.address = address
        alive.append(item)
        start = address + item.size if rotate else room.base
    return True


def round_robin(items: list[BufferGroup], room: FreeSpace) -> bool:
    """Goes round the memory, so that the bytes it reuses are those that have been free longest."""
    return _in_order_of_use(items, room, rotate=True)


def lowest_first(items: list[BufferGroup], room: FreeSpace) -> bool:
    return _in_order_of_use(items, room, rotate=False)


def largest_first(items: list[BufferGroup], room: FreeSpace) -> bool:
    placed: list[BufferGroup] = []
    for item in sorted(items, key=lambda item: (item.limit, -item.size, item.first)):
        others = [other for other in placed if other.first <= item.last and item.first <= other.last]
        if len(placed) > _MAX_SORTED or (address := room.gap(item, others, room.base)) is None:
            return False
        item.address = address
        placed.append(item)
    return True


COMPACT_LAYOUTS = lowest_first, largest_first  # which leave the most room above
LAYOUTS = side_by_side, round_robin, *COMPACT_LAYOUTS


def share_in_place(items: list[BufferGroup], live: Liveness) -> list[BufferGroup]:
    """Joins each result with a source of the same type that dies at the op, where the op allows that."""
    holder = {item.buffers[0].op.result: item for item in items}
    for position, op in enumerate(live.ops):
        result = holder.get(op["dst"]) if op.decl.in_place else None
        if not result or result.first != position or not live.overwrites(op, result.buffers[0]):
            continue
        for role in op.decl.in_place:
            source = holder.get(op[role]) if role in op.roles else None
            if (
                not source
                or source is result
                or source.last != position
                or not same_bytes(op[role].type, op["dst"].type)
            ):
                continue
            readers = live.roles_of(source.buffers[-1], op)
            if all(reader in op.decl.in_place and op[reader] is op[role] for reader in readers):
                source.buffers += result.buffers
                source.last, source.limit = result.last, min(source.limit, result.limit)
                holder[op["dst"]] = source
                break
    return list(dict.fromkeys(holder.values()))


def same_bytes(a: object, b: object) -> bool:
    """Whether each element of one tile lies where that of the other does."""
    if not (isinstance(a, TileType) and isinstance(b, TileType)):
        return False
    return (a.shape, a.layout, a.bytes) == (b.shape, b.layout, b.bytes)
