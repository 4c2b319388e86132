"""Loads, stores and prefetches on both sides of each limit, and the tiles and views that they take."""

import numpy as np
import pytest
from kit import both_targets, compile, error_of, kernel, kinds, op_kernel, tile

NZ, ZN, DN = (
    {"blayout": "col_major", "slayout": "row_major"},
    {"slayout": "col_major"},
    {"blayout": "col_major"},
)
F4 = "!pto.f4E2M1x2"
VEC, MAT, ACC = tile(8, 16), tile(16, 16, "f16", "mat", **NZ), tile(32, 32, "f32", "acc", **NZ, fractal=1024)
WIDE, PLAIN_MAT = tile(16, 32, "f16", "mat", **NZ), tile(4, 32, "f16", "mat")


def view(name, pointer, element, shape, strides, layout=None, offsets=None):
    """Sizes, strides and offsets are numbers or the names of values."""
    sizes, steps, starts = (
        ", ".join(n if isinstance(n, str) else f"%c{n}".replace("-", "m") for n in numbers)
        for numbers in (shape, strides, offsets or [0] * len(shape))
    )
    whole, said = (
        f"!pto.tensor_view<{'?x' * len(shape)}{element}>",
        f"{{layout = #pto.layout<{layout}>}}" if layout else "",
    )
    part = f"!pto.partition_tensor_view<{''.join(f'{n}x' if isinstance(n, int) else '?x' for n in shape)}{element}>"
    return f"""
        %{name}_all = pto.make_tensor_view {pointer}, shape = [{sizes}], strides = [{steps}] {said} : {whole}
        %{name} = pto.partition_view %{name}_all, offsets = [{starts}], sizes = [{sizes}] : {whole} -> {part}
    """


def transfer(op, type_, shape, strides, layout=None, parameters=""):
    element = type_.split(", ")[1].split("x", 2)[2].rstrip(">")
    rows = "valid_row = %c32" if "?" in type_ else ""
    ins, outs = ("%a", "%v") if op == "tstore" else ("%v", "%a")
    body = f"{view('v', '%p', element, shape, strides, layout)}%a = pto.alloc_tile {rows} : {type_}\n"
    return kernel(f"{body}pto.{op} ins({ins}) outs({outs})", f"%p: !pto.ptr<{element}>{parameters}")


def valid(type_, rows, cols):
    space, shape, *options = type_[:-1].split(", ")
    return ", ".join([space, shape, f"valid={rows}x{cols}", *options]) + ">"


def strips(count, boxes, stride):
    return (1, count, boxes, 16, 16), (count * stride, stride, 256, 16, 1), "nz"


