"""Affine quantisation between f32 and small integers, with a scale and an offset for each row."""

from __future__ import annotations

from ptokit.ir.attributes import Enum
from ptokit.ir.types import F32, vec_tile
from ptokit.ops.declaration import Decl, Scratch, isa
from ptokit.ops.rules import each, elements, on_a3, require, row_major, same_shape, same_valid, when
from ptokit.ops.steps import TMP, Step, Use, over

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.emit.writer import Writer
    from ptokit.ir.nodes import Op
    from ptokit.target import Target


def _per_row(role: str, of: str) -> Use:
    return Use(role, lambda shapes: (shapes[of][0], 1))


def _is_symmetric(op: Op) -> bool:
    return bool(op.attr("quant_type") == "INT8_SYM")


def _scratch(op: Op, target: Target) -> Scratch | None:
    src = op.tile("src")
    if target.is_a5:
        return None
    return Scratch(vec_tile(src.rows, src.cols, F32).replace(valid_rows=src.valid_rows, valid_cols=src.valid_cols))


def _quantize_steps(op: Op, target: Target) -> list[Step]:
    destroyed = [TMP, Use("src", mode="scratch")] * target.is_a3  # A3 scales and narrows in place
    return [Step("V", ["src", _per_row("fp", "src"), _per_row("offset", "src")], [over("dst", "src"), *destroyed])]


def _quantize_cpp(op: Op, writer: Writer) -> None:
    tiles = [op[role] for role in ("dst", "src", "fp", "tmp") if role in op.roles]
    offset = [f"&{writer.name(value)}" for value in op.all("offset")]
    template = [writer.enum(op, "quant_type", "pto::QuantType"), *map(writer.type, tiles)]
    writer.call("TQUANT", [*map(writer.name, tiles), *offset], template)


Decl(
    "pto.tquant",
    "src fp offset? tmp? dst",
    attrs={"quant_type": Enum("#pto<quant_type {}>", "INT8_SYM INT8_ASYM", required=True)},
    syntax="ins( $src , $fp (? , $offset ?) : ^src , ^fp (? , ^offset ?) ) "
    "outs( $dst (? , $tmp ?) : ^dst (? , ^tmp ?) ) attrs",
    segmented=True,
    rules=[
        require(lambda op: _is_symmetric(op) or "offset" in op.roles, "needs an offset for INT8_ASYM"),
        require(lambda op: not (_is_symmetric(op) and "offset" in op.roles), "takes no offset for INT8_SYM"),
        elements("dst", "i8"),
        elements("src fp offset tmp", "f32"),
        same_valid("src dst"),
        on_a3(
            row_major("src dst tmp"),
            same_shape("src tmp"),
            same_valid("src tmp"),
            each("fp offset", lambda tile: not tile.row_major and tile.valid_cols in (1, None), "to be one column"),
            same_valid("dst fp offset", axes=(0,)),
            when(
                lambda op, target: "tmp" not in op.roles,
                each("src", lambda tile: None not in tile.valid, "to have a constant valid shape if there is no tmp"),
            ),
        ),
    ],
    cpp=_quantize_cpp,
    steps=_quantize_steps,
    scratch=_scratch,
    cost="mul",
)


def _dequantize_steps(op: Op, target: Target) -> list[Step]:
    events = [("V", "S", 0), ("S", "V", 0)] * target.is_a3  # A3 fetches each row's parameters as scalars
    return [Step("V", [over("src", "dst"), _per_row("scale", "dst"), _per_row("offset", "dst")], ["dst"], events)]


Decl(
    "pto.tdequant",
    "src scale offset dst",
    rules=[elements("src", "si8 si16"), elements("dst scale offset", "f32"), row_major("src dst")],
    cpp=isa("TDEQUANT", "dst src scale offset", lambda op, w: [w.type(op[role]) for role in ("dst", "src", "scale")]),
    steps=_dequantize_steps,
    cost="mul",
)
