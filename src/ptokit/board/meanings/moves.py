from __future__ import annotations

from typing import Any

import numpy as np

from ptokit.board.core import Core
from ptokit.board.fixpipe import drain
from ptokit.board.journal import Fault
from ptokit.board.meaning import Function, acts
from ptokit.board.memory import Placement
from ptokit.board.numeric import Array
from ptokit.board.site import Site
from ptokit.ir.nodes import Op
from ptokit.ops.families.moves import share_steps
from ptokit.ops.layouts import storage, tile_offset
from ptokit.ops.movement import has_relu, regroups
from ptokit.ops.regrouping import BOX_COLS, BOX_ROWS
from ptokit.target import Target


@acts("pto.tmov", "pto.textract", "pto.tinsert")
def move(op: Op, target: Target) -> Function:
    roles, mode = list(op.decl.operands), op.attr("accToVecMode")
    is_shared = mode not in (None, "single_mode_vec0")
    site = Site(op, target, _copy, steps=share_steps(op) if is_shared else ())
    is_packed = op.decl.steps(op, target)[0].reads[0].packed
    keyed = [roles.index(role) for role, _ in site.keyed]
    scalars = {role: roles.index(role) for role in site.scalars}
    src, dst = roles.index("src"), roles.index("dst")

    def run(core: Core, *operands: Any) -> None:
        key = tuple([getattr(operands[i], "at", operands[i]) for i in keyed])
        site.run(core, key, **{role: operands[i] for role, i in scalars.items()})

    def run_for_vector_cores(core: Core, *operands: Any) -> None:
        shared = list(operands)
        whole = operands[src].at
        for part, place in _shares(
            op, core, whole.packed((whole.rows, whole.cols)) if is_packed else whole, operands[dst].at
        ):
            shared[src], shared[dst] = part, place
            run(core, *shared)

    return run_for_vector_cores if is_shared else run


def _shares(op: Op, core: Core, src: Placement, dst: Placement) -> list[tuple[Placement, Placement]]:
    """Which part of `src` goes to `dst` in which vector core: all to the second, or half to each."""
    memories = [other.memory("vec") for other in core.cluster if other.kind == "vector"] or [dst.memory]
    mode = op.attr("accToVecMode")
    if mode == "single_mode_vec1":
        return [(src, memories[-1].place(dst.type, dst.address, dst.rows, dst.cols))]
    moved = dst if op.name == "pto.textract" else src
    by_rows = mode == "dual_mode_split_m"
    rows, cols = (moved.rows // 2, moved.cols) if by_rows else (moved.rows, moved.cols // 2)
    half = tile_offset(src.type, rows, 0) if by_rows else tile_offset(src.type, 0, cols)
    return [
        (
            src.memory.place(src.type, src.address + i * half, rows, cols),
            memory.place(dst.type, dst.address, min(rows, dst.type.rows), min(cols, dst.type.cols)),
        )
        for i, memory in enumerate(memories)
    ]


def _copy(op: Op, src: Array, dst: Array, fp: Array | None, preQuantScalar: int | None) -> None:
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
