from __future__ import annotations

from ptokit.board.formats import decode, encode
from ptokit.board.journal import Fault
from ptokit.board.meaning import computes
from ptokit.board.numeric import Array
from ptokit.board.rounding import to_whole
from ptokit.ir.nodes import Op


@computes("pto.tcvt")
def convert(op: Op, src: Array, dst: Array, rmode: str, sat_mode: str) -> None:
    source, result = op.tile("src"), op.tile("dst")
    if not source.row_major:  # so that pairs lie along the rows
        src, dst = src.T, dst.T
    numbers = decode(src, source.element)
    if source.element is result.element:  # f32 to f32 only rounds
        numbers = to_whole(numbers, rmode)
    converted = encode(numbers, result.element, rmode, sat_mode == "ON")[: dst.shape[0], : dst.shape[1]]
    if converted.shape != dst.shape:
        raise Fault("invalid-shape", f"the valid region of dst reaches past the edge of src, a {source}")
    dst[...] = converted
