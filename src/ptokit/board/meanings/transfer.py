from __future__ import annotations

from ptokit.board.issue.registry import computes
from ptokit.board.meanings._fixpipe import drain
from ptokit.board.meanings._padding import copy_padded
from ptokit.board.memory.spaces import POISON
from ptokit.ir.nodes import Op
from ptokit.numbers.dtypes import Array
from ptokit.ops.shared.movement import has_relu
from ptokit.target import Target


def _as_bits_of(src: Array, dst: Array) -> Array:
    return src if src.dtype is dst.dtype else src.view(dst.dtype)


@computes("pto.tload")
def load(op: Op, target: Target, src: Array, dst: Array) -> None:
    if src.shape == dst.shape:
        dst[...] = _as_bits_of(src, dst)
        return
    tile, (rows, cols) = op.tile("dst"), src.shape
    if tile.space == "vec" and not tile.pad:  # the hardware repeats each line's first element
        dst[...] = _as_bits_of(src[:, :1] if cols < dst.shape[1] else src[:1], dst)
        dst[:rows, :cols] = _as_bits_of(src, dst)
    else:
        takes_pad = not tile.boxed and (tile.space == "vec" or target.is_a5)
        copy_padded(src, dst, tile if takes_pad else tile.replace(pad=0))


@computes("pto.tprefetch")
def prefetch(op: Op, src: Array, dst: Array) -> None:
    """Only rows as wide as the tile's land where a load would put them."""
    dst.view(f"u{dst.itemsize}")[...] = int.from_bytes(bytes([POISON] * dst.itemsize))
    is_matrix = set(op.view("src").shape[:-2]) <= {1} and op.tile("dst").layout == "ND"
    if is_matrix and src.shape[1] == dst.shape[1] and len(src) <= len(dst):
        dst[: len(src)] = _as_bits_of(src, dst)


@computes("pto.tstore")
def store(op: Op, src: Array, dst: Array, fp: Array | None, preQuantScalar: int | None, atomicType: str) -> None:
    if op.tile("src").space == "acc":
        src = drain(src, op.view("dst").element, preQuantScalar, fp, has_relu(op))
    if atomicType == "atomic_add":
        dst += _as_bits_of(src, dst)
    else:
        dst[...] = _as_bits_of(src, dst)
