import numpy as np
import pytest
from kit import both_targets, compile, error_of, kernel, tile

from ptokit.board.meanings._fixpipe import drain
from ptokit.ir.types import SCALARS

NZ = {"blayout": "col_major", "slayout": "row_major"}
VEC, ACC, FP = tile(16, 32), tile(16, 32, "f32", "acc", **NZ, fractal=1024), tile(1, 32, "ui64", "scaling")
LOAD, STORE = "pto.tload ins(%v) outs(%a)", "pto.tstore ins(%a) outs(%v)"
STORE_FP = f"pto.tstore ins(%a : {ACC} fp %fp : {FP}) outs(%v)"
STORE_SCALED = f"pto.tstore ins(%a : {ACC}, %c1_i64 : i64) outs(%v)"
FINAL = " {stPhase = #pto<st_phase final>}"
HALF = int(np.float32(0.5).view(np.uint32))


def transfer(body, type_, element):
    head = f"%v = view %p[%c0, %c0] 16x32 of 16x32\n%a = pto.alloc_tile : {type_}\n%fp = pto.alloc_tile : {FP}\n"
    return kernel(head + body, f"%p: !pto.ptr<{element}>")


@pytest.mark.parametrize(
    ("body", "type_", "element", "cpp"),
    [
        (LOAD, VEC, "i32", "TLOAD(v"),
        (LOAD + " {cache_policy = #pto.load_cache_policy<l2_bypass>}", VEC, "f32", "TLOAD(v"),
        (LOAD + " {cache_policy = #pto<cache_policy bypass>}", VEC, "f32", "TLOAD(v"),
        (LOAD + ' {cache_policy = "bypass"}', VEC, "f32", "TLOAD(v"),
        (LOAD + " {cache_policy = 1 : i32}", VEC, "f32", "TLOAD(v"),
        (LOAD + " pad_mode = <PadNull> init_out_buffer = false", VEC, "f32", "TLOAD(v"),
        (LOAD.replace("tload", "tprefetch"), VEC, "f32", "TPREFETCH(v"),
        (STORE + FINAL, ACC, "f16", "TSTORE<STPhase::Final>(v"),
        (STORE + " {atomicType = #pto<atomic_type atomic_add>}", VEC, "f32", "AtomicType::AtomicAdd>(v"),
        (STORE_SCALED, ACC, "i8", "AtomicType::AtomicNone, ReluPreMode::NoRelu>(v"),
        (STORE_FP, ACC, "i8", "TSTORE_FP(v"),
    ],
)
@both_targets
def test_accepted(arch, body, type_, element, cpp):
    assert cpp in compile(transfer(body, type_, element), arch).cpp


@pytest.mark.parametrize(
    ("arch", "body", "type_", "element", "message"),
    [
        ("a3", LOAD, ACC, "f32", "in vec or mat"),
        ("a5", LOAD, ACC, "f32", "in vec or mat or left"),
        ("a3", LOAD + " pad_mode = <PadValue> pad_value = %c0_f32 : f32", VEC, "f32", "TLOAD does not take"),
        ("a5", LOAD + " init_out_buffer = true", VEC, "f32", "TLOAD does not take"),
        ("a3", STORE + " {atomicType = #pto<atomic_type atomic_add>}", tile(16, 32, "ui32"), "ui32", "not ui32"),
        ("a5", STORE, ACC, "i32", "cannot turn f32 into i32 without"),
        ("a3", STORE_FP, ACC, "f16", "cannot turn f32 into f16 with"),
        ("a3", LOAD, VEC, "f16", "the same element size"),
        ("a3", LOAD, tile(16, 32, "i8"), "f8E5M2", "cannot take f8E5M2"),
        ("a5", LOAD, tile(16, 32, "i64", pad=2), "i64", "to pad with zero"),
        ("a5", LOAD, tile(16, 32, slayout="col_major"), "f32", "ND, DN or NZ"),
        ("a5", STORE, tile(16, 32, "f32", "mat"), "f32", "in vec or acc"),
        ("a3", STORE, tile(8, 32), "f32", "256 valid elements into a view of 512"),
        ("a3", STORE + " {reluPreMode = #pto<relu_pre_mode normal_relu>}", VEC, "f32", "only to an acc src"),
        ("a3", STORE, ACC, "i8", "cannot turn f32 into i8 without"),
        ("a3", STORE_SCALED, ACC, "f16", "cannot turn f32 into f16 with"),
        ("a5", STORE_FP + FINAL, ACC, "i8", "no stPhase with fp"),
    ],
)
def test_rejected(arch, body, type_, element, message):
    assert message in error_of(transfer(body, type_, element), arch)


@both_targets
def test_a_padded_load_fills_each_row_up_to_a_block(arch):
    body = f"""%in = view %p[%c0, %c0] 2x5 of 2x5
        %out = view %q[%c0, %c0] 2x16 of 2x16
        %a = pto.alloc_tile addr = %c0_i64 : {tile(2, 16, valid="2x5", pad=3)}
        %all = pto.alloc_tile addr = %c0_i64 : {tile(2, 16)}
        pto.tload ins(%in) outs(%a)
        pto.tstore ins(%all) outs(%out)"""
    got = np.zeros((2, 16), np.float32)
    compile(kernel(body, "%p: !pto.ptr<f32>, %q: !pto.ptr<f32>"), arch, "level3").run(np.ones((2, 5), np.float32), got)
    np.testing.assert_array_equal(got, [[1] * 5 + [-np.inf] * 3 + [np.nan] * 8] * 2)


def test_a_matrix_of_mx_scales_is_loaded_through_its_boxes():
    body = f"""%v = view %p[%c16, %c2] 16x4 of 32x8
        %a = pto.alloc_tile : {tile(16, 4, "!pto.f8E8M0", "mat", slayout="row_major", fractal=32)}
        {LOAD}"""
    cpp = compile(kernel(body, "%p: !pto.ptr<!pto.f8E8M0>"), "a5").cpp
    assert "pto::Shape<1, 1, 2, 16, 2>, pto::Stride<128, 128, 32, 2, 1>, pto::Layout::MX_A_ZZ>" in cpp


@pytest.mark.parametrize(
    ("element", "options", "want"),
    [
        ("f16", {"relu": True}, [0, 0, 5, 1000]),
        ("i8", {"scalar": HALF | 1 << 46}, [-128, -2, 2, 127]),
        ("i8", {"scalar": HALF | 1 << 46 | 0x1FE << 37}, [-128, -4, 0, 127]),
        ("ui8", {"scalar": HALF | 10 << 37}, [0, 8, 12, 255]),
        ("i16", {"scalar": 1 << 32}, [-250, -1, 1, 250]),
        ("f16", {"scalar": HALF + (8 << 23)}, [-65504, -384, 640, 65504]),
        ("f16", {"fp": np.full((1, 4), HALF + 1, np.uint64)}, [-500, -1.5, 2.5, 500]),
        (
            "f16",
            {"fp": np.array([[1, 2, 3, 0.5]], np.float32).view(np.uint32).astype(np.uint64), "relu": True},
            [0, 0, 15, 500],
        ),
    ],
)
def test_the_fix_pipe_converts(element, options, want):
    assert drain(np.array([[-1000, -3, 5, 1000]], np.int32), SCALARS[element], **options).tolist() == [want]
