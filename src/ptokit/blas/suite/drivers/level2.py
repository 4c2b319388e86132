"""Drivers for products with a vector and triangular solves. The references are SciPy's, in double precision."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg import blas as reference
from scipy.sparse import dia_array

from ptokit import blas
from ptokit.blas.checks import vector_span
from ptokit.blas.constants import DataType, Diag, Op, Uplo
from ptokit.blas.suite.bench import Bench, driver, numbers
from ptokit.blas.suite.fills import FillPattern
from ptokit.blas.suite.operands import (
    LEAST_DIAGONAL,
    VectorOperand,
    applied,
    array_of,
    as_matrix,
    band_of,
    factors_in,
    is_for_a3,
    leading_in,
    packed_in,
    push_from_zero,
    routine_of,
    shape_in,
    triangle_size,
    vector_in,
    widened,
)
from ptokit.blas.suite.tolerances import Tolerance, exact, mixed, of_row
from ptokit.numbers.dtypes import Array

_F32, _F16, _BF16 = DataType.FP32, DataType.FP16, DataType.BF16
# By the column `dtype`: the routine's prefix, the type of A and x, and the type of y.
_BATCHED = {
    "0": ("hsh", _F16, _F16),
    "1": ("s", _F32, _F32),
    "2": ("hss", _F16, _F32),
    "3": ("tst", _BF16, _BF16),
    "4": ("tss", _BF16, _F32),
}


# y = alpha A x + beta y


def _product(
    bench: Bench, shape: list[int], a: list[Any], sizes: tuple[int, int], times: Callable[[Array], Array], nth: int = 1
) -> None:
    """`shape` and `a` are the arguments before and after alpha, and `sizes` are those of x and y."""
    alpha, beta = factors_in(bench)
    x, y = vector_in(bench, "x", sizes[0], nth), vector_in(bench, "y", sizes[1], 2 * nth)
    bench.call(routine_of(bench), *shape, alpha, *a, *x.arguments, beta, *y.arguments)
    if all(sizes):
        _expect_sum(y, alpha, times(x.values), beta)
    else:
        y.expect(y.values, exact)


def _expect_sum(y: VectorOperand, alpha: float, product: Array, beta: float) -> None:
    """A factor of zero drops its term, with any NaN in it."""
    y.expect(np.where(alpha, alpha * product, 0) + (beta and beta * y.values))


def _sizes(trans: int, m: int, n: int) -> tuple[int, int]:
    return (n, m) if trans == Op.N else (m, n)


@driver("sgemv")
def sgemv(bench: Bench) -> None:
    trans, (m, n, lda) = bench.row.enum(Op, "trans"), shape_in(bench.row)
    a = array_of(bench, bench.fill("a"), lda * max(n, 1))
    _product(bench, [trans, m, n], [a, lda], _sizes(trans, m, n), lambda x: applied(trans, widened(a, m, n, lda)) @ x)


@driver("sgbmv")
def sgbmv(bench: Bench) -> None:
    trans, (m, n, kl, ku) = bench.row.enum(Op, "trans"), map(bench.row.integer, ("m", "n", "kl", "ku"))
    lda = leading_in(bench.row, "lda", kl + ku + 1)
    a = band_of(bench, bench.fill("a"), m, n, kl, ku, lda)

    def times(x: Array) -> Any:
        return applied(trans, dia_array((widened(a, kl + ku + 1, n, lda), range(ku, -kl - 1, -1)), (m, n))) @ x

    _product(bench, [trans, m, n, kl, ku], [a, lda], _sizes(trans, m, n), times, nth=0)


@driver("ssymv", "ssbmv", "sspmv")
def symmetric(bench: Bench) -> None:
    uplo, n = bench.row.enum(Uplo, "uplo"), bench.row.integer("n")
    lower = uplo == Uplo.LOWER
    if bench.row.target == "sspmv":
        ap = packed_in(bench, n, "ap")
        return _product(bench, [uplo, n], [ap], (n, n), lambda x: reference.dspmv(n, 1, ap, x, lower=lower))
    k = bench.row.integer("k") if bench.row.target == "ssbmv" else n - 1
    lda = leading_in(bench.row, "lda", k + 1)
    a = array_of(bench, bench.fill("a"), lda * max(n, 1))
    if bench.row.target == "ssymv":
        return _product(
            bench, [uplo, n], [a, lda], (n, n), lambda x: reference.dsymv(1, widened(a, n, n, lda), x, lower=lower)
        )
    return _product(
        bench, [uplo, n, k], [a, lda], (n, n), lambda x: reference.dsbmv(k, 1, widened(a, lda, n, lda), x, lower=lower)
    )


def _batch(bench: Bench, name: str, n: int, count: int, nth: int, type_: DataType) -> VectorOperand:
    inc, fill = bench.row.integer(f"inc{name}"), bench.fill(name)
    span = vector_span(max(n, 1), inc)
    stride = bench.row.integer(f"stride{name}", default=span)
    room = max(stride, 1)
    size = max(count - 1, 0) * room + max(room, span)

    def make() -> Array:
        values = np.zeros(size, np.float32)
        for index in range(count):
            values[index * room :][:span] = fill.strided(n, inc, bench.seed + nth + index)
        return values

    return VectorOperand(bench, name, bench.made(fill, size, make, type_), n, inc, type_, count, stride)


def _pointers(data: Array | None, count: int) -> list[Array] | None:
    return None if data is None else [part.copy() for part in np.array_split(data, max(count, 1))]


@driver("gemv_batched", "gemv_strided_batched")
def batched(bench: Bench) -> None:
    prefix, given, result = bench.row.read(_BATCHED.__getitem__, "a number from 0 to 4", "dtype")
    trans, (m, n, lda), count = bench.row.enum(Op, "trans"), shape_in(bench.row), bench.row.integer("batchCount")
    (alpha, beta), (x_size, y_size) = factors_in(bench), _sizes(trans, m, n)
    stride = bench.row.integer("strideA", default=lda * n)
    a = bench.vector(bench.fill("a"), max(count, 1) * max(stride, lda * n), 1, 0, given)
    x, y = _batch(bench, "x", x_size, count, 1, given), _batch(bench, "y", y_size, count, 2, result)
    routine = getattr(blas, prefix + bench.row.target)
    if bench.row.target == "gemv_batched":
        matrices, xs, ys = (_pointers(data, count) for data in (a, x.data, y.data))
        bench.call(routine, trans, m, n, alpha, matrices, lda, xs, x.inc, beta, ys, y.inc, count)
        y.data[:] = np.concatenate(ys or [])
    else:
        operands = a, lda, stride, x.data, x.inc, x.stride, beta, y.data, y.inc, y.stride
        bench.call(routine, trans, m, n, alpha, *operands, count)
    if a is not None and m and n and count:
        products = [
            applied(trans, numbers(as_matrix(a[index * stride :], m, n, lda), given)) @ vector
            for index, vector in enumerate(x.values.reshape(count, -1))
        ]
        _expect_sum(y, alpha, np.concatenate(products), beta)


# x = A x and x = inverse(A) x, for a triangular A


def _triangular(
    bench: Bench, storage: list[Any], x: VectorOperand, leading: Callable[[], list[Any]], tolerance: Tolerance = mixed
) -> None:
    """`storage` is the arguments between n and x. `leading` gives those that SciPy's routine takes before x."""
    uplo, trans, diag = (bench.row.enum(kind, name) for kind, name in ((Uplo, "uplo"), (Op, "trans"), (Diag, "diag")))
    bench.call(routine_of(bench), uplo, trans, diag, x.n, *storage, x.data, x.inc)
    if x.n:
        in_double = getattr(reference, f"d{bench.row.target[1:]}")
        want = in_double(*leading(), x.values, lower=uplo == Uplo.LOWER, trans=trans != Op.N, diag=diag == Diag.UNIT)
        x.expect(want, tolerance)


