"""Ops that fold each row of `src` into one column, or each column into one row."""

from __future__ import annotations

from ptokit.ir.attributes import Bool
from ptokit.ir.syntax import Format
from ptokit.ir.types import BLOCK_BYTES, vec_tile
from ptokit.ops.declaration import Decl, Scratch, isa
from ptokit.ops.extents import (
    COLS,
    ROWS,
    SIGNED_NUMBERS,
    ceil_div,
    has_tmp,
    nonempty,
    reaches,
    single,
    tmp_holds,
    unboxed,
    unless_idle,
)
from ptokit.ops.pointwise import EVERY_NUMBER, NUMBERS, SCALAR_LOOP, shaped_like
from ptokit.ops.rules import (
    each,
    elements,
    in_space,
    layout,
    on_a3,
    on_a5,
    require,
    row_major,
    same_element,
    same_valid,
    when,
)
from ptokit.ops.steps import TMP, Step, Use
from ptokit.target import REPEAT_BYTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ptokit.emit.writer import Writer
    from ptokit.ir.nodes import Op
    from ptokit.ir.types import TileType
    from ptokit.ops.declaration import Rule
    from ptokit.target import Target

# It is the valid region of src that says how much there is to do.
_COLUMN = Use("dst", lambda shapes: (shapes["src"][0], min(1, *shapes["src"], *shapes["dst"])))
_ROW = Use("dst", lambda shapes: (min(1, *shapes["src"], *shapes["dst"]), shapes["src"][1]))

_INTO_COLUMN = [
    in_space("src tmp dst"),
    layout("src", "ND"),
    unboxed("dst"),
    each("dst", lambda tile: tile.row_major or tile.cols == 1, "to be row-major or one column wide"),
]
_COLUMN_SIZES = [nonempty("src"), same_valid("src dst", (ROWS,)), single("dst", COLS)]
_INTO_ROW = [in_space("src tmp dst"), layout("src dst", "ND"), unless_idle(same_valid("src dst", (COLS,)))]
_A3_TMP = on_a3(same_element("src tmp"), tmp_holds(lambda op: BLOCK_BYTES))


def _index_stride(src: TileType) -> int:
    """The elements of tmp that A3 needs for the candidates of one row: a value and an index for each repeat."""
    repeats = ceil_div((src.valid_cols or 0) * src.element.bytes, REPEAT_BYTES)
    block = BLOCK_BYTES // src.element.bytes
    return (ceil_div(2 * repeats, block) + ceil_div(repeats, block)) * block


def _tmp_spans(op: Op, rows: int | None, cols: int) -> str | None:
    tmp = op.tile("tmp")
    if reaches(tmp.valid_rows, rows) and reaches(tmp.valid_cols, cols):
        return None
    return f"on A3 expects tmp to have at least {rows or 1}x{cols} valid elements, but it is {tmp}"


def _row_index_tmp(op: Op, target: Target) -> str | None:
    src, tmp = op.tile("src"), op.tile("tmp")
    if src.valid_cols is not None and src.valid_cols * src.element.bytes <= REPEAT_BYTES:
        if tmp.layout == "ND":
            return _tmp_spans(op, src.valid_rows, 2)
        if tmp.layout == "DN" and tmp.cols == 1:
            return _tmp_spans(op, src.valid_rows and 2 * src.valid_rows, 1)
        return f"on A3 expects tmp to be ND, or DN and one column wide, but it is {tmp}"
    if not tmp.row_major or tmp.rows != src.rows:
        return f"on A3 expects tmp to be row-major with the {src.rows} rows of src, but it is {tmp}"
    return _tmp_spans(op, src.valid_rows, _index_stride(src))


def _unlike_src(op: Op, target: Target) -> bool:
    """A tmp with the valid shape of src is always enough."""
    src = op.tile("src")
    return "tmp" in op.roles and (None in src.valid or op.tile("tmp").valid != src.valid)


def _like_src(op: Op, target: Target) -> Scratch | None:
    src = op.tile("src")
    if target.is_a5:
        return None
    if None in src.valid:
        return Scratch(vec_tile(src.rows, max(src.cols, _index_stride(src)), src.element))
    return Scratch(shaped_like(src))


def _call_with_tmp(op: Op, writer: Writer) -> None:
    """The library has no overload without tmp, but A5 never touches it: there, src can stand in."""
    operands = op["dst"], op["src"], op.get("tmp") or op["src"]
    writer.call(op.name.removeprefix("pto.").upper(), [writer.name(value) for value in operands])


def with_tmp(name: str, result: Use, rules: list[Rule], uses_scalar: Callable[[Op], bool]) -> None:
    a5, a3, a3_scalar = (
        [Step("V", ["src"], writes, events)]
        for writes, events in (([result], ()), ([result, TMP], ()), ([result, TMP], SCALAR_LOOP))
    )
    Decl(
        f"pto.{name}",
        "src tmp? dst",
        rules=rules,
        cpp=_call_with_tmp,
        steps=lambda op, target: a5 if target.is_a5 else a3_scalar if uses_scalar(op) else a3,
        cost="reduce",
        scratch=_like_src,
    )


