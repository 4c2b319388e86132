"""Which of a kernel's parameters are sizes that it expects to be equal."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ptokit.ir.nodes import Op, Value


def matching_sizes(entries: list[Op]) -> dict[int, set[int]]:
    """By position. A Python kernel compares the sizes of two slices, each of which follows from one such parameter."""
    groups: dict[int, set[int]] = {}
    for entry in entries:
        positions = {value: i for i, value in enumerate(entry.blocks[0].arguments) if "_size" in value.name}
        for op in entry.walk():
            if op.decl.board_only and op.attr("kind") == "invalid_shape":
                sides = [_sources(number) & positions.keys() for number in op.all("numbers")]
                if [*map(len, sides)] == [1, 1]:
                    pair = {positions[value] for side in sides for value in side}
                    group = pair.union(*(groups.get(i, ()) for i in pair))
                    groups |= dict.fromkeys(group, group)
    return groups


def _sources(size: Value) -> set[Value]:
    """What it is added up or clipped from. A position is a product or a loop's index, which is not followed."""
    found, pending = {size}, [size]
    while pending:
        value = pending.pop()
        if not value.is_argument and value.owner.decl.algebra in ("add", "sub", "min", "max"):
            pending += set(value.owner.operands) - found
            found.update(value.owner.operands)
    return found
