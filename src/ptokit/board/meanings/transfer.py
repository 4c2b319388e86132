from __future__ import annotations

from ptokit.board.fixpipe import drain
from ptokit.board.meaning import computes
from ptokit.board.numeric import Array
from ptokit.board.padding import copy_padded
from ptokit.ir.nodes import Op
from ptokit.ops.movement import has_relu


@computes("pto.tload", "pto.tprefetch")
def load(op: Op, src: Array, dst: Array) -> None:
    if src.shape == dst.shape:
        dst[...] = src.view(dst.dtype)
    else:
        copy_padded(src, dst, op.tile("dst"))


@computes("pto.tstore")
def store(op: Op, src: Array, dst: Array, fp: Array | None, preQuantScalar: int | None, atomicType: str) -> None:
    if op.tile("src").space == "acc":
        src = drain(src, op.view("dst").element, preQuantScalar, fp, has_relu(op))
    if atomicType == "atomic_add":
        dst += src.view(dst.dtype)
    else:
        dst[...] = src.view(dst.dtype)
