"""The limits of reductions and broadcasts, each on both sides, and the bytes that these ops really write."""

import numpy as np
import pytest
from kit import (
    assert_inside_contract,
    assert_outside_contract,
    both_targets,
    compile,
    error_of,
    kernel,
    op_kernel,
    run_op,
    tile,
    with_run_time_sizes,
)


def column(rows, element="f32", cols=1, **options):
    return tile(rows, cols, element, **options, blayout="col_major")


def op(name, tiles, attributes=""):
    return f"pto.{name} ins({', '.join(f'%{role}' for role in tiles if role != 'd')}) outs(%d) {attributes}"


WIDE, BINARY = tile(8, 32), "{isBinary = true}"
# The op, the target, tiles inside the contract, the change that takes them out, and what is then said.
LIMITS = [
    ("trowsum", "a3", {"a": tile(8, 256), "t": tile(8, 128), "d": column(8)}, {"t": tile(16, 64)}, "8x128 elements"),
    ("trowmax", "a3", {"a": tile(8, 256), "t": tile(8, 64), "d": column(8)}, {"t": tile(7, 64)}, "8x64 elements"),
    ("trowmin", "a3", {"a": tile(8, 96), "t": tile(8, 64), "d": column(8)}, {"t": tile(64, 56)}, "does nothing"),
    ("trowsum", "a3", {"a": tile(8, 64), "t": tile(1, 8), "d": column(8)}, {"a": tile(8, 128)}, "8x64 elements"),
    (
        "trowargmax",
        "a3",
        {"a": tile(8, 128), "t": tile(8, 16), "d": column(8, "i32")},
        {"t": tile(16, 8)},
        "8x16 elements",
    ),
    (
        "tcolargmin",
        "a3",
        {"a": tile(8, 16, "f16"), "t": tile(3, 16, "f16"), "d": tile(1, 16, "i32")},
        {"t": tile(2, 16, "f16")},
        "1x48 elements",
    ),
    (
        "tcolargmax",
        "a3",
        {"a": tile(2049, 16, "f16"), "d": tile(1, 16, "i32")},
        {"a": tile(2050, 16, "f16")},
        "through f16",
    ),
    ("tcolsum", "a3", {"a": tile(7, 128), "t": tile(3, 128), "d": tile(1, 128)}, {"t": tile(6, 64)}, "3x128 elements"),
    ("tcolsum", "a5", {"a": tile(7, 128), "t": tile(3, 64), "d": tile(1, 128)}, {"t": tile(2, 64)}, "3x64 elements"),
    ("trowexpand", "a5", {"a": column(8), "d": WIDE}, {"a": column(8, cols=2, valid="8x1")}, "one in every 2"),
    ("tcolexpand", "a3", {"a": tile(1, 32), "d": WIDE}, {"a": tile(1, 32, valid="0x32")}, "leaves dst as it was"),
    ("trowexpandsub", "a3", {"a": WIDE, "b": column(8), "d": WIDE}, {"a": tile(8, 64)}, "spreads src0"),
    ("trowexpandmul", "a5", {"a": WIDE, "b": tile(8, 8), "d": WIDE}, {"b": tile(8, 8, valid="8x1")}, "the next 8"),
    ("trowexpandadd", "a3", {"a": WIDE, "b": tile(8, 8), "d": WIDE}, {"b": tile(8, 16, valid="8x8")}, "the next 8"),
    ("trowexpandadd", "a3", {"a": WIDE, "b": column(8), "t": tile(1, 64), "d": WIDE}, {"t": tile(1, 56)}, "256 bytes"),
    ("trowexpandmax", "a5", {"a": WIDE, "b": column(8), "d": WIDE}, {"b": column(8, cols=2)}, "one in every 2"),
    (
        "trowexpandmin",
        "a3",
        {"a": tile(16, 8), "b": column(16), "d": tile(16, 8)},
        {"b": column(8)},
        "16x1 elements of src1",
    ),
    (
        "trowexpandmul",
        "a3",
        {"a": tile(475, 8), "b": column(480, valid="475x1"), "d": tile(480, 8, valid="475x8")},
        {"d": tile(475, 8)},
        "writes 480 rows",
    ),
    ("tcolexpandsub", "a5", {"a": WIDE, "b": tile(1, 32), "d": WIDE}, {"a": tile(16, 32)}, "spreads src0"),
]


@pytest.mark.parametrize("name, arch, tiles, change, said", LIMITS)
def test_limits(name, arch, tiles, change, said):
    body = op(name, tiles, BINARY if name == "tcolsum" else "")
    assert_inside_contract(body, arch, **tiles)
    assert_outside_contract(body, said, arch, **tiles | change)


