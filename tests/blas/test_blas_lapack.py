import numpy as np
import pytest
from kit import both_targets
from scipy import linalg

from ptokit import blas
from ptokit.blas import Op, Status
from ptokit.blas.kernels.factors import RUN
from ptokit.blas.suite.bench import Bench
from ptokit.blas.suite.row_run import run_row
from ptokit.blas.suite.rows import read_rows

PADDING = 3


def random(*shape):
    return np.random.default_rng(shape).uniform(-1, 1, shape).astype(np.float32)


def padded(matrices):
    """Column-major, with rows of NaN that no routine may use or change."""
    return [np.asfortranarray(np.vstack([a, np.full((PADDING, len(a[0])), np.nan)]), "f4") for a in matrices]


def ints(*shape):
    return np.full(shape, -99, np.int32)


def run(arch, routine, *arguments):
    handle = blas.Handle(arch)
    assert routine(handle, *arguments) == Status.SUCCESS, handle.reason
    assert not handle.findings


def assert_close(got, want, tolerance=2e-4):
    np.testing.assert_allclose(got, padded(want), rtol=0, atol=tolerance * np.abs(want).max())


@both_targets
@pytest.mark.parametrize(("count", "n"), [(50, 1), (3, 7), (2, 35)])
def test_lu_pivots_as_lapack_does(arch, count, n):
    given = random(count, n, n)
    a, pivots, info = padded(given), ints(count, n), ints(count)
    run(arch, blas.sgetrf_batched, n, a, n + PADDING, pivots, info, count)
    factors, want = zip(*(linalg.lu_factor(matrix.astype(float)) for matrix in given))
    np.testing.assert_array_equal(pivots - 1, want)
    assert_close(a, factors)
    assert not info.any()


@both_targets
def test_a_pivot_is_found_and_swapped_across_runs(arch):
    n = RUN + 2
    given, pivots = np.zeros((n, n), "f4"), ints(n)
    given[[0, -1]] = np.arange(1, n + 1) * np.array([[1], [2]])
    a = padded([given])
    run(arch, blas.sgetrf_batched, n, a, n + PADDING, pivots, ints(1), 1)
    assert pivots[0] == n
    assert_close(a, [np.vstack([given[-1], given[1:-1], np.eye(1, n) / 2])], 0)


@both_targets
def test_lu_without_pivots_keeps_the_rows_in_place(arch):
    a = padded([[[1, 2], [4, 3]]])
    run(arch, blas.sgetrf_batched, 2, a, 2 + PADDING, None, None, 1)
    assert_close(a, [[[1, 2], [4, -5]]], 0)


@both_targets
def test_lu_reports_the_first_zero_pivot_of_each_matrix(arch):
    given, pivots, info = random(3, 40, 40), ints(3, 40), ints(3)
    given[0][:, [4, 35]] = given[2][:, 36] = 0
    run(arch, blas.sgetrf_batched, 40, padded(given), 40 + PADDING, pivots, info, 3)
    assert info.tolist() == [5, 0, 37]
    assert np.count_nonzero(pivots, axis=1).tolist() == [5, 40, 37]


@both_targets
@pytest.mark.parametrize("trans", [Op.N, Op.T])
@pytest.mark.parametrize(("n", "nrhs"), [(5, 1), (9, 3)])
def test_solving_from_lu(arch, trans, n, nrhs):
    given, sides, info = random(2, n, n).astype(float), random(2, n, nrhs), ints(1)
    factors, pivots = zip(*map(linalg.lu_factor, given))
    b, leading, pivots = padded(sides), n + PADDING, np.array(pivots, np.int32) + 1
    run(arch, blas.sgetrs_batched, trans, n, nrhs, padded(factors), leading, pivots, b, leading, info, 2)
    assert_close(b, np.linalg.solve(given if trans == Op.N else given.swapaxes(1, 2), sides))
    assert info[0] == 0


def test_a_pivot_that_names_no_row_is_passed_over():
    b, pivots = random(3), np.array([0, 4, -7], np.int32)
    run("a3", blas.sgetrs_batched, Op.N, 3, 1, [np.eye(3, dtype="f4")], 3, pivots, [b], 3, None, 1)
    np.testing.assert_array_equal(b, random(3))


