"""LU and QR factors of batches of matrices, and solving with them. `info` has an int32 for each matrix."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ptokit.blas.handle import Handle
from ptokit.blas.kernels import factors as kernels
from ptokit.blas.kernels.factors import PANEL, RUN
from ptokit.blas.plans.matrices import Matrices
from ptokit.blas.plans.products import blend, copied, for_tiles, multiply
from ptokit.blas.plans.triangles import solve
from ptokit.blas.pointers import pointers
from ptokit.lang import Kernel
from ptokit.numbers.dtypes import Array


def factor_lu(handle: Handle, a: Matrices, pivots: Array | None, info: Array) -> None:
    """One core factors a panel, and all of them bring the rest of the matrix up to date."""
    for start in range(0, a.rows, PANEL):
        _for_each(handle, kernels.eliminate, a, a.rows, start, pivots, info)
        if start + PANEL < a.rows:
            panel, rest = slice(start, start + PANEL), slice(start + PANEL, None)
            solve(handle, a[panel, panel], a[panel, rest], lower=True, unit=True)
            multiply(handle, -1, a[rest, panel], a[panel, rest], 1, a[rest, rest])


def solve_lu(handle: Handle, lu: Matrices, pivots: Array | None, b: Matrices, *, transposed: bool) -> None:
    if transposed:
        solve(handle, lu.T, b, lower=True, unit=False)
        solve(handle, lu.T, b, lower=False, unit=True)
        _interchange(handle, b, pivots, backwards=True)
    else:
        _interchange(handle, b, pivots, backwards=False)
        _substitute(handle, lu, b)


def invert_lu(handle: Handle, lu: Matrices, pivots: Array | None, inverse: Matrices, info: Array) -> None:
    """A matrix whose `info` is not zero gets only its permutation."""
    for_tiles(handle, kernels.identity, (PANEL, PANEL), inverse.by_rows)
    _interchange(handle, inverse, pivots, backwards=False)
    if regular := _regular(info, lu, inverse):
        _substitute(handle, *regular)


def invert_small(handle: Handle, a: Matrices, inverse: Matrices, info: Array) -> None:
    """In one launch, for an order up to PANEL."""
    _for_each(handle, kernels.invert, a, a.rows, *inverse.arguments, info)


def find_singular(handle: Handle, triangle: Matrices, info: Array) -> None:
    _for_each(handle, kernels.find_zero, triangle, triangle.cols, info)


def factor_qr(handle: Handle, a: Matrices, taus: Sequence[Array]) -> None:
    for start in range(0, min(a.rows, a.cols), PANEL):
        panel, own_taus = a[start:, start : start + PANEL], [tau[start:] for tau in taus]
        _for_each(handle, kernels.triangulate, panel, panel.rows, panel.cols, *pointers(own_taus))
        if start + PANEL < a.cols:
            _reflect(handle, panel, own_taus, a[start:, start + PANEL :], backwards=False)


def least_squares(handle: Handle, a: Matrices, c: Matrices, info: Array) -> None:
    """Overwrites the first rows of c with the shortest x that minimises |a x - c|, and a with its QR or LQ factors."""
    overdetermined = a.rows > a.cols or (a.rows == a.cols and not a.row_major)
    tall = a if overdetermined else a.T
    qr = copied(handle, tall, row_major=False) if tall.row_major else tall
    taus = qr[:1, :].workspace(handle)
    factor_qr(handle, qr, taus.arrays)
    if qr is not tall:
        blend(handle, tall, (1, qr))
    find_singular(handle, qr, info)
    if not (regular := _regular(info, qr, taus, c)):
        return
    (qr, taus, c), rank = regular, qr.cols
    if overdetermined:
        _reflect(handle, qr, taus.arrays, c, backwards=False)
        solve(handle, qr[:rank, :], c[:rank, :], lower=False, unit=False)
    else:
        solve(handle, qr[:rank, :].T, c[:rank, :], lower=True, unit=False)
        if rank < c.rows:
            blend(handle, c[rank:, :])
        _reflect(handle, qr, taus.arrays, c, backwards=True)


def _for_each(handle: Handle, kernel: Kernel, a: Matrices, *arguments: Any) -> None:
    """Launches a kernel whose blocks share out whole matrices."""
    count = len(a.arrays)
    handle._launch(kernel, *a.arguments, count, *arguments, blocks=min(count, handle._target.vector_cores))


def _regular(info: Array, *batches: Matrices) -> list[Matrices]:
    """The batches without their singular problems, or nothing if no problem is left."""
    kept = np.flatnonzero(info[: len(batches[0].arrays)] == 0).tolist()
    return [replace(batch, arrays=[batch.arrays[i] for i in kept]) for batch in batches if kept]


def _interchange(handle: Handle, b: Matrices, pivots: Array | None, *, backwards: bool) -> None:
    if pivots is not None:
        for_tiles(handle, kernels.interchange, (RUN, b.rows), b.T, pivots, int(backwards))


def _substitute(handle: Handle, lu: Matrices, b: Matrices) -> None:
    solve(handle, lu, b, lower=True, unit=True)
    solve(handle, lu, b, lower=False, unit=False)


def _reflect(handle: Handle, qr: Matrices, taus: Sequence[Array], c: Matrices, *, backwards: bool) -> None:
    reflectors = *qr.arguments, *pointers(taus), min(qr.rows, qr.cols)
    for_tiles(handle, kernels.reflect, (PANEL, c.rows), c.T, *reflectors, int(backwards))
