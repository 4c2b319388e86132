from __future__ import annotations

from ptokit.board.meaning import computes
from ptokit.board.numeric import Array


@computes("pto.tload")
def load(src: Array, dst: Array) -> None:
    dst[...] = src.view(dst.dtype)


@computes("pto.tstore")
def store(src: Array, dst: Array, atomicType: str) -> None:
    if atomicType == "atomic_add":
        dst += src.astype(dst.dtype)
    else:
        dst[...] = src
