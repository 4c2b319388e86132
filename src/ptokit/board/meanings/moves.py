from __future__ import annotations

import numpy as np

from ptokit.board.fixpipe import drain
from ptokit.board.journal import Fault
from ptokit.board.meaning import computes
from ptokit.board.numeric import Array
from ptokit.ir.nodes import Op
from ptokit.ops.layouts import storage, tile_offset
from ptokit.ops.movement import has_relu
from ptokit.ops.regrouping import BOX_COLS, BOX_ROWS, regroups


@computes("pto.tmov", "pto.textract", "pto.tinsert")
def copy(op: Op, src: Array, dst: Array, fp: Array | None, preQuantScalar: int | None) -> None:
    if fp is not None and regroups(op):
        _regroup(op, src, dst)
    elif src.shape != dst.shape:
        (rows, cols), (other_rows, other_cols) = src.shape, dst.shape
        raise Fault(
            "out-of-bounds",
            f"it copies {rows}x{cols} elements onto {other_rows}x{other_cols}",
            "keep the window within both tiles",
        )
    elif src.itemsize != dst.itemsize or op.tile("src").space == "acc":
        dst[...] = drain(src, op.tile("dst").element, preQuantScalar, fp, has_relu(op))
    else:
        dst[...] = src.view(dst.dtype)


def _regroup(op: Op, src: Array, dst: Array) -> None:
    """The boxes go to the first bytes of `dst` with no gaps, whatever its own shape."""
    exponents, tile = src.view(np.uint8), storage(op["dst"])
    if op.attr("grpAxis") == "axis0":
        exponents = exponents.T
    else:
        rows, cols = tile.valid_rows or 0, tile.valid_cols or 0
        padded = rows + -rows % BOX_ROWS
        exponents = exponents.reshape(-1)[: padded * cols].reshape(padded, cols)
        exponents[rows:] = 0
    rows, cols = exponents.shape
    packed = exponents.reshape(rows // BOX_ROWS, BOX_ROWS, cols // BOX_COLS, BOX_COLS).swapaxes(1, 2).reshape(-1)
    down = np.array([tile_offset(tile, row, 0) for row in range(dst.shape[0])])
    offsets = down[:, None] + np.array([tile_offset(tile, 0, col) for col in range(dst.shape[1])])
    reached = offsets < packed.size
    dst.view(np.uint8)[reached] = packed[offsets[reached]]
