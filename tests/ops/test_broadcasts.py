import numpy as np
import pytest
from kit import both_targets, compile, error_of, kernel, kinds, op_kernel, run_op, tile

WIDE, COLUMN, BLOCKS, ROW = tile(8, 32), tile(8, 1, blayout="col_major"), tile(8, 8), tile(1, 32)
FUNCTIONS = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "max": np.maximum,
    "min": np.minimum,
    "expdif": lambda a, b: np.exp(a - b),
}
A = np.random.default_rng(2).uniform(1, 2, (8, 32)).astype(np.float32)
B = A[::-1, ::-1] + np.float32(0.125)


@both_targets
@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("axis, type_, b", [("row", COLUMN, B[:, :1]), ("row", BLOCKS, B[:, :8]), ("col", ROW, B[:1])])
def test_arithmetic_spreads_its_second_source(name, axis, type_, b, arch):
    out = run_op(f"pto.t{axis}expand{name} ins(%a, %b) outs(%d)", arch, a=(WIDE, A), b=(type_, b), d=WIDE)
    spread = np.tile(b, (8 // b.shape[0], 32 // b.shape[1]))
    np.testing.assert_allclose(out["d"], FUNCTIONS[name](A, spread), rtol=1e-6)


@both_targets
def test_the_first_source_may_be_the_narrow_one(arch):
    out = run_op("pto.trowexpandsub ins(%b, %a) outs(%d)", arch, a=(WIDE, A), b=(COLUMN, B[:, :1]), d=WIDE)
    np.testing.assert_array_equal(out["d"], B[:, :1] - A)


@both_targets
def test_plain_expansion_takes_the_first_column_or_row(arch):
    body = "pto.trowexpand ins(%b) outs(%r)\npto.tcolexpand ins(%a) outs(%c)"
    out = run_op(body, arch, a=(WIDE, A), b=(tile(8, 32, valid="8x1"), A[:, :1]), r=WIDE, c=WIDE)
    assert (out["r"] == A[:, :1]).all() and (out["c"] == A[0]).all()


def test_integer_division_rounds_towards_zero():
    t = tile(1, 8, "i32")
    out = run_op("pto.tcolexpanddiv ins(%a, %b) outs(%d)", "a5", a=(t, [7, -7] * 4), b=(t, [2, 2, -2, -2] * 2), d=t)
    assert out["d"][0].tolist() == [3, -3, -3, 3] * 2


@pytest.mark.parametrize(
    "arch, narrow, tmp, expected",
    [("a3", COLUMN, "", ["race"]), ("a3", COLUMN, ", %t", []), ("a3", BLOCKS, "", []), ("a5", COLUMN, "", [])],
)
def test_hidden_scratch_races_with_a_load_into_the_top_of_the_buffer(arch, narrow, tmp, expected):
    body = f"""
        %a = pto.alloc_tile addr = %c0_i64 : {WIDE}
        %b = pto.alloc_tile addr = %c1024_i64 : {narrow}
        %t = pto.alloc_tile addr = %c2048_i64 : {WIDE}
        %top = pto.alloc_tile addr = %c188416_i64 : {WIDE}
        %v = view %x[%c0, %c0] 8x32 of 8x32
        pto.tload ins(%v) outs(%top)
        pto.trowexpandmul ins(%a, %b{tmp}) outs(%a)
    """
    report = compile(kernel(body, "%x: !pto.ptr<f32>"), arch, "level3", sync=False).run(A.copy())
    assert [kind for kind in kinds(report) if kind != "uninitialized"] == expected


def test_high_precision_is_a_template_argument_and_needs_tmp():
    body = "pto.trowexpanddiv ins(%a, %b{}) outs(%a) {{precisionType = #pto<div_precision high_precision>}}"
    tiles = {"a": WIDE, "b": COLUMN, "t": WIDE}
    assert "DIV<pto::DivAlgorithm::HIGH_PRECISION>(" in compile(op_kernel(body.format(", %t"), **tiles), "a5").cpp
    assert "needs tmp" in error_of(op_kernel(body.format(""), **tiles), "a5")


BYTES, WORDS = (dict.fromkeys("abd", tile(8, 32, element)) for element in ("i8", "i32"))
RULES = [
    ("trowexpand", "a3", {"a": COLUMN, "d": WIDE}, {"d": tile(16, 32)}, "8 valid rows"),
    ("trowexpand", "a3", {"a": COLUMN, "d": tile(8, 32, valid="0x0")}, {"d": tile(8, 32, valid="8x0")}, "not empty"),
    ("tcolexpand", "a5", {"a": ROW, "d": WIDE}, {"a": tile(1, 16)}, "16 valid columns"),
    ("trowexpand", "a5", {"a": COLUMN, "d": WIDE}, {"a": WIDE}, "one valid column"),
    ("trowexpandmin", "a5", {"a": COLUMN, "b": WIDE, "d": WIDE}, {"b": tile(8, 16)}, "valid shape of dst"),
    ("trowexpandmul", "a3", {"a": WIDE, "b": COLUMN, "t": tile(1, 64), "d": WIDE}, {"t": ROW}, "256 bytes of tmp"),
    ("trowexpandsub", "a3", {"a": WIDE, "b": COLUMN, "t": WIDE, "d": WIDE}, {"b": BLOCKS}, "takes tmp only"),
    ("tcolexpandadd", "a3", WORDS, BYTES, "not i8"),
    ("tcolexpandexpdif", "a5", dict.fromkeys("abd", WIDE), WORDS, "not i32"),
]


@pytest.mark.parametrize("name, arch, tiles, change, complaint", RULES)
def test_rules(name, arch, tiles, change, complaint):
    body = f"pto.{name} ins({', '.join(f'%{role}' for role in tiles if role != 'd')}) outs(%d)"
    assert f"{name.upper()}(" in compile(op_kernel(body, **tiles), arch).cpp
    assert complaint in error_of(op_kernel(body, **tiles | change), arch)
