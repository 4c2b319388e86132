"""Ops that put the elements of tiles in new places: transposing, concatenating and padding."""

from __future__ import annotations

from ptokit.ir.attributes import Enum
from ptokit.ir.types import BLOCK_BYTES, vec_tile
from ptokit.ops.declaration import Decl, Scratch, isa
from ptokit.ops.movement import PLAIN_ELEMENTS, V_AND_S
from ptokit.ops.rules import (
    each,
    element,
    elements,
    in_space,
    on_a3,
    on_a5,
    require,
    row_major,
    same,
    same_element,
    same_type,
    same_valid,
    when,
)
from ptokit.ops.steps import HUGE, TMP, Step, Use

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.emit.writer import Writer
    from ptokit.ir.nodes import Op, Value
    from ptokit.target import Target

PAD_VALUE = Enum("#pto.pad_value<{}>", "null=Null zero=Zero max=Max min=Min")
_MAX_ROW_BLOCKS = 255  # the widest stride that A3's transposing instruction takes
_SCALAR_LOOP = (*V_AND_S, ("MTE2", "S", 0))


# Transposing


def _uses_tmp(op: Op, target: Target) -> bool:
    """A3 transposes through `tmp` when both row lengths suit its vector instruction, and else by a scalar loop."""
    src, size = op.tile("src"), op.tile("src").element.bytes
    blocks, rest = divmod(src.cols * size, BLOCK_BYTES)
    return target.is_a3 and not (rest or op.tile("dst").cols % (32 if size == 1 else 16)) and blocks <= _MAX_ROW_BLOCKS


