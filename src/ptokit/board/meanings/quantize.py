from __future__ import annotations

from ptokit.board.issue.registry import computes
from ptokit.board.memory.spaces import POISON
from ptokit.ir.types import SCALARS
from ptokit.numbers.dtypes import Array
from ptokit.numbers.formats import encode
from ptokit.target import Target


@computes("pto.tquant")
def quantize(target: Target, src: Array, fp: Array, offset: Array | None, dst: Array) -> None:
    scaled, element = (src * fp, "i8") if offset is None else (src * fp + offset, "ui8")
    if target.is_a3:
        src.view("u1")[...] = POISON
    dst[...] = encode(scaled, SCALARS[element], saturate=True).view(dst.dtype)


@computes("pto.tdequant")
def dequantize(src: Array, scale: Array, offset: Array, dst: Array) -> None:
    dst[...] = (src - offset) * scale