BOTH = "a3 a5"
# The targets that cannot do it, and what they say; the others can.
CASES = [
    ("", "", "tload", VEC, (8, 16), (64, 1)),
    ("", "", "tstore", VEC, (2, 2, 2, 16), (512, 128, 16, 1)),
    (BOTH, "moves 8 rows", "tstore", valid(VEC, 0, 16), (8, 16), (16, 1)),
    (BOTH, "moves 9 rows", "tload", valid(VEC, 0, 16), (9, 16), (16, 1)),
    (BOTH, "moves 16 rows", "tstore", tile(1, 128), (16, 8), (8, 1)),
    (BOTH, "does not reshape", "tstore", VEC, (1, 128), (128, 1)),
    (BOTH, "moves 16 columns, as many", "tload", tile(8, 8, **DN), (8, 16), (1, 8), "dn"),
    ("", "", "tload", tile(8, 8, **DN), (8, 4), (1, 8), "dn"),
    (BOTH, "reach past the view's 4", "tload", tile(8, 8, **DN), (4, 8), (1, 8), "dn"),
    ("a3", "each column 8 rows earlier", "tload", tile(8, 8, **DN), (16, 8), (1, 16), "dn"),
    ("", "", "tload", tile(8, 1, **DN), (16, 1), (1, 16), "dn"),
    (BOTH, "are 2 apart", "tload", VEC, (8, 16), (64, 2)),
    (BOTH, "are 2 apart", "tstore", tile(8, 8, **DN), (8, 8), (2, 16), "dn"),
    ("", "", "tload", valid(VEC, 8, 1), (8, 1), (64, 2)),
    ("a3", "are 3 apart", "tstore", tile(16, 1, **DN), (16, 1), (3, 1), "nd"),
    ("", "", "tstore", tile(16, 1, **DN), (16, 1), (1, 1), "nd"),
    ("a3", "overlap", "tload", VEC, (8, 16), (0, 1)),
    ("a3", "overlap", "tload", VEC, (8, 16), (15, 1)),
    ("", "", "tload", VEC, (8, 1, 16), (0, 16, 1)),
    (BOTH, "with no sign", "tload", VEC, (8, 16), (-16, 1)),
    (BOTH, "32 bits", "tstore", VEC, (8, 16), (1 << 30, 1)),
    ("a3", "12 bits", "tstore", tile(4096, 8), (4096, 8), (8, 1)),
    ("", "", "tstore", tile(4095, 8), (4095, 8), (8, 1)),
    ("a3", "keeps only 0", "tload", MAT, (16, 16), (65536, 1)),
    ("", "", "tload", MAT, (16, 16), (65535, 1)),
    ("", "", "tload", valid(MAT, 1, 16), (1, 16), (65536, 1)),
    ("a3", "keeps only 1", "tload", tile(16, 16, "f16", "mat", **ZN), (16, 16), (1, 65537), "dn"),
    ("a3", "moves 32 columns", "tload", MAT, (16, 32), (32, 1)),
    ("a3", "0 bytes, not 2097152", "tload", WIDE, *strips(2, 1, 256 + (16 << 16))),
    ("", "", "tload", WIDE, *strips(2, 1, 240 + (16 << 16))),
    (BOTH, "takes them to be", "tload", tile(32, 16, "f16", **NZ), (1, 1, 2, 16, 16), (1, 1, 512, 16, 1), "nz"),
    ("a3", "drops the rest", "tload", valid(PLAIN_MAT, 4, 20), (4, 20), (36, 1)),
    ("a3", "0 bytes, not 16", "tload", PLAIN_MAT, (4, 32), (40, 1)),
    ("", "", "tload", PLAIN_MAT, (4, 32), (48, 1)),
    ("", "", "tload", tile(1, 32, "f16", "mat", valid="1x20"), (1, 20), (20, 1)),
    (BOTH, "stores none", "tstore", valid(ACC, "?", 16), (32, 32), (32, 1)),
    (BOTH, "past the view", "tstore", ACC, (16, 64), (64, 1)),
    (BOTH, "ignores that stride", "tstore", ACC, (2, 16, 32), (1024, 32, 1)),
    ("", "", "tstore", ACC, (2, 16, 32), (1024, 64, 1)),
    (BOTH, "steps by 512", "tstore", ACC, *strips(2, 2, 1024)),
    ("", "", "tstore", ACC, *strips(2, 2, 512)),
    (BOTH, "contiguous and apart", "tprefetch", VEC, (8, 16), (1, 8)),
    (BOTH, "address of vec memory", "tprefetch", PLAIN_MAT, (4, 32), (32, 1)),
    ("a3", "overruns the tile", "tprefetch", VEC, (64, 2), (2, 1)),
    ("", "", "tprefetch", VEC, (64, 64), (64, 1)),
    # The pairs that do not compile.
    (BOTH, "layout dn with a ND tile", "tload", VEC, (8, 16), (1, 8)),
    (BOTH, "layout nd with a DN tile", "tstore", tile(8, 8, **DN), (8, 8), (8, 1)),
    ("a3", "layout dn with a NZ tile", "tload", MAT, (16, 16), (1, 16)),
    (BOTH, "layout dn with a NZ tile", "tstore", ACC, (32, 32), (1, 32)),
    (BOTH, "the constant 1", "tload", MAT, (2, 8, 16), (128, 16, 1)),
    (BOTH, "fractal=512", "tload", tile(16, 16, "f32", "mat", **NZ, fractal=1024), (16, 16), (16, 1)),
    (BOTH, "box to be 32 bytes", "tstore", tile(16, 16, **NZ, fractal=1024), (2, 1, 16, 8), (128, 128, 8, 1), "nz"),
    (BOTH, "64-bit", "tload", tile(16, 16, "i64", "mat", **NZ), (16, 16), (16, 1)),
    (BOTH, "last two sizes are 16x8", "tload", MAT, (1, 2, 1, 16, 8), (512, 256, 256, 16, 1), "nz"),
    ("a3", "tile of 4096 rows", "tload", tile(4096, 8, valid="8x8"), (8, 8), (8, 1)),
    ("a5", "view of 4x16 into 8x16", "tload", VEC, (4, 16), (16, 1)),
]


