import re

import numpy as np
import pytest
from kit import DTYPES, assert_inside_contract, assert_outside_contract, error_of, op_kernel, run_op, tile

import ptokit
from ptokit.passes.options import Options

MERGE = "pto.tinterleave ins(%a, %b) outs(%x, %y)"
PART = "pto.tdeinterleave ins(%a, %b) outs(%x, %y)"
PART_ONE = "pto.tdeinterleave ins(%a) outs(%x, %y)"
ROWS = tile(2, 32)


def pair(element, cols):
    return np.arange(4 * cols).reshape(2, 2, cols).astype(DTYPES[element])


@pytest.mark.parametrize("element", ["ui8", "i16", "bf16", "f32"])
@pytest.mark.parametrize("cols", [2, 22, 32])
def test_interleaving_and_its_inverse(element, cols):
    (a, b), source, result = pair(element, cols), *(tile(2, n, element, valid=f"2x{cols}") for n in (32, 64))
    body = f"{MERGE}\npto.tdeinterleave ins(%x, %y) outs(%even, %odd)"
    got = run_op(body, "a5", a=(source, a), b=(source, b), x=result, y=result, even=source, odd=source)
    merged = np.hstack([got["x"], got["y"]])
    assert (merged[:, 0::2] == a).all() and (merged[:, 1::2] == b).all()
    assert (got["even"] == a).all() and (got["odd"] == b).all()


@pytest.mark.parametrize("cols", [16, 15])
def test_one_source_is_parted_into_halves(cols):
    a, half = pair("f32", cols)[0], tile(2, 8, valid=f"2x{cols // 2}")
    got = run_op(PART_ONE, "a5", a=(tile(2, 16, valid=f"2x{cols}"), a), x=half, y=half)
    assert (got["x"] == a[:, 0 : cols - 1 : 2]).all() and (got["y"] == a[:, 1::2]).all()


def test_a_result_may_replace_a_source_that_is_read_first():
    a, b = pair("f32", 32)
    got = run_op("pto.tdeinterleave ins(%a, %b) outs(%a, %y)", "a5", a=(ROWS, a), b=(ROWS, b), y=ROWS)
    assert (got["a"] == np.hstack([a, b])[:, 0::2]).all() and (got["y"] == np.hstack([a, b])[:, 1::2]).all()
    assert_inside_contract("pto.tinterleave ins(%a, %b) outs(%x, %b)", "a5", a=ROWS, b=ROWS, x=ROWS)


@pytest.mark.parametrize(
    ("body", "call"),
    [(MERGE, "TINTERLEAVE(y, x, b, a)"), (PART, "TDEINTERLEAVE(y, x, b, a)"), (PART_ONE, "TDEINTERLEAVE(y, x, a)")],
)
def test_the_library_takes_each_pair_backwards(body, call):
    result = tile(2, 16) if body is PART_ONE else ROWS
    text = op_kernel(body, a=ROWS, b=ROWS, x=result, y=result)
    assert call in re.sub(r"_\d+\b", "", ptokit.Program(text, "kernel.pto", Options("a5", readable_names=True)).cpp)


@pytest.mark.parametrize(
    ("arch", "tiles", "said"),
    [
        ("a3", {}, "exists only on A5"),
        ("a5", dict.fromkeys("abxy", tile(2, 32, "i64")), "to hold one of"),
        ("a5", dict.fromkeys("xy", tile(2, 32, "i32")), "the same element type"),
        ("a5", dict.fromkeys("abxy", tile(8, 8, blayout="col_major")), "the layout ND"),
        ("a5", {"b": tile(2, 64, valid="2x32")}, "src0 and src1 to have the same type"),
        ("a5", {"y": tile(2, 64, valid="2x32")}, "dst0 and dst1 to have the same type"),
    ],
)
def test_rules(arch, tiles, said):
    assert said in error_of(op_kernel(MERGE, **dict.fromkeys("abxy", ROWS) | tiles), arch)


@pytest.mark.parametrize(
    ("body", "tiles", "said"),
    [
        (MERGE, dict.fromkeys("abxy", tile(2, 32, valid="2x31")), "has 31 valid columns"),
        (PART, dict.fromkeys("abxy", tile(2, 32, valid="2x1")), "has 1 valid columns"),
        (MERGE, dict.fromkeys("xy", tile(2, 32, valid="2x16")), "2x32 in src0, and 2x16 in dst0"),
        (MERGE, dict.fromkeys("xy", tile(2, 32, valid="0x32")), "2x32 in src0, and 0x32 in dst0"),
        (PART_ONE, {}, "2x32 in dst0, and 2x32 in src0"),
        ("pto.tinterleave ins(%a, %b) outs(%a, %y)", {}, "dst0 on the bytes of src0"),
        ("pto.tdeinterleave ins(%a, %b) outs(%x, %b)", {}, "dst1 on the bytes of src1"),
        ("pto.tinterleave ins(%a, %b) outs(%x, %x)", {}, "dst0 on the bytes of dst1"),
    ],
)
def test_limits(body, tiles, said):
    assert_outside_contract(body, said, "a5", **dict.fromkeys("abxy", ROWS) | tiles)


@pytest.mark.parametrize("body", [MERGE, PART])
@pytest.mark.parametrize("valid", ["2x32", "1x2", "2x0", "0x32"])
def test_the_planner_keeps_all_four_apart(body, valid):
    assert_inside_contract(body, "a5", **dict.fromkeys("abxy", tile(2, 32, valid=valid)))