def _is_upper(bench: Bench) -> bool:
    return bench.row.enum(Uplo, "uplo") == Uplo.UPPER


@driver("strmv")
def strmv(bench: Bench) -> None:
    _, n, lda = shape_in(bench.row, "n")
    a: Any = bench.matrix(FillPattern("RANDOM", "UPPER" if _is_upper(bench) else "LOWER"), n, n, lda)
    _triangular(bench, [a, lda], vector_in(bench, "x", n, 1, "RANDOM"), lambda: [widened(a, n, n, lda)])


@driver("strsv")
def strsv(bench: Bench) -> None:
    _, n, lda = shape_in(bench.row, "n")
    order, room = max(n, 1), max(n, lda, 1)
    a = array_of(bench, bench.fill("a"), room * order)
    if a is not None:
        push_from_zero(a[:: room + 1], 0 if is_for_a3(bench) else n)
    tolerance = of_row(bench.row) if is_for_a3(bench) else mixed
    _triangular(bench, [a, lda], vector_in(bench, "x", n, 0), lambda: [widened(a, n, n, lda)], tolerance)


@driver("stbmv", "stbsv")
def triangular_band(bench: Bench) -> None:
    n, k, solves = bench.row.integer("n"), bench.row.integer("k"), bench.row.target == "stbsv"
    lda, fill = leading_in(bench.row, "lda", k + 1), "RANDOM_2" if solves else "RANDOM_0_1"
    above = k * _is_upper(bench)
    a = band_of(bench, FillPattern.parse(fill), n, n, k - above, above, lda)
    if solves:
        push_from_zero(a[above :: max(lda, 1)])
    _triangular(bench, [k, a, lda], vector_in(bench, "x", n, 1, fill), lambda: [k, widened(a, lda, n, lda)])


@driver("stpmv")
def stpmv(bench: Bench) -> None:
    n = bench.row.integer("n")
    ap = packed_in(bench, n, "aPacked", "ap")
    tolerance = of_row(bench.row) if bench.row.real("mere_threshold", default=0) else exact
    _triangular(bench, [ap], vector_in(bench, "x", n, 1), lambda: [n, ap], tolerance)


@driver("stpsv")
def stpsv(bench: Bench) -> None:
    n = bench.row.integer("n")
    bench.reserve(triangle_size(n))
    ap = packed_in(bench, n, "ap", default="RANDOM")
    if bench.row.enum(Diag, "diag") == Diag.UNIT:
        ap *= np.float32(LEAST_DIAGONAL / max(LEAST_DIAGONAL, n))
    else:
        j = np.arange(n)
        ap[j * (j + 3) // 2 if _is_upper(bench) else j * n - j * (j - 1) // 2] += max(LEAST_DIAGONAL, n)
    _triangular(bench, [ap], vector_in(bench, "x", n, 1, "RANDOM"), lambda: [n, ap])
