"""Drivers for level 2. The references are SciPy's double-precision BLAS, and NumPy."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import blas as reference
from scipy.sparse import dia_array

from ptokit import blas
from ptokit.blas.constants import DataType, Diag, Op, Side, Uplo
from ptokit.blas.handle import vector_span
from ptokit.blas.suite.bench import Bench, driver, numbers, stored
from ptokit.blas.suite.fills import Fill
from ptokit.blas.suite.strides import single
from ptokit.blas.suite.tolerances import Tolerance, exact, mixed, of_row
from ptokit.board.numeric import Array

_SENTINEL = Fill("VALUE", first=-999)
_LEAST_DIAGONAL = 5
_F32, _F16, _BF16 = DataType.FP32, DataType.FP16, DataType.BF16
# By the column `dtype`: the routine's prefix, the type of A and x, and the type of y.
_BATCHED = {
    "0": ("hsh", _F16, _F16),
    "1": ("s", _F32, _F32),
    "2": ("hss", _F16, _F32),
    "3": ("tst", _BF16, _BF16),
    "4": ("tss", _BF16, _F32),
}


@dataclass(frozen=True)
class Operand:
    """A vector, or a batch of them `stride` apart, with a copy of what it held before the call."""

    data: Any
    before: Any
    n: int
    inc: int
    type_: DataType = _F32
    count: int = 1
    stride: int = 0

    @property
    def places(self) -> Array:
        steps = np.arange(self.n)[:: 1 if self.inc > 0 else -1] * abs(self.inc)
        return (np.arange(self.count)[:, None] * self.stride + steps).ravel()

    @property
    def values(self) -> Array:
        return numbers(self.before[self.places], self.type_)

    def expect(self, bench: Bench, want: Array, tolerance: Tolerance = mixed) -> None:
        places = self.places
        bench.compare("the result", self.data[places], want, self.type_, tolerance)
        _untouched(bench, self.data, self.before, places, self.type_)


def _untouched(bench: Bench, after: Array, before: Array, written: Array, type_: DataType = _F32) -> None:
    rest = numbers(np.delete(before, written), type_)
    bench.compare("what lies between the results", np.delete(after, written), rest, type_, exact)


def _copy(data: Array | None) -> Any:
    return None if data is None else data.copy()


def _step(inc: int) -> int:
    """An increment to lay data out by. The most negative one is only ever refused."""
    return 1 if inc == -(2**31) else inc


def _vector(bench: Bench, name: str, n: int, nth: int, default: str = "RANDOM") -> Operand:
    inc = bench.row.integer(f"inc{name}")
    data = bench.vector(bench.fill(name, f"{name}_fill", default=default), n, _step(inc), nth)
    return Operand(data, _copy(data), n, inc)


def _array(bench: Bench, fill: Fill, size: int, nth: int = 0) -> Any:
    return bench.vector(fill, size, 1, nth)


def _packed(bench: Bench, n: int, *columns: str) -> Any:
    fill = bench.fill(*columns, default="RANDOM")
    return _array(bench, Fill(fill.method, "NORM", fill.first, fill.second), _triangle(n))


def _banded(bench: Bench, fill: Fill, m: int, n: int, below: int, above: int, lda: int) -> Any:
    bench.reserve(lda * n)
    return None if fill.method == "NULLPTR" else fill.banded(m, n, below, above, lda, bench.seed)


def _triangle(n: int) -> int:
    return max(n, 0) * (n + 1) // 2


def _matrix(flat: Array, rows: int, cols: int, lda: int) -> Array:
    return flat[: cols * lda].reshape(cols, lda).T[:rows]


def _wide(flat: Array, rows: int, cols: int, lda: int) -> Array:
    return _matrix(flat, rows, cols, lda).astype(float)


def _triangle_places(uplo: int, n: int, lda: int) -> Array:
    """Where a full matrix keeps a triangle, in packed order."""
    j, i = np.ogrid[:n, :lda]
    return np.flatnonzero((i < n) & (i <= j if uplo == Uplo.UPPER else i >= j))


def _factors(bench: Bench) -> list[Any]:
    """alpha and beta."""
    return [_factor(bench, name, f"{name}_fill") for name in ("alpha", "beta")]


def _factor(bench: Bench, column: str, pointer: str) -> Any:
    is_null = bench.fill(pointer, default="RANDOM").method == "NULLPTR"
    return None if is_null else single(bench.row, column)


def _integers(bench: Bench, columns: str) -> list[int]:
    return [bench.row.integer(column) for column in columns.split()]


def _is_for_a3(bench: Bench) -> bool:
    """The vendor's drivers for A3 differ from those for A5, and only the folder tells their files apart."""
    return bench.row.path.parent.name == "arch22"


