"""The level 1 routines that give one number."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ptokit.blas.constants import DataType
from ptokit.blas.routines import reductions
from ptokit.blas.suite.bench import Bench, driver, stored
from ptokit.blas.suite.operands import pair_in, type_in, vector_in
from ptokit.blas.suite.tolerances import exact, mixed
from ptokit.numbers.dtypes import Array

_UNSET = -999
_SPECIAL = ("extreme", "tiny", "mixed_magnitude", "normal_dist")
# What a description may promise of x, and the test of it.
_PROMISES: dict[str, Callable[[Array], object]] = {
    "contains NaN": lambda x: np.isnan(x).any(),
    "contains +Inf": lambda x: np.isposinf(x).any(),
    "contains -Inf": lambda x: np.isneginf(x).any(),
    "tie all same": lambda x: (abs(x) == abs(x[0])).all(),
}


def _result(type_: DataType = DataType.FP32) -> Array:
    return stored(np.array([_UNSET], float), type_)


def _pointer(bench: Bench, result: Array) -> Array | None:
    return None if bench.fill("result", default="VALUE").method == "NULLPTR" else result


@driver("sasum", "snrm2")
def size(bench: Bench) -> None:
    x, result = vector_in(bench, "x", bench.row.integer("n"), dense=True), _result()
    routine, order = {"sasum": (reductions.sasum, 1), "snrm2": (reductions.snrm2, 2)}[bench.row.target]
    bench.call(routine, x.n, *x.arguments, _pointer(bench, result))
    bench.compare("result", result, np.linalg.norm(x.values, order) if x.inc > 0 and x.n > 0 else 0)


@driver("snrm2_ex")
def typed_norm(bench: Bench) -> None:
    x, result = vector_in(bench, "x", bench.row.integer("n")), _result()
    array, type_, increment = x.typed
    bench.call(reductions.snrm2_ex, type_, array, x.n, increment, _pointer(bench, result))
    want = np.linalg.norm(x.values)
    bench.compare("result", result, want, tolerance=lambda got, want, total, _: mixed(got, want, total, x.type))
    if bench.row.word("x") == "RANDOM" and any(word in bench.row.description for word in _SPECIAL):
        bench.notes.append("the description names special values, but x is uniform in [-1, 1)")


@driver("sdot", "dotex")
def dot(bench: Bench) -> None:
    row, (x, y) = bench.row, pair_in(bench)
    result = _result(x.type)
    if row.target == "sdot":
        bench.call(reductions.sdot, x.n, *x.arguments, *y.arguments, _pointer(bench, result))
    else:
        types = type_in(row, "result_type"), type_in(row, "execution_type")
        bench.call(reductions.dot_ex, x.n, *x.typed, *y.typed, _pointer(bench, result), *types)
    bench.compare("result", result, x.values @ y.values, x.type)


@driver("isamax", "isamin")
def index(bench: Bench) -> None:
    x, result = vector_in(bench, "x", bench.row.integer("n"), dense=True), _result(DataType.INT32)
    routine, sign = {"isamax": (reductions.isamax, 1), "isamin": (reductions.isamin, -1)}[bench.row.target]
    bench.call(routine, x.n, *x.arguments, _pointer(bench, result))
    want = 0
    if x.n > 0 and x.inc > 0:
        want = 1 + int(np.argmax(np.where(np.isnan(x.values), -np.inf, sign * abs(x.values))))
        for words, holds in _PROMISES.items():
            if words.lower() in bench.row.description.lower() and not holds(x.values):
                bench.notes.append(f"the description says '{words}', which is not true of x")
    bench.compare("result", result, want, DataType.INT32, exact)
