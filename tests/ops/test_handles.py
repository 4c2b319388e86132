import re

import numpy as np
import pytest
from kit import both_targets, compile, error_of, kernel, op_kernel, run_op, tile

POINTER, MATRIX, PART = "!pto.ptr<f32>", "!pto.tensor_view<?x?xf32>", "!pto.partition_tensor_view<2x8xf32>"
VEC, DYNAMIC = tile(16, 32), tile(16, 32, valid="?x?")
BOXED = tile(32, 32, "f16", "mat", blayout="col_major", slayout="row_major")


def listed(numbers):
    return f"[{', '.join(f'%c{number}' for number in numbers)}]"


def loading(shape, strides, type_, attributes=""):
    view = f"!pto.tensor_view<{'?x' * len(shape)}f32>"
    body = f"""%t = pto.make_tensor_view %p, shape = {listed(shape)}, strides = {listed(strides)} {attributes} : {view}
        %v = pto.partition_view %t, offsets = {listed([0] * len(shape))}, sizes = {listed(shape)} : {view} \
            -> !pto.partition_tensor_view<{"x".join(map(str, shape))}xf32>
        %a = pto.alloc_tile : {type_}
        pto.tload ins(%v) outs(%a)"""
    return kernel(body, f"%p: {POINTER}")


@pytest.mark.parametrize(
    ("shape", "strides", "type_", "layout"),
    [
        ((16, 32), (64, 1), VEC, "ND"),
        ((16, 32), (1, 16), tile(16, 32, blayout="col_major"), "DN"),
        ((16, 1), (1, 1), tile(16, 1, blayout="col_major"), "DN"),
        ((16, 1), (1, 1), tile(16, 8, valid="16x1"), "ND"),
        ((1, 4, 1, 16, 8), (512, 128, 128, 8, 1), tile(16, 32, blayout="col_major", slayout="row_major"), "NZ"),
        ((16, 8, 32), (256, 32, 1), tile(128, 32), "ND"),
    ],
)
def test_layouts_are_inferred(shape, strides, type_, layout):
    assert set(re.findall(r"pto::Layout::(\w+)", compile(loading(shape, strides, type_)).cpp)) == {layout}


def test_a_layout_may_not_contradict_the_strides():
    by_columns, said = tile(16, 32, blayout="col_major"), "{layout = #pto.layout<dn>}"
    assert "those of nd" in error_of(loading((16, 32), (32, 1), by_columns, said))
    assert "Layout::DN" in compile(loading((16, 32), (1, 64), by_columns, said)).cpp


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (f"%b = pto.alloc_tile : {tile(16, 4)}", "multiple of 32 bytes, not 16"),
        (f"%b = pto.alloc_tile addr = %c32_i64 : {tile(16, 16, 'f32', 'acc')}", "multiple of 512"),
        (f"%b = pto.alloc_tile : {DYNAMIC}", "a valid_row operand"),
        (f"%b = pto.subview %a[%c0, %c0] sizes [8, 32] : {VEC} -> {tile(8, 32, pad=1)}", "the same configuration"),
        (f"%b = pto.subview %m[%c8, %c0] sizes [16, 32] : {BOXED}", "multiples of the box"),
        (f"%b = pto.treshape %a : {VEC} -> {tile(8, 32)}", "not 2048 and 1024"),
        (f"%b = pto.bitcast %a : {VEC} -> {tile(16, 32, 'i32', valid='8x32')}", "the same valid shape"),
        (f"%b = pto.bitcast %a : {VEC} -> {tile(16, 32, 'i64')}", "no larger than src"),
        (f"pto.set_validshape %a, %c1, %c1 : {VEC}", "valid shape is ?x?"),
    ],
)
def test_bad_tiles(body, message):
    assert message in error_of(op_kernel(body, a=VEC, m=BOXED))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (f"pto.set_validshape %a, %c1, %c1 : {DYNAMIC}", "that this function allocates"),
        (f"%b = pto.subview %a[%c0, %c0] sizes [8, 32] : {DYNAMIC}", "has no address"),
        (f"%q = pto.inttoptr %c0_i32 : i32 -> {POINTER}", "a 64-bit address"),
        ("%q = pto.inttoptr %c0_i64 : i64 -> !pto.ptr<index>", "cannot point at index"),
        (
            f"%q = pto.inttoptr %c0_i64 : i64 -> {POINTER}\n%r = pto.addptr %q, %c1 : {POINTER} -> {POINTER}",
            "addptr does",
        ),
        ("%q = pto.castptr %c0_i64 : i64 -> i32", "a pointer on at least one side"),
        (f"%q = pto.castptr %p : {POINTER} -> !pto.ptr<f32, vec>", "a gm pointer into a vec one"),
        (f"%n = pto.get_tensor_view_dim %t, %c2 : {MATRIX} -> index", "dimension 2 of a view that has 2"),
    ],
)
def test_bad_uses_of_arguments(body, message):
    assert message in error_of(kernel(body, f"%p: {POINTER}, %t: {MATRIX}, %a: {DYNAMIC}"))


