import numpy as np
import pytest
from kit import DTYPES, both_targets, compile, error_of, kernel, op_kernel, run_op, tile

SQUARE, WIDE, PADDED = tile(16, 16), tile(16, 32), tile(16, 16, pad=1)
MAT = tile(16, 16, "f16", "mat", blayout="col_major", slayout="row_major", pad=1)
TRANSPOSE, PAD = "pto.ttrans ins(%a) outs(%b)", "pto.tfillpad ins(%a) outs(%b)"
CONCAT = "pto.tconcat ins(%a, %a) outs(%b)"
VALUES = np.arange(16 * 32).reshape(16, 32) % 101


@pytest.mark.parametrize(
    ("body", "a", "b", "cpp"),
    [
        (TRANSPOSE, SQUARE, SQUARE, "TTRANS(v"),
        (CONCAT, SQUARE, WIDE, "TCONCAT(v"),
        (PAD, SQUARE, tile(16, 32, pad=2), "TFILLPAD<pto::TFillPadMode::Expand>(v"),
        (PAD.replace("pad", "pad_expand"), SQUARE, tile(16, 32, pad=2), "TFILLPAD<pto::TFillPadMode::Expand>(v"),
        ("pto.tfillpad ins(%a) outs(%a) {padValue = #pto.pad_value<zero>}", MAT, MAT, ", pto::PadValue::Zero>(v"),
    ],
)
@both_targets
def test_accepted(arch, body, a, b, cpp):
    assert cpp in compile(op_kernel(body, a=a, b=b), arch).cpp


@pytest.mark.parametrize(
    ("arch", "body", "a", "b", "message"),
    [
        ("a3", TRANSPOSE, tile(16, 16, blayout="col_major"), SQUARE, "layout ND"),
        ("a5", TRANSPOSE, SQUARE, tile(16, 16, "f16"), "the same element type"),
        ("a3", "pto.ttrans ins(%a, %b) outs(%a)", SQUARE, tile(1, 8), "needs 1024 bytes of tmp"),
        ("a3", CONCAT, SQUARE, SQUARE, "needs 16x32 elements of dst"),
        ("a3", CONCAT, tile(8, 16), WIDE, "16 valid rows"),
        ("a5", CONCAT, tile(16, 16, blayout="col_major"), WIDE, "layout ND"),
        ("a5", "pto.tconcatidx ins(%a, %a, %a, %a) outs(%b)", SQUARE, WIDE, "src0Idx to hold one of"),
        ("a3", PAD, SQUARE, SQUARE, "to have a pad value"),
        ("a3", PAD, WIDE, PADDED, "at least the rows and columns"),
        ("a3", PAD, tile(16, 16, "f16"), PADDED, "the same element size"),
        ("a3", PAD + ' {mode = "expand"}', SQUARE, PADDED, "takes no 'mode'"),
        ("a3", PAD + " {padValue = #pto.pad_value<zero>}", SQUARE, PADDED, "only for mat"),
        ("a3", PAD + " {padValue = #pto.pad_value<max>}", MAT, MAT, "the pad value in the type"),
        ("a3", PAD, MAT.replace("pad=1", "pad=0"), MAT, "the same type"),
    ],
)
def test_rejected(arch, body, a, b, message):
    assert message in error_of(op_kernel(body, a=a, b=b), arch)


def placed(body, address):
    return kernel(
        f"%a = pto.alloc_tile addr = %c0_i64 : {SQUARE}\n%b = pto.alloc_tile addr = %c{address}_i64 : {PADDED}\n{body}"
    )


@pytest.mark.parametrize(("address", "cpp"), [(0, "TFILLPAD<pto::TFillPadMode::InPlace>("), (1024, "TFILLPAD(")])
def test_addresses_decide_whether_padding_is_in_place(address, cpp):
    assert cpp in compile(placed(PAD, address), level="level3").cpp


def test_only_a3_needs_a_tmp_to_transpose():
    assert "requires explicit tmp" in error_of(placed(TRANSPOSE, 1024), "a3", level="level3")
    assert "TTRANS(" in compile(placed(TRANSPOSE, 1024), "a5", "level3").cpp


@both_targets
def test_transpose(arch):
    got = run_op(TRANSPOSE, arch, a=(tile(16, 32, valid="9x20"), VALUES[:9, :20]), b=tile(32, 16, valid="20x9"))
    assert (got["b"] == VALUES[:9, :20].T).all()


@both_targets
@pytest.mark.parametrize("cols", [16, 5])
def test_concat(arch, cols):
    left = VALUES[:, :cols]
    got = run_op(CONCAT, arch, a=(tile(16, 16, valid=f"16x{cols}"), left), b=tile(16, 32, valid=f"16x{2 * cols}"))
    assert (got["b"] == np.hstack([left, left])).all()


@both_targets
def test_concat_by_counts(arch):
    counts, left, right = tile(2, 8, "i32", valid="2x1"), VALUES[:2, :8], -VALUES[:2, :8]
    got = run_op(
        "pto.tconcatidx ins(%a, %b, %i, %j) outs(%c)",
        arch,
        a=(tile(2, 8), left),
        b=(tile(2, 8), right),
        i=(counts, [[8], [24]]),
        j=(counts, [[12], [32]]),
        c=(tile(2, 8), 99),
    )
    assert got["c"].tolist() == [[*left[0, :2], *right[0, :3], 99, 99, 99], [*left[1, :6], *right[1, :2]]]


@both_targets
@pytest.mark.parametrize(
    ("element", "pad", "value"),
    [("f32", 1, 0), ("f16", 2, np.inf), ("bf16", 3, -np.inf), ("i8", 2, 127), ("i16", 3, -32768), ("ui32", 3, 0)],
)
def test_padding(arch, element, pad, value):
    got = run_op(PAD, arch, a=(tile(8, 32, element, valid="5x7"), VALUES[:5, :7]), b=tile(16, 32, element, pad=pad))
    want = np.full((16, 32), value, DTYPES[element])
    want[:5, :7] = VALUES[:5, :7]
    assert (got["b"] == want).all()
