"""Kernels on matrices of which one triangle is stored. Operands are passed as in `products`."""

from typing import Any

from ptokit import lang
from ptokit.blas.kernels.products import locate, matrix, own_tiles
from ptokit.lang import Pointer, kernel

ORDER = 64  # of the largest triangle that lies on the chip
SQUARE_TILE = ORDER, ORDER
SOLVE_TILE = ORDER, 128


def _past_diagonal(shape: Any, offset: int, lower: bool) -> Any:
    """For each element of a tile, how far it is from the diagonal into the half that is not stored."""
    rows, cols = (lang.arange(size).astype("f32") for size in shape)
    return (cols[None, :] - rows[:, None] + offset) * (1.0 if lower else -1.0)


@kernel
def complete(
    out: Pointer, out_table: Pointer, ldo: int, count: int, m: int, n: int,
    a: Pointer, a_table: Pointer, lda: int, *, lower: bool, mirror: bool, unit: bool,
) -> None:  # fmt: skip
    """Copies a triangle, and fills the other half with its mirror image or with zeros."""
    for number in own_tiles(count, m, n, SQUARE_TILE):
        index, rows, cols = locate(number, m, n, SQUARE_TILE)
        source = matrix(a, a_table, lda, index, m, n)
        beyond = _past_diagonal(source[rows, cols].shape, cols.start - rows.start, lower)
        tile = lang.where(beyond > 0, source.T[rows, cols] if mirror else 0.0, source[rows, cols])
        matrix(out, out_table, ldo, index, m, n)[rows, cols] = lang.where(beyond == 0, 1.0, tile) if unit else tile


@kernel
def substitute(
    b: Pointer, b_table: Pointer, ldb: int, count: int, m: int, n: int, a: Pointer, a_table: Pointer, lda: int,
    unit: int, *, lower: bool, a_by_rows: bool, b_by_rows: bool,
) -> None:  # fmt: skip
    """Solves a x = b in place, for m up to ORDER."""
    m = min(m, ORDER)
    for number in own_tiles(count, m, n, SOLVE_TILE):
        index, _, cols = locate(number, m, n, SOLVE_TILE)
        sides = matrix(b, b_table, ldb, index, m, n, b_by_rows)[:, cols]
        columns = matrix(a, a_table, lda, index, m, m, a_by_rows).T.load()
        multipliers = lang.where(_past_diagonal(columns.shape, 0, not lower) < 0, columns, 0.0)
        rest, x = sides.load(), lang.empty(sides.shape)
        for step in range(m):
            p = step if lower else m - 1 - step
            row = rest[p] / (1.0 if unit else columns[p, p])
            x[p] = row
            rest -= row[None, :] * multipliers[p][:, None]  # an infinity spoils only rows that are done with
        sides[...] = x