@pytest.mark.parametrize(
    "name, tiles, said",
    [
        ("trowsum", {"a": tile(16, 8), "d": column(8)}, "16x1 elements of dst"),
        ("tcolmax", {"a": WIDE, "d": tile(1, 16)}, "1x32 elements of dst"),
        ("tcolexpand", {"a": tile(1, 16), "d": WIDE}, "1x32 elements of src"),
        ("trowexpand", {"a": column(8), "d": tile(16, 8)}, "16x1 elements of src"),
    ],
)
@both_targets
def test_a_tile_too_small_for_the_run_time_shape_of_another(name, tiles, said, arch):
    [finding] = with_run_time_sizes(op(name, tiles), arch, **tiles)
    assert said in finding.message


@pytest.mark.parametrize("rows, cols, fits", [(255, 8, True), (256, 8, False), (2, 2040, True), (2, 2048, False)])
def test_a3_has_8_bits_for_the_rows_and_pitch_of_a_dst_that_is_all_valid(rows, cols, fits):
    tiles = {"a": tile(rows, cols), "b": tile(1, cols), "d": tile(rows, cols)}
    body = op("tcolexpandmul", tiles)
    assert not with_run_time_sizes(body, "a3", **tiles)
    assert_inside_contract(body, "a5", **tiles)
    if fits:
        assert_inside_contract(body, "a3", **tiles)
    else:
        assert "only 8 bits" in error_of(op_kernel(body, **tiles))


def test_a5_reads_short_rows_at_the_pitch_of_a_dst_that_is_all_valid():
    tiles = {"a": tile(8, 64, valid="8x32"), "b": column(8), "d": WIDE}
    body = op("trowexpandmul", tiles)
    assert "at the pitch of dst" in error_of(op_kernel(body, **tiles), "a5")
    assert_inside_contract(body, "a3", **tiles)


def test_a_source_with_a_routine_of_its_own_takes_tmp_as_a_run():
    tiles = {"a": tile(64, 128), "t": tile(128, 8), "d": column(64)}
    assert compile(op_kernel(op("trowsum", tiles), **tiles)).cpp
    assert "1x1024 elements" in error_of(op_kernel(op("trowsum", tiles), **tiles | {"t": tile(127, 8)}))


@both_targets
def test_the_row_to_spread_cannot_lie_in_dst(arch):
    def text(rows):
        return op_kernel("pto.tcolexpandadd ins(%a, %d) outs(%d)", a=tile(rows, 8), d=tile(rows, 8))

    assert compile(text(1), arch).cpp
    assert "over bytes of src1" in error_of(text(2), arch)


@pytest.mark.parametrize("name", ["trowsum", "trowmax", "trowprod", "trowargmin", "tcolargmax", "tcolsum"])
@pytest.mark.parametrize("rows, cols", [(1, 16), (16, 64), (16, 144), (3, 4112)])
@pytest.mark.parametrize("element", ["f16", "f32"])
def test_the_compilers_own_scratch_is_enough(name, rows, cols, element):
    result = "i32" if "arg" in name else element
    tiles = {"a": tile(rows, cols, element)}
    tiles["d"] = tile(rows, 16, result, valid=f"{rows}x1") if "row" in name else tile(1, cols, result)
    assert_inside_contract(op(name, tiles, BINARY if name == "tcolsum" else ""), **tiles)


@both_targets
def test_either_source_of_an_addition_may_be_spread(arch):
    out = run_op("pto.trowexpandadd ins(%a, %b) outs(%d)", arch, a=(column(8), np.c_[:8]), b=(WIDE, 1), d=WIDE)
    assert (out["d"] == np.c_[1:9]).all()


@pytest.mark.parametrize("value, fits", [(0x7F800000, True), (0x80000000, False)])
def test_a3_compares_unsigned_columns_as_floats(value, fits):
    def search(arch):
        values = np.array([[1], [value]])
        return run_op("pto.tcolargmax ins(%a) outs(%d)", arch, a=(tile(2, 8, "ui32"), values), d=tile(1, 8, "i32"))["d"]

    assert (search("a5") == 1).all()
    if fits:
        assert (search("a3") == 1).all()
    else:
        with pytest.raises(AssertionError, match="compares the bits as floats"):
            search("a3")