@both_targets
@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case[2]} {case[3][14:-1]} {case[4]} {case[5]}")
def test_limits(case, arch):
    targets, said, *call = case
    if arch in targets:
        assert said in error_of(transfer(*call), arch)
    else:
        assert compile(transfer(*call), arch).cpp


@pytest.mark.parametrize(
    ("arch", "numbers", "said"),
    [
        ("a3", (4, 12, 12, 1), ""),
        ("a3", (0, 12, 12, 1), ""),
        ("a3", (5, 12, 12, 1), "moves 5 rows"),
        ("a3", (4, 16, 16, 1), "each row 4 columns earlier"),
        ("a5", (4, 16, 16, 1), ""),
        ("a5", (4, 8, 16, 1), "reach past"),
        ("a5", (4, 12, 32, 2), "2 apart"),
        ("a3", (4, 12, 0, 1), "overlap"),
    ],
)
@pytest.mark.parametrize("op", ["tload", "tstore"])
def test_the_board_asks_with_the_numbers_of_the_run(op, arch, numbers, said):
    parameters = ", %rows: index, %cols: index, %down: index, %across: index"
    text = transfer(op, valid(VEC, 4, 12), ("%rows", "%cols"), ("%down", "%across"), None, parameters)
    findings = compile(text, arch).run(np.zeros(256, np.float32), *numbers).findings
    assert [said in f.message for f in findings if f.kind == "library-limit"] == ([True] if said else [])


@pytest.mark.parametrize(("arch", "said"), [("a3", "only ND, DN and NZ"), ("a5", "layout ND or DN or NZ")])
def test_no_store_takes_a_zn_tile(arch, said):
    assert said in error_of(transfer("tstore", tile(32, 16, "i8", **ZN), (32, 16), (16, 1)), arch)


def taller_load(then):
    """Fills a tile with zeros, and loads a view of 8 rows into its first %n."""
    body = f"""%in = view %x[%c0, %c0] 8x16 of 8x16
        %top = view %y[%c0, %c0] 2x16 of 8x16
        %out = view %y[%c0, %c0] 8x16 of 8x16
        %all = pto.alloc_tile addr = %c0_i64 : {VEC}
        %a = pto.alloc_tile addr = %c0_i64 valid_row = %n : {valid(VEC, "?", 16)}
        pto.texpands ins(%c0_f32) outs(%all)
        pto.tload ins(%in) outs(%a)
        {then}"""
    return kernel(body, "%x: !pto.ptr<f32>, %y: !pto.ptr<f32>, %n: index")


@both_targets
def test_a_load_may_overwrite_rows_that_nothing_reads(arch):
    program = compile(taller_load("pto.tstore ins(%a) outs(%top)"), arch, "level3")
    x, y = np.arange(128, dtype=np.float32), np.zeros(128, np.float32)
    assert not program.run(x, y, 2).findings
    assert y.tolist() == [*range(32), *[0] * 96]
    assert kinds(program.run(x[:32], y, 2)) == ["out-of-bounds"]


@both_targets
def test_a_load_is_reported_once_the_rows_that_it_overwrote_are_read(arch):
    program = compile(taller_load("pto.tstore ins(%all) outs(%out)"), arch, "level3")
    x, y = np.ones((2, 128), np.float32)
    [finding] = program.run(x, y, 2).findings
    assert (finding.kind, "a later op reads" in finding.message) == ("library-limit", True)
    assert not program.run(x, y, 8).findings


def test_sync_sees_the_rows_that_a_load_overwrites():
    body = f"""%in = view %x[%c0, %c0] 8x16 of 8x16
        %a = pto.alloc_tile addr = %c0_i64 : {valid(VEC, 2, 16)}
        %below = pto.alloc_tile addr = %c256_i64 : {tile(4, 16)}
        pto.texpands ins(%c0_f32) outs(%below)
        pto.tload ins(%in) outs(%a)"""
    for sync, found in (False, ["race"]), (True, []):
        program, report = run(body, "a3", *np.zeros((2, 128), np.float32), level="level3", sync=sync)
        assert kinds(report) == kinds(program.check()) == found


