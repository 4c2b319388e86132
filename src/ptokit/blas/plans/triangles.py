"""Matrices of which one triangle is stored: filling in the rest, and solving for many right-hand sides."""

from __future__ import annotations

from ptokit.blas.handle import Handle
from ptokit.blas.kernels.triangles import ORDER, SOLVE_TILE, SQUARE_TILE, complete, substitute
from ptokit.blas.plans.matrices import Matrices
from ptokit.blas.plans.products import for_tiles, multiply
from ptokit.lang import cdiv


def completed(handle: Handle, a: Matrices, *, lower: bool, mirror: bool = False, unit: bool = False) -> Matrices:
    """Whole matrices: symmetric with `mirror`, else triangular. `unit` puts ones on the diagonal."""
    whole = a.workspace(handle)
    for_tiles(
        handle, complete, SQUARE_TILE, whole.by_rows, *a.arguments, lower=lower == a.row_major, mirror=mirror, unit=unit
    )
    return whole


def solve(handle: Handle, a: Matrices, b: Matrices, *, lower: bool, unit: bool) -> None:
    """Overwrites b with the x for which a x = b. It halves the triangle, so that most of the work is in products."""
    if a.rows <= ORDER:
        orders = {"a_by_rows": a.row_major, "b_by_rows": b.row_major}
        for_tiles(
            handle, substitute, SOLVE_TILE, b, *a.arguments, int(unit), count=len(b.arrays), lower=lower, **orders
        )
        return
    middle = cdiv(a.rows, 2 * ORDER) * ORDER
    first, second = (slice(middle), slice(middle, None))[:: 1 if lower else -1]
    solve(handle, a[first, first], b[first, :], lower=lower, unit=unit)
    multiply(handle, -1, a[second, first], b[first, :], 1, b[second, :])
    solve(handle, a[second, second], b[second, :], lower=lower, unit=unit)
