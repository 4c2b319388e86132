from __future__ import annotations

from ptokit.board.fixpipe import drain
from ptokit.board.meaning import computes
from ptokit.board.numeric import Array
from ptokit.board.padding import copy_padded
from ptokit.ir.nodes import Op
from ptokit.ops.movement import has_relu


def _as_bits_of(src: Array, dst: Array) -> Array:
    return src if src.shape == dst.shape and src.dtype is dst.dtype else src.reshape(dst.shape).view(dst.dtype)


@computes("pto.tload", "pto.tprefetch")
def load(op: Op, src: Array, dst: Array) -> None:
    if src.size == dst.size:
        dst[...] = _as_bits_of(src, dst)
    else:
        copy_padded(src, dst, op.tile("dst"))


@computes("pto.tstore")
def store(op: Op, src: Array, dst: Array, fp: Array | None, preQuantScalar: int | None, atomicType: str) -> None:
    if op.tile("src").space == "acc":
        src = drain(src, op.view("dst").element, preQuantScalar, fp, has_relu(op))
    if atomicType == "atomic_add":
        dst += _as_bits_of(src, dst)
    else:
        dst[...] = _as_bits_of(src, dst)