@both_targets
def test_a_column_major_tile_settles_the_layout_of_a_view_with_a_run_time_stride(arch):
    text = transfer("tload", tile(16, 16, "f16", "mat", **ZN), (16, 16), (1, "%n"), None, ", %n: index")
    assert "Layout::DN" in compile(text, arch).cpp


def run(body, arch, *arrays, element="f32", level="level2", **options):
    text = kernel(body, ", ".join(f"%{name}: !pto.ptr<{element}>" for name in "xy"))
    program = compile(text, arch, level, **options)
    return program, program.run(*arrays)


@both_targets
def test_a_load_with_no_pad_value_fills_the_last_block_with_the_first_element(arch):
    body = f"""%in = view %x[%c0, %c0] 2x5 of 2x5
        %out = view %y[%c0, %c0] 2x16 of 2x16
        %a = pto.alloc_tile addr = %c0_i64 : {tile(2, 16, valid="2x5")}
        %all = pto.alloc_tile addr = %c0_i64 : {tile(2, 16)}
        pto.texpands ins(%c0_f32) outs(%all)
        pto.tload ins(%in) outs(%a)
        pto.tstore ins(%all) outs(%out)"""
    x, y = np.arange(1, 11, dtype=np.float32).reshape(2, 5), np.zeros((2, 16), np.float32)
    assert not run(body, arch, x, y, level="level3")[1].findings
    assert y.tolist() == [[*row, *[row[0]] * 3, *[0] * 8] for row in x.tolist()]


def test_a_load_into_boxes_fills_the_last_block_with_zeros():
    body = f"""%in = view %x[%c0, %c0] 16x5 of 16x5
        %out = view %y[%c0, %c0] 16x16 of 16x16
        %a = pto.alloc_tile addr = %c0_i64 : {valid(MAT, 16, 5)}
        %all = pto.alloc_tile addr = %c0_i64 : {tile(16, 16, "f16", "mat")}
        pto.tload ins(%in) outs(%a)
        pto.tstore ins(%all) outs(%out)"""
    y = np.full((16, 16), 7, np.float16)
    assert not run(body, "a3", np.ones((16, 5), np.float16), y, element="f16", level="level3")[1].findings
    assert y.tolist() == [[1] * 5 + [0] * 11] * 16


@both_targets
def test_a_contiguous_column_of_several_dimensions_is_loaded_in_one_burst(arch):
    body = view("in", "%x", "f32", (4, 8, 1), (8, 1, 1), "dn") + view("out", "%y", "f32", (32, 1), (1, 32), "dn")
    body += f"%a = pto.alloc_tile : {tile(32, 1, **DN)}\npto.tload ins(%in) outs(%a)\npto.tstore ins(%a) outs(%out)"
    x, y = np.arange(32, dtype=np.float32), np.zeros(32, np.float32)
    program, report = run(body, arch, x, y)
    assert not report.findings
    assert (y == x).all()
    assert program.cpp.count("pto::Shape<1, 1, 1, 32, 1>(") == 2


def test_a5_moves_a_single_line_whose_elements_lie_apart():
    body = view("in", "%x", "f32", (1, 8), (1, 4), "dn") + view("out", "%y", "f32", (8, 1), (2, 1), "nd")
    body += f"""%row = pto.alloc_tile : {tile(1, 8)}
        %column = pto.treshape %row : {tile(1, 8)} -> {tile(8, 1, **DN)}
        pto.tload ins(%in) outs(%row)
        pto.tstore ins(%column) outs(%out)"""
    x, y = np.arange(32, dtype=np.float32), np.zeros((8, 2), np.float32)
    program, report = run(body, "a5", x, y)
    assert not report.findings
    assert y.T.tolist() == [x[::4].tolist(), [0] * 8]
    assert "STRIDED<false>(v" in program.cpp
    assert "STRIDED<true>(v" in program.cpp
    on_cpu, on_device = program.cpp.split("#if defined(__CPU_SIM)")[1].split("#else", 1)
    assert ("align_v2" in on_cpu, "align_v2" in on_device) == (False, True)