@both_targets
def test_a_subview_keeps_its_parents_pitch(arch):
    values = np.arange(16 * 32).reshape(16, 32)
    body = f"%s = pto.subview %a[%c4, %c8] sizes [8, 16] : {VEC}\npto.tmov ins(%s : {tile(8, 16)}) outs(%b)"
    assert (run_op(body, arch, a=(VEC, values), b=tile(8, 16))["b"] == values[4:12, 8:24]).all()


def test_pointers_go_through_integers_and_views_tell_their_shape():
    body = f"""%v = view %p[%c0, %c0] 2x8 of 4x16
        %rows = pto.get_tensor_view_dim %v, %c0 : {PART} -> index
        %pitch = pto.get_tensor_view_stride %v, %c0 : {PART} -> index
        %n = pto.ptrtoint %p : {POINTER} -> i64
        %next = arith.addi %n, %c4_i64 : i64
        %q = pto.inttoptr %next : i64 -> {POINTER}
        %r = pto.castptr %n : i64 -> {POINTER}
        pto.store_scalar %c1_f32, %q[%rows] : {POINTER}, f32
        pto.store_scalar %c2_f32, %r[%pitch] : {POINTER}, f32"""
    program, got = compile(kernel(body, f"%p: {POINTER}")), np.zeros(64, np.float32)
    assert program.run(got).ok
    assert {int(i): got[i] for i in got.nonzero()[0]} == {3: 1, 16: 2}
    assert re.search(r"GetShape\(3 \+ v\d+\).*GetStride.*reinterpret_cast<__gm__ float\*>", program.cpp, re.S)


@pytest.mark.parametrize("first", [0, 1])
def test_views_that_meet_in_a_branch_have_one_cpp_type(first):
    body = f"""%x = view %p[%c0, %c0] 2x8 of 4x8
        %y = view %p[%c0, %c8] 2x8 of 2x16
        %out = view %q[%c0, %c0] 2x8 of 2x8
        %v = scf.if %first -> {PART} {{
        scf.yield %x : {PART}
        }} else {{
        scf.yield %y : {PART}
        }}
        %a = pto.alloc_tile : {tile(2, 8)}
        pto.tload ins(%v : {PART}) outs(%a)
        pto.tstore ins(%a) outs(%out)"""
    program = compile(kernel(body, f"%p: {POINTER}, %q: {POINTER}, %first: i1"))
    values, got = np.arange(32, dtype=np.float32), np.zeros((2, 8), np.float32)
    assert len(re.findall(r"Stride<-1, -1, -1, -1, -1>, pto::Layout::ND> v", program.cpp)) == 3
    assert program.run(values, got, first).ok
    assert (got == (values.reshape(4, 8)[:2] if first else values.reshape(2, 16)[:, 8:])).all()


def test_a_tile_gives_a_pointer_into_its_own_memory():
    body = f"%p = pto.tile_buf_addr %a : {VEC} -> !pto.ptr<f32, SPACE>"
    assert re.search(
        r"__ubuf__ float\* v\d+ = v\d+\.data\(\);", compile(op_kernel(body.replace("SPACE", "vec"), a=VEC)).cpp
    )
    assert "the same memory" in error_of(op_kernel(body.replace("SPACE", "gm"), a=VEC))


def test_a_parameter_has_the_layout_of_the_view_passed_for_it():
    part, by_columns = "!pto.partition_tensor_view<16x32xf32>", tile(16, 32, blayout="col_major")
    helper = kernel(f"%a = pto.alloc_tile : {by_columns}\npto.tload ins(%v) outs(%a)", f"%v: {part}", "", "helper")
    caller = loading((16, 32), (1, 16), by_columns).replace("return", f"func.call @helper(%v) : ({part}) -> ()\nreturn")
    assert len(set(re.findall(r"GlobalTensor<.*?::Layout::\w+>", compile(helper + caller).cpp))) == 1


def test_a_boxed_subview_keeps_only_the_side_that_sets_its_strides():
    small = BOXED.replace("32x32", "16x16")
    body = f"%s = pto.subview %m[%c16, %c16] sizes [16, 16] : {BOXED} -> {small}\npto.tmov ins(%s) outs(%l)"
    cpp = compile(op_kernel(body, m=BOXED, l=small.replace("mat", "left"))).cpp
    assert "Tile<TileType::Mat, half, 32, 16, BLayout::ColMajor, 16, 16," in cpp