def _transpose_scratch(op: Op, target: Target) -> Scratch:
    src = op.tile("src")
    rows, cols = src.shape if _uses_tmp(op, target) else (1, BLOCK_BYTES // src.element.bytes)
    return Scratch(vec_tile(rows, cols, src.element), required=target.is_a3)


def _tmp_is_enough(op: Op, target: Target) -> str | None:
    needed = op.tile("src").bytes if _uses_tmp(op, target) else BLOCK_BYTES
    if "tmp" in op.roles and op.tile("tmp").bytes < needed:
        return f"needs {needed} bytes in tmp, but it has {op.tile('tmp').bytes}"
    return None


def _transpose_steps(op: Op, target: Target) -> list[Step]:
    dst = Use("dst", lambda shapes: shapes["src"][::-1])
    return [Step("V", ["src"], [dst, TMP] if _uses_tmp(op, target) else [dst], V_AND_S * target.is_a3)]


def _transpose(op: Op, writer: Writer) -> None:
    """pto-isa has no form without `tmp`. Only A5 gets here with none, and it never touches that argument."""
    writer.call("TTRANS", [writer.name(value) for value in (op["dst"], op["src"], op.get("tmp") or op["dst"])])


Decl(
    "pto.ttrans",
    "src tmp? dst",
    rules=[same_element("src tmp dst"), elements("src", PLAIN_ELEMENTS), on_a3(row_major("src")), _tmp_is_enough],
    cpp=_transpose,
    steps=_transpose_steps,
    scratch=_transpose_scratch,
)


# Concatenating


def _columns_fit(op: Op, target: Target) -> str | None:
    left, right, room = op.tile("src0").valid_cols, op.tile("src1").valid_cols, op.tile("dst").cols
    if left is not None and right is not None and left + right > room:
        return f"cannot fit {left} + {right} valid columns into the {room} of dst"
    return None


def _rows_of(role: str, cols: int | None = None) -> Use:
    return Use(role, lambda shapes: (shapes["dst"][0], cols or shapes[role][1]))


def _concat_steps(op: Op, target: Target) -> list[Step]:
    """A3 copies `src1` by a scalar loop if it would not start on a block."""
    first, second = _rows_of("src0"), _rows_of("src1")
    dst = Use("dst", lambda shapes: (shapes["dst"][0], shapes["src0"][1] + shapes["src1"][1]))
    left = op.tile("src0")
    if target.is_a3 and (left.valid_cols or 0) * left.element.bytes % BLOCK_BYTES:
        return [Step("V", [first], [dst]), Step("S", [second], [dst], _SCALAR_LOOP)]
    return [Step("V", [first, second], [dst], _SCALAR_LOOP * (target.is_a3 and left.valid_cols is None))]


def _indexed_concat_steps(op: Op, target: Target) -> list[Step]:
    sources = [Use(role, lambda shapes: shapes["dst"], mode="sparse") for role in ("src0", "src1")]
    counts = [_rows_of("src0Idx", 1), _rows_of("src1Idx", 1)]
    return [Step("V", sources + counts, [Use("dst", mode="sparse")], _SCALAR_LOOP * target.is_a3)]


_CONCAT_RULES = [
    in_space("src0 src1 src0Idx src1Idx dst"),
    on_a5(row_major("src0 src1 src0Idx src1Idx dst")),
    same_element("src0 src1 dst"),
    elements("dst", PLAIN_ELEMENTS),
    *(same_valid(f"dst {role}", (0,)) for role in ("src0", "src1", "src0Idx", "src1Idx")),
]

Decl(
    "pto.tconcat",
    "src0 src1 dst",
    rules=[*_CONCAT_RULES, _columns_fit],
    cpp=isa("TCONCAT", "dst src0 src1"),
    steps=_concat_steps,
)
Decl(
    "pto.tconcatidx",
    "src0 src1 src0Idx src1Idx dst",
    rules=[
        *_CONCAT_RULES,
        same_element("src0Idx src1Idx"),
        elements("src0Idx", "i8 i16 i32"),
        each("dst src0Idx", lambda tile: tile.element.kind in ("signless", "float"), "to have signless elements"),
        each("src0Idx src1Idx", lambda tile: tile.valid_cols != 0, "to have a valid column"),
    ],
    cpp=isa("TCONCAT", "dst src0 src1 src0Idx src1Idx"),
    steps=_indexed_concat_steps,
)


# Padding


def _expands(op: Op) -> bool:
    return op.tile("src").shape != op.tile("dst").shape


def _start(tile: Value) -> Value | int:
    """Something that is equal for tiles known to start at one address."""
    while tile.owner.decl.place == "same":
        tile = tile.owner["src"]
    if tile.owner.decl.place != "alloc" or "addr" not in tile.owner.roles:
        return tile
    address = tile.owner["addr"]
    return address if address.const is None else int(address.const)


def _pad_template(op: Op, writer: Writer) -> list[str]:
    if op.tile("dst").space == "mat":
        return [writer.type(op["dst"]), writer.enum(op, "padValue", "pto::PadValue")] if "padValue" in op.attrs else []
    if _expands(op):
        return ["pto::TFillPadMode::Expand"]
    return ["pto::TFillPadMode::InPlace"] * (_start(op["src"]) == _start(op["dst"]))


def _pad_steps(op: Op, target: Target) -> list[Step]:
    dst = Use("dst", lambda shapes: (HUGE, HUGE) if all(shapes["dst"]) else (0, 0))
    if op.tile("dst").space == "mat":
        return [Step("MTE2", ["src"], [dst])]
    return [Step("V", ["src"], [dst], V_AND_S[:1] * target.is_a3)]


_PAD_RULES = [
    require(lambda op: "mode" not in op.attrs, "takes no 'mode': the shapes and addresses of its tiles decide it"),
    same("src dst", "element size in bytes", lambda value: element(value).bytes),
    each("dst", lambda tile: tile.element.bytes <= 4, "to have elements of 1, 2 or 4 bytes"),
    require(
        lambda op: op.tile("src").rows <= op.tile("dst").rows and op.tile("src").cols <= op.tile("dst").cols,
        "expects dst to have at least the rows and columns of src",
    ),
    when(lambda op, target: _expands(op), in_space("src dst")),
    when(lambda op, target: op.tile("src").space == op.tile("dst").space == "mat", same_type("src dst")),
    each("dst", lambda tile: tile.pad != 0, "to have a pad value"),
    when(
        lambda op, target: "padValue" in op.attrs,
        require(lambda op: op.tile("dst").space == "mat", "takes padValue only for mat tiles"),
        require(
            lambda op: op.attr("padValue") == list(PAD_VALUE.cpp)[op.tile("dst").pad],
            "expects padValue to be the pad value in the type of dst",
        ),
    ),
]

for _name in "pto.tfillpad", "pto.tfillpad_expand":
    Decl(
        _name,
        "src dst",
        attrs={"padValue": PAD_VALUE},
        rules=_PAD_RULES,
        cpp=isa("TFILLPAD", "dst src", _pad_template),
        steps=_pad_steps,
    )
