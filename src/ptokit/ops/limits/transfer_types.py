"""Which views TLOAD and TSTORE take for which tiles: their `static_assert`s.

These are limits and not rules because a view's layout and C++ type are settled only after verification.
"""

from __future__ import annotations

from math import prod

from ptokit.ir.types import BLOCK_BYTES, BOX_LINES, dims
from ptokit.ops.contract import Breach
from ptokit.ops.layouts import box_width, counts_halves, fixed_shape, view_layout
from ptokit.ops.shared.rules import element

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.ir.nodes import Value
    from ptokit.ir.types import TileType
    from ptokit.target import Target

_SAME = {"ND": "nd", "DN": "dn", "NZ": "nz"}
_A3_MAT = _SAME | {"NZ": "nd nz", "ZN": "dn"}
_A5_MAT = _A3_MAT | {"NZ": "nd dn nz", "ZZ": "mx_a_zz", "NN": "mx_b_nn"}
_MAX_MAT_LINES = 16384
_MAX_VEC_ROWS = 4095


def _refusal(problem: str, fix: str, header: str) -> Breach:
    return Breach(problem, "does not compile", fix, header, "exception")


def _layouts(tile: TileType, layout: str, allowed: str, header: str) -> Breach | None:
    if layout in allowed.split():
        return None
    fix = "give the tile the view's layout, and change that on the chip"
    if allowed:
        fix = f"give the view the layout {' or '.join(allowed.split())} and strides to match, or {fix}"
    return _refusal(f"pairs a view of layout {layout} with a {tile.layout} tile in {tile.space}", fix, header)


def _ends_with_box(view: Value, widths: tuple[int, ...], header: str) -> Breach | None:
    box = fixed_shape(view)[3:]
    if box[0] == BOX_LINES and box[1] in widths:
        return None
    fix = f"end its sizes with the constants {BOX_LINES} and {widths[0]}"
    return _refusal(f"has an NZ view whose last two sizes are {dims(box)}", fix, header)


def _elements_fit(tile: TileType, view: Value, header: str) -> Breach | None:
    if view_layout(view) == "nz" and tile.box[1] * tile.element.bytes != BLOCK_BYTES:
        problem, effect = f"pairs an NZ view with boxes of {dims(tile.box)}", "takes each row of a box to be 32 bytes"
        return Breach(problem, effect, "give the tile fractal=512", header)
    if counts_halves(tile.element) != counts_halves(element(view)):
        problem = f"pairs {element(view)} in the view with {tile.element} in the tile"
        return Breach(problem, "counts both in the tile's type", "give both the same element type", header)
    if counts_halves(tile.element) and tile.space == "vec" and tile.boxed:
        effect = "counts its pairs down the columns, and the view's along the rows"
        return Breach("moves f4 numbers in a boxed vec tile", effect, "use an unboxed tile", header)
    return None


def load_pairing(tile: TileType, view: Value, target: Target) -> Breach | None:
    header = f"common/arch/{'register' if target.is_a5 else 'memory'}/tload_common.hpp"
    layout = view_layout(view)
    if tile.space not in ("vec", "mat"):  # upstream's suite for A5 boards has such loads
        fix = "load a mat tile, and move that with pto.tmov"
        return Breach(f"loads into {tile.space} memory", "moves nothing", fix, "npu/a5/TLoad.hpp:536", is_certain=False)
    if target.is_a5 and tile.space == "mat" and tile.layout in ("ZZ", "NN"):
        return _scales(tile, view, layout)
    allowed = _SAME if tile.space == "vec" else _A5_MAT if target.is_a5 else _A3_MAT
    if breach := _layouts(tile, layout, allowed.get(tile.layout, ""), header) or _elements_fit(tile, view, header):
        return breach
    if tile.boxed and tile.element.bits == 64 and (target.is_a3 or (tile.layout == "NZ" and layout != "nz")):
        return _refusal("loads 64-bit elements into a boxed tile", "use an unboxed tile", header)
    if layout == "nz" and (breach := _ends_with_box(view, (box_width(tile.element),), header)):
        return breach
    if tile.space == "mat":
        return _into_mat(tile, view, layout, target, header)
    if tile.layout == "ND" and target.is_a3 and tile.rows > _MAX_VEC_ROWS:
        return _refusal(f"loads into a tile of {tile.rows} rows", f"give it at most {_MAX_VEC_ROWS}", header)
    if tile.layout == "ND" and target.is_a5 and tile.valid != (None, None):
        *outer, cols = (size or 0 for size in fixed_shape(view))
        valid_cols = (tile.valid_cols or 0) * (2 if counts_halves(tile.element) else 1)
        if any(
            size and valid and size != valid for size, valid in ((prod(outer), tile.valid_rows), (cols, valid_cols))
        ):
            sizes, valid_sizes = dims([prod(outer) or None, cols or None]), dims([tile.valid_rows, valid_cols or None])
            problem = f"loads a view of {sizes} into {valid_sizes} valid numbers"
            return _refusal(problem, "give the partition the sizes of the tile's valid shape", f"{header}:354")
    return None


