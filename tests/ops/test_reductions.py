import numpy as np
import pytest
from kit import DTYPES, both_targets, compile, error_of, op_kernel, run_op, tile

COLUMN = {"blayout": "col_major"}
FOLDS = {"sum": np.sum, "prod": np.prod, "max": np.max, "min": np.min, "argmax": np.argmax, "argmin": np.argmin}


@both_targets
@pytest.mark.parametrize("element", ["f16", "f32", "i16"])
@pytest.mark.parametrize("name", FOLDS)
def test_reductions_fold_the_valid_region(name, element, arch):
    if "arg" in name and element == "i16" and arch == "a3":
        element = "f16"  # A3 searches rows of signed integers, and columns of unsigned ones
    a = np.random.default_rng(1).choice([-2, -1, 1, 2], (5, 13)).astype(DTYPES[element])
    result = "ui32" if "arg" in name else element
    out = run_op(
        f"pto.trow{name} ins(%a) outs(%r)\npto.tcol{name} ins(%a) outs(%c)",
        arch,
        a=(tile(16, 32, element, valid="5x13"), a),
        r=tile(16, 1, result, valid="5x1", **COLUMN),
        c=tile(1, 32, result, valid="1x13"),
    )
    np.testing.assert_array_equal(out["r"][:, 0], FOLDS[name](a.astype(int), axis=1))
    np.testing.assert_array_equal(out["c"][0], FOLDS[name](a.astype(int), axis=0))


@both_targets
@pytest.mark.parametrize("binary, total", [("false", 2048), ("true", 2050)])
def test_a_binary_column_sum_rounds_pair_by_pair(binary, total, arch):
    a = np.array([[2048], [0], [1], [1]])
    body = f"pto.tcolsum ins(%a) outs(%d) {{isBinary = {binary}}}"
    assert (run_op(body, arch, a=(tile(4, 16, "f16"), a), d=tile(1, 16, "f16"))["d"] == total).all()


def test_a3_needs_scratch_and_a5_does_not():
    text = op_kernel("pto.trowsum ins(%a) outs(%d)", a=tile(8, 64), d=tile(8, 1, **COLUMN))
    for arch, distinct in ("a3", 3), ("a5", 2):
        operands = compile(text, arch).cpp.split("TROWSUM(")[1].split(")")[0].split(", ")
        assert (len(operands), len(set(operands))) == (3, distinct)


ROW, INDEX = tile(8, 1, **COLUMN), tile(8, 1, "i32", **COLUMN)
BINARY = "pto.tcolsum ins(%a, %t) outs(%d) {isBinary = true}"
# op, target, tiles that pass, the one that then breaks a rule, the complaint
RULES = [
    ("trowsum", "a3", {"a": tile(8, 16), "d": ROW}, {"a": tile(8, 16, **COLUMN)}, "layout ND"),
    ("trowsum", "a5", {"a": tile(8, 16), "d": ROW}, {"d": tile(8, 8, **COLUMN)}, "one column wide"),
    ("trowsum", "a5", {"a": tile(8, 16), "d": tile(8, 8, valid="8x1")}, {"d": tile(8, 8)}, "one valid column"),
    ("trowmax", "a3", {"a": tile(8, 16), "d": ROW}, {"a": tile(16, 16)}, "16 valid rows"),
    ("trowmax", "a3", {"a": tile(8, 16), "d": ROW}, {"d": INDEX}, "same element type"),
    ("trowmin", "a3", {"a": tile(8, 16, valid="0x0"), "d": tile(8, 8, valid="0x0")}, {"d": ROW}, "not empty"),
    ("trowprod", "a3", {"a": tile(8, 16), "t": tile(1, 8), "d": ROW}, {"t": tile(1, 16, "f16")}, "src and tmp"),
    ("trowargmax", "a5", {"a": tile(8, 16), "d": INDEX}, {"d": ROW}, "not f32"),
    (
        "trowsum",
        "a5",
        {"a": tile(8, 8, "i32"), "d": INDEX},
        dict.fromkeys("ad", tile(8, 8, "ui32", valid="8x1")),
        "ui32",
    ),
    ("tcolargmin", "a5", {"a": tile(8, 8), "d": tile(1, 8, "i32")}, {"d": tile(2, 8, "i32")}, "one valid row"),
    ("tcolmin", "a3", dict.fromkeys("ad", tile(1, 8, "i32")), dict.fromkeys("ad", tile(1, 8, "ui32")), "not ui32"),
    ("tcolmax", "a3", {"a": tile(8, 16), "d": tile(1, 16)}, {"d": tile(1, 8)}, "16 valid columns"),
    ("tcolmin", "a5", {"a": tile(8, 16), "d": tile(1, 16)}, {"a": tile(8, 16, valid="0x16")}, "not empty"),
    ("tcolprod", "a5", dict.fromkeys("ad", tile(1, 32, "bf16")), dict.fromkeys("ad", tile(1, 32, "i8")), "not i8"),
    (BINARY, "a3", {"a": tile(7, 16), "t": tile(3, 16), "d": tile(1, 16)}, {"t": tile(3, 16, "f16")}, "src and tmp"),
]


@pytest.mark.parametrize("name, arch, tiles, change, complaint", RULES)
def test_rules(name, arch, tiles, change, complaint):
    body = name if " " in name else f"pto.{name} ins(%a{', %t' * ('t' in tiles)}) outs(%d)"
    assert f"{body.split()[0][4:].upper()}(" in compile(op_kernel(body, **tiles), arch).cpp
    assert complaint in error_of(op_kernel(body, **tiles | change), arch)
