from __future__ import annotations

from ptokit.board.formats import decode, encode
from ptokit.board.journal import Fault
from ptokit.board.meaning import computes
from ptokit.board.numeric import Array
from ptokit.board.rounding import to_whole
from ptokit.ir.nodes import Op
from ptokit.ir.types import F32, ScalarType
from ptokit.target import Target

# The only conversions to an integer that A3 lets wrap, as (source, bits of the result).
_A3_WRAPS = {("f16", 8), ("f16", 16), ("f32", 16), ("i32", 16), ("i64", 32)}


@computes("pto.tcvt")
def convert(op: Op, target: Target, src: Array, dst: Array, rmode: str, sat_mode: str) -> None:
    tile = op.tile("src")
    source, result = tile.element, op.tile("dst").element
    if not tile.row_major:  # so that 4-bit pairs lie along the rows
        src, dst = src.T, dst.T
    mode = _rounding(rmode, source, result)
    forced = target.is_a3 and result.is_integer and (source.name.removeprefix("s"), result.bits) not in _A3_WRAPS
    numbers = decode(src, source)
    if source is result:  # f32 to f32 rounds to a whole number
        numbers = to_whole(numbers, mode)
    saturate = forced or (sat_mode == "ON" and result is not F32)
    converted = encode(numbers, result, mode, saturate)[: dst.shape[0], : dst.shape[1]]
    if converted.shape != dst.shape:
        raise Fault("invalid-shape", f"the valid region of dst reaches past the edge of src, a {tile}")
    dst[...] = converted


def _rounding(asked: str, source: ScalarType, result: ScalarType) -> str:
    """The mode that pto-isa uses: where the one asked for has no instruction, it falls back to C's."""
    if result.name == "hif8":
        return "ROUND"
    if asked == "NONE" or (asked == "ODD" and (source.name, result.name) != ("f32", "f16")):
        return "TRUNC" if result.is_integer else "RINT"
    return asked
