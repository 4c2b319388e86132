"""How tiles and views lie in memory."""

from __future__ import annotations

from math import prod

from ptokit.caching import cache
from ptokit.ir.types import BLOCK_BYTES, TileType, ViewType
from ptokit.ops.structure import calls, enclosing_function, incoming

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from ptokit.ir.nodes import Op, Value
    from ptokit.ir.types import ScalarType

MAX_RANK = 5
LAYOUT_CASES = "nd=ND dn=DN nz=NZ mx_a_zz=MX_A_ZZ mx_b_nn=MX_B_NN"


def first_source(value: Value) -> Value:
    """The value that first flows into `value`: the one whose C++ type it has."""
    if value.owner.decl.place:  # no op that says where its bytes are passes a value on
        return value
    passed = []
    while not value.first_source and (sources := incoming(value)):
        passed.append(value)
        value = sources[0]
    first = value.first_source or value
    for each in passed:  # a chain of branches can be thousands long
        each.first_source = first
    return first


def storage(value: Value) -> TileType:
    """A tile's type as it lies in memory: a subview takes from its parent the side that sets its strides.

    It keeps its own other side, by which pto-isa sizes copies and matches the operands of a call. Only an unboxed
    one with gaps between its lines takes that side too, as in upstream's C++.
    """
    type_ = value.type
    assert isinstance(type_, TileType)
    if value.owner.decl.place == "alloc":  # nearly always
        return type_
    root = first_source(value)
    while root.owner.decl.place == "subview":
        root = first_source(root.owner["source"])
    parent = root.type
    if parent is type_ or not isinstance(parent, TileType) or parent.shape == type_.shape:
        return type_
    pitched = type_.replace(cols=parent.cols) if type_.row_major else type_.replace(rows=parent.rows)
    return pitched if type_.boxed or pitched.shape == type_.shape else type_.replace(rows=parent.rows, cols=parent.cols)


@cache
def illegal_layout(tile: TileType) -> str | None:
    """Which `static_assert` of pto-isa's `Tile` it fails, worded to follow the name of the op that makes it."""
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


def packed(tile: TileType, shape: Sequence[int]) -> TileType:
    """The tile as it would lie with no more boxes on its contiguous side than `shape` needs."""
    axis = int(tile.row_major)
    size = shape[axis] + -shape[axis] % tile.box[axis]
    if not tile.boxed or not 0 < size < tile.shape[axis]:
        return tile
    return _with_pitch(tile, size)


@cache
def _with_pitch(tile: TileType, size: int) -> TileType:
    return tile.replace(cols=size) if tile.row_major else tile.replace(rows=size)


def tile_strides(tile: TileType) -> tuple[int, int, int, int]:
    """In elements: from box to box down and across, then from element to element down and across a box."""
    (box_rows, box_cols), rows, cols = tile.box, tile.rows, tile.cols
    box_rows, box_cols = min(box_rows, rows), min(box_cols, cols)  # a tile thinner than a box has no gaps
    inner = (1, box_rows) if tile.slayout == "col_major" else (box_cols, 1)
    if tile.row_major:
        return cols * box_rows, box_rows * box_cols, *inner
    return box_rows * box_cols, rows * box_cols, *inner


def tile_offset(tile: TileType, row: int, col: int) -> int:
    """The byte at which an element lies."""
    down, across, inner_down, inner_across = tile_strides(tile)
    (i, a), (j, b) = divmod(row, tile.box[0]), divmod(col, tile.box[1])
    return (i * down + j * across + a * inner_down + b * inner_across) * tile.element.bytes


def constant(value: Value) -> int | None:
    """The number that a constant gives `value`, directly or through casts."""
    while value.const is None and value.owner.decl.algebra == "cast":
        value = value.owner.operands[0]
    return value.const if isinstance(value.const, int) else None


def root_view(view: Value) -> Value:
    """The view that this one is, or is a partition of."""
    view = first_source(view)
    while view.owner.decl.place == "partition":
        view = first_source(view.owner["source"])
    return view


def passed_views(function: Op) -> set[Value]:
    """The values that meet others in a variable or a parameter, and so keep no more than their IR type says."""
    return function.blocks[0].derived(_passed_by)


def _passed_by(ops: list[Op]) -> set[Value]:
    ops = [*ops, *(inner for op in ops if op.blocks for inner in op.walk())]
    return {used for op in ops if op.decl.flow or op.decl.algebra == "select" for used in op.operands}


def fixed_shape(view: Value) -> list[int | None]:
    """The five sizes in a view's C++ type, with None for those given at run time."""
    assert isinstance(view.type, ViewType)
    said = list(view.type.shape)
    shape = [size.const for size in view.owner.all("sizes") or view.owner.all("shape")] or said
    if shape != said and view.owner.parent and view in passed_views(enclosing_function(view.owner)):
        shape = said
    return [*[1] * (MAX_RANK - len(shape)), *shape]


