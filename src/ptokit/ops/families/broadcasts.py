"""Ops that spread a column across the rows of `dst`, or a row down its columns, alone or into arithmetic."""

from __future__ import annotations

from ptokit.ir.types import BLOCK_BYTES
from ptokit.ops.declaration import Decl, isa
from ptokit.ops.extents import (
    COLS,
    ROWS,
    SIGNED_NUMBERS,
    ceil_div,
    compatible,
    has_tmp,
    nonempty,
    tmp_holds,
    unboxed,
    unless_idle,
)
from ptokit.ops.pointwise import BYTES_TOO, EVERY_NUMBER, FLOATS, SCALAR_LOOP, is_precise, precision_type
from ptokit.ops.rules import (
    elements,
    in_space,
    layout,
    on_a3,
    require,
    row_major,
    same_element,
    same_shape,
    same_valid,
    when,
)
from ptokit.ops.steps import HIDDEN, TMP, Step, Use, over
from ptokit.target import HIDDEN_SCRATCH, REPEAT_BYTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from ptokit.emit.writer import Writer
    from ptokit.ir.nodes import Op
    from ptokit.ops.declaration import Rule
    from ptokit.target import Target


def _first_row(role: str) -> Use:
    return Use(role, lambda shapes: (min(1, shapes["dst"][0]), shapes["dst"][1]))


def _first_columns(role: str, most: int) -> Use:
    return Use(role, lambda shapes: (shapes["dst"][0], min(max(1, shapes[role][1]), most, shapes["dst"][1])))


def _is_block_fill(op: Op) -> bool:
    """Whether A3 can spread src with one vector instruction; otherwise the scalar pipe reads it, row by row."""
    src, dst = op.tile("src"), op.tile("dst")
    whole = src.valid == src.shape == (dst.rows, 1) and dst.valid == dst.shape
    return whole and dst.element.bytes > 1 and dst.cols * dst.element.bytes == BLOCK_BYTES


def _row_expand_steps(op: Op, target: Target) -> list[Step]:
    events = () if target.is_a5 or _is_block_fill(op) else SCALAR_LOOP
    return [Step("V", [_first_columns("src", 1)], ["dst"], events)]


_COPY = [in_space("src dst"), layout("dst", "ND"), same_element("src dst"), elements("src", EVERY_NUMBER)]
Decl(
    "pto.trowexpand",
    "src dst",
    rules=[*_COPY, unboxed("src"), unless_idle(same_valid("src dst", (ROWS,)), nonempty("src dst"))],
    cpp=isa("TROWEXPAND", "dst src"),
    steps=_row_expand_steps,
)
Decl(
    "pto.tcolexpand",
    "src dst",
    rules=[*_COPY, layout("src", "ND"), same_valid("src dst", (COLS,))],
    cpp=isa("TCOLEXPAND", "dst src"),
    steps=[Step("V", [_first_row("src")], ["dst"])],
)


def _wide_and_narrow(op: Op) -> tuple[str, str]:
    """Either source of a row-expand op may be the one that is spread; the other has the shape of dst."""
    src0, src1, dst = op.tile("src0"), op.tile("src1"), op.tile("dst")
    fits0, fits1 = (tile.row_major and compatible(tile.valid, dst.valid) for tile in (src0, src1))
    return ("src1", "src0") if fits1 and (not fits0 or src0.cols < src1.cols) else ("src0", "src1")


def _spreads_column(op: Op) -> bool:
    """Whether the narrow source is a column, and not a block of 32 bytes for each row."""
    wide, narrow = (op.tile(role) for role in _wide_and_narrow(op))
    return not narrow.row_major and narrow.valid_cols in (1, None) and compatible(wide.valid, op.tile("dst").valid)


def _shapes_fit(op: Op, target: Target) -> str | None:
    wide_role, narrow_role = _wide_and_narrow(op)
    wide, narrow, dst = op.tile(wide_role), op.tile(narrow_role), op.tile("dst")
    if not (wide.row_major and compatible(wide.valid, dst.valid)):
        return f"expects one source to be row-major with the valid shape of dst, {dst}"
    cols = BLOCK_BYTES // dst.element.bytes if narrow.row_major else 1
    if not compatible(narrow.valid, (dst.valid_rows, cols)):
        return f"expects {narrow_role} to have the valid rows of dst and {cols} valid columns, but it is {narrow}"
    return None