@pytest.mark.parametrize("per_byte", [2, 1], ids=["numbers", "pairs, as the tile"])
def test_an_f4_view_reaches_the_library_in_numbers(per_byte):
    body = view("in", "%x", F4, (2, 32 * per_byte), (64 * per_byte, 1), offsets=(1, 32 * per_byte))
    body += view("out", "%y", F4, (2, 64), (64, 1))
    body += f"%a = pto.alloc_tile : {tile(2, 32, F4)}\npto.tload ins(%in) outs(%a)\npto.tstore ins(%a) outs(%out)"
    x, y = np.arange(192, dtype=np.uint8).reshape(3, 64), np.zeros((2, 32), np.uint8)
    program, report = run(body, "a5", x, y, element=F4)
    assert not report.findings
    assert (y == x[1:, 32:]).all()
    assert "pto::Shape<1, 1, 1, 2, 64>, pto::Stride<256, 256, 256, 128, 1>" in program.cpp
    assert ") / 2, v" in program.cpp


def test_f4_lines_start_on_whole_bytes():
    assert "rounds that up" in error_of(transfer("tload", tile(2, 32, F4), (2, 64), (65, 1)), "a5")
    body = view("in", "%x", F4, (2, 64), (128, 1), offsets=(0, 1))
    body += f"%a = pto.alloc_tile : {tile(2, 32, F4)}\npto.tload ins(%in) outs(%a)"
    assert kinds(run(body, "a5", np.zeros(256, np.uint8), np.zeros(1, np.uint8), element=F4)[1]) == ["misaligned"]


@pytest.mark.parametrize(("row", "races"), [(1, True), (2, False)])
def test_the_check_and_the_board_place_f4_views_alike(row, races):
    body = f"%far = pto.addptr %x, %c{row * 32} : !pto.ptr<{F4}> -> !pto.ptr<{F4}>"
    body += view("in", "%x", F4, (2, 64), (64, 1)) + view("out", "%far", F4, (2, 64), (64, 1))
    body += f"""%a = pto.alloc_tile addr = %c0_i64 : {tile(2, 32, F4)}
        %b = pto.alloc_tile addr = %c64_i64 : {tile(2, 32, F4)}
        pto.tload ins(%in) outs(%a)
        pto.tstore ins(%b) outs(%out)"""
    program, report = run(body, "a5", *np.zeros((2, 128), np.uint8), element=F4, level="level3", sync=False)
    assert ("race" in kinds(report), "race" in kinds(program.check())) == (races, races)


@both_targets
@pytest.mark.parametrize(("row", "inside"), [("%c2", slice(0, 40)), ("%back", slice(16, 64))])
def test_a_load_that_overruns_its_buffer_delivers_the_rest(arch, row, inside):
    body = f"""%back = arith.index_cast %n : i32 to index
        %in = view %x[{row}, %c0] 4x16 of 8x16
        %out = view %y[%c0, %c0] 4x16 of 4x16
        %a = pto.alloc_tile : {tile(4, 16)}
        pto.tload ins(%in) outs(%a)
        pto.tstore ins(%a) outs(%out)"""
    program = compile(kernel(body, "%x: !pto.ptr<f32>, %y: !pto.ptr<f32>, %n: i32"), arch)
    x, y, want = np.arange(72, dtype=np.float32), np.zeros(64, np.float32), np.full(64, np.nan)
    assert kinds(program.run(x, y, -1)) == ["out-of-bounds"]
    want[inside] = x[32:] if row == "%c2" else x[:48]
    np.testing.assert_array_equal(y, want)


@both_targets
@pytest.mark.parametrize(("address", "found"), [(0, []), (512, ["race"])])
def test_a_move_onto_the_same_bytes_is_no_write(arch, address, found):
    body = f"""%out = view %y[%c0, %c0] 8x16 of 8x16
        %a = pto.alloc_tile addr = %c0_i64 : {VEC}
        %b = pto.alloc_tile addr = %c{address}_i64 : {VEC}
        pto.texpands ins(%c1_f32) outs(%a)
        pto.barrier <PIPE_ALL>
        pto.texpands ins(%c1_f32) outs(%b)
        pto.barrier <PIPE_ALL>
        pto.tmov ins(%a) outs(%b)
        pto.tstore ins(%b) outs(%out)"""
    program, report = run(body, arch, *np.zeros((2, 128), np.float32), level="level3", sync=False)
    assert kinds(report) == kinds(program.check()) == found


