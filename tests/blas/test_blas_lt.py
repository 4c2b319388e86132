from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from ptokit import blas
from ptokit.blas import DataType, MatmulDesc, MatrixLayout, MatrixTransformDesc, Op, Order, Status
from ptokit.blas.suite.bench import numbers, stored
from ptokit.blas.suite.drivers.lt import elements, offsets

F32, F16, BF16, I8, I32 = DataType.FP32, DataType.FP16, DataType.BF16, DataType.INT8, DataType.INT32
E4M3, E5M2, FP4, E8M0 = DataType.FP8_E4M3, DataType.FP8_E5M2, DataType.FP4_E2M1, DataType.FP8_E8M0
COL, ROW, COL32, COL4, COL32_2R = Order
N, T = Op.N, Op.T

pytestmark = pytest.mark.filterwarnings("error")
both = pytest.mark.parametrize("arch", ["a3", "a5"])


def run(arch, routine, *arguments):
    handle = blas.Handle(arch)
    assert routine(handle, *arguments) == Status.SUCCESS, handle.reason
    assert handle.findings == []


def operand(type_, shape, order, op=N, seed=0):
    """Random data with a padded leading dimension, its layout, and the matrix after `op`."""
    rows, cols = shape if op == N else shape[::-1]
    lines, line = {COL: (cols, rows), ROW: (rows, cols)}.get(order, (-(-cols // 32), 32 * (rows + -rows % 32)))
    layout = MatrixLayout(type_, rows, cols, line + 3, order)
    values = np.random.default_rng(seed).uniform(-4, 4, lines * layout.ld * (2 if type_ is FP4 else 1))
    array = stored(values * (30 if type_ in (I8, I32) else 1), type_)
    matrix = elements(array, layout)
    return array, layout, matrix if op == N else matrix.T


def test_the_tiled_orders_are_the_vendors():
    assert offsets(COL32, 3, 40, 100)[2, 33] == 165
    assert offsets(COL4, 8, 32, 256)[[0, 0, 1, 2, 7], [1, 4, 0, 0, 31]].tolist() == [1, 8, 4, 64, 255]
    assert offsets(COL32_2R, 32, 32, 1024)[[1, 2, 8, 16, 31], 0].tolist() == [32, 256, 64, 128, 992]


EVERYWHERE = [
    ((F32, COL, T), (F16, ROW, N), (BF16, COL)),
    ((BF16, COL32, N), (F32, COL, N), (F16, COL32)),
    ((I8, COL4, T), (I32, COL32_2R, N), (I8, ROW)),
    ((I8, ROW, N), (I8, COL, N), (I8, COL4)),
    ((I32, COL, N), (I8, COL32, T), (I32, COL32_2R)),
]
ONLY_A5 = [
    ((E4M3, COL4, N), (E5M2, ROW, T), (E5M2, COL32_2R)),
    ((FP4, COL, T), (FP4, COL4, N), (FP4, ROW)),
    ((FP4, ROW, N), (F32, COL, N), (FP4, COL32_2R)),
]


@pytest.mark.parametrize(
    ("arch", "forms"), [*product(["a3", "a5"], EVERYWHERE), *product(["a5"], ONLY_A5)], ids=lambda x: str(x)[:40]
)
def test_transform(arch, forms):
    shape, (a_form, b_form, (type_, order)) = (69, 133), forms
    (a, a_desc, x), (b, b_desc, y) = (operand(t, shape, o, op, seed) for seed, (t, o, op) in enumerate(forms[:2]))
    c, c_desc, _ = operand(type_, shape, order, seed=2)
    before = c.copy()
    desc = MatrixTransformDesc(I32 if type_ in (I8, I32) else F32, a_form[2], b_form[2])
    run(arch, blas.lt_matrix_transform, desc, 2, a, a_desc, -1, b, b_desc, c, c_desc)
    want = (2 * x - y).astype(np.float32).ravel()
    want = want.clip(-128, 127) if type_ is I8 else stored(want, BF16) if type_ is FP4 else want
    assert np.array_equal(elements(c, c_desc).ravel(), numbers(stored(want, type_), type_)[: want.size])
    assert c.reshape(-1, c_desc.ld)[:, -3:].tobytes() == before.reshape(-1, c_desc.ld)[:, -3:].tobytes()


def test_transform_saturates_e4m3():
    a, c = np.array([1e6, -500, 3], np.float32), np.zeros(3, E4M3.dtype)
    layouts = MatrixLayout(F32, 3, 1), MatrixLayout(E4M3, 3, 1)
    run("a5", blas.lt_matrix_transform, MatrixTransformDesc(), 1, a, layouts[0], None, None, None, c, layouts[1])
    assert c.astype(float).tolist() == [448, -448, 3]


@both
def test_transform_in_place(arch):
    a, layout, x = operand(F32, (70, 70), COL)
    run(arch, blas.lt_matrix_transform, MatrixTransformDesc(), 0.5, a, layout, 0, None, None, a, layout)
    assert np.array_equal(elements(a, layout), x / 2)


@both
@pytest.mark.parametrize(("op_a", "op_b", "order"), [(N, N, ROW), (T, N, COL)])
@pytest.mark.parametrize("k", [45, 0])
def test_matmul_of_floats(arch, op_a, op_b, order, k):
    (a, a_desc, x), (b, b_desc, y) = operand(F32, (37, k), ROW, op_a), operand(F32, (k, 70), order, op_b, 1)
    (c, c_desc, z), (d, d_desc, _) = operand(F32, (37, 70), ROW, seed=2), operand(F32, (37, 70), order)
    desc = MatmulDesc(trans_a=op_a, trans_b=op_b)
    run(arch, blas.lt_matmul, desc, 1.5, a, a_desc, b, b_desc, -2, c, c_desc, d, d_desc)
    np.testing.assert_allclose(elements(d, d_desc), 1.5 * x @ y - 2 * z, atol=1e-3)


def scales(lines, k, k_is_contiguous, seed):
    """The array, with NaN where a pair has no second group, and each number's scale."""
    exponents = np.random.default_rng(seed).integers(124, 131, (lines, -(-k // 64), 2), np.uint8)
    exponents.reshape(lines, -1)[:, k // 32 :] = 255
    array = np.ascontiguousarray(exponents if k_is_contiguous else exponents.swapaxes(0, 1)).view(E8M0.dtype)
    return array, 2.0 ** (exponents.reshape(lines, -1).repeat(32, axis=1)[:, :k] - 127.0)


@pytest.mark.parametrize(
    ("types", "ops", "order", "size"),
    [
        ((E4M3, E4M3), (N, N), ROW, (131, 17, 288)),
        ((E4M3, E5M2), (N, T), ROW, (128, 256, 512)),
        ((E4M3, E4M3), (T, N), COL, (33, 130, 96)),
        ((FP4, FP4), (T, T), ROW, (19, 131, 352)),
        ((FP4, FP4), (N, N), ROW, (1, 1, 32)),
    ],
)
def test_matmul_with_block_scales(types, ops, order, size):
    m, n, k = size
    (a, a_desc, x), (b, b_desc, y) = operand(types[0], (m, k), ROW, ops[0]), operand(types[1], (k, n), ROW, ops[1], 1)
    (a_scale, a_powers), (b_scale, b_powers) = scales(m, k, ops[0] == N, 2), scales(n, k, ops[1] == T, 3)
    d, d_desc, z = operand(F32, (m, n), order)
    desc = MatmulDesc(trans_a=ops[0], trans_b=ops[1], a_scale=a_scale, b_scale=b_scale)
    run("a5", blas.lt_matmul, desc, 0.5, a, a_desc, b, b_desc, 3, d, d_desc, d, d_desc)
    want = 0.5 * (x * a_powers) @ (y * b_powers.T) + 3 * z
    np.testing.assert_allclose(elements(d, d_desc), want, atol=1e-6 * abs(want).max())


SQUARE = MatrixLayout(F32, 32, 32)
BAD, UNSUPPORTED = Status.INVALID_VALUE, Status.NOT_SUPPORTED
FP8_A = {"a": np.zeros(1024, E4M3.dtype), "a_desc": replace(SQUARE, type=E4M3)}
FP8_B = {"b": FP8_A["a"], "b_desc": FP8_A["a_desc"]}
SCALED = MatmulDesc(a_scale=np.ones(64, E8M0.dtype), b_scale=np.ones(64, E8M0.dtype))
SHARED = np.ones(1024, np.float32)
FOR_BOTH = [
    ({"desc": None}, BAD),
    ({"alpha": None}, BAD),
    ({"a": None}, BAD),
    ({"b": None}, BAD),
    ({"c": None}, BAD),
    ({"a": np.zeros(1023, np.float32)}, BAD),
    ({"b_desc": None}, BAD),
    ({"a_desc": replace(SQUARE, ld=31)}, BAD),
    ({"a_desc": replace(SQUARE, rows=-1)}, BAD),
    ({"a_desc": replace(SQUARE, rows="32")}, BAD),
    ({"b_desc": replace(SQUARE, cols=31)}, BAD),
    ({"a_desc": replace(SQUARE, type=DataType.FP64)}, UNSUPPORTED),
    ({"b_desc": replace(SQUARE, type=I8)}, UNSUPPORTED),
    ({"a_desc": replace(SQUARE, order=9)}, UNSUPPORTED),
    ({"c_desc": replace(SQUARE, order=COL4, ld=1024)}, UNSUPPORTED),
    ({"c_desc": replace(SQUARE, batch_count=2)}, UNSUPPORTED),
]
FOR_TRANSFORM = [
    ({"desc": MatrixTransformDesc(I32)}, UNSUPPORTED),
    ({"desc": MatrixTransformDesc(trans_a=99)}, UNSUPPORTED),
    ({"desc": MatrixTransformDesc(trans_a=T), "a": SHARED, "c": SHARED}, BAD),
    (FP8_A | {"c_desc": replace(SQUARE, type=FP4)}, UNSUPPORTED),
    (FP8_A, Status.ARCH_MISMATCH),
    ({"c_desc": replace(SQUARE, rows=0), "a": None}, Status.SUCCESS),
]
FOR_MATMUL = [
    ({"desc": MatmulDesc(blas.Compute.F16)}, UNSUPPORTED),
    ({"c": SHARED, "d": SHARED, "d_desc": replace(SQUARE, order=ROW)}, BAD),
    (FP8_A, UNSUPPORTED),
    (FP8_A | FP8_B, BAD),
    (FP8_A | FP8_B | {"desc": SCALED}, Status.ARCH_MISMATCH),
    (FP8_A | FP8_B | {"desc": SCALED, "a_desc": MatrixLayout(E4M3, 32, 31)}, BAD),
    ({"d_desc": replace(SQUARE, cols=0), "a": None}, Status.SUCCESS),
]


@pytest.mark.parametrize(
    ("routine", "case"),
    [
        *product([blas.lt_matrix_transform], FOR_BOTH + FOR_TRANSFORM),
        *product([blas.lt_matmul], FOR_BOTH + FOR_MATMUL),
    ],
)
def test_a_refused_or_empty_call_changes_nothing(routine, case):
    (changes, status), is_matmul = case, routine is blas.lt_matmul
    arrays = {name: np.ones(1024, np.float32) for name in "abc" + "d" * is_matmul}
    arguments = arrays | {f"{name}_desc": SQUARE for name in arrays} | {"alpha": 2, "beta": 3}
    arguments |= {"desc": MatmulDesc() if is_matmul else MatrixTransformDesc()} | changes
    assert routine(blas.Handle("a3"), **arguments) == status
    assert routine(None, **arguments) == Status.NOT_INITIALIZED
    assert all((array == 1).all() for array in (*arrays.values(), SHARED))