@both_targets
def test_inverting_from_lu_passes_over_a_singular_matrix(arch):
    given, info, leading = random(2, 40, 40).astype(float), ints(2), 40 + PADDING
    factors, pivots = zip(*map(linalg.lu_factor, given))
    factors[0][[8, 20], [8, 20]] = 0
    c = padded(given)
    run(arch, blas.sgetri_batched, 40, padded(factors), leading, np.array(pivots, np.int32) + 1, c, leading, info, 2)
    assert info.tolist() == [9, 0]
    assert_close(c[1:], np.linalg.inv(given[1:]))


@both_targets
def test_small_inverses_leave_their_input(arch):
    given, info = random(3, 6, 6), ints(3)
    given[2, 3] = 2 * given[2, 0]
    a, inverses = padded(given), padded(given)
    run(arch, blas.smatinv_batched, 6, a, 6 + PADDING, inverses, 6 + PADDING, info, 3)
    assert info.tolist() == [0, 0, 6]
    assert_close(a, given, 0)
    assert_close(inverses[:2], np.linalg.inv(given[:2].astype(float)))


@both_targets
@pytest.mark.parametrize(("m", "n", "scale"), [(1, 1, 1), (4, 70, 1), (35, 34, 1), (300, 3, 1e30), (5, 5, 1e-30)])
def test_qr_makes_lapacks_reflectors(arch, m, n, scale):
    given = random(2, m, n) * np.float32(scale)
    a, taus, info = padded(given), np.zeros((2, min(m, n)), "f4"), ints(1)
    run(arch, blas.sgeqrf_batched, m, n, a, m + PADDING, taus, info, 2)
    factors, want = zip(*(linalg.qr(matrix.astype(float), mode="raw")[0] for matrix in given))
    units = np.where(np.tri(m, n, -1), 1, scale)
    assert_close([got / unit for got, unit in zip(a, padded([units] * 2))], factors / units)
    np.testing.assert_allclose(taus, want, rtol=1e-5)
    assert info[0] == 0


@both_targets
@pytest.mark.parametrize("trans", [Op.N, Op.T])
@pytest.mark.parametrize(("m", "n", "nrhs"), [(9, 4, 34), (6, 6, 1), (4, 7, 2)])
def test_least_squares(arch, trans, m, n, nrhs):
    given, sides, info = random(2, m, n), random(2, max(m, n), nrhs), ints(2)
    given[1, 2] = given[1, :, 2] = 0
    c = padded(sides)
    run(arch, blas.sgels_batched, trans, m, n, nrhs, padded(given), m + PADDING, c, max(m, n) + PADDING, info, 2)
    matrix = (given[0] if trans == Op.N else given[0].T).astype(float)
    want = linalg.lstsq(matrix, sides[0, : len(matrix)])[0]
    np.testing.assert_allclose(c[0][: len(want)], want, atol=2e-4 * abs(want).max())
    assert info.tolist() == [0, 3]
    assert_close(c[1:], sides[1:], 0)


PARAMETERS = {
    blas.sgetrf_batched: "n a lda pivots info count",
    blas.sgetrs_batched: "trans n nrhs a lda pivots b ldb info count",
    blas.sgetri_batched: "n a lda pivots b ldb info count",
    blas.smatinv_batched: "n a lda b ldb info count",
    blas.sgeqrf_batched: "m n a lda b info count",
    blas.sgels_batched: "trans m n nrhs a lda b ldb info count",
}
FAULTS = [
    *[(name, -1) for name in ("m", "n", "nrhs", "count")],
    *[(name, None) for name in ("a", "b")],
    *[(name, 3) for name in ("lda", "ldb")],
    ("trans", 7),
    ("a", [random(16)]),
    ("b", [random(16), random(3)]),
    ("pivots", ints(7)),
    ("info", random(2)),
]


