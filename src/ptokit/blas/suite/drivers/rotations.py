"""Plane rotations, and the routines that construct them."""

from __future__ import annotations

import math

import numpy as np

from ptokit.blas.routines import rotations
from ptokit.blas.suite.bench import Bench, driver, numbers, stored
from ptokit.blas.suite.operands import VectorOperand, is_for_a3, pair_in, single, type_in, vector_in
from ptokit.blas.suite.tolerances import Tolerance, exact, mixed, of_row, within

_NULL_BELOW = -99999  # how rotex's rows ask for a null c or s
_GAMMA = 4096.0
_MODES = {"EXACT": exact, "ABS": within(1e-4), "REL": within(relative=1e-5), "COMBINED": within(1e-4, 1e-5)}


def _tolerance(bench: Bench) -> Tolerance:
    """Only the files for A2 and A3 have thresholds, and only their drivers use them."""
    row = bench.row
    if not row.has("mere_threshold"):
        return mixed
    modes = _MODES | {"MERE_MARE": of_row(row)}
    return row.read(
        lambda word: modes[word.upper()], f"one of {', '.join(modes)}", "verify_mode", default=modes["MERE_MARE"]
    )


def _expect_rotated(x: VectorOperand, y: VectorOperand, matrix: list[float], tolerance: Tolerance = mixed) -> None:
    h11, h21, h12, h22 = matrix
    new_x, new_y = x.values.copy(), y.values.copy()
    if x.inc and y.inc:
        new_x, new_y = h11 * new_x + h12 * new_y, h21 * new_x + h22 * new_y
    else:  # one element is rotated again and again
        for step in range(x.n):
            i, j = step % len(new_x), step % len(new_y)
            new_x[i], new_y[j] = h11 * new_x[i] + h12 * new_y[j], h21 * new_x[i] + h22 * new_y[j]
    x.expect(new_x, tolerance)
    y.expect(new_y, tolerance)


@driver("srot")
def rot(bench: Bench) -> None:
    (x, y), c, s = pair_in(bench), single(bench.row, "c"), single(bench.row, "s")
    bench.call(rotations.srot, x.n, *x.arguments, *y.arguments, c, s)
    _expect_rotated(x, y, [c, -s, s, c])


@driver("rotex")
def typed_rot(bench: Bench) -> None:
    row, (x, y) = bench.row, pair_in(bench)
    given = np.array([row.real("c_value"), row.real("s_value")])
    c, s = numbers(stored(given, x.type), x.type)
    pointers = [None if number <= _NULL_BELOW else rounded for number, rounded in zip(given, (c, s))]
    types = type_in(row, "csType"), type_in(row, "executionType")
    bench.call(rotations.rot_ex, x.n, *x.typed, *y.typed, *pointers, *types)
    _expect_rotated(x, y, [c, -s, s, c])
    if np.isinf(x.values).any() and "INF" not in row.word("x_fill"):
        bench.notes.append(f"{np.isinf(x.values).mean():.0%} of x is infinite once it is rounded to {x.type.name}")


@driver("srotm")
def rotm(bench: Bench) -> None:
    row, n = bench.row, bench.row.integer("n")
    x, y = vector_in(bench, "x", n, 0, "RANDOM_2_2"), vector_in(bench, "y", n, int(not is_for_a3(bench)), "RANDOM_2_2")
    flag, h11, h21, h12, h22 = param = [single(row, f"sparam{i}") for i in range(5)]
    bench.call(rotations.srotm, x.n, *x.arguments, *y.arguments, np.array(param, np.float32))
    matrices: dict[float, list[float]] = {-2.0: [1, 0, 0, 1], 0.0: [1, h21, h12, 1], 1.0: [h11, -1, 1, h22]}
    _expect_rotated(x, y, matrices.get(flag, param[1:]), _tolerance(bench))


@driver("srotg")
def rotg(bench: Bench) -> None:
    row = bench.row
    a, b = single(row, "a", 0), single(row, "b", 0)
    if "nan" in row.description.lower() and not (row.has("a") and row.has("b")):
        bench.notes.append("the description says NaN, but the cell is empty, which stands for 0")
    results = [np.array([value], np.float32) for value in (a, b, 0, 0)]
    bench.call(rotations.srotg, *results)
    for name, got, want in zip("rzcs", results, _givens(a, b)):
        bench.compare(name, got, want, tolerance=_tolerance(bench))


def _givens(a: float, b: float) -> list[float]:
    """r, z, c and s. As in LAPACK, c and s come from r as it is stored, even if it has overflowed."""
    if a == b == 0:
        return [0, 0, 1, 0]
    r = np.float32(math.copysign(math.sqrt(a * a + b * b), a if abs(a) > abs(b) else b)).astype(float)
    c, s = a / r, b / r
    return [r, s if abs(a) > abs(b) else 1 / c if np.float32(c) else 1, c, s]


@driver("srotmg")
def rotmg(bench: Bench) -> None:
    given = [single(bench.row, name) for name in ("d1", "d2", "x1", "y1")]
    d1, d2, x1 = (np.array([value], np.float32) for value in given[:3])
    param = np.zeros(5, np.float32)
    bench.call(rotations.srotmg, d1, d2, x1, given[3], param)
    names = "d1", "d2", "x1", "flag", "h11", "h21", "h12", "h22"
    for name, got, want in zip(names, np.concatenate([d1, d2, x1, param])[:, None], modified_givens(*given)):
        bench.compare(name, got, want)


def modified_givens(d1: float, d2: float, x1: float, y1: float) -> list[float]:
    """d1, d2, x1 and the five parameters, of which those that the flag implies are 0. SciPy gives only the last."""
    q1, q2 = d1 * x1 * x1, d2 * y1 * y1
    if d1 >= 0 and d2 * y1 == 0:
        return [d1, d2, x1, -2, 0, 0, 0, 0]
    if d1 < 0 or (abs(q1) <= abs(q2) and q2 < 0):
        return [0, 0, 0, -1, 0, 0, 0, 0]
    if abs(q1) > abs(q2):
        flag, u, h = 0, 1 + q2 / q1, np.array([[1, d2 * y1 / (d1 * x1)], [-y1 / x1, 1]])
        d, x1, implied = [d1 / u, d2 / u], x1 * u, np.eye(2, dtype=bool)
    else:
        flag, u, h = 1, 1 + q1 / q2, np.array([[d1 * x1 / (d2 * y1), 1], [-1, x1 / y1]])
        d, x1, implied = [d2 / u, d1 / u], y1 * u, ~np.eye(2, dtype=bool)
    for i in range(2):
        while d[i] and math.isfinite(d[i]) and not _GAMMA**-2 < abs(d[i]) < _GAMMA**2:
            factor = _GAMMA if abs(d[i]) > 1 else 1 / _GAMMA
            flag, d[i], h[i], x1 = -1, d[i] / factor**2, h[i] * factor, x1 * factor if i == 0 else x1
    return [*d, x1, flag, *np.where(implied & (flag >= 0), 0, h).ravel("F")]
