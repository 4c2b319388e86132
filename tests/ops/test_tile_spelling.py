"""Spellings that pto-isa's templates insist on, beyond the name of the call."""

import re

import pytest
from kit import compile, error_of, kernel, op_kernel, tile

F4, SCALE = "!pto.f4E2M1x2", "!pto.f8E8M0"
NZ = {"blayout": "col_major", "slayout": "row_major"}


def scales(rows, cols, order):
    return tile(rows, cols, SCALE, "scaling", blayout=order, slayout=order, fractal=32)


@pytest.mark.parametrize(
    ("type_", "spelled"),
    [
        (tile(16, 32, F4, valid="8x16"), "Vec, float4_e2m1x2_t, 16, 64, BLayout::RowMajor, 8, 32,"),
        (tile(32, 16, F4, blayout="col_major"), "Vec, float4_e2m1x2_t, 64, 16, BLayout::ColMajor, 64, 16,"),
        (tile(16, 64, F4, "left", **NZ), "Left, float4_e2m1x2_t, 16, 64, BLayout::ColMajor, 16, 64,"),
        (scales(16, 2, "row_major"), "ScaleLeft, float8_e8m0_t, 16, 2,"),
        (scales(2, 16, "col_major"), "ScaleRight, float8_e8m0_t, 2, 16,"),
        (tile(1, 16, "ui64", "scaling"), "Scaling, uint64_t, 1, 16,"),
    ],
)
def test_tile_types(type_, spelled):
    assert f"Tile<TileType::{spelled}" in compile(kernel("", f"%a: {type_}"), "a5").cpp


def test_run_time_valid_sizes_of_f4_count_numbers():
    type_ = tile(16, 32, F4, valid="?x?")
    body = f"""%a = pto.alloc_tile valid_row = %n valid_col = %n : {type_}
        %rows, %cols = pto.get_validshape %a : {type_}
        pto.set_validshape %a, %rows, %cols : {type_}"""
    cpp = compile(kernel(body, "%n: index"), "a5").cpp
    assert ">(v1, v1 * 2);" in cpp
    assert re.search(r"GetValidRow\(\);\n.*GetValidCol\(\) / 2;\n.*SetValidShape\(v\d+, v\d+ \* 2\);", cpp)


@pytest.mark.parametrize(("valid", "in_type", "given"), [("0x0", "-1, -1", "0, 0"), ("0x32", "-1, 32", "0")])
def test_an_empty_tile_gets_its_valid_size_at_run_time(valid, in_type, given):
    cpp = compile(op_kernel("pto.tabs ins(%a) outs(%a)", a=tile(16, 32, valid=valid))).cpp
    assert re.search(rf"RowMajor, {in_type}, SLayout[^>]*>\({given}\);", cpp)


def test_a_band_of_rows_is_moved_as_a_tile_of_its_own_shape():
    whole, band = tile(16, 32), tile(2, 32)
    body = f"%s = pto.subview %a[%c4, %c0] sizes [2, 32] : {whole} -> {band}\npto.tmov ins(%b) outs(%s)"
    cpp = compile(op_kernel(body, a=whole, b=band)).cpp
    for name in re.search(r"TMOV\((\w+), (\w+)\)", cpp).groups():
        assert re.search(rf"Tile<TileType::Vec, float, 2, 32, .*> {name};", cpp)


@pytest.mark.parametrize(
    "op",
    [
        "pto.tmov ins(%acc : ACC, %scale : i64) outs(%m)",
        "pto.textract ins(%acc, %c0, %c0, %scale) outs(%m)",
        "%v = view %p[%c0, %c0] 32x32 of 32x32\npto.tstore ins(%acc : ACC, %scale : i64) outs(%v)",
    ],
)
def test_a_quantisation_scale_is_passed_as_uint64(op):
    acc = tile(32, 32, "f32", "acc", fractal=1024, **NZ)
    op = op.replace("ACC", acc)
    body = f"%acc = pto.alloc_tile : {acc}\n%m = pto.alloc_tile : {tile(32, 32, 'i8', 'mat', **NZ)}\n{op}"
    assert re.search(
        r">\(v\d+, v\d+, \(uint64_t\) v1(, \(uint16_t\) v\d+)*\);",
        compile(kernel(body, "%scale: i64, %p: !pto.ptr<i8>")).cpp,
    )


@pytest.mark.parametrize(
    "join",
    [
        "%r = arith.select %p, %a, %s : T",
        "%r = scf.if %p -> T {\nscf.yield %a : T\n} else {\nscf.yield %s : T\n}",
        "%r = scf.for %i = %c0 to %n step %c1 iter_args(%k = %a) -> (T) {\nscf.yield %s : T\n}",
    ],
)
def test_tiles_that_meet_in_a_variable_need_one_pitch(join):
    def joining(parent):
        body = f"""%a = pto.alloc_tile : T
            %whole = pto.alloc_tile : {parent}
            %s = pto.subview %whole[%c0, %c0] sizes [8, 32] : {parent} -> T
            {join}
            pto.tabs ins(%r : T) outs(%a)"""
        return kernel(body.replace("T", tile(8, 32)), "%p: i1, %n: index")

    assert set(re.findall(r"Vec, float, (\d+, \d+)", compile(joining(tile(16, 32))).cpp)) == {"16, 32", "8, 32"}
    assert "joins tiles that lie in memory as 8x32 and 8x64" in error_of(joining(tile(8, 64)))


def test_no_variable_hides_a_function():
    caller = kernel("func.call @v1(%n) : (index) -> ()", "%n: index")
    assert "  v1(v2);" in compile(f"func.func private @v1(index)\n{caller}").cpp
