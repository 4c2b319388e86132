"""A5's microscaled product, in which each group of 32 numbers along K has a power of two for its scale."""

from typing import Any

import numpy as np

from ptokit import lang
from ptokit.blas.kernels.products import locate, matrix, own_tiles
from ptokit.lang import Pointer, kernel
from ptokit.ops.limits.matmul import GROUP

SIDE, DEPTH = 128, 256
SCALE_TILE = 16, 128  # the lines of a box, and pairs of scales


@kernel
def box_scales(
    scales: Pointer, table: Pointer, leading: int, count: int, lines: int, pairs: int,
    groups: int, boxes: Pointer, across: int, *, by_rows: bool,
) -> None:  # fmt: skip
    """Lays scales out as the cube loads them: in boxes of 16 lines by one pair, `across` of them to a band of lines.

    A pair is an int16. If the groups are odd in number, the last half is no scale and might be NaN, so it is cleared.
    """
    height = SCALE_TILE[0]
    for number in own_tiles(count, lines, pairs, SCALE_TILE):
        index, rows, cols = locate(number, lines, pairs, SCALE_TILE)
        part = matrix(scales, table, leading, index, lines, pairs, by_rows)[rows, cols]
        is_whole = lang.arange(cols.start, cols.start + SCALE_TILE[1]) < groups // 2
        kept = lang.where(is_whole, lang.full(SCALE_TILE[1], -1, np.int32), 0xFF).astype(np.int16)
        boxes.view(part.shape, (1, height), rows.start * across + cols.start * height)[...] = part & kept


@kernel
def product(
    a: Pointer, lda: int, a_scales: Pointer, b: Pointer, ldb: int, b_scales: Pointer, c: Pointer, m: int, n: int, k: int
) -> None:
    """c = a b, all in whole tiles. K is contiguous in both factors, and c is row-major."""
    x, x_scales = a.view((m, k), (lda, 1)), a_scales.view((m, k // GROUP))
    y, y_scales = b.view((k, n), (1, ldb)), b_scales.view((k // GROUP, n))
    for number in own_tiles(1, m, n, (SIDE, SIDE)):
        _, rows, cols = locate(number, m, n, (SIDE, SIDE))
        total = _tile((SIDE, SIDE), np.float32, "acc", "NZ", 1024)
        for p in range(0, k, DEPTH):
            depth, groups = slice(p, p + DEPTH), slice(p // GROUP, p // GROUP + DEPTH // GROUP)
            left = _factor(x[rows, depth], x_scales[rows, groups], "left")
            right = _factor(y[depth, cols], y_scales[groups, cols], "right")
            if p == 0:
                lang.op("tmatmul.mx", *left, *right, total)
            else:
                lang.op("tmatmul.mx.acc", total, *left, *right, total)
        lang.op("tstore", src=total, dst=c.view((m, n))[rows, cols])


def _factor(numbers: Any, scales: Any, space: str) -> tuple[Any, Any]:
    """Both by way of the cube's large memory. The address of the numbers decides that of their scales."""
    if space == "left":
        form, scale_form = ((SIDE, DEPTH), "NZ"), ((SIDE, DEPTH // GROUP), "ZZ")
    else:
        form, scale_form = ((DEPTH, SIDE), "ZN"), ((DEPTH // GROUP, SIDE), "NN")
    factor = _tile(form[0], numbers.dtype, space, form[1], 512)
    scale = lang.op("tget_scale_addr", factor, _tile(scale_form[0], scales.dtype, "scaling", scale_form[1], 32))
    for source, tile, (shape, layout), fractal in (numbers, factor, form, 512), (scales, scale, scale_form, 32):
        lang.op("tmov", lang.op("tload", source, _tile(shape, source.dtype, "mat", layout, fractal)), tile)
    return factor, scale


def _tile(shape: tuple[int, int], dtype: Any, space: str, layout: str, fractal: int) -> Any:
    outer, inner = ["col_major" if letter == "N" else "row_major" for letter in layout]
    return lang.empty(shape, dtype, space=space, blayout=outer, slayout=inner, fractal=fractal)
