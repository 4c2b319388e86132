"""Element-wise ops that take several instructions: remainders, powers, leaky ReLUs and fused sums."""

from __future__ import annotations

from ptokit.ir.types import BLOCK_BYTES, SCALARS, TileType, vec_tile
from ptokit.ops.contract import Contract
from ptokit.ops.declaration import Decl, Scratch, isa
from ptokit.ops.extents import tmp_holds
from ptokit.ops.limits.masks import mask_has_room
from ptokit.ops.limits.pointwise import holds_region, rereads, scratch
from ptokit.ops.pointwise import (
    BINARY,
    BYTES_TOO,
    EVERY_NUMBER,
    FLOATS,
    NUMBERS,
    WITH_SCALAR,
    a3_scratch,
    distinct,
    is_precise,
    pointwise,
    shaped_like,
)
from ptokit.ops.rules import (
    element,
    elements,
    in_space,
    on_a3,
    only,
    require,
    row_major,
    same_element,
    same_shape,
    same_valid,
    when,
)
from ptokit.ops.steps import Step, over

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ptokit.emit.writer import Writer
    from ptokit.ir.nodes import Op
    from ptokit.ops.contract import Call
    from ptokit.ops.declaration import Rule
    from ptokit.target import Target

_SCALAR_MATCHES = same_element("scalar dst")


def _tmp_covers(extent: Callable[[int, int], tuple[int, int]]) -> Rule:
    """`extent` gives the valid shape that `tmp` needs, from that of `dst`."""

    def rule(op: Op, target: Target) -> str | None:
        if "tmp" not in op.roles:
            return None
        rows, cols = op.tile("dst").valid
        for what, valid, needed in zip(("rows", "columns"), op.tile("tmp").valid, extent(rows or 0, cols or 0)):
            if valid is not None and valid < needed:
                return f"on {target} expects tmp to have at least {needed} valid {what}, not {valid}"
        return None

    return rule


# Remainders: `trem` takes the sign of the divisor, and `tfmod` that of the dividend.


def _remainder(name: str, sources: str, tmp_rows: int, precision: str, *rules: Rule) -> None:
    tmp_rules = on_a3(
        same_element("dst tmp"),
        _tmp_covers(lambda rows, cols: (tmp_rows, cols)),
        tmp_holds(lambda op: tmp_rows * op.tile("dst").cols * op.tile("dst").element.bytes),
    )
    pointwise(
        name,
        f"{sources} tmp? dst",
        "i32 f32",
        NUMBERS,
        rules=[*rules, row_major("tmp"), tmp_rules],
        precision=precision,
        scratch=a3_scratch(lambda dst: shaped_like(dst, tmp_rows)),
        cost="div",
        in_place="",  # A3 reads the sources again after it has first written dst
    )


_remainder("trem", "src0 src1", 2, "Rem")
_remainder("trems", "src scalar:scalar", 1, "", _SCALAR_MATCHES)
pointwise("tfmod", BINARY, NUMBERS, precision="Fmod", cost="div", in_place="")
pointwise("tfmods", WITH_SCALAR, NUMBERS, rules=[_SCALAR_MATCHES], cost="div", in_place="")

# Powers

_POWER_RULES = [
    on_a3(require(lambda op: not is_precise(op), "has high_precision only on A5")),
    when(lambda op, target: is_precise(op), elements("dst", "f16 bf16 f32")),
    when(lambda op, target: not is_precise(op), elements("dst", BYTES_TOO)),
    require(lambda op: "tmp" not in op.roles or element(op["dst"]).is_float, "takes no tmp for integers"),
    same_element("dst tmp"),
    row_major("tmp"),
    same_valid("dst tmp"),
    on_a3(tmp_holds(lambda op: op.tile("dst").bytes)),
]
for _name, _sources, _rules in ("tpow", "base exp", []), ("tpows", "src scalar:scalar", [_SCALAR_MATCHES]):
    pointwise(
        _name,
        f"{_sources} dst tmp?",
        "i8 i16 i32 f32",
        EVERY_NUMBER,
        rules=[*_rules, *_POWER_RULES],
        precision="Pow",
        loops=lambda op, target: target.is_a3,
        scratch=lambda op, target: Scratch(shaped_like(op.tile("dst"))) if element(op["dst"]).is_float else None,
        cost="log",
        in_place="",
    )