def after(body, arch, **placed):
    """The values of the tile `kept`, 8x128 and all 7 at first, after `body`. Each tile is (address, type)."""
    lines = [f"%{name} = pto.alloc_tile addr = %c{at}_i64 : {type_}" for name, (at, type_) in placed.items()]
    fills = [f"pto.texpands ins(%c{7 if name == 'kept' else 1}_f32) outs(%{name})" for name in ("a", "kept")]
    text = "\n".join([*lines, *fills, body, "%v = view %x[%c0, %c0] 8x128 of 8x128", "pto.tstore ins(%kept) outs(%v)"])
    values = np.zeros((8, 128), np.float32)
    compile(kernel(text, "%x: !pto.ptr<f32>"), arch, "level3").run(values)
    return values


KEPT = tile(8, 128)


@pytest.mark.parametrize("arch, cols, lost", [("a3", 128, 64), ("a3", 64, 0), ("a5", 128, 0)])
def test_a_reduction_spoils_as_much_of_tmp_as_it_uses(arch, cols, lost):
    placed = {"a": (0, tile(8, cols)), "kept": (8192, KEPT), "d": (16384, column(8))}
    values = after("pto.trowmax ins(%a, %kept) outs(%d)", arch, **placed)
    assert np.isnan(values[:, :lost]).all() and (values[:, lost:] == 7).all()


@pytest.mark.parametrize("arch, lost", [("a3", 64), ("a5", 0)])
def test_a_row_expand_op_without_tmp_spoils_the_start_of_the_hidden_scratch(arch, lost):
    placed = {"a": (0, WIDE), "b": (0, column(8)), "d": (4096, WIDE), "kept": (188416, KEPT)}
    values = after("pto.trowexpandmul ins(%a, %b) outs(%d)", arch, **placed).ravel()
    assert np.isnan(values[:lost]).all() and (values[lost:] == 7).all()


@pytest.mark.parametrize("name", ["tcolmax", "tcolsum", "tcolexpand"])
@pytest.mark.parametrize("arch, end", [("a3", 8), ("a5", 5)])
def test_a3_writes_a_row_to_the_end_of_its_block(name, arch, end):
    short = tile(1, 128, valid="1x5")
    values = after(f"pto.{name} ins(%b) outs(%d)", arch, a=(0, KEPT), b=(0, short), kept=(8192, KEPT), d=(8192, short))
    assert (values[0, :5] == 1).all() and (values[0] != 7).sum() == end


@pytest.mark.parametrize("name, value", [("trowsum", 0), ("trowprod", 1), ("trowmax", -np.inf), ("trowmin", np.inf)])
def test_a5_folds_a_row_with_no_valid_element_to_its_starting_value(name, value):
    body = f"""%e = pto.alloc_tile valid_col = %c0 : {tile(8, 8, valid="8x?")}
        pto.{name} ins(%e) outs(%d)"""
    assert (run_op(body, "a5", d=column(8))["d"] == value).all()


@pytest.mark.parametrize("start, cols, is_safe", [(0, 64, True), (32, 64, False), (0, 128, False)])
@both_targets
def test_short_rows_of_a_broadcast_may_overwrite_rows_that_it_has_read(start, cols, is_safe, arch):
    whole, part, factors = "!pto.tile_buf<vec, 8x256xf32>", f"!pto.tile_buf<vec, 8x{cols}xf32>", tile(8, 8)
    first = 256 - cols if start == 0 else 0
    text = kernel(
        f"""%zero = arith.constant 0 : i64
        %start = arith.constant {start} : i64
        %far = arith.constant 16384 : i64
        %first = arith.constant {first} : index
        %two = arith.constant 2.0 : f32
        %all = pto.alloc_tile addr = %zero : {whole}
        %d = pto.alloc_tile addr = %start : {part}
        %b = pto.alloc_tile addr = %far : {factors}
        %in = view %x[%c0, %c0] 8x256 of 8x256
        %out = view %y[%c0, %c0] 8x{cols} of 8x{cols}
        pto.tload ins(%in) outs(%all)
        pto.texpands ins(%two) outs(%b)
        %a = pto.subview %all[%c0, %first] sizes [8, {cols}] : {whole} -> {part}
        pto.trowexpandmul ins(%a, %b) outs(%d)
        pto.tstore ins(%d) outs(%out)""",
        "%x: !pto.ptr<f32>, %y: !pto.ptr<f32>",
    )
    x, y = np.arange(2048, dtype=np.float32).reshape(8, 256), np.zeros((8, cols), np.float32)
    report = compile(text, arch, level="level3").run(x, y)
    assert report.ok == is_safe
    assert (y == 2 * x[:, first:]).all() if is_safe else "over bytes of src0" in str(report.findings[0])
