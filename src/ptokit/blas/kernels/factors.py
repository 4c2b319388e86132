"""Kernels of the LU and QR factorisations. Operands are passed as in `products`, and are column-major.

A factorisation sees a matrix as `columns[j, i]` and streams it from global memory in runs, so the chip limits no size.
Pivots and `info` count from 1.
"""

from typing import Any

from ptokit import lang
from ptokit.blas.kernels.products import locate, matrix, own_tiles
from ptokit.lang import Pointer, kernel

PANEL = 32  # columns that one core works on at a time
RUN = 256


def _own(count: int) -> range:
    return range(lang.block_idx(), count, lang.block_num())


def _largest(column: Any, start: int) -> tuple[int, float]:
    """The first position from `start` on with the greatest magnitude, and that magnitude."""
    position, largest = start, 0.0
    for i in range(start, len(column), RUN):
        sizes = abs(column[i : i + RUN])
        at = sizes.argmax()
        size = sizes[at]
        if size > largest:
            position, largest = i + at, size
    return position, largest


def _swap_rows(columns: Any, i: int, p: int) -> None:
    if p != i:
        for j in range(0, len(columns), RUN):
            part = columns[j : j + RUN]
            upper, lower = part[:, i].load(), part[:, p].load()
            part[:, i], part[:, p] = lower, upper


def _make_reflector(column: Any, j: int) -> Any:
    """Finds the I - tau v v' that zeroes a column below j, and returns tau. v starts with 1, and the rest is stored."""
    tau, scale = 0.0, _largest(column, j + 1)[1]
    if scale != 0:
        head = column[j]
        scale = lang.maximum(scale, abs(head))  # keeps the squares in range
        squares = 0.0
        for i in range(j, len(column), RUN):
            squares += ((column[i : i + RUN] / scale) ** 2).sum()
        norm = lang.sqrt(squares) * scale
        beta = norm if head < 0 else -norm
        for i in range(j + 1, len(column), RUN):
            column[i : i + RUN] /= head - beta
        column[j], tau = beta, (beta - head) / beta
    return tau


def _apply_reflector(column: Any, j: int, tau: float, targets: Any) -> None:
    """To at most PANEL columns."""
    if tau != 0 and len(targets) > 0:
        heads = targets[:, j].load()
        weights = heads.copy()
        for i in range(j + 1, len(column), RUN):
            weights += (targets[:, i : i + RUN] * column[i : i + RUN]).sum(axis=1)
        weights *= tau
        targets[:, j] = heads - weights
        for i in range(j + 1, len(column), RUN):
            targets[:, i : i + RUN] -= weights[:, None] * column[i : i + RUN]


@kernel
def eliminate(
    a: Pointer, a_table: Pointer, lda: int, count: int, n: int, start: int, pivots: Pointer, info: Pointer,
) -> None:  # fmt: skip
    """The LU factors of the panel from column `start`. Rows are swapped over their whole length."""
    for index in _own(count):
        columns = matrix(a, a_table, lda, index, n, n)
        panel = columns[start : start + PANEL]
        first_zero = info[index] if start else 0
        for k in range(len(panel)):
            j, column, rest = start + k, panel[k], panel[k + 1 :]
            if pivots is not None:
                p = _largest(column, j)[0]
                pivots[index * n + j] = 0 if first_zero else p + 1
                _swap_rows(columns, j, p)
            pivot = column[j]
            if pivot == 0:
                first_zero = first_zero or j + 1
            else:
                for i in range(j + 1, n, RUN):
                    factors = column[i : i + RUN] / pivot
                    column[i : i + RUN] = factors
                    if len(rest) > 0:
                        rest[:, i : i + RUN] -= rest[:, j][:, None] * factors
        info[index] = first_zero


@kernel
def interchange(
    b: Pointer, b_table: Pointer, ldb: int, count: int, n: int, m: int, pivots: Pointer, backwards: int,
) -> None:  # fmt: skip
    """Swaps each of the m rows with its pivot's, in turn. A pivot that names no row is passed over."""
    for number in own_tiles(count, n, 1, (RUN, 1)):
        index, cols, _ = locate(number, n, 1, (RUN, 1))
        columns = matrix(b, b_table, ldb, index, n, m)[cols]
        for step in range(m):
            i = m - 1 - step if backwards else step
            p = pivots[index * m + i] - 1
            if 0 <= p < m:
                _swap_rows(columns, i, p)


