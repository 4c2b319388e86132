"""The work on rotations that is a chain of single numbers, for one core's scalar pipe."""

from __future__ import annotations

import numpy as np

from ptokit import lang
from ptokit.lang import Pointer, kernel

_SMALLEST = float(np.finfo(np.float32).tiny)
_GAMMA = 4096.0
_RESCALINGS = 6  # enough steps of gamma squared to bring any finite fp32 into range


@kernel
def rotate_in_turn(x: Pointer, incx: int, y: Pointer, incy: int, n: int, c: float, s: float) -> None:
    """With an increment of 0, each rotation takes the result of the one before."""
    for step in range(n):
        i, j = step * incx + max((1 - n) * incx, 0), step * incy + max((1 - n) * incy, 0)
        left, right = x[i], y[j]
        x[i], y[j] = c * left + s * right, c * right - s * left


@kernel
def givens(a: Pointer, b: Pointer, c: Pointer, s: Pointer) -> None:
    """Leaves r in a, and in b the one number z from which c and s can be recovered."""
    x, y = a[0], b[0]
    r, z, cosine, sine = 0.0, 0.0, 1.0, 0.0
    if x != 0 or y != 0:
        x_leads = abs(x) > abs(y)
        scale = lang.minimum(lang.maximum(lang.maximum(abs(x), abs(y)), _SMALLEST), 1 / _SMALLEST)
        r = scale * lang.sqrt((x / scale) ** 2 + (y / scale) ** 2)
        r = -r if (x if x_leads else y) < 0 else r
        cosine, sine = x / r, y / r
        z = sine if x_leads else 1 / cosine if cosine != 0 else 1.0
    a[0], b[0], c[0], s[0] = r, z, cosine, sine


def _rescaled(d: float) -> tuple[float, float]:
    """d, brought between gamma to the powers -2 and 2, and the factor for its row of h."""
    factor = 1.0
    for _ in range(_RESCALINGS):
        step = _GAMMA if abs(d) >= _GAMMA**2 else 1 / _GAMMA if 0 < abs(d) <= _GAMMA**-2 else 1.0
        d, factor = d / (step * step), factor * step
    return d, factor


@kernel
def modified_givens(d1: Pointer, d2: Pointer, x1: Pointer, y: float, param: Pointer) -> None:
    """Of the matrix in `param`, only the entries that the flag does not imply are written."""
    w1, w2, x = d1[0], d2[0], x1[0]
    p1, p2 = w1 * x, w2 * y
    q1, q2 = p1 * x, p2 * y
    if w1 >= 0 and p2 == 0:
        param[0] = -2.0
        return
    if abs(q1) > abs(q2):
        flag, h11, h21, h12, h22 = 0.0, 1.0, -y / x, p2 / p1, 1.0
        u = 1 - h12 * h21
        fails = u <= 0
        new1, new2, x = w1 / u, w2 / u, x * u
    else:
        flag, h11, h21, h12, h22 = 1.0, p1 / p2, -1.0, 1.0, x / y
        u = 1 + h11 * h22
        fails = q2 < 0
        new1, new2, x = w2 / u, w1 / u, y * u
    if fails or w1 < 0:
        flag, h11, h21, h12, h22, new1, new2, x = -1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
    (new1, top), (new2, bottom) = _rescaled(new1), _rescaled(new2)
    flag = flag if top == 1 and bottom == 1 else -1.0
    d1[0], d2[0], x1[0], param[0] = new1, new2, x * top, flag
    if flag != 0:
        param[1], param[4] = h11 * top, h22 * bottom
    if flag != 1:
        param[2], param[3] = h21 * bottom, h12 * top
