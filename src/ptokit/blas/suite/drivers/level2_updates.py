"""Drivers for the level 2 routines that write a matrix."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.linalg import blas as reference

from ptokit import blas
from ptokit.blas.constants import Side, Uplo
from ptokit.blas.suite.bench import Bench, driver
from ptokit.blas.suite.fills import FillPattern
from ptokit.blas.suite.operands import (
    array_of,
    as_matrix,
    copy_of,
    expect_untouched,
    factor_in,
    is_for_a3,
    leading_in,
    packed_in,
    routine_of,
    shape_in,
    triangle_places,
    triangle_size,
    vector_in,
    widened,
)
from ptokit.blas.suite.tolerances import exact, mixed, of_row

_SENTINEL = FillPattern("VALUE", first=-999)


@driver("sger")
def sger(bench: Bench) -> None:
    (m, n, lda), alpha, for_a3 = shape_in(bench.row), factor_in(bench, "alpha_value", "alpha"), is_for_a3(bench)
    x, y = vector_in(bench, "x", m, dense=True), vector_in(bench, "y", n, dense=True)
    a = array_of(bench, bench.fill("a"), lda * n, int(for_a3))
    want = copy_of(a)
    bench.call(blas.sger, m, n, alpha, *x.arguments, *y.arguments, a, lda)
    if m and n:
        want = want.astype(float)
        as_matrix(want, m, n, lda)[:] += alpha and alpha * np.outer(x.values, y.values)
        bench.compare("A", a, want, tolerance=exact if alpha == 0 else of_row(bench.row) if for_a3 else mixed)


@driver("ssyr", "ssyr2", "sspr", "sspr2")
def symmetric_update(bench: Bench) -> None:
    uplo, n, alpha = bench.row.enum(Uplo, "uplo"), bench.row.integer("n"), bench.row.scalar("alpha")
    vectors = [vector_in(bench, name, n, nth) for nth, name in enumerate("xy" if "2" in bench.row.target else "x")]
    leading = [] if "p" in bench.row.target else [leading_in(bench.row, "lda", n)]
    a = array_of(bench, bench.fill("a"), leading[0] * n) if leading else packed_in(bench, n, "ap")
    before = copy_of(a)
    bench.call(routine_of(bench), uplo, n, alpha, *(part for v in vectors for part in v.arguments), a, *leading)
    if n:
        written = triangle_places(uplo, n, leading[0]) if leading else np.arange(a.size)
        in_double = reference.dspr2 if len(vectors) == 2 else reference.dspr
        want = in_double(n, np.float32(alpha), *(v.values for v in vectors), before[written], lower=uplo == Uplo.LOWER)
        bench.compare("A", a[written], want, tolerance=mixed if alpha else exact)
        expect_untouched(bench, "A", a, before, written)


@driver("stpttr")
def stpttr(bench: Bench) -> None:
    uplo, (_, n, lda) = bench.row.enum(Uplo, "uplo"), shape_in(bench.row, "n")
    if (pattern := bench.fill("ap").pattern) in ("EXTREME", "ALTER"):
        bench.notes.append(f"the vendor's driver drops the pattern {pattern} from a packed operand; here it is kept")
    ap, a = array_of(bench, bench.fill("ap"), triangle_size(n)), array_of(bench, bench.fill("a"), lda * n)
    want = copy_of(a)
    bench.call(blas.stpttr, uplo, n, ap, a, lda)
    if n:
        want[triangle_places(uplo, n, lda)] = ap
        bench.compare("A", a, want, tolerance=exact)


@driver("strttp")
def strttp(bench: Bench) -> None:
    uplo, (_, n, lda) = bench.row.enum(Uplo, "uplo"), shape_in(bench.row, "n")
    a, ap = array_of(bench, bench.fill("a"), lda * n), array_of(bench, bench.fill("ap"), triangle_size(n))
    bench.call(blas.strttp, uplo, n, a, lda, ap)
    if n:
        bench.compare("AP", ap, a[triangle_places(uplo, n, lda)], tolerance=exact)


@driver("sdgmm")
def sdgmm(bench: Bench) -> None:
    side, (m, n, lda) = bench.row.enum(Side, "mode", "side"), shape_in(bench.row)
    x, ldc = vector_in(bench, "x", m if side == Side.LEFT else n), leading_in(bench.row, "ldc", m)
    a: Any = None if bench.row.flag("nullA") else bench.matrix(bench.fill("a_fill"), m, n, lda)
    c = None if bench.row.flag("nullC") else array_of(bench, _SENTINEL, ldc * n)
    want = copy_of(c)
    bench.call(blas.sdgmm, side, m, n, a, lda, None if bench.row.flag("nullx") else x.data, x.inc, c, ldc)
    if c is not None and m and n:
        want = want.astype(float)
        as_matrix(want, m, n, ldc)[:] = widened(a, m, n, lda) * (x.values[:, None] if side == Side.LEFT else x.values)
        bench.compare("C", c, want, tolerance=of_row(bench.row))
