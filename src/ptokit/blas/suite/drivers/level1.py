"""Copy, swap, scal and axpy."""

from __future__ import annotations

from ptokit.blas.routines import level1
from ptokit.blas.suite.bench import Bench, driver
from ptokit.blas.suite.operands import pair_in, single, type_in, vector_in
from ptokit.blas.suite.tolerances import exact


@driver("scopy")
def copy(bench: Bench) -> None:
    n, leads = bench.row.integer("n"), (abs(bench.row.integer(f"{name}_align_offset", default=0)) for name in "xy")
    x, y = (vector_in(bench, name, n, dense=True, lead=lead) for name, lead in zip("xy", leads))
    bench.call(level1.scopy, x.n, *x.arguments, *y.arguments)
    y.expect(x.values, exact)


@driver("sswap")
def swap(bench: Bench) -> None:
    x, y = pair_in(bench, dense=True)
    bench.call(level1.sswap, x.n, *x.arguments, *y.arguments)
    x.expect(y.values, exact)
    y.expect(x.values, exact)


@driver("sscal", "scalex")
def scal(bench: Bench) -> None:
    row, x, alpha = bench.row, vector_in(bench, "x", bench.row.integer("n")), _alpha(bench)
    if row.target == "sscal":
        bench.call(level1.sscal, x.n, alpha, *x.arguments)
    else:
        bench.call(level1.scalex, x.n, alpha, type_in(row, "alpha_type"), *x.typed, type_in(row, "execution_type"))
    x.expect(x.values * (alpha if alpha is not None and x.inc > 0 else 1))


@driver("saxpy", "axpy_ex")
def axpy(bench: Bench) -> None:
    row, (x, y), alpha = bench.row, pair_in(bench), _alpha(bench)
    if row.target == "saxpy":
        bench.call(level1.saxpy, x.n, alpha, *x.arguments, *y.arguments)
    else:
        alpha_type, execution_type = type_in(row, "alpha_type"), type_in(row, "execution_type")
        bench.call(level1.axpy_ex, x.n, alpha, alpha_type, *x.typed, *y.typed, execution_type)
    y.expect(y.values + alpha * x.values if alpha else y.values)


def _alpha(bench: Bench) -> float | None:
    return None if bench.row.flag("alpha_null") else single(bench.row, "alpha")