def _routine(bench: Bench) -> Any:
    return getattr(blas, bench.row.target)


# y = alpha A x + beta y


def _product(
    bench: Bench, shape: list[int], a: list[Any], sizes: tuple[int, int], times: Callable[[Array], Array], nth: int = 1
) -> None:
    """`shape` and `a` are the arguments before and after alpha, and `sizes` are those of x and y."""
    alpha, beta = _factors(bench)
    x, y = _vector(bench, "x", sizes[0], nth), _vector(bench, "y", sizes[1], 2 * nth)
    bench.call(_routine(bench), *shape, alpha, *a, x.data, x.inc, beta, y.data, y.inc)
    if all(sizes):
        y.expect(bench, alpha * times(x.values) + (beta and beta * y.values))
    elif y.data is not None:
        y.expect(bench, y.values, exact)


def _applied(trans: int, a: Any) -> Any:
    return a if trans == Op.N else a.T


def _sizes(trans: int, m: int, n: int) -> tuple[int, int]:
    return (n, m) if trans == Op.N else (m, n)


@driver("sgemv")
def sgemv(bench: Bench) -> None:
    trans, (m, n, lda) = bench.row.enum(Op, "trans"), _integers(bench, "m n lda")
    a = _array(bench, bench.fill("a"), lda * max(n, 1))
    _product(bench, [trans, m, n], [a, lda], _sizes(trans, m, n), lambda x: _applied(trans, _wide(a, m, n, lda)) @ x)


@driver("sgbmv")
def sgbmv(bench: Bench) -> None:
    trans, (m, n, kl, ku, lda) = bench.row.enum(Op, "trans"), _integers(bench, "m n kl ku lda")
    a = _banded(bench, bench.fill("a"), m, n, kl, ku, lda)

    def times(x: Array) -> Any:
        return _applied(trans, dia_array((_wide(a, kl + ku + 1, n, lda), range(ku, -kl - 1, -1)), (m, n))) @ x

    _product(bench, [trans, m, n, kl, ku], [a, lda], _sizes(trans, m, n), times, nth=0)


@driver("ssymv", "ssbmv", "sspmv")
def symmetric(bench: Bench) -> None:
    uplo, n = bench.row.enum(Uplo, "uplo"), bench.row.integer("n")
    lower = uplo == Uplo.LOWER
    if bench.row.target == "sspmv":
        ap = _packed(bench, n, "ap")
        return _product(bench, [uplo, n], [ap], (n, n), lambda x: reference.dspmv(n, 1, ap, x, lower=lower))
    lda = bench.row.integer("lda")
    a = _array(bench, bench.fill("a"), lda * max(n, 1))
    if bench.row.target == "ssymv":
        return _product(
            bench, [uplo, n], [a, lda], (n, n), lambda x: reference.dsymv(1, _wide(a, n, n, lda), x, lower=lower)
        )
    k = bench.row.integer("k")
    return _product(
        bench, [uplo, n, k], [a, lda], (n, n), lambda x: reference.dsbmv(k, 1, _wide(a, lda, n, lda), x, lower=lower)
    )


def _batch(bench: Bench, name: str, n: int, count: int, nth: int, type_: DataType) -> Operand:
    inc, fill = bench.row.integer(f"inc{name}"), bench.fill(name)
    span = vector_span(max(n, 1), _step(inc))
    stride = bench.row.integer(f"stride{name}", default=span)
    if fill.method == "NULLPTR":
        return Operand(None, None, n, inc, type_, count, stride)
    room = max(stride, 1)
    bench.reserve(count * room)
    values = np.zeros(max(count - 1, 0) * room + max(room, span), np.float32)
    for index in range(count):
        values[index * room :][:span] = fill.strided(n, _step(inc), bench.seed + nth + index)
    data = stored(values, type_)
    return Operand(data, data.copy(), n, inc, type_, count, stride)


def _pointers(data: Array | None, count: int) -> list[Array] | None:
    return None if data is None else [part.copy() for part in np.array_split(data, max(count, 1))]