def box_width(element: ScalarType) -> int:
    """The last size of an NZ view."""
    return BLOCK_BYTES // element.bytes * (2 if counts_halves(element) else 1)


def fitting_layouts(maker: Op) -> list[str]:
    """The layouts that a `make_tensor_view`'s sizes and strides fit, likeliest first; none unless all are constant."""
    shape = [size or value.const for size, value in zip(maker.view("result").shape, maker.all("shape"))]
    strides = [value.const for value in maker.all("strides")]
    if None in shape or None in strides:
        return []
    (boxes, rows, cols), (down, across) = [1, 1, *shape][-3:], [1, *strides][-2:]
    block, dense = box_width(maker.view("result").element), (down, across) == (cols, 1)
    nd = (cols == 1 or across == 1) and (rows == 1 or down == cols)
    dn = (rows == 1 or down == 1) and (cols == 1 or across == rows)
    flat = [name for name, fits in (("nd", nd), ("dn", dn)) if fits]
    if cols == 1 < rows:
        flat.reverse()
    if dense and (boxes, rows) == (16, block):
        return ["nz", *flat]
    return [*flat, "nz"] if dense and cols == block and len(shape) > 3 else flat


def view_layout(value: Value) -> str:
    """A view's layout: the attribute of the `make_tensor_view` that it comes from, or what its strides say."""
    root = root_view(value)
    if root.owner.decl.place == "tensor":
        return str(root.owner.attr("layout") or next(iter(fitting_layouts(root.owner)), "nd"))
    argument = _first_argument(root)
    return view_layout(argument) if argument else "nd"


def _first_argument(parameter: Value) -> Value | None:
    """What the first call of a function passes for one of its parameters."""
    function = parameter.owner
    if function.decl.flow != "function" or not parameter.is_argument:
        return None
    *_, module = function.ancestors()
    for call in calls(module):
        if call.attr("callee") == function.attr("sym_name"):
            return call.operands[function.blocks[0].arguments.index(parameter)]
    return None


def suit_view_to_tile(view: Value, tile: TileType) -> None:
    """Where the strides leave a view's layout open, the tile that it is loaded to or stored from settles it."""
    maker = root_view(view).owner
    if maker.decl.place != "tensor" or "layout" in maker.attrs:
        return
    if tile.space == "mat" and tile.element.name == "f8E8M0":
        if tile.layout == "NN" or (tile.layout == "ZZ" and tile.rows > 1):
            maker.set_attr("layout", "mx_b_nn" if tile.layout == "NN" else "mx_a_zz")
        return
    if tile.layout in ("DN", "ZN") and [stride.const for stride in maker.all("strides")[-2:]] == [1, None]:
        maker.set_attr("layout", "dn")
        return
    fitting, wanted = fitting_layouts(maker), tile.layout.lower()
    if wanted not in fitting[1:]:
        return
    if wanted == "nz":
        settled = (tile.valid_cols or tile.cols) * tile.element.bytes > BLOCK_BYTES  # more than a row of the view
    else:
        settled = tile.space == "vec" and (fitting[0] == "nz" or maker.all("shape")[-1].const == 1)
    if settled:
        maker.set_attr("layout", wanted)


def view_axes(layout: str, rank: int) -> tuple[list[int], list[int]]:
    """Which dimensions of a view make up the rows, and which the columns, of the tile that it matches."""
    axes = list(range(rank))
    if layout == "dn" and rank >= 2:
        return axes[-2:-1], axes[:-2] + axes[-1:]
    if layout == "nz" and rank >= 3:
        return axes[-3:-1], axes[:-3] + axes[-1:]
    if layout in ("mx_a_zz", "mx_b_nn") and rank >= 4:
        lines, groups = [*axes[:-3], axes[-2]], [axes[-3], axes[-1]]
        return (lines, groups) if layout == "mx_a_zz" else (groups, lines)
    return axes[:-1], axes[-1:]


def counts_halves(element: ScalarType) -> bool:
    """Whether a view's sizes, strides and offsets count f4 numbers, two of which make an element."""
    return element.name.startswith("f4")


def paired_axis(layout: str, rank: int) -> int:
    """The dimension of an f4 view along which two numbers share a byte."""
    return rank - 2 if layout == "dn" and rank > 1 else rank - 1


def in_elements(
    element: ScalarType, layout: str, shape: Sequence[int], strides: Sequence[int]
) -> tuple[Sequence[int], Sequence[int]]:
    """A view's sizes and strides in whole elements, as pto-isa rounds them."""
    if not counts_halves(element):
        return shape, strides
    paired = paired_axis(layout, len(shape))
    sizes = [(size + 1) // 2 if axis == paired else size for axis, size in enumerate(shape)]
    return sizes, [stride if axis == paired else (stride + 1) // 2 for axis, stride in enumerate(strides)]


def folded_shape(layout: str, shape: Sequence[int]) -> tuple[int, int]:
    row_axes, col_axes = view_axes(layout, len(shape))
    return prod([shape[axis] for axis in row_axes]), prod([shape[axis] for axis in col_axes])
