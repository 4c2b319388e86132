"""The limits of comparisons and selects."""

from __future__ import annotations

from ptokit.ops.contract import Breach
from ptokit.target import REPEAT_BYTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.ops.contract import Call, Limit


def mask_has_room(mask: str, data: str) -> Limit:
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


def orders_floats_only(left: str, header: str) -> Limit:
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


def sources_have_one_pitch(call: Call) -> Breach | None:
    first, second = call.tile("src0"), call.tile("src1")
    if first.type.element.bytes == 4 and first.type.cols != second.type.cols and first.valid[0] > 1 and first.valid[1]:
        return Breach(
            f"compares rows of tiles that have {first.type.cols} and {second.type.cols} columns",
            "steps through each source by the other's columns",
            "move one source into a tile as wide as the other",
            "npu/a5/TCmp.hpp:120",
        )
    return None


def one_repeat_of_bytes(call: Call) -> Breach | None:
    dst = call.tile("dst")
    if dst.type.element.bytes == 1 and dst.valid[1] > REPEAT_BYTES and dst.valid[0]:
        return Breach(
            f"selects among {dst.valid[1]} columns of {dst.type.element}",
            f"takes the wrong bits of the mask after the first {REPEAT_BYTES}",
            f"select {REPEAT_BYTES} columns at a time",
            "npu/a5/TSel.hpp:108",
        )
    return None