def _into_mat(tile: TileType, view: Value, layout: str, target: Target, header: str) -> Breach | None:
    if len({each.name.removeprefix("s") for each in (tile.element, element(view))}) > 1:
        return _refusal(f"loads {element(view)} into a mat tile of {tile.element}", "give both one type", header)
    makes_boxes = tile.boxed and layout != "nz" and (target.is_a3 or tile.layout == "NZ")
    is_one_line = target.is_a3 and not tile.boxed and (tile.rows if tile.row_major else tile.cols) == 1
    if (makes_boxes or is_one_line) and fixed_shape(view)[:3] != [1, 1, 1]:
        problem = f"loads a view of {dims(fixed_shape(view))} into this mat tile"
        return _refusal(problem, "make all but its last two sizes the constant 1", header)
    if (makes_boxes or (tile.boxed and target.is_a3)) and tile.fractal != 512:
        return _refusal(f"loads a matrix into boxes of {tile.fractal} bytes", "give the tile fractal=512", header)
    if makes_boxes and layout == "dn" and counts_halves(tile.element):
        return _refusal("transposes f4 numbers as it loads them", "load an nd view, or into a ZN tile", header)
    lines = tile.cols if target.is_a3 and tile.layout == "ZN" else tile.rows
    if (makes_boxes or target.is_a5) and lines > _MAX_MAT_LINES:
        return _refusal(f"loads into a tile of {dims(tile.shape)}", f"keep that side within {_MAX_MAT_LINES}", header)
    return None


def _scales(tile: TileType, view: Value, layout: str) -> Breach | None:
    header, shape = "npu/a5/TLoad.hpp:130", fixed_shape(view)
    is_one_row = tile.layout == "ZZ" and tile.rows == 1
    if breach := _layouts(tile, layout, "nd" if is_one_row else _A5_MAT[tile.layout], header):
        return breach
    if tile.fractal != 32 or {tile.element.name, element(view).name} != {"f8E8M0"}:
        return _refusal(
            f"loads into a {tile.layout} tile", "keep that layout for f8E8M0 scales, with fractal=32", header
        )
    if is_one_row:
        if shape[:4] != [1, 1, 1, 1]:
            return _refusal(f"loads a view of {dims(shape)} into one row of scales", "give it one row", header)
        return None
    outer, boxes, groups, height, width = (size or 0 for size in shape)
    room = tile.shape if tile.layout == "ZZ" else tile.shape[::-1]
    if height not in (0, 16) or width not in (0, 2) or outer * boxes * height > room[0] or groups * width > room[1]:
        problem = f"loads a view of {dims(shape)} into {dims(tile.shape)} scales"
        return _refusal(problem, "view them as boxes of 16x2, no more than the tile holds", header)
    return None


def is_boxed_row(tile: TileType) -> bool:
    """One row of boxes, as MX scales have, lies as a plain row does. Our calls pass it as that."""
    return tile.layout == "ZZ" and tile.rows == 1


def store_pairing(tile: TileType, view: Value, target: Target) -> Breach | None:
    header = "npu/a5/TStore.hpp" if target.is_a5 else "common/arch/memory/tstore_common.hpp"
    layout, block = view_layout(view), box_width(tile.element)
    if tile.space == "acc":
        return _from_accumulator(tile, view, layout, f"npu/{'a5' if target.is_a5 else 'a2a3'}/TStore.hpp")
    if is_boxed_row(tile):
        tile = tile.replace(slayout="none_box")
    if tile.layout not in _SAME:
        fix = "store an unboxed tile at the same address"
        return Breach(f"stores a {tile.layout} tile", "stores only ND, DN and NZ tiles", fix, header)
    is_vector = 1 in tile.shape and not tile.boxed and not (target.is_a3 and tile.element.bits == 64)
    if breach := _layouts(tile, layout, "nd dn" if is_vector else _SAME[tile.layout], header) or _elements_fit(
        tile, view, header
    ):
        return breach
    if tile.boxed and tile.element.bits == 64 and target.is_a3:
        return _refusal("stores 64-bit elements from a boxed tile", "use an unboxed tile", header)
    return _ends_with_box(view, (block,), header) if tile.boxed else None


def _from_accumulator(tile: TileType, view: Value, layout: str, header: str) -> Breach | None:
    if breach := _layouts(tile, layout, "nd nz", header):
        return breach
    widths = (16, 8) if element(view).name == "f32" else (max(16, BLOCK_BYTES // element(view).bytes),)
    return _ends_with_box(view, widths, header) if layout == "nz" else None
