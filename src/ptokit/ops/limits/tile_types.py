"""Which tile types pto-isa's `Tile` takes: its `static_assert`s, in `common/pto_tile.hpp`."""

from __future__ import annotations

from ptokit.caching import cache
from ptokit.ir.types import BLOCK_BYTES
from ptokit.ops.layouts import counts_halves

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.ir.types import TileType


@cache
def illegal_layout(tile: TileType) -> str | None:
    """What is wrong, worded to follow the name of the op that makes the tile."""
    if not tile.boxed:
        side, size = ("row", tile.cols) if tile.row_major else ("column", tile.rows)
        block = BLOCK_BYTES // 2 if counts_halves(tile.element) and tile.space == "vec" else BLOCK_BYTES
        if (size := size * tile.element.bytes) % block:
            return f"expects each {side} of the tile to be a multiple of {block} bytes, not {size}"
    # Even an unboxed tile must divide into the boxes of a fractal size other than 512.
    rows, cols = tile.box if tile.boxed or tile.fractal == 512 else tile.replace(slayout="col_major").box
    kind = "a boxed tile" if tile.boxed else f"a tile with fractal={tile.fractal}"
    if tile.cols % cols:
        return f"expects the columns of {kind} to be a multiple of {cols}, not {tile.cols}"
    if tile.rows % rows and not (tile.space == "vec" or tile.fractal == 32 or tile.rows == 1):
        return f"expects the rows of {kind} to be a multiple of {rows}, not {tile.rows}"
    return None
