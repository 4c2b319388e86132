import numpy as np
import pytest
from kit import both_targets, compile, error_of, op_kernel, run_op, tile

A = np.arange(1, 129, dtype=np.float32).reshape(4, 32)
T, INDICES = tile(4, 32), tile(2, 8, "i32")
PICKS = np.random.default_rng(4).permutation(128)[:16].reshape(2, 8)
GATHER, SCATTER = "pto.tgather ins(%a, %i, %tmp) outs(%d)", "pto.tscatter ins(%a, %i) outs(%d)"
BLOCKS, COMPARE = "pto.tgatherb ins(%a, %i) outs(%d)", "pto.tgather ins(%a, %c60_f32, %tmp) outs(%d, %n)"


def masked(name, pattern, axis, src):
    return f'pto.{name} ins(%a, {{maskPattern = #pto.mask_pattern<{pattern}>}} : {src}, "{axis}") outs(%d)'


@both_targets
def test_gather_by_index(arch):
    out = run_op(GATHER, arch, a=(T, A), i=(INDICES, PICKS), tmp=INDICES, d=tile(2, 8))
    np.testing.assert_array_equal(out["d"], A.ravel()[PICKS])


@both_targets
def test_scatter_by_index_zeroes_the_rest(arch):
    expected = np.zeros(128)
    expected[PICKS] = A[:2, :8]
    out = run_op(SCATTER, arch, a=(tile(2, 8), A[:2, :8]), i=(INDICES, PICKS), d=(T, 7))
    np.testing.assert_array_equal(out["d"].ravel(), expected)


@both_targets
def test_gather_of_blocks(arch):
    blocks = PICKS % 16
    out = run_op(BLOCKS, arch, a=(T, A), i=(INDICES, 32 * blocks), d=tile(2, 64))
    np.testing.assert_array_equal(out["d"], A.reshape(16, 8)[blocks].reshape(2, 64))


@pytest.mark.parametrize(
    "body, src, dst, last", [(GATHER, T, tile(2, 8), 127), (SCATTER, tile(2, 8), T, 127), (BLOCKS, T, tile(2, 64), 480)]
)
def test_an_index_outside_the_tile_is_a_fault(body, src, dst, last):
    def run(index):
        return run_op(body, a=(src, 1), i=(INDICES, index), tmp=INDICES, d=dst)["d"]

    assert run(last)[-1, -1] == 1
    for index in last + 1, -1:
        with pytest.raises(AssertionError, match="is outside a tile"):
            run(index)


@both_targets
@pytest.mark.parametrize("axis", ["row", "col"])
@pytest.mark.parametrize("pattern", "P0101 P1010 P0001 P0010 P0100 P1000 P1111".split())
def test_masks_read_from_their_lowest_bit(pattern, axis, arch):
    chosen = np.array([bit == "1" for bit in pattern[:0:-1]])
    mask = np.broadcast_to(np.tile(chosen, 8) if axis == "row" else chosen[:, None], A.shape)
    dense = A[mask].reshape((4, -1) if axis == "row" else (-1, 32))
    small = tile(*dense.shape)
    roomy = tile(4, dense.shape[1], valid="x".join(map(str, dense.shape)))
    np.testing.assert_array_equal(run_op(masked("tgather", pattern, axis, T), arch, a=(T, A), d=roomy)["d"], dense)
    out = run_op(masked("tscatter", pattern, axis, small), arch, a=(small, dense), d=T)
    np.testing.assert_array_equal(out["d"], A * mask)


@both_targets
def test_the_library_has_no_gather_by_comparison_with_a_scalar(arch):
    assert "pto-isa has no call" in error_of(op_kernel(COMPARE, a=T, tmp=T, d=INDICES, n=INDICES), arch)


INDEXED = {"a": T, "i": INDICES, "tmp": INDICES, "d": tile(2, 8)}
SCATTERED = {"a": tile(2, 8), "i": INDICES, "d": T}
RULES = [
    (GATHER, "a3", INDEXED, {"tmp": tile(2, 8)}, "TGATHER(", "indices and tmp"),
    (GATHER, "a3", INDEXED, {"i": tile(2, 16, "i16")}, "TGATHER(", "not i16"),
    (GATHER, "a5", INDEXED, {"d": tile(8, 8, blayout="col_major")}, "TGATHER(", "layout ND"),
    (
        masked("tgather", "P0101", "col", T),
        "a3",
        {"a": T, "d": tile(4, 32, valid="2x32")},
        {"d": T},
        "GATHER_COL>(",
        "2 times the rows",
    ),
    (masked("tscatter", "P0001", "row", T), "a5", {"a": T, "d": tile(4, 128)}, {"d": T}, "_ROW>(", "4 times the col"),
    (SCATTER, "a3", SCATTERED, {"i": tile(2, 16, "i16", valid="2x8")}, "TSCATTER(", "32-bit indexes"),
    (BLOCKS, "a3", INDEXED | {"d": tile(2, 64)}, {"i": tile(2, 8)}, "TGATHERB(", "not f32"),
]


@pytest.mark.parametrize("body, arch, tiles, change, call, complaint", RULES)
def test_rules(body, arch, tiles, change, call, complaint):
    assert call in compile(op_kernel(body, **tiles), arch).cpp
    assert complaint in error_of(op_kernel(body, **tiles | change), arch)


def test_only_a5_gathers_without_tmp_and_the_library_still_gets_one():
    text = op_kernel("pto.tgather ins(%a, %i) outs(%d)", **INDEXED)
    assert compile(text, "a5").cpp.split("TGATHER(")[1].split(")")[0].count(",") == 3
    assert "takes src, indices, tmp and dst" in error_of(text, "a3")


@pytest.mark.parametrize(
    "body, complaint",
    [
        (GATHER + ' {axis = "row"}', "axis only with a maskPattern"),
        (SCATTER + " {maskPattern = #pto.mask_pattern<P0101>}", "has indexes and maskPattern"),
        (masked("tgather", "P1111", "both", T), "row or col, not both"),
    ],
)
def test_bad_forms(body, complaint):
    assert complaint in error_of(op_kernel(body, **INDEXED))