@driver("gemv_batched", "gemv_strided_batched")
def batched(bench: Bench) -> None:
    prefix, given, result = bench.row.read(_BATCHED.__getitem__, "a number from 0 to 4", "dtype")
    trans, (m, n, lda, count) = bench.row.enum(Op, "trans"), _integers(bench, "m n lda batchCount")
    (alpha, beta), (x_size, y_size) = _factors(bench), _sizes(trans, m, n)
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
            _applied(trans, numbers(_matrix(a[index * stride :], m, n, lda), given)) @ vector
            for index, vector in enumerate(x.values.reshape(count, -1))
        ]
        y.expect(bench, alpha * np.concatenate(products) + (beta and beta * y.values))


# x = A x and x = inverse(A) x, for a triangular A


def _triangular(
    bench: Bench, storage: list[Any], x: Operand, leading: Callable[[], list[Any]], tolerance: Tolerance = mixed
) -> None:
    """`storage` is the arguments between n and x. `leading` gives those that SciPy's routine takes before x."""
    uplo, trans, diag = (bench.row.enum(kind, name) for kind, name in ((Uplo, "uplo"), (Op, "trans"), (Diag, "diag")))
    bench.call(_routine(bench), uplo, trans, diag, x.n, *storage, x.data, x.inc)
    if x.n:
        in_double = getattr(reference, f"d{bench.row.target[1:]}")
        want = in_double(*leading(), x.values, lower=uplo == Uplo.LOWER, trans=trans != Op.N, diag=diag == Diag.UNIT)
        x.expect(bench, want, tolerance)


def _is_upper(bench: Bench) -> bool:
    return bench.row.enum(Uplo, "uplo") == Uplo.UPPER


def _push_from_zero(diagonal: Array, amount: int) -> None:
    diagonal += np.where(diagonal >= 0, amount, -amount).astype(np.float32)


@driver("strmv")
def strmv(bench: Bench) -> None:
    n, lda = _integers(bench, "n lda")
    a: Any = bench.matrix(Fill("RANDOM", "UPPER" if _is_upper(bench) else "LOWER"), n, n, lda)
    _triangular(bench, [a, lda], _vector(bench, "x", n, 1), lambda: [_wide(a, n, n, lda)])


@driver("strsv")
def strsv(bench: Bench) -> None:
    n, lda = _integers(bench, "n lda")
    if (word := bench.row.word("a")) in Uplo.__members__:
        bench.notes.append(f"A is {word}, which is not a fill pattern; the vendor's driver uses INDEX")
    order, room = max(n, 1), max(n, lda, 1)
    a = _array(bench, Fill("INDEX") if word in Uplo.__members__ else bench.fill("a"), room * order)
    if a is not None:
        _push_from_zero(a[:: room + 1], _LEAST_DIAGONAL if _is_for_a3(bench) else max(_LEAST_DIAGONAL, n))
    tolerance = of_row(bench.row) if _is_for_a3(bench) else mixed
    _triangular(bench, [a, lda], _vector(bench, "x", n, 0), lambda: [_wide(a, n, n, lda)], tolerance)


@driver("stbmv", "stbsv")
def triangular_band(bench: Bench) -> None:
    (n, k, lda), solves = _integers(bench, "n k lda"), bench.row.target == "stbsv"
    fill = "RANDOM_2" if solves else "RANDOM_0_1"
    above = k * _is_upper(bench)
    a = _banded(bench, Fill.parse(fill), n, n, k - above, above, lda)
    if solves:
        _push_from_zero(a[above :: max(lda, 1)], _LEAST_DIAGONAL)
    _triangular(bench, [k, a, lda], _vector(bench, "x", n, 1, fill), lambda: [k, _wide(a, lda, n, lda)])


@driver("stpmv")
def stpmv(bench: Bench) -> None:
    n = bench.row.integer("n")
    ap = _packed(bench, n, "aPacked", "ap")
    tolerance = of_row(bench.row) if bench.row.real("mere_threshold", default=0) else exact
    _triangular(bench, [ap], _vector(bench, "x", n, 1), lambda: [n, ap], tolerance)


