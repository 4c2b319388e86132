"""Drivers of the Lt routines."""

from __future__ import annotations

from typing import Any

import numpy as np

from ptokit.blas.constants import FP4, FP8, INTEGERS, DataType, Op
from ptokit.blas.plans.layouts import MatrixLayout, Order
from ptokit.blas.routines.lt_product import MatmulDesc, lt_matmul
from ptokit.blas.routines.lt_transform import MatrixTransformDesc, lt_matrix_transform
from ptokit.blas.suite.bench import Bench, driver, numbers, stored
from ptokit.blas.suite.fills import FillPattern, uniform, whole_numbers
from ptokit.blas.suite.operands import applied, type_in
from ptokit.blas.suite.tolerances import exact, mere_mare
from ptokit.numbers.dtypes import Array

_INT8_EXTREMES = -128, 127, 0, 126, -127, 1, -1
_CODES: dict[int, tuple[int, int]] = {DataType.FP8_E4M3: (0x38, 0x4F), FP4: (3, 8)}  # of a product's factors
_CONSTANT_FROM = 128
_LARGEST = {DataType.INT8: (-128, 127), DataType.INT32: (-(2**31), 2**31 - 1), DataType.FP8_E4M3: (-448, 448)}


def offsets(order: int, rows: int, cols: int, ld: int) -> Array:
    """Where each element of a matrix is, in numbers."""
    i, j = np.ogrid[:rows, :cols]
    if order in (Order.COL, Order.ROW):
        return np.asarray(j * ld + i if order == Order.COL else i * ld + j)
    group, j = np.divmod(j, 32)
    if order == Order.COL4_4R2_8C:
        return np.asarray(group * ld + i // 2 * 64 + j // 4 * 8 + i % 2 * 4 + j % 4)
    if order == Order.COL32_2R_4R4:
        i = i // 32 * 32 + i % 8 // 2 * 8 + i % 32 // 8 * 2 + i % 2
    return np.asarray(group * ld + i * 32 + j)


def elements(array: Array, layout: MatrixLayout) -> Array:
    """The matrix that an array holds, as float64."""
    ld = layout.ld * (2 if layout.type == FP4 else 1)
    return np.asarray(numbers(array, DataType(layout.type))[offsets(layout.order, layout.rows, layout.cols, ld)])


def _layout(type_: int, shape: tuple[int, int], op: int, ld: int, order: int, batch_count: int = 1) -> MatrixLayout:
    """A row gives the shape after `op`, and counts `ld` in numbers."""
    rows, cols = shape if op == Op.N else shape[::-1]
    return MatrixLayout(type_, rows, cols, (ld + 1) // 2 if type_ == FP4 else ld, order, batch_count)


def _size(bench: Bench, layout: MatrixLayout) -> int:
    """In numbers, with the padding of every line."""
    plain: dict[int, int] = {Order.ROW: layout.rows, Order.COL: layout.cols}
    lines = plain.get(layout.order, -(-layout.cols // 32))
    size = max(lines, 0) * max(layout.ld, 0) * (2 if layout.type == FP4 else 1)
    bench.reserve(size)
    return size


def _known(type_: int) -> DataType:
    """The type of an operand's data. Those of a call that is to be refused for its types are never read."""
    return DataType(type_) if type_ in list(DataType) else DataType.FP32


def _zeros(bench: Bench, layout: MatrixLayout) -> Array:
    return stored(np.zeros(_size(bench, layout)), _known(layout.type))


def _levels(type_: DataType, count: int, seed: int) -> Array:
    """The type's magnitudes up to 8 and the ties between them, in turn, with random signs."""
    magnitudes = np.unique(abs(numbers(np.arange(256, dtype=np.uint8).view(type_.dtype), type_)))
    magnitudes = magnitudes[magnitudes <= 8]
    levels = np.concatenate([magnitudes, (magnitudes[1:] + magnitudes[:-1]) / 2])
    return np.asarray(np.resize(levels, count) * (1 - 2 * whole_numbers(count, 0, 1, seed)))


def _transform_input(bench: Bench, layout: MatrixLayout, seed: int) -> Array:
    """Words in the description choose the data."""
    type_, count, words = _known(layout.type), _size(bench, layout), bench.row.description
    if "zero" in words:
        values = np.zeros(count)
    elif type_ is DataType.INT8 and any(word in words for word in ("extr", "saturat", "127")):
        values = np.resize(_INT8_EXTREMES, count)
    elif type_ in INTEGERS:
        bound = 8 if type_ is DataType.INT8 else 1000
        values = whole_numbers(count, -bound, bound, seed)
    elif type_ in (*FP8, FP4):
        values = _levels(type_, count, seed)
    else:
        reach = 1e-3 if "small" in words else 2
        values = uniform(count, -reach, reach, seed)
    return stored(values, type_)


def _transform_layout(bench: Bench, name: str, op: int) -> MatrixLayout:
    row = bench.row
    shape = row.integer(f"rows{name}", default=0), row.integer(f"cols{name}", default=0)
    return _layout(
        type_in(row, f"dtype{name}"),
        shape if any(shape) else (row.integer("rowsA"), row.integer("colsA")),
        op,
        row.integer(f"ld{name}"),
        row.enum(Order, f"order{name}", default=Order.COL),
        row.integer("batch_count", default=1) if name == "C" else 1,
    )


def _unless(bench: Bench, column: str, value: Any) -> Any:
    return None if bench.row.flag(column) else value


@driver("blasLtMatrixTransform")
def matrix_transform(bench: Bench) -> None:
    row = bench.row
    op_a, op_b = (row.enum(Op, column, default=Op.N) for column in ("transA", "transB"))
    desc = MatrixTransformDesc(type_in(row, "scale_type"), op_a, op_b)
    a_desc, b_desc, c_desc = (_transform_layout(bench, name, op) for name, op in zip("ABC", (op_a, op_b, Op.N)))
    a = _transform_input(bench, a_desc, bench.seed)
    b = None if row.flag("B_is_null") else _transform_input(bench, b_desc, bench.seed + 1 if bench.seed else 7)
    c, type_ = _zeros(bench, c_desc), _known(c_desc.type)
    as_scale: Any = round if desc.scale_type == DataType.INT32 else np.float32
    alpha, beta = as_scale(row.real("alpha", default=1)), _unless(bench, "beta_null", as_scale(row.real("beta")))
    bench.call(
        lt_matrix_transform,
        _unless(bench, "transformDesc_null", desc),
        *(_unless(bench, "alpha_null", alpha), _unless(bench, "A_null", a), _unless(bench, "Adesc_null", a_desc)),
        *(beta, b, _unless(bench, "Bdesc_null", b_desc)),
        *(_unless(bench, "C_is_null", c), _unless(bench, "Cdesc_null", c_desc)),
        null_handle=row.flag("handle_null"),
    )
    if not (c_desc.rows and c_desc.cols):
        return
    if "zero" in row.description and "zeros" not in row.description:
        bench.notes.append("the word 'zero' in the description makes the vendor's driver fill A and B with zeros")
    want = alpha * applied(op_a, elements(a, a_desc))
    if beta and b is not None:
        want += beta * applied(op_b, elements(b, b_desc))
    if type_ in _LARGEST:
        want = want.clip(*_LARGEST[type_])
    got = elements(c, c_desc).ravel()
    if type_ is FP4:  # which is rounded by way of bf16, and compared in it
        want = numbers(stored(stored(want.ravel(), DataType.BF16), FP4), FP4)[: got.size]
        bench.compare("C", stored(got, DataType.BF16), want, DataType.BF16, mere_mare(2**-1))
    else:
        bench.compare("C", stored(got, type_), want, type_, exact if type_ in INTEGERS else mere_mare())


def _floats(bench: Bench, layout: MatrixLayout, k: int, constant: float) -> Array:
    bound = 1 / np.sqrt(np.float32(max(k, 1)))
    fill = (
        FillPattern("VALUE", first=constant)
        if k >= _CONSTANT_FROM
        else FillPattern("RANDOM", first=bound, second=bound)
    )
    return stored(fill.values(_size(bench, layout), bench.seed), _known(layout.type))


def _factor(bench: Bench, name: str, layout: MatrixLayout, k_by_rows: bool, nth: int) -> tuple[Array, Any, Array]:
    """Its data, its scales, and the matrix that they stand for, as it lies."""
    lines, k = (layout.rows, layout.cols) if k_by_rows else (layout.cols, layout.rows)
    if layout.type not in _CODES:
        return _floats(bench, layout, k, 1 / max(k, 1) if name == "A" else 1), None, np.ones(1)
    codes = whole_numbers(_size(bench, layout), *_CODES[layout.type], bench.seed + nth).astype(np.uint8)
    data = codes[::2] | codes[1::2] << 4 if layout.type == FP4 else codes
    pairs = -(-max(k, 0) // 64)
    bench.reserve(2 * max(lines, 0) * pairs)
    exponents = whole_numbers(2 * max(lines, 0) * pairs, 127, 130, bench.seed + nth + 2)
    column = f"scale{name}_fill"
    if bench.row.word(column, default="NONE") != "NONE" and bench.fill(column) == FillPattern(
        "VALUE", first=0, second=0
    ):
        bench.notes.append(f"{column} gives the byte 0, which is a scale of 2^-127; the vendor's reference takes 0")
        exponents[:] = 0
    table = exponents.reshape(-1, pairs or 1, 2) if k_by_rows else exponents.reshape(pairs or 1, -1, 2).swapaxes(0, 1)
    powers = 2.0 ** (table.repeat(32, axis=2).reshape(len(table), 64 * table.shape[1])[:, :k] - 127)
    scales = exponents.astype(np.uint8).view(DataType.FP8_E8M0.dtype)
    return data.view(DataType(layout.type).dtype), scales, powers if k_by_rows else powers.T


@driver("blasLtMatmul")
def matmul(bench: Bench) -> None:
    row = bench.row
    m, n, k = (row.integer(size) for size in "MNK")
    op_a, op_b = (row.enum(Op, column, default=Op.N) for column in ("transA", "transB"))

    def layout(name: str, shape: tuple[int, int], op: int) -> MatrixLayout:
        ld = row.integer(f"ld{name}", default=0) or max(shape[1] if op == Op.N else shape[0], 1)
        return _layout(type_in(row, f"dtype{name}"), shape, op, ld, Order.ROW)

    a_desc, b_desc, c_desc, d_desc = map(layout, "ABCD", [(m, k), (k, n), (m, n), (m, n)], [op_a, op_b, Op.N, Op.N])
    a, a_scale, a_powers = _factor(bench, "A", a_desc, op_a == Op.N, 0)
    b, b_scale, b_powers = _factor(bench, "B", b_desc, op_b != Op.N, 1)
    c, d = _unless(bench, "C_is_null", _floats(bench, c_desc, k, 0)), _zeros(bench, d_desc)
    alpha, beta = np.float32(row.real("alpha", default=1)), np.float32(row.real("beta", default=0))
    bench.call(
        lt_matmul,
        _unless(bench, "computeDesc_null", MatmulDesc(trans_a=op_a, trans_b=op_b, a_scale=a_scale, b_scale=b_scale)),
        *(_unless(bench, "alpha_null", alpha), _unless(bench, "A_null", a if a.size else None), a_desc),
        *(b if b.size else None, b_desc, beta, c, c_desc, d, d_desc),
        null_handle=row.flag("handle_null"),
    )
    if not (m and n):
        return
    if a_scale is None and k >= _CONSTANT_FROM:
        bench.notes.append(f"from K = {_CONSTANT_FROM} on the vendor's data are constants, which hide any wrong index")
    want = alpha * (applied(op_a, elements(a, a_desc) * a_powers) @ applied(op_b, elements(b, b_desc) * b_powers))
    if beta:
        want += beta * elements(c, c_desc)
    got = d[offsets(Order.ROW, m, n, d_desc.ld)]
    bench.compare("D", got, want, DataType(d_desc.type), mere_mare(None if a_scale is None else 2**-7))