@both_targets
@pytest.mark.parametrize(
    ("copy", "found"),
    [
        (f"pto.comm.tput(%v, %v, buf(%a) : PART, PART, {VEC})", []),
        (f"pto.comm.tput(%v, %w, buf(%a) : PART, PART, {VEC})", ["race"]),
        (f"pto.comm.tput(%v, %v, buf(%a) : PART, PART, {VEC}) {{atomicType = #pto<atomic_type atomic_add>}}", ["race"]),
        ("pto.tload ins(%v) outs(%a)\npto.barrier <PIPE_ALL>\npto.tstore ins(%a) outs(%v)", ["race"]),
    ],
    ids=["onto itself", "from elsewhere", "added to itself", "loaded and stored"],
)
def test_a_put_onto_the_same_bytes_does_not_race_with_another_block_s_load(arch, copy, found):
    body = f"""%v = view %x[%c0, %c0] 8x16 of 8x16
        %w = view %y[%c0, %c0] 8x16 of 8x16
        %a = pto.alloc_tile : {VEC}
        %block = pto.get_block_idx
        %is_first = arith.cmpi eq, %block, %c0_i64 : i64
        scf.if %is_first {{
        {copy.replace("PART", "!pto.partition_tensor_view<8x16xf32>")}
        }} else {{
        pto.tload ins(%v) outs(%a)
        }}"""
    program = compile(kernel(body, "%x: !pto.ptr<f32>, %y: !pto.ptr<f32>"), arch)
    assert kinds(program.run(*np.ones((2, 128), np.float32), blocks=2)) == found


@both_targets
@pytest.mark.parametrize(("sync", "found"), [(True, []), (False, ["race"])])
def test_planning_and_sync_see_through_a_tile_s_pointer(arch, sync, found):
    body = f"""%in = view %x[%c0, %c0] 8x16 of 8x16
        %a = pto.alloc_tile : {VEC}
        %b = pto.alloc_tile : {VEC}
        pto.tload ins(%in) outs(%a)
        %p = pto.tile_buf_addr %a : {VEC} -> !pto.ptr<f32, vec>
        %q = pto.addptr %p, %c16 : !pto.ptr<f32, vec> -> !pto.ptr<f32, vec>
        pto.texpands ins(%c0_f32) outs(%b)
        %e = pto.load_scalar %q[%c3] : !pto.ptr<f32, vec> -> f32
        pto.store_scalar %e, %y[%c0] : !pto.ptr<f32>, f32"""
    y = np.zeros(1, np.float32)
    program, report = run(body, arch, np.arange(128, dtype=np.float32), y, sync=sync)
    assert kinds(report) == kinds(program.check()) == found
    assert y[0] == 19


@both_targets
@pytest.mark.parametrize(
    ("made", "said"),
    [
        (f"%t = pto.treshape %a : {VEC} -> {tile(32, 4)}", "multiple of 32 bytes, not 16"),
        (f"%t = pto.treshape %a : {VEC} -> {tile(16, 8)}", ""),
        (f"%t = pto.bitcast %a : {VEC} -> {tile(8, 16, 'i8')}", "multiple of 32 bytes, not 16"),
        (f"%t = pto.declare_tile -> {tile(8, 4)}", "multiple of 32 bytes, not 16"),
        (f"%t = pto.subview %a[%c0, %c0] sizes [8, 4] : {VEC} -> {tile(8, 4)}", ""),
        (f"%t = pto.alloc_tile : {tile(8, 8, fractal=1024)}", "fractal=1024 to be a multiple of 16"),
    ],
)
def test_every_tile_has_a_type_that_the_library_takes(arch, made, said):
    type_ = made[made.rindex("!pto") :]
    text = op_kernel(f"{made}\n%rows, %cols = pto.get_validshape %t : {type_}", a=VEC)
    assert said in error_of(text, arch) if said else compile(text, arch).cpp


