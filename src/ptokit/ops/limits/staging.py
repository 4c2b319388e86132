"""Limits of the ops that copy between views through staging tiles: puts, gets and the collectives.

The library cuts the views into chunks of the first tile's valid shape, and loads and stores each one.
"""

from __future__ import annotations

from math import prod

from ptokit.ir.types import dims
from ptokit.ops.contract import Breach
from ptokit.ops.layouts import MAX_RANK
from ptokit.ops.limits.transfer import load_breach, store_breach
from ptokit.ops.limits.transfer_types import load_pairing, store_pairing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.ops.contract import Call, Limit, TileOperand, ViewOperand


class _Chunk:
    """A view with other sizes, and a tile whose valid region is as large."""

    def __init__(self, tile: TileOperand, view: ViewOperand, shape: list[int]) -> None:
        self.type, self.address = tile.type, tile.address
        self.element, self.layout = view.element, view.layout
        self.shape, self.strides = tuple(shape), (0,) * (MAX_RANK - len(view.strides)) + tuple(view.strides)
        self.valid = prod(shape[:-1]), shape[-1]


def staging_limits(source: str, destination: str, tiles: str) -> list[Limit]:
    """The arguments are roles. A group's members give the sizes of a copy, and otherwise its source."""
    roles = tiles.split()

    def layouts_pair_up(call: Call) -> Breach | None:
        tile = call.tile(roles[0]).type.replace(valid_rows=None, valid_cols=None)
        found = load_pairing(tile, call.op.all(source)[0], call.target)
        return found or store_pairing(tile, call.op.all(destination)[0], call.target)

    def makes_progress(call: Call) -> Breach | None:
        valid = call.tile(roles[0]).valid
        if (valid[0] == 0 or valid[1] == 0) and all(size > 0 for size in sizes(call)):
            problem = f"has a staging tile with {dims(valid)} valid elements"
            return Breach(problem, "steps by that, and never ends", "give the tile rows and columns", outcome="hang")
        return None

    def chunks_can_be_moved(call: Call) -> Breach | None:
        tile, shape = call.tile(roles[0]), sizes(call)
        if prod(shape[:-1]) > tile.valid[0] or shape[-1] > tile.valid[1] or not tile.type.row_major:
            shape = [1, 1, 1, *map(min, shape[-2:], tile.valid)]
        for role, ask in (source, load_breach), (destination, store_breach):
            chunk = _Chunk(tile, call.view(role), shape)
            if breach := ask(chunk, chunk, call.target):
                return breach
        return None

    def tiles_are_apart(call: Call) -> Breach | None:
        first, shape = call.tile(roles[0]), sizes(call)
        if (
            len(roles) == 2
            and "group" not in call
            and prod(shape[:-1]) <= first.valid[0]
            and shape[-1] <= first.valid[1]
        ):
            return None  # one chunk needs no pong tile
        size = ((first.valid[0] - 1) * first.type.cols + first.valid[1]) * first.type.element.bytes
        given = [role for role in roles if role in call and first.type.row_major]
        for i, role in enumerate(given):
            for other in given[:i]:
                if call.op[role] is call.op[other] or abs(call.tile(role).address - call.tile(other).address) < size:
                    return Breach(
                        f"has {other} and {role} tiles of {dims(first.type.shape)} that share bytes",
                        "loads into one while it still needs the other",
                        "give each staging tile bytes of its own",
                    )
        return None

    def sizes(call: Call) -> list[int]:
        shape = call.view("group" if "group" in call else source).shape
        return [1] * (MAX_RANK - len(shape)) + list(shape)

    return [layouts_pair_up, makes_progress, chunks_can_be_moved, tiles_are_apart]
