"""The X-to-ZZ form of `tmov`, which packs MX exponents into boxes of 16x2. Its `fp` operand is scratch."""

from __future__ import annotations

from ptokit.ops.shared.movement import has_relu
from ptokit.ops.shared.rules import each, elements, in_space, layout, only, require, same_element
from ptokit.ops.steps import Step, whole

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.ir.nodes import Op
    from ptokit.target import Target

BOX_ROWS, BOX_COLS = 16, 2
_INDEX_MARGIN = 64  # bytes of scratch around the table of gather indices


def regrouping_steps(op: Op) -> list[Step]:
    """Along axis 1, the library zeroes the source's last box of rows past the valid ones."""
    ragged = op.attr("grpAxis") != "axis0" and (op.tile("dst").valid_rows or 0) % BOX_ROWS > 0
    zeroed = [whole("src", "sparse")] if ragged else []
    return [Step("V", ["src"], [whole("dst", "sparse"), whole("fp", "scratch"), *zeroed])]


def _shapes_fit(op: Op, target: Target) -> str | None:
    src, dst = op.tile("src"), op.tile("dst")
    src_rows, src_cols, rows, cols = (size or 0 for size in (*src.valid, *dst.valid))
    by_rows = op.attr("grpAxis") == "axis0"
    if src_rows * src_cols != rows * cols:
        return f"expects as many valid exponents in dst as in src, not {rows * cols} and {src_rows * src_cols}"
    if src_cols != src.cols and (by_rows or src_rows != 1):
        return f"expects src to have no gaps, but {src_cols} of its {src.cols} columns are valid"
    if by_rows:
        if not src_rows or src_rows % BOX_COLS or src_cols % BOX_ROWS:
            return f"along axis0 expects pairs of valid rows and columns in {BOX_ROWS}s, not {src_rows}x{src_cols}"
        return None
    if cols % BOX_COLS:
        return f"expects an even number of valid columns in dst, not {cols}"
    boxes = -(-rows // BOX_ROWS)
    padded = boxes * BOX_ROWS * cols
    for role, needed in ("src", padded), ("dst", padded), ("fp", _INDEX_MARGIN + boxes * cols):
        if op.tile(role).bytes < needed:
            return f"needs {needed} bytes in {role} for {rows}x{cols} exponents, but it has {op.tile(role).bytes}"
    return None


REGROUPING_RULES = [
    only("a5"),
    require(
        lambda op: not ("preQuantScalar" in op.roles or "accToVecMode" in op.attrs or has_relu(op)),
        "takes no preQuantScalar, accToVecMode or reluPreMode when it regroups exponents",
    ),
    in_space("src dst fp"),
    require(lambda op: len(set(op.operands)) == 3, "expects three different tiles when it regroups exponents"),
    each("src dst", lambda tile: None not in tile.valid, "to have a constant valid shape"),
    same_element("src dst fp"),
    elements("src", "ui8 hif8 f8E8M0"),
    layout("src", "ND"),
    layout("dst", "ZZ"),
    _shapes_fit,
]