@driver("stpsv")
def stpsv(bench: Bench) -> None:
    n = bench.row.integer("n")
    ap = _packed(bench, n, "ap")
    if bench.row.enum(Diag, "diag") == Diag.UNIT:
        ap *= np.float32(_LEAST_DIAGONAL / max(_LEAST_DIAGONAL, n))
    else:
        j = np.arange(n)
        ap[j * (j + 3) // 2 if _is_upper(bench) else j * n - j * (j - 1) // 2] += max(_LEAST_DIAGONAL, n)
    _triangular(bench, [ap], _vector(bench, "x", n, 1), lambda: [n, ap])


# Updates and copies of a matrix


@driver("sger")
def sger(bench: Bench) -> None:
    (m, n, lda), alpha, for_a3 = _integers(bench, "m n lda"), _factor(bench, "alpha_value", "alpha"), _is_for_a3(bench)
    x, y = (_filled_throughout(bench, name, size) for name, size in (("x", m), ("y", n)))
    a = _array(bench, bench.fill("a"), lda * n, int(for_a3))
    want = _copy(a)
    bench.call(blas.sger, m, n, alpha, x.data, x.inc, y.data, y.inc, a, lda)
    if m and n:
        want = want.astype(float)
        _matrix(want, m, n, lda)[:] += alpha * np.outer(x.values, y.values)
        bench.compare("A", a, want, tolerance=exact if alpha == 0 else of_row(bench.row) if for_a3 else mixed)


def _filled_throughout(bench: Bench, name: str, n: int) -> Operand:
    """A vector whose gaps are filled too."""
    inc = bench.row.integer(f"inc{name}")
    data = _array(bench, bench.fill(name), n * abs(_step(inc)))
    return Operand(data, _copy(data), n, inc)


@driver("ssyr", "ssyr2", "sspr", "sspr2")
def symmetric_update(bench: Bench) -> None:
    uplo, n, alpha = bench.row.enum(Uplo, "uplo"), bench.row.integer("n"), bench.row.scalar("alpha")
    vectors = [_vector(bench, name, n, nth) for nth, name in enumerate("xy" if "2" in bench.row.target else "x")]
    leading = [] if "p" in bench.row.target else [bench.row.integer("lda")]
    a = _array(bench, bench.fill("a"), leading[0] * n) if leading else _packed(bench, n, "ap")
    before = _copy(a)
    bench.call(_routine(bench), uplo, n, alpha, *(part for v in vectors for part in (v.data, v.inc)), a, *leading)
    if n:
        written = _triangle_places(uplo, n, leading[0]) if leading else np.arange(a.size)
        in_double = reference.dspr2 if len(vectors) == 2 else reference.dspr
        want = in_double(n, np.float32(alpha), *(v.values for v in vectors), before[written], lower=uplo == Uplo.LOWER)
        bench.compare("A", a[written], want, tolerance=mixed if alpha else exact)
        _untouched(bench, a, before, written)


@driver("stpttr")
def stpttr(bench: Bench) -> None:
    uplo, (n, lda) = bench.row.enum(Uplo, "uplo"), _integers(bench, "n lda")
    if (pattern := bench.fill("ap").pattern) in ("EXTREME", "ALTER"):
        bench.notes.append(f"the vendor's driver drops the pattern {pattern} from a packed operand; here it is kept")
    ap, a = _array(bench, bench.fill("ap"), _triangle(n)), _array(bench, bench.fill("a"), lda * n)
    want = _copy(a)
    bench.call(blas.stpttr, uplo, n, ap, a, lda)
    if n:
        want[_triangle_places(uplo, n, lda)] = ap
        bench.compare("A", a, want, tolerance=exact)


@driver("strttp")
def strttp(bench: Bench) -> None:
    uplo, (n, lda) = bench.row.enum(Uplo, "uplo"), _integers(bench, "n lda")
    a, ap = _array(bench, bench.fill("a"), lda * n), _array(bench, bench.fill("ap"), _triangle(n))
    bench.call(blas.strttp, uplo, n, a, lda, ap)
    if n:
        bench.compare("AP", ap, a[_triangle_places(uplo, n, lda)], tolerance=exact)


@driver("sdgmm")
def sdgmm(bench: Bench) -> None:
    side, (m, n, lda, ldc) = bench.row.enum(Side, "mode"), _integers(bench, "m n lda ldc")
    x = _vector(bench, "x", m if side == Side.LEFT else n, 0)
    a: Any = None if bench.row.flag("nullA") else bench.matrix(bench.fill("a_fill"), m, n, lda)
    c = None if bench.row.flag("nullC") else _array(bench, _SENTINEL, ldc * n)
    want = _copy(c)
    bench.call(blas.sdgmm, side, m, n, a, lda, None if bench.row.flag("nullx") else x.data, x.inc, c, ldc)
    if c is not None and m and n:
        want = want.astype(float)
        _matrix(want, m, n, ldc)[:] = _wide(a, m, n, lda) * (x.values[:, None] if side == Side.LEFT else x.values)
        bench.compare("C", c, want, tolerance=of_row(bench.row))