# Leaky ReLUs


def _sign_mask(dst: TileType) -> TileType:
    """A bit for each element, and a last row for the select's own use."""
    rows, cols = shaped_like(dst).valid
    mask_bytes = -(-(cols or 0) // 8)
    blocks = max(1, -(-mask_bytes // BLOCK_BYTES))
    mask = vec_tile((rows or 0) + 1, blocks * BLOCK_BYTES, SCALARS["ui8"])
    return mask.replace(valid_rows=rows, valid_cols=mask_bytes)


def _sign_mask_bytes(call: Call) -> int:
    return call.tile("dst").valid[0] * call.tile("tmp").type.cols + 16


pointwise("tlrelu", "src slope:f32 dst", FLOATS, any_layout=True, cost="mul")
pointwise(
    "tprelu",
    "src0 src1 tmp? dst",
    FLOATS,
    rules=[on_a3(row_major("tmp"), elements("tmp", "ui8"))],
    contract=Contract(
        "TPrelu.hpp",
        holds_region("src0 src1"),
        a3=[
            mask_has_room("tmp", "src0"),
            scratch(_sign_mask_bytes, "src0 dst", "npu/a2a3/TPrelu.hpp:60"),
            rereads("src0"),
        ],
    ),
    scratch=a3_scratch(_sign_mask),
    cost="mul",
    in_place="",
)

# Fused sums


def _may_accumulate(op: Op) -> bool:
    source, result = element(op["src"]), element(op["dst"])
    return source is result or (source.name, result.name) == ("f16", "f32")


Decl(
    "pto.taxpy",
    WITH_SCALAR,
    rules=[
        in_space("src dst"),
        row_major("src dst"),
        same_shape("src dst"),
        same_valid("src dst"),
        same_element("src scalar"),
        elements("src dst", FLOATS, "f16 bf16 f32"),
        require(_may_accumulate, "expects dst to hold the element type of src, or f32 where src holds f16"),
    ],
    cpp=isa("TAXPY", "dst src scalar"),
    steps=[Step("V", [over("src", "dst"), "dst"], ["dst"])],
    cost="mul",
)


def _in_turn(first: str, second: str) -> Callable[[Op, Writer], None]:
    """Two calls, for an op that the library lacks on the device. The second reads what the first wrote."""

    def emit(op: Op, writer: Writer) -> None:
        writer.template(op, first)
        if "V" not in writer.target.ordered_pipes:
            writer.line("pipe_barrier(PIPE_V);")
        writer.template(op, second)

    return emit


for _name, _a5 in ("tadd", EVERY_NUMBER), ("tsub", BYTES_TOO):
    pointwise(
        f"{_name}c",
        "src0 src1 src2 dst",
        NUMBERS,
        _a5,
        rules=[distinct("src2 dst")],
        cpp=_in_turn(_name.upper() + "({dst}, {src0}, {src1})", "TADD({dst}, {dst}, {src2})"),
        in_place="src0 src1",
    )
    pointwise(
        f"{_name}sc",
        "src0 scalar:scalar src1 dst",
        NUMBERS,
        EVERY_NUMBER,
        rules=[distinct("src1 dst")],
        cpp=_in_turn(_name.upper() + "S({dst}, {src0}, {scalar})", "TADD({dst}, {dst}, {src1})"),
        in_place="src0",
    )
pointwise(
    "taddrelu",
    BINARY,
    "i16 f16 f32",
    rules=[only("a3")],
    cpp=_in_turn("TADD({dst}, {src0}, {src1})", "TMAXS({dst}, {dst}, 0)"),
)