@kernel
def find_zero(a: Pointer, a_table: Pointer, lda: int, count: int, n: int, info: Pointer) -> None:
    """Where the first zero of each diagonal is, or 0."""
    for index in _own(count):
        diagonal = a.view((n, 1), (lda + 1, 1), offset=a_table[index])[:, 0]
        first_zero = 0
        for i in range(0, n, RUN):
            zeros = lang.where(diagonal[i : i + RUN] == 0, 1.0, 0.0)
            at = zeros.argmax()
            if not first_zero and zeros[at] != 0:
                first_zero = i + at + 1
        info[index] = first_zero


@kernel
def identity(c: Pointer, c_table: Pointer, ldc: int, count: int, m: int, n: int) -> None:
    for number in own_tiles(count, m, n, (PANEL, PANEL)):
        index, rows, cols = locate(number, m, n, (PANEL, PANEL))
        part = matrix(c, c_table, ldc, index, m, n)[rows, cols]
        tile = lang.zeros(part.shape)
        if rows.start == cols.start:
            for i in range(len(part)):
                tile[i, i] = 1.0
        part[...] = tile


@kernel
def invert(
    a: Pointer, a_table: Pointer, lda: int, count: int, n: int, c: Pointer, c_table: Pointer, ldc: int, info: Pointer,
) -> None:  # fmt: skip
    """c = the inverse of a, for n up to PANEL. Gauss-Jordan elimination turns [a | I] into [I | c] on the chip."""
    n = max(min(n, PANEL), 1)
    for index in _own(count):
        rows, unused, first_zero = lang.zeros((n, 2 * PANEL)), lang.full(n, 1.0), 0
        rows[:, :n] = matrix(a, a_table, lda, index, n, n, by_rows=False)
        for j in range(n):
            rows[j, PANEL + j] = 1.0
        for j in range(n):
            column = rows[:, j].copy()
            sizes = abs(column) * unused
            p = sizes.argmax()
            if sizes[p] == 0:
                first_zero = j + 1
                break
            pivot, row = column[p], rows[p].copy()
            if p != j:
                rows[p], column[p] = rows[j], column[j]
            rows -= (column / pivot)[:, None] * row
            rows[j], unused[j] = row / pivot, 0.0
        info[index] = first_zero
        if not first_zero:
            matrix(c, c_table, ldc, index, n, n, by_rows=False)[...] = rows[:, PANEL : PANEL + n]


@kernel
def triangulate(
    a: Pointer, a_table: Pointer, lda: int, count: int, m: int, n: int, taus: Pointer, taus_table: Pointer,
) -> None:  # fmt: skip
    """The QR factors of a panel, by Householder reflections."""
    for index in _own(count):
        panel = matrix(a, a_table, lda, index, n, m)[:PANEL]
        for j in range(min(m, len(panel))):
            tau = _make_reflector(panel[j], j)
            taus.view(n, offset=taus_table[index])[j] = tau
            _apply_reflector(panel[j], j, tau, panel[j + 1 :])


@kernel
def reflect(
    c: Pointer, c_table: Pointer, ldc: int, count: int, n: int, m: int,
    a: Pointer, a_table: Pointer, lda: int, taus: Pointer, taus_table: Pointer, k: int, backwards: int,
) -> None:  # fmt: skip
    """c = Q' c, or `backwards` Q c, for the Q that the first k columns of a hold. c has m rows."""
    for number in own_tiles(count, n, 1, (PANEL, 1)):
        index, cols, _ = locate(number, n, 1, (PANEL, 1))
        targets, reflectors = matrix(c, c_table, ldc, index, n, m)[cols], matrix(a, a_table, lda, index, k, m)
        for step in range(k):
            j = k - 1 - step if backwards else step
            _apply_reflector(reflectors[j], j, taus.view(k, offset=taus_table[index])[j], targets)
