"""Drivers of ssymm, strmm and strsm."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.linalg.blas import dsymm, dtrmm, dtrsm

from ptokit.blas.constants import Diag, Op, Side, Uplo
from ptokit.blas.routines import level3
from ptokit.blas.suite.bench import Bench, driver
from ptokit.blas.suite.fills import FillPattern
from ptokit.blas.suite.operands import as_matrix, push_from_zero
from ptokit.blas.suite.tolerances import of_row

_SPECIAL_VALUES = {"nan": np.nan, "inf": np.inf}


def _counting(bench: Bench, *layouts: tuple[int, int, int]) -> list[Any]:
    bench.notes.append("the vendor's driver asks for random data in a spelling that its parser takes as INDEX")
    return [bench.matrix(FillPattern("INDEX"), *layout) for layout in layouts]


def _problem(bench: Bench) -> tuple[int, int, int, int, int]:
    """The side, the triangle, m, n, and the order of A."""
    side, m, n = bench.row.enum(Side, "side"), bench.row.integer("m"), bench.row.integer("n")
    return side, bench.row.enum(Uplo, "uplo"), m, n, m if side == Side.LEFT else n


def _options(side: int, uplo: int, trans: int, diag: int) -> dict[str, bool]:
    return {
        "side": side == Side.RIGHT,
        "lower": uplo == Uplo.LOWER,
        "trans_a": trans != Op.N,
        "diag": diag == Diag.UNIT,
    }


@driver("ssymm")
def ssymm(bench: Bench) -> None:
    row, (side, uplo, m, n, order) = bench.row, _problem(bench)
    alpha, beta, (lda, ldb, ldc) = row.scalar("alpha"), row.scalar("beta"), map(row.integer, ("lda", "ldb", "ldc"))
    a, b, c = _counting(bench, (order, order, lda), (n, m, ldb), (n, m, ldc))
    want = c.astype(float)
    bench.call(level3.ssymm, side, uplo, m, n, alpha, a, lda, b, ldb, beta, c, ldc)
    if m and n:
        result, factors = as_matrix(want, n, m, ldc).T, (as_matrix(a, order, order, lda).T, as_matrix(b, n, m, ldb).T)
        result[...] = dsymm(alpha, *factors, beta, result, side=side == Side.RIGHT, lower=uplo == Uplo.LOWER)
        bench.compare("C", c, want, tolerance=of_row(row))


@driver("strmm")
def strmm(bench: Bench) -> None:
    row, (side, uplo, m, n, order) = bench.row, _problem(bench)
    trans, diag, alpha = row.enum(Op, "trans"), row.enum(Diag, "diag"), row.scalar("alpha")
    lda, ldb, ldc = map(row.integer, ("lda", "ldb", "ldc"))
    a, b, c = _counting(bench, (order, order, lda), (n, m, ldb), (n, m, ldc))
    for word, value in _SPECIAL_VALUES.items():
        for name, array in ("A", a), ("B", b):
            if word + name in row.description or f"{word}_{name}" in row.description:
                array[:] = value
    x, y, z = (None if row.flag(f"null{name}") else array for name, array in zip("ABC", (a, b, c)))
    want = c.astype(float)
    bench.call(level3.strmm, side, uplo, trans, diag, m, n, alpha, x, lda, y, ldb, z, ldc)
    if m and n:
        factors = as_matrix(a, order, order, lda).T, as_matrix(b, n, m, ldb).T
        as_matrix(want, n, m, ldc).T[...] = dtrmm(alpha, *factors, **_options(side, uplo, trans, diag)) if alpha else 0
        bench.compare("C", c, want, tolerance=of_row(row))


@driver("strsm")
def strsm(bench: Bench) -> None:
    row, (side, uplo, m, n, order) = bench.row, _problem(bench)
    trans, diag, alpha = row.enum(Op, "trans"), row.enum(Diag, "diag"), row.scalar("alpha")
    lda, ldb, fill = row.integer("lda"), row.integer("ldb"), bench.fill("a")
    if ill_conditioned := fill.pattern == "ILLCOND":
        bench.notes.append(
            "the vendor's driver makes ILLCOND as plain random numbers, and only leaves the diagonal small"
        )
        fill = FillPattern(fill.method, "NORM", fill.first, fill.second)
    a, b = bench.matrix(fill, order, order, lda), bench.matrix(bench.fill("b"), m, n, ldb, nth=1)
    if a is not None and not ill_conditioned:
        push_from_zero(a[:: max(lda, order) + 1], order)
    want = np.array(b, float)
    bench.call(level3.strsm, side, uplo, trans, diag, m, n, alpha, a, lda, b, ldb)
    if m and n and b is not None:
        result, options = as_matrix(want, m, n, ldb), _options(side, uplo, trans, diag)
        result[...] = dtrsm(alpha, as_matrix(a, order, order, lda), result, **options) if alpha else 0
        bench.compare("B", b, want, tolerance=of_row(row))
