"""The product of matrices on the cube, and the vector work before and after it.

Each kernel works on a batch of `count` problems. An operand is three parameters: an array of pointers, as the first
array and a table, and the leading dimension. Its matrices are row-major unless a constant says otherwise.
"""

from typing import Any

import numpy as np

from ptokit import lang
from ptokit.blas.constants import DataType
from ptokit.blas.kernels.vectors import widened
from ptokit.lang import Pointer, kernel

CUBE_TILE = 128, 256  # fills A3's accumulator
VECTOR_TILE = 64, 128
COMPLEX_TILE = 64, 64
_DEPTH_BYTES = 512  # so that two buffers of each factor take three quarters of the cube's memory
_PARTS = "P0101", "P1010"  # the masks that pick real and imaginary parts


def matrix(first: Any, table: Any, leading: int, index: int, rows: int, cols: int, by_rows: bool = True) -> Any:
    return first.view((rows, cols), (leading, 1) if by_rows else (1, leading), offset=table[index])


def own_tiles(count: int, rows: int, cols: int, tile: tuple[int, int]) -> Any:
    """This block's share of the tiles of all results."""
    return range(lang.block_idx(), count * lang.cdiv(rows, tile[0]) * lang.cdiv(cols, tile[1]), lang.block_num())


def locate(number: int, rows: int, cols: int, tile: tuple[int, int]) -> tuple[int, slice, slice]:
    """A tile's problem, rows and columns."""
    band, across = divmod(number, lang.cdiv(cols, tile[1]))
    index, down = divmod(band, lang.cdiv(rows, tile[0]))
    i, j = down * tile[0], across * tile[1]
    return index, slice(i, i + tile[0]), slice(j, j + tile[1])


@kernel
def product(
    a: Pointer, a_table: Pointer, lda: int, b: Pointer, b_table: Pointer, ldb: int,
    c: Pointer, c_table: Pointer, ldc: int, count: int, m: int, n: int, k: int, height: int, width: int,
    *, a_by_rows: bool, b_by_rows: bool,
) -> None:  # fmt: skip
    """c = a b, in tiles of `height` by `width`."""
    tile = min(height, CUBE_TILE[0]), min(width, CUBE_TILE[1])
    depth = _DEPTH_BYTES // a.dtype.itemsize
    for number in own_tiles(count, m, n, tile):
        index, rows, cols = locate(number, m, n, tile)
        left = matrix(a, a_table, lda, index, m, k, a_by_rows)[rows]
        right = matrix(b, b_table, ldb, index, k, n, b_by_rows)[:, cols]
        total = lang.zeros(CUBE_TILE)
        for p in lang.range(0, k, depth, buffers=2):
            total += left[:, p : p + depth] @ right[p : p + depth]
        matrix(c, c_table, ldc, index, m, n)[rows, cols] = total


@kernel
def blend(
    out: Pointer, out_table: Pointer, ldo: int, count: int, m: int, n: int,
    alpha: Any, x: Pointer, x_table: Pointer, ldx: int, beta: Any, y: Pointer, y_table: Pointer, ldy: int,
    *, by_rows: tuple[bool, ...],
) -> None:  # fmt: skip
    """out = alpha x + beta y, in fp32 or int32. `by_rows` has an item for each term that is there."""
    terms = (alpha, (x, x_table, ldx)), (beta, (y, y_table, ldy))
    for number in own_tiles(count, m, n, VECTOR_TILE):
        index, rows, cols = locate(number, m, n, VECTOR_TILE)
        scaled = [
            widened(matrix(*operand, index, m, n, order)[rows, cols]) * factor
            for (factor, operand), order in zip(terms, by_rows)
        ]
        store_saturated(matrix(out, out_table, ldo, index, m, n)[rows, cols], _total(scaled))


@kernel
def split(
    planes: Pointer, planes_table: Pointer, ldp: int, count: int, m: int, n: int,
    x: Pointer, x_table: Pointer, ldx: int,
) -> None:  # fmt: skip
    """The real and the imaginary parts of complex matrix i become planes 2 i and 2 i + 1."""
    for number in own_tiles(count, m, n, COMPLEX_TILE):
        index, rows, cols = locate(number, m, n, COMPLEX_TILE)
        pairs = matrix(x, x_table, ldx, index, m, 2 * n)[rows, _doubled(cols)].load(fill=0)
        for part, mask in enumerate(_PARTS):
            plane = matrix(planes, planes_table, ldp, 2 * index + part, m, n)[rows, cols]
            plane[...] = _gather_part(pairs, mask, plane.shape)


@kernel
def merge(
    c: Pointer, c_table: Pointer, ldc: int, count: int, m: int, n: int,
    planes: Pointer, planes_table: Pointer, ldp: int, a_sign: float, b_sign: float,
    alpha_real: float, alpha_imaginary: float, beta_real: float, beta_imaginary: float, *, reads_c: bool,
) -> None:  # fmt: skip
    """c = alpha a b + beta c, for complex matrices. A sign of -1 conjugates a factor.

    Planes 4 i to 4 i + 3 are the products of the factors' parts: real by real, real by imaginary, and so on.
    """
    for number in own_tiles(count, m, n, COMPLEX_TILE):
        index, rows, cols = locate(number, m, n, COMPLEX_TILE)
        result = matrix(c, c_table, ldc, index, m, 2 * n)[rows, _doubled(cols)]
        terms = []
        if planes is not None:
            rr, ri, ir, ii = [matrix(planes, planes_table, ldp, 4 * index + q, m, n)[rows, cols] for q in (0, 1, 2, 3)]
            terms += [
                _complex_product(alpha_real, alpha_imaginary, rr - ii * (a_sign * b_sign), ri * b_sign + ir * a_sign)
            ]
        if reads_c:
            pairs, shape = result.load(fill=0), (result.shape[0], result.shape[1] // 2)
            terms += [
                _complex_product(beta_real, beta_imaginary, *[_gather_part(pairs, mask, shape) for mask in _PARTS])
            ]
        parts = zip(zip(*terms), _PARTS)
        result[...] = _total([_scatter_part(_total(part), mask, result.shape) for part, mask in parts])


def store_saturated(out: Any, values: Any) -> None:
    """The types that have no infinity saturate."""
    if out.dtype == np.int8:
        values = lang.minimum(lang.maximum(values, -128), 127)
    elif out.dtype == DataType.FP8_E4M3.dtype:
        values = lang.minimum(lang.maximum(values, -448), 448)
    out[...] = values


def _total(terms: Any) -> Any:
    return sum(terms[1:], terms[0]) if terms else 0.0


def _complex_product(real: float, imaginary: float, x: Any, y: Any) -> tuple[Any, Any]:
    return x * real - y * imaginary, y * real + x * imaginary


def _doubled(cols: slice) -> slice:
    return slice(2 * cols.start, 2 * cols.stop)


def _gather_part(pairs: Any, mask: str, shape: Any) -> Any:
    """The op packs its rows end to end, so it is given whole ones."""
    whole = lang.empty((len(pairs), pairs.shape[1] // 2))
    return lang.op("tgather", pairs, whole, maskPattern=mask, axis="row")[: shape[0], : shape[1]]


def _scatter_part(part: Any, mask: str, shape: Any) -> Any:
    """With zeros in the places of the other part."""
    return lang.op("tscatter", part, lang.empty(shape), maskPattern=mask, axis="row")