@pytest.mark.parametrize("routine", PARAMETERS)
def test_a_bad_argument_changes_nothing_but_the_info_that_names_it(routine):
    names = PARAMETERS[routine].split()
    places = {blas.sgetrs_batched: ["handle", *names], blas.sgeqrf_batched: [name for name in names if name != "info"]}
    for name, value in (fault for fault in FAULTS if fault[0] in names):
        arrays = {"a": random(2, 16), "b": random(2, 16), "pivots": ints(8), "info": ints(2)}
        given = (
            dict.fromkeys(("m", "n", "nrhs", "lda", "ldb"), 4) | {"trans": Op.N, "count": 2} | arrays | {name: value}
        )
        status = routine(blas.Handle(), *map(given.get, names))
        assert status == (Status.INVALID_ENUM if name == "trans" else Status.INVALID_VALUE), name
        assert (arrays["a"] == random(2, 16)).all() and (arrays["b"] == random(2, 16)).all()
        named = -1 - places[routine].index(name) if routine in places and name != "info" else -99
        assert [*arrays["info"], *set(arrays["pivots"])] == [named, -99, -99], name


def test_the_vendors_limits():
    handle, a = blas.Handle(), [random(33, 257)]
    assert blas.smatinv_batched(handle, 33, a, 33, a, 33, ints(1), 1) == Status.INVALID_VALUE
    assert blas.sgetrs_batched(handle, Op.N, 1, 257, a, 1, None, a, 1, None, 1) == Status.INVALID_VALUE
    assert blas.sgels_batched(handle, Op.C, 1, 1, 1, a, 1, a, 1, ints(1), 1) == Status.INVALID_ENUM
    assert blas.sgetrf_batched(handle, 0, None, 1, None, None, 4) == Status.SUCCESS


@both_targets
@pytest.mark.parametrize("stack", [(), (2,)])
def test_the_numpy_face(arch, stack):
    a, b, wide = random(*stack, 5, 5), random(*stack, 5, 260), random(*stack, 5, 8)
    np.testing.assert_allclose(blas.inv(a, arch=arch), np.linalg.inv(a), atol=1e-4)
    np.testing.assert_allclose(blas.solve(a, b, arch=arch), np.linalg.solve(a, b), atol=1e-4)
    np.testing.assert_allclose(blas.lstsq(wide, a, arch=arch), np.linalg.pinv(wide) @ a, atol=1e-4)


@pytest.mark.parametrize("function", [blas.solve, blas.lstsq])
def test_a_vector_on_the_right_gives_a_vector(function):
    np.testing.assert_allclose(function([[2, 0], [1, 1]], [4, 5]), [2, 3], rtol=1e-6)


@pytest.mark.parametrize(
    ("function", "operands", "message"),
    [
        (blas.inv, [np.ones((2, 2))], "full rank"),
        (blas.inv, [np.ones((2, 3))], "square"),
        (blas.inv, [np.ones(2)], "2 dimensions"),
        (blas.solve, [np.eye(2), np.ones((3, 1))], "only in their columns"),
        (blas.lstsq, [np.zeros((3, 2)), np.ones((3, 1))], "full rank"),
    ],
)
def test_the_numpy_face_raises(function, operands, message):
    with pytest.raises(ValueError, match=message):
        function(*operands)


@pytest.mark.parametrize(
    ("target", "columns", "cells"),
    [
        ("sgetrf_batched", "n,lda,matrix_type", "5,6,SINGULAR_DEPENDENT_ROW"),
        ("getrs_batched", "trans,n,nrhs,lda,ldb,matrix_type", "T,5,2,6,7,LOWER_TRIANGULAR"),
        ("sgetri_batched", "n,lda,ldc,matrix_type,pivot_mode", "5,6,7,MIXED,NO_PIVOT"),
        ("matinv_batched", "n,lda,lda_inv,matrix_type,mere_threshold", "5,6,7,UPPER_TRIANGULAR,0.001"),
        ("sgeqrf_batched", "m,n,lda", "5,3,6"),
        ("sgels_batched", "trans,m,n,nrhs,description", "N,5,3,2,known_solution"),
    ],
)
def test_a_row_is_judged(tmp_path, target, columns, cells):
    path = tmp_path / f"{target}_test.csv"
    rows = [f"{name},{status},{count},{cells}" for name, status, count in (("a", "SUCCESS", 2), ("b", "SUCCESS", -1))]
    path.write_text("\n".join([f"case_name,expect_result,batch_size,{columns}", *rows]))
    verdicts = [run_row(Bench(row, blas.Handle(), 1000)) for row in read_rows(path)]
    assert [(verdict.status, verdict.stage) for verdict in verdicts] == [("OK", "compare"), ("FAIL", "status")]