def test_a_parameter_has_a_type_that_the_library_takes():
    assert "multiple of 32 bytes, not 8" in error_of(kernel("", f"%a: {tile(8, 2)}"))


def test_views_and_tiles_that_meet_have_one_cpp_type():
    part, half = "!pto.partition_tensor_view<8x16xf32>", tile(8, 8)
    views = view("a", "%x", "f32", (8, 16), (16, 1)) + view("b", "%x", "f32", (8, 16), (1, 8))
    load = f"%t = pto.alloc_tile : {VEC}\npto.tload ins(%v) outs(%t)"
    chosen = kernel(f"{views}%v = arith.select %c, %a, %b : {part}\n{load}", "%x: !pto.ptr<f32>, %c: i1")
    assert "layouts nd and dn" in error_of(chosen)
    calls = "\n".join(f"func.call @helper({name}) : ({part}) -> ()" for name in ("%a", "%b"))
    helper = kernel(load, f"%v: {part}", "", "helper")
    assert "layouts nd and dn" in error_of(helper + kernel(views + calls, "%x: !pto.ptr<f32>"))
    helper = kernel("pto.tabs ins(%t) outs(%t)", f"%t: {half}", "", "helper")
    call = f"%s = pto.subview %a[%c0, %c0] sizes [8, 8] : {{}} -> {half}\nfunc.call @helper(%s) : ({half}) -> ()"
    assert "lies in memory as 8x16" in error_of(helper + op_kernel(call.format(VEC), a=VEC))
    assert compile(helper + op_kernel(call.format(tile(16, 8)), a=tile(16, 8))).cpp


@both_targets
def test_a_mat_tile_is_loaded_from_its_own_element_type(arch):
    text = transfer("tload", MAT, (16, 16), (16, 1))
    assert "loads f16 into a mat tile of bf16" in error_of(text.replace("mat, 16x16xf16", "mat, 16x16xbf16"), arch)


def test_one_row_of_scales_is_loaded_as_a_plain_row():
    scales = tile(1, 4, "!pto.f8E8M0", "mat", slayout="row_major", fractal=32)
    cpp = compile(transfer("tload", scales, (1, 4), (4, 1)), "a5").cpp
    name = cpp.partition("TLOAD(")[2].partition(",")[0]
    assert f"1, 32, BLayout::RowMajor, 1, 4, SLayout::NoneBox, 512, PadValue::Null, CompactMode::Null> {name};" in cpp


@pytest.mark.parametrize(("row", "found"), [(16, []), (3, ["misaligned"])])
def test_a_boxed_subview_starts_on_a_box(row, found):
    whole, part = tile(32, 32, "f16", "mat", **ZN), tile(16, 16, "f16", "mat", **ZN)
    body = f"""%m = pto.alloc_tile : {whole}
        %s = pto.subview %m[%row, %c0] sizes [16, 16] : {whole} -> {part}
        %rows, %cols = pto.get_validshape %s : {part}"""
    assert kinds(compile(kernel(body, "%row: index")).run(row)) == found


def test_a_boxed_row_is_stored_as_a_plain_one():
    body = f"""%t = pto.alloc_tile : {tile(1, 128, "ui8", slayout="row_major")}
    %out = view %y[%c0, %c0] 1x128 of 1x128
    pto.tstore ins(%t) outs(%out)"""
    cpp = compile(kernel(body, "%y: !pto.ptr<ui8>"), "a5").cpp
    stored = cpp.partition("TSTORE(")[2].partition(")")[0].split(", ")[1]
    assert "SLayout::NoneBox" in next(line for line in cpp.splitlines() if f"> {stored}" in line)


def test_a_load_into_scaling_memory_is_an_error_on_the_board():
    body = f"""%t = pto.alloc_tile : {tile(1, 32, "f16", "scaling")}
    %in = view %x[%c0, %c0] 1x32 of 1x32
    pto.tload ins(%in) outs(%t)"""
    program = compile(kernel(body, "%x: !pto.ptr<f16>"), "a5")
    assert "moves nothing" in program._compiled.warnings[0].message
    assert [finding.kind for finding in program.run(np.zeros(32, np.float16)).findings] == ["library-limit"]
