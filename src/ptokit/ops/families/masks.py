"""Comparisons and selects. Each row of a mask holds a bit for each column, lowest bit first."""

from __future__ import annotations

from ptokit.ir.attributes import Enum
from ptokit.ir.types import I32, vec_tile
from ptokit.ops.contract import Breach, Contract
from ptokit.ops.declaration import Decl, ins_outs
from ptokit.ops.extents import tmp_holds
from ptokit.ops.pointwise import BYTES_TOO, EVERY_NUMBER, NUMBERS, a3_scratch, call, shaped_like
from ptokit.ops.rules import elements, in_space, on_a3, on_a5, row_major, same_element, same_valid
from ptokit.ops.steps import TMP, Step, Use, over
from ptokit.target import REPEAT_BYTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.emit.writer import Writer
    from ptokit.ir.nodes import Op
    from ptokit.ops.contract import Call, Limit
    from ptokit.ops.declaration import Rule
    from ptokit.ops.steps import Shapes
    from ptokit.target import Target


def _bits(op: Op, mask: str, data: str, granule: int = 1) -> Use:
    """The part of `mask` that goes with the valid region of `data`, its columns rounded up to `granule`."""
    width = op.tile(mask).element.bytes * 8

    def extent(shapes: Shapes) -> tuple[int, int]:
        rows, cols = shapes[data]
        return rows, -(-(cols + -cols % granule) // width)

    return Use(mask, extent)


def _orders_floats_only(left: str, header: str) -> Limit:
    def limit(call: Call) -> Breach | None:
        source, mode = call.tile(left), call.op.attr("cmpMode")
        if source.type.element.is_integer and source.type.element.bits == 32 and mode not in ("eq", "ne"):
            return Breach(
                f"asks for '{mode}' of {source.type.element} elements",
                "tests for equality instead",
                "convert both sides to f32, which is exact up to 2^24, or test whether tmin gives the one side",
                header,
            )
        return None

    return limit


def _mask_has_room(mask: str, data: str) -> Limit:
    def limit(call: Call) -> Breach | None:
        tile, (rows, cols) = call.tile(mask).type, call.tile(data).valid
        bits = tile.cols * tile.element.bits
        if rows and cols and (rows > tile.rows or cols > bits):
            return Breach(
                f"has a mask of {tile.rows} rows of {bits} bits for {rows}x{cols} elements",
                "runs past the mask's rows",
                "give the mask a row for each valid row, and a bit for each valid column",
            )
        return None

    return limit


def _comparison(name: str, left: str, right: str, contract: Contract, *rules: Rule) -> None:
    operands, roles = f"{left} {right} dst", ["dst", left, right.partition(":")[0]]

    def cpp(op: Op, writer: Writer) -> None:
        arguments = [writer.name(op[role]) for role in roles]
        writer.call(name.upper(), [*arguments, writer.enum(op, "cmpMode", "CmpMode")])

    def steps(op: Op, target: Target) -> list[Step]:
        """The vector unit writes the bits of whole repeats, and A5 takes those of 32-bit elements in pairs."""
        size = op.tile(left).element.bytes
        written = _bits(op, "dst", left, REPEAT_BYTES // (min(size, 2) if target.is_a5 else size))
        return [Step("V", [over(role, left) for role in (left, right) if ":" not in role], [written])]

    Decl(
        f"pto.{name}",
        operands,
        attrs={"cmpMode": Enum("#pto<cmp {}>", "eq=EQ ne=NE lt=LT le=LE gt=GT ge=GE", "eq")},
        syntax=ins_outs(operands, attrs_inside=True),
        rules=[in_space(" ".join(roles)), *rules],
        contract=contract,
        cpp=cpp,
        steps=steps,
    )


_comparison(
    "tcmp",
    "src0",
    "src1",
    Contract("TCmp.hpp", _mask_has_room("dst", "src0"), a3=[_orders_floats_only("src0", "npu/a2a3/TCmp.hpp:27")]),
    same_element("src0 src1"),
    elements("src0", "i32 f16 f32", EVERY_NUMBER),
    elements("dst", "i8"),
    on_a3(same_valid("src0 src1"), same_valid("src0 dst", (0,))),
)
_comparison(
    "tcmps",
    "src",
    "scalar:scalar",
    Contract("TCmps.hpp", _mask_has_room("dst", "src"), a3=[_orders_floats_only("src", "npu/a2a3/TCmps.hpp:61")]),
    elements("src", NUMBERS, BYTES_TOO),
    same_valid("src dst", (0,)),
)


def _select_steps(op: Op, target: Target) -> list[Step]:
    reads = [_bits(op, "mask", "dst"), *(over(role, "dst") for role in op.decl.in_place)]
    if target.is_a5:
        return [Step("V", reads, ["dst"])]
    # The scalar reaches the vector unit through tmp, behind a flag.
    return [Step("V", reads, ["dst", TMP], [("S", "V", 0)] * ("scalar" in op.roles))]


Decl(
    "pto.tsel",
    "mask src0 src1 tmp? dst",
    rules=[
        in_space("mask src0 src1 tmp dst"),
        row_major("src0 src1 tmp dst"),
        same_element("src0 src1 dst"),
        elements("dst", "i16 i32 f16 bf16 f32", EVERY_NUMBER),
        on_a3(elements("tmp", "i32 f32"), tmp_holds(lambda op: 32 // op.tile("dst").element.bytes)),
    ],
    contract=Contract("TSel.hpp", _mask_has_room("mask", "dst")),
    cpp=call("TSEL", "dst mask src0 src1 tmp"),
    steps=_select_steps,
    scratch=a3_scratch(lambda dst: vec_tile(1, 16, I32)),
    in_place="src0 src1",
)
Decl(
    "pto.tsels",
    "mask src tmp? scalar:scalar dst",
    rules=[
        in_space("mask src tmp dst"),
        row_major("src dst"),
        same_element("src dst"),
        same_valid("src dst"),
        elements("dst", NUMBERS, BYTES_TOO),
        on_a3(
            same_element("dst tmp"),
            row_major("tmp"),
            tmp_holds(lambda op: op.tile("dst").cols * op.tile("dst").element.bytes),
        ),
        on_a5(row_major("mask")),
    ],
    contract=Contract("TSels.hpp", _mask_has_room("mask", "dst")),
    cpp=call("TSELS", "dst mask src tmp scalar"),
    steps=_select_steps,
    scratch=a3_scratch(lambda dst: shaped_like(dst, 1)),
    in_place="src",
)
