"""Kernels that change the order and the type of a matrix. They take operands as those in `products` do."""

from typing import Any

import numpy as np

from ptokit import lang
from ptokit.blas.kernels.products import locate, matrix, own_tiles, store_saturated
from ptokit.blas.kernels.vectors import widened
from ptokit.lang import Pointer, kernel

Shuffle = tuple[tuple[int, int, int], ...]

TILE = 64, 64
GROUP = 32  # the columns that a tiled order keeps together
GROUP_ROWS = 64  # whole tiles of every order


@kernel
def regroup(
    x: Pointer, x_row: int, x_group: int, out: Pointer, out_row: int, out_group: int, groups: int, m: int,
    *, shuffle: Shuffle,
) -> None:  # fmt: skip
    """Copies groups of m rows, given the strides of a row and of a group. `shuffle` finds each element's source."""
    tile = GROUP_ROWS, GROUP
    sources = _shuffled(lang.arange(GROUP_ROWS)[:, None] * GROUP + lang.arange(GROUP), shuffle) if shuffle else None
    for number in own_tiles(groups, m, GROUP, tile):
        group, rows, _ = locate(number, m, GROUP, tile)
        values = widened(x.view((m, GROUP), (x_row, 1), group * x_group)[rows])
        if sources is not None:
            shape = values.shape
            indices, scratch = sources[: shape[0]], lang.empty(shape, np.int32)
            values = lang.op("tgather", src=values, indices=indices, tmp=scratch, dst=lang.empty(shape, values.dtype))
        store_saturated(out.view((m, GROUP), (out_row, 1), group * out_group)[rows], values)


@kernel
def unpack(
    pairs: Pointer, pairs_table: Pointer, ldp: int, count: int, m: int, n: int,
    out: Pointer, out_table: Pointer, ldo: int,
) -> None:  # fmt: skip
    """From rows of n pairs of fp4 to rows of bf16."""
    for number in own_tiles(count, m, n, TILE):
        packed, wide = _packed_and_wide(number, m, n, (pairs, pairs_table, ldp), (out, out_table, ldo))
        wide[...] = lang.op("tcvt", packed, lang.empty(wide.shape, wide.dtype))


@kernel
def pack(
    pairs: Pointer, pairs_table: Pointer, ldp: int, count: int, m: int, n: int,
    x: Pointer, x_table: Pointer, ldx: int,
) -> None:  # fmt: skip
    """The inverse of `unpack`, which rounds to the nearest and saturates."""
    for number in own_tiles(count, m, n, TILE):
        packed, wide = _packed_and_wide(number, m, n, (pairs, pairs_table, ldp), (x, x_table, ldx))
        packed[...] = lang.op("tcvt", wide, lang.empty(packed.shape, packed.dtype), sat_mode="ON")


def _packed_and_wide(
    number: int, m: int, n: int, pairs: tuple[Any, Any, int], wide: tuple[Any, Any, int]
) -> tuple[Any, Any]:
    """One tile's numbers, packed and not."""
    index, rows, cols = locate(number, m, n, TILE)
    packed = matrix(*pairs, index, m, n)[rows, cols]
    return (
        packed.view(packed.shape, (pairs[2], 1), dtype="f4E2M1x2"),
        matrix(*wide, index, m, 2 * n)[rows, 2 * cols.start : 2 * cols.stop],
    )


def _shuffled(index: Any, shuffle: Shuffle) -> Any:
    """With shifts, since A3 cannot mask 32-bit integers."""
    result = index.copy()
    for width, old, new in shuffle:
        result += ((index >> old) - (index >> (old + width)) * 2**width) * (2**new - 2**old)
    return result
