"""How tiles and views lie in memory."""

from __future__ import annotations

from math import prod

from ptokit.ir.types import TileType
from ptokit.ops.structure import incoming

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from ptokit.ir.nodes import Value

MAX_RANK = 5
LAYOUT_CASES = "nd=ND dn=DN nz=NZ mx_a_zz=MX_A_ZZ mx_b_nn=MX_B_NN"


def first_source(value: Value) -> Value:
    """The value that first flows into `value`: the one whose C++ type it has."""
    while sources := incoming(value):
        value = sources[0]
    return value


def storage(value: Value) -> TileType:
    """A tile's type as it lies in memory: a subview has its parent's shape, and its own valid region."""
    type_, root = value.type, first_source(value)
    assert isinstance(type_, TileType)
    while root.owner.decl.place == "subview":
        root = first_source(root.owner["source"])
    parent = root.type
    if not isinstance(parent, TileType) or parent.shape == type_.shape:
        return type_
    return type_.replace(rows=parent.rows, cols=parent.cols)


def tile_strides(tile: TileType) -> tuple[int, int, int, int]:
    """In elements: from box to box down and across, then from element to element down and across a box."""
    (box_rows, box_cols), rows, cols = tile.box, tile.stored_rows, tile.stored_cols
    inner = (1, box_rows) if tile.slayout == "col_major" else (box_cols, 1)
    if tile.row_major:
        return cols * box_rows, box_rows * box_cols, *inner
    return box_rows * box_cols, rows * box_cols, *inner


def tile_offset(tile: TileType, row: int, col: int) -> int:
    """The byte at which an element lies."""
    down, across, inner_down, inner_across = tile_strides(tile)
    (i, a), (j, b) = divmod(row, tile.box[0]), divmod(col, tile.box[1])
    return (i * down + j * across + a * inner_down + b * inner_across) * tile.element.bytes


def view_layout(value: Value) -> str:
    """A view's layout: the attribute of the `make_tensor_view` that it comes from, or what its strides say."""
    op = first_source(value).owner
    while op.decl.place == "partition":
        op = first_source(op["source"]).owner
    if op.decl.place != "tensor":
        return "nd"
    if "layout" in op.attrs:
        return str(op.attr("layout"))
    shape, strides = ([value.const for value in op.all(role)] for role in ("shape", "strides"))
    if len(shape) < 2 or None in shape + strides:
        return "nd"
    (rows, cols), (row_stride, col_stride) = shape[-2:], strides[-2:]
    if (rows == 1 or row_stride == 1) and (cols == 1 or col_stride == rows) and rows > 1:
        return "dn"
    return "nd"


def view_axes(layout: str, rank: int) -> tuple[list[int], list[int]]:
    """Which dimensions of a view make up the rows, and which the columns, of the tile that it matches."""
    axes = list(range(rank))
    if layout == "dn" and rank >= 2:
        return axes[-2:-1], axes[:-2] + axes[-1:]
    if layout == "nz" and rank >= 3:
        return axes[-3:-1], axes[:-3] + axes[-1:]
    return axes[:-1], axes[-1:]


def folded_shape(layout: str, shape: Sequence[int]) -> tuple[int, int]:
    row_axes, col_axes = view_axes(layout, len(shape))
    return prod([shape[axis] for axis in row_axes]), prod([shape[axis] for axis in col_axes])