def _spread_bytes(op: Op) -> int:
    """A3 first spreads the column into a block for each row, eight rows a repeat; a tall one in several goes."""
    rows = op.tile("dst").valid_rows
    if rows is None:
        return len(HIDDEN_SCRATCH)
    return REPEAT_BYTES * (ceil_div(rows, 8) if rows < 256 else 30)


def _row_steps(op: Op, target: Target) -> list[Step]:
    wide, narrow = _wide_and_narrow(op)
    blocks = op.tile(narrow).row_major
    reads = [over(wide, "dst"), _first_columns(narrow, BLOCK_BYTES // op.tile("dst").element.bytes if blocks else 1)]
    scratch = [] if target.is_a5 else [TMP] if "tmp" in op.roles else [] if blocks else [HIDDEN]
    return [Step("V", reads, ["dst", *scratch])]


def _precision(op: Op, writer: Writer) -> list[str]:
    return ["pto::DivAlgorithm::HIGH_PRECISION"] if op.name.endswith("div") and is_precise(op) else []


_COLUMN_FOR_TMP = require(_spreads_column, "on A3 takes tmp only when the source to spread is one col_major column")
_TMP = on_a3(when(has_tmp, _COLUMN_FOR_TMP, in_space("tmp"), same_element("dst tmp"), tmp_holds(_spread_bytes)))
_SHAPES = [same_element("dst tmp"), unless_idle(nonempty("dst"), _shapes_fit)]
_FIRST_IS_WIDE = [row_major("src0"), same_valid("src0 dst"), _shapes_fit]
_PRECISE_TMP = require(lambda op: "tmp" in op.roles or not is_precise(op), "needs tmp for high_precision")


def arithmetic(name: str, a3: str, a5: str, cost: str, row_rules: Sequence[Rule]) -> None:
    """Declares the row form and the column form."""
    attrs = precision_type("Div") if name == "div" else {}
    common = [in_space("src0 src1 dst"), same_element("src0 src1 dst"), elements("dst", a3, a5), row_major("dst")]
    Decl(
        f"pto.trowexpand{name}",
        "src0 src1 tmp? dst",
        attrs=attrs,
        rules=[*common, *row_rules],
        cpp=isa(f"TROWEXPAND{name.upper()}", "dst src0 src1 tmp", _precision),
        steps=_row_steps,
        cost=cost,
        in_place="src0",
    )
    Decl(
        f"pto.tcolexpand{name}",
        "src0 src1 dst",
        attrs=attrs,
        rules=[
            *common,
            row_major("src0 src1"),
            same_shape("src0 dst"),
            same_valid("src0 dst"),
            same_valid("dst src1", (COLS,)),
        ],
        cpp=isa(f"TCOLEXPAND{name.upper()}", "dst src0 src1", _precision),
        steps=[Step("V", [over("src0", "dst"), _first_row("src1")], ["dst"])],
        cost=cost,
        in_place="src0",
    )


arithmetic("add", SIGNED_NUMBERS, BYTES_TOO, "add", [*_FIRST_IS_WIDE, _TMP])
arithmetic("sub", SIGNED_NUMBERS, BYTES_TOO, "add", [_TMP])
arithmetic("mul", SIGNED_NUMBERS, BYTES_TOO, "mul", [_TMP])
arithmetic("div", FLOATS, BYTES_TOO, "div", [_PRECISE_TMP, _TMP])
arithmetic("max", SIGNED_NUMBERS, BYTES_TOO, "add", [*_SHAPES, unless_idle(_TMP)])
arithmetic("min", SIGNED_NUMBERS, BYTES_TOO, "add", [*_SHAPES, unless_idle(_TMP)])
arithmetic("expdif", FLOATS, FLOATS, "log", [*_SHAPES, on_a3(unless_idle(when(has_tmp, _COLUMN_FOR_TMP)))])