_ROW_VALUE = [
    *_INTO_COLUMN,
    same_element("src dst"),
    unless_idle(*_COLUMN_SIZES),
    elements("src", SIGNED_NUMBERS, NUMBERS),
    _A3_TMP,
]
_ROW_INDEX = [
    *_INTO_COLUMN,
    *_COLUMN_SIZES,
    elements("src", NUMBERS),
    elements("dst", "i32"),
    _A3_TMP,
    on_a3(when(_unlike_src, _row_index_tmp)),
    on_a5(row_major("tmp")),
]
_COLUMN_INDEX = [
    *_INTO_ROW,
    row_major("tmp"),
    single("dst", ROWS),
    unless_idle(nonempty("src")),
    elements("src", "ui16 ui32 f16 f32", EVERY_NUMBER),
    elements("dst", "i32"),
    _A3_TMP,
    on_a3(when(_unlike_src, lambda op, target: _tmp_spans(op, 1, _index_stride(op.tile("src"))))),
]
_COLUMN_VALUE = [*_INTO_ROW, same_element("src tmp dst")]
_NONEMPTY_ON_A5 = on_a5(unless_idle(nonempty("src")))

for _name in "trowsum", "trowmax", "trowmin":
    with_tmp(_name, _COLUMN, _ROW_VALUE, lambda op: op.tile("src").element.is_integer)
with_tmp("trowprod", _COLUMN, _ROW_VALUE, lambda op: True)
for _name in "argmax", "argmin":
    with_tmp(f"trow{_name}", _COLUMN, _ROW_INDEX, lambda op: True)
    with_tmp(f"tcol{_name}", _ROW, _COLUMN_INDEX, lambda op: False)

for _name, _cost, _rules in (
    ("tcolmax", "add", [elements("src", SIGNED_NUMBERS, EVERY_NUMBER), _NONEMPTY_ON_A5]),
    ("tcolmin", "add", [elements("src", SIGNED_NUMBERS, EVERY_NUMBER), _NONEMPTY_ON_A5]),
    ("tcolprod", "mul", [elements("src", SIGNED_NUMBERS, f"{NUMBERS} bf16")]),
):
    Decl(
        f"pto.{_name}",
        "src dst",
        rules=[*_COLUMN_VALUE, *_rules],
        cpp=isa(_name.upper(), "dst src"),
        steps=[Step("V", ["src"], [_ROW])],
        cost=_cost,
    )


def _pair_sums(op: Op) -> tuple[int, int]:
    """The shape of the first level of a binary sum."""
    rows, cols = op.tile("src").valid
    return ceil_div(rows or 1, 2), cols or 1


def _pair_sums_fit(op: Op, target: Target) -> str | None:
    (rows, cols), tmp = _pair_sums(op), op.tile("tmp")
    if tmp.cols < cols or tmp.rows * tmp.cols < rows * cols:
        return f"expects tmp to hold {rows} rows of {cols} sums of pairs, but it is {tmp}"
    return None


def _column_sum_scratch(op: Op, target: Target) -> Scratch | None:
    if not op.attr("isBinary"):
        return None
    (rows, cols), element = _pair_sums(op), op.tile("src").element
    block = BLOCK_BYTES // element.bytes
    return Scratch(vec_tile(rows, ceil_div(cols, block) * block, element))


def _column_sum(op: Op, writer: Writer) -> None:
    names = [writer.name(op[role]) for role in ("dst", "src", "tmp") if role in op.roles]
    writer.call("TCOLSUM", names + ["true" if op.attr("isBinary") else "false"] * ("tmp" in op.roles))


Decl(
    "pto.tcolsum",
    "src tmp? dst",
    attrs={"isBinary": Bool(False)},
    syntax=Format(
        "ins( $src , $tmp attrs : ^src , ^tmp ) outs( $dst : ^dst ) ~attrs",
        "ins( $src ~attrs : ^src ) outs( $dst : ^dst ) attrs",
    ),
    rules=[
        *_COLUMN_VALUE,
        layout("tmp", "ND"),
        elements("src", SIGNED_NUMBERS, EVERY_NUMBER),
        _NONEMPTY_ON_A5,
        when(has_tmp, require(lambda op: "isBinary" in op.attrs, "expects the attribute isBinary along with tmp")),
        when(
            lambda op, target: op.attr("isBinary"),
            each("src", lambda tile: None not in tile.valid, "of a binary sum to have a constant valid shape"),
            when(has_tmp, _pair_sums_fit),
        ),
    ],
    cpp=_column_sum,
    steps=lambda op, target: [Step("V", ["src"], [_ROW, TMP] if op.attr("isBinary") else [_ROW])],
    scratch=_column_sum_scratch,
)
