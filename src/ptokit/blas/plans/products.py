"""Products of batches of matrices: the cube multiplies, and the vector cores apply alpha and beta."""

from __future__ import annotations

from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from ptokit.blas.constants import INTEGERS
from ptokit.blas.handle import Handle
from ptokit.blas.kernels import products as kernels
from ptokit.blas.plans.matrices import Matrices
from ptokit.lang import Kernel, cdiv

_LEAST_SIDE = 64  # below this a tile costs the cube more in loads than another core saves
_A3_MAX_LEADING = 65535  # of a load into the cube's memory
_PIECE = 16384
_ABSENT = None, None, 0


def multiply(
    handle: Handle, alpha: float, a: Matrices, b: Matrices, beta: float, c: Matrices, out: Matrices | None = None
) -> None:
    """out = alpha a b + beta c, where `out` is `c` unless it is given. A term whose factor is zero is not read."""
    out = out or c
    if not (alpha and a.cols):
        blend(handle, out, *term(beta, c))
    elif alpha == 1 and not beta and not _overlap(out, a, b):
        _product(handle, a, b, out)
    else:
        sums = out.workspace(handle)
        _product(handle, a, b, sums)
        blend(handle, out, (alpha, sums), *term(beta, c))


def blend(handle: Handle, out: Matrices, *terms: tuple[float, Matrices]) -> None:
    """out = the sum of up to two matrices, each times its factor."""
    if len(terms) == 1 and terms[0][0] == 1 and terms[0][1] is out:
        return
    number = int if out.type_ in INTEGERS else float
    arguments = [item for factor, x in terms for item in (number(factor), *x.arguments)]
    absent, by_rows = (0, *_ABSENT) * (2 - len(terms)), tuple(x.row_major == out.row_major for _, x in terms)
    for_tiles(handle, kernels.blend, kernels.VECTOR_TILE, out.by_rows, *arguments, *absent, by_rows=by_rows)


def term(factor: float, x: Matrices) -> list[tuple[float, Matrices]]:
    """For `blend`. With a factor of zero there is none, so that x is not read."""
    return [(factor, x)] if factor else []


def multiply_complex(
    handle: Handle, alpha: complex, a: Matrices, b: Matrices, beta: complex, c: Matrices, conjugated: tuple[bool, bool]
) -> None:
    """c = alpha a b + beta c, from the four real products of the factors' parts, which make one batch."""
    planes: tuple[Any, ...] = _ABSENT
    if alpha and a.cols:
        sums = c.workspace(handle, copies=4)
        _product(handle, _parts(handle, a, (0, 0, 1, 1)), _parts(handle, b, (0, 1, 0, 1)), sums)
        planes = sums.arguments
    elif beta == 1:
        return
    signs = [-1.0 if conjugate else 1.0 for conjugate in conjugated]
    scalars = *signs, alpha.real, alpha.imag, beta.real, beta.imag
    for_tiles(handle, kernels.merge, kernels.COMPLEX_TILE, c.by_rows, *planes, *scalars, reads_c=bool(beta))


def for_tiles(
    handle: Handle,
    kernel: Kernel,
    tile: tuple[int, int],
    result: Matrices,
    *arguments: Any,
    count: int = 0,
    **constants: Any,
) -> None:
    """Launches a vector kernel whose blocks share out the tiles of `count` results."""
    count = count or len(result.arrays)
    blocks = min(_tiles(count, result, *tile), handle._target.vector_cores)
    handle._launch(kernel, *result.arguments, count, result.rows, result.cols, *arguments, blocks=blocks, **constants)


def _tiles(count: int, result: Matrices, height: int, width: int) -> int:
    return int(count * cdiv(result.rows, height) * cdiv(result.cols, width))


def _product(handle: Handle, a: Matrices, b: Matrices, c: Matrices) -> None:
    if not c.row_major:
        a, b, c = b.T, a.T, c.T
    if handle._target.is_a3 and max(a.leading, b.leading) > _A3_MAX_LEADING:
        _product_in_pieces(handle, a, b, c)
        return
    count, cores, (height, width) = len(c.arrays), handle._target.cube_cores, kernels.CUBE_TILE
    while 2 * _tiles(count, c, height, width) <= cores and width > _LEAST_SIDE:
        height, width = (height, width // 2) if width >= 2 * height else (height // 2, width)
    handle._launch(
        kernels.product,
        *(*a.arguments, *b.arguments, *c.arguments),
        *(count, c.rows, c.cols, a.cols, height, width),
        blocks=min(_tiles(count, c, height, width), cores),
        a_by_rows=a.row_major,
        b_by_rows=b.row_major,
    )


def _product_in_pieces(handle: Handle, a: Matrices, b: Matrices, c: Matrices) -> None:
    sums = c.workspace(handle)
    pieces = [[slice(i, i + _PIECE) for i in range(0, size, _PIECE)] for size in (c.rows, c.cols, a.cols)]
    for rows, cols, depth in product(*pieces):
        multiply(handle, 1, copied(handle, a[rows, depth]), copied(handle, b[depth, cols]), 1, sums[rows, cols])
    blend(handle, c, (1, sums))


def copied(handle: Handle, x: Matrices, row_major: bool = True) -> Matrices:
    """A copy in fp32, with no gaps."""
    copy = replace(x, row_major=row_major).workspace(handle)
    blend(handle, copy, (1, x))
    return copy


def _parts(handle: Handle, x: Matrices, wanted: tuple[int, ...]) -> Matrices:
    """For each complex matrix, the `wanted` parts of it in turn: 0 is the real one, and 1 the imaginary."""
    count, planes = len(x.arrays), x.workspace(handle, copies=2)
    for_tiles(handle, kernels.split, kernels.COMPLEX_TILE, planes.by_rows, *x.arguments, count=count)
    return replace(planes, arrays=[planes.arrays[2 * i + part] for i in range(count) for part in wanted])


def _overlap(out: Matrices, *factors: Matrices) -> bool:
    return any(np.may_share_memory(x, y) for factor in factors for x, y in zip(out.arrays, factor.arrays))
