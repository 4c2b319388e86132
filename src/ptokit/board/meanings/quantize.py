from __future__ import annotations

from ptokit.board.formats import encode
from ptokit.board.journal import Fault
from ptokit.board.meaning import computes
from ptokit.board.memory import POISON
from ptokit.board.numeric import Array
from ptokit.ir.types import SCALARS
from ptokit.target import Target


@computes("pto.tquant")
def quantize(target: Target, src: Array, fp: Array, offset: Array | None, dst: Array) -> None:
    _check_shapes(src, dst, fp, offset)
    scaled, element = (src * fp, "i8") if offset is None else (src * fp + offset, "ui8")
    if target.is_a3:
        src.view("u1")[...] = POISON
    dst[...] = encode(scaled, SCALARS[element], saturate=True).view(dst.dtype)


@computes("pto.tdequant")
def dequantize(src: Array, scale: Array, offset: Array, dst: Array) -> None:
    _check_shapes(src, dst, scale, offset)
    dst[...] = (src - offset) * scale


def _check_shapes(src: Array, dst: Array, *columns: Array | None) -> None:
    if src.shape != dst.shape:
        raise Fault("invalid-shape", "the valid region of src or dst reaches past the edge of the other")
    if any(column is not None and len(column) not in (1, len(dst)) for column in columns):
        raise Fault("invalid-shape", f"a scale or an offset has too few rows for the {len(dst)} of dst")
