import re

import numpy as np
import pytest
from kit import both_targets, compile, error_of, op_kernel, run_op, tile


def cvt(mode="RINT", saturation="OFF", tmp=""):
    modes = f"rmode = #pto<round_mode {mode}>, satmode = #pto<saturation_mode {saturation}>"
    return f"pto.tcvt ins(%s{tmp}) outs(%d) {{{modes}}}"


TIES, GAPS = [-2.5, -0.75, 0.5, 1.5], [2049, -2049, 2051, 2052.5]  # f16 steps by 2 from 2048


@both_targets
@pytest.mark.parametrize(
    ("source", "result", "mode", "saturation", "given", "wanted"),
    [
        ("f32", "i32", "RINT", "OFF", TIES, [-2, -1, 0, 2]),
        ("f32", "i32", "ROUND", "OFF", TIES, [-3, -1, 1, 2]),
        ("f32", "i32", "NONE", "OFF", TIES, [-2, 0, 0, 1]),
        ("f32", "f32", "FLOOR", "OFF", TIES, [-3, -1, 0, 1]),
        ("f32", "f16", "NONE", "OFF", GAPS, [2048, -2048, 2052, 2052]),
        ("f32", "f16", "ROUND", "OFF", GAPS, [2050, -2050, 2052, 2052]),
        ("f32", "f16", "CEIL", "OFF", GAPS, [2050, -2048, 2052, 2054]),
        ("f32", "f16", "ODD", "OFF", GAPS, [2050, -2050, 2050, 2054]),
        ("f32", "f16", "TRUNC", "OFF", [1e9, 2051], [65504, 2050]),
        ("f16", "i16", "RINT", "OFF", [np.inf, -np.inf], [-1, 0]),
        ("f32", "bf16", "ROUND", "OFF", [257, -257], [258, -258]),
        ("f16", "i8", "RINT", "OFF", [300, -200], [44, 56]),
        ("f16", "i8", "RINT", "ON", [300, -np.inf, np.nan], [127, -128, 0]),
        ("i64", "i32", "RINT", "ON", [2**40, -5], [2**31 - 1, -5]),
    ],
)
def test_values(arch, source, result, mode, saturation, given, wanted):
    s, d = (tile(1, 32, element, valid=f"1x{len(given)}") for element in (source, result))
    np.testing.assert_array_equal(run_op(cvt(mode, saturation), arch, s=(s, given), d=d)["d"][0].astype(float), wanted)


def test_f4_packs_the_first_number_low():
    out = run_op(cvt(), "a5", s=(tile(1, 64, "bf16"), [1, -9] * 32), d=tile(1, 32, "!pto.f4E2M1x2"))
    assert set(out["d"].flat) == {0xF2}


@pytest.mark.parametrize(
    ("source", "result", "has", "lacks"), [("i32", "f16", "a3", "a5"), ("f32", "f8E5M2", "a5", "a3")]
)
def test_each_target_has_its_own_pairs(source, result, has, lacks):
    text = op_kernel(cvt("CEIL", "ON"), s=tile(8, 32, source), d=tile(8, 32, result))
    assert "RoundMode::CAST_CEIL, SaturationMode::ON);" in compile(text, has).cpp
    assert f"cannot convert {source} to {result}" in error_of(text, lacks)


def test_wrapping_takes_scratch_on_a3_only():
    tiles = {"s": tile(8, 64, "f16"), "d": tile(8, 64, "i8")}
    assert "int8_t, 1, 256," in compile(op_kernel(cvt(), **tiles)).cpp
    assert "int8_t, 1, 256," not in compile(op_kernel(cvt(), **tiles), "a5").cpp
    assert "needs 256 bytes" in error_of(op_kernel(cvt(tmp=", %t"), t=tile(1, 32), **tiles))
    placed = op_kernel(cvt(), **tiles).replace("alloc_tile", "alloc_tile addr = %at")
    placed = placed.replace("%s =", "%at = arith.constant 0 : i64 %s =")
    assert re.search(r"TCVT\(\w+, \w+, RoundMode", compile(placed, level="level3").cpp)
