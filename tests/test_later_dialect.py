"""What PTOAS gained between v0.60 and v0.77, and what PyPTO asks of an assembler before it trusts it."""

import re

import ml_dtypes
import numpy as np
import pytest
from kit import both_targets, compile, error_of, kernel, kinds, line_of, op_kernel, tile

from ptokit.bytecode.writer import write_module
from ptokit.ir.printer import print_module
from ptokit.passes.options import Options
from ptokit.passes.pipeline import parse
from ptokit.passes.ptoas_flags import options_from, parse_flags

POINTERS = "%x: !pto.ptr<f32>, %y: !pto.ptr<f32>"
BYPASS = "{cache_policy = #pto.load_cache_policy<l2_bypass>}"
F4 = "!pto.f4E2M1x2"
NZ = {"blayout": "col_major", "slayout": "row_major"}


def copy(load="", before="", after="", parameters=""):
    body = f"""%in = view %x[%c1, %c0] 2x16 of 4x16
        %out = view %y[%c0, %c0] 2x16 of 2x16
        %a = pto.alloc_tile : {tile(2, 16)}
        {before}
        pto.tload ins(%in) outs(%a) {load}
        {after}
        pto.tstore ins(%a) outs(%out)"""
    return kernel(body, POINTERS + parameters)


def parsed(text):
    return parse(text, "kernel.pto", Options("a5"))[0]


def assert_round_trips(text):
    forms = print_module(parsed(text)), print_module(parsed(text), generic=True), write_module(parsed(text))
    assert {compile(form, "a5").cpp for form in forms} == {compile(text, "a5").cpp}


@both_targets
def test_load_and_store_are_the_scalar_ops(arch):
    body = """%p = pto.addptr %x, %c1 : !pto.ptr<f32>, index -> !pto.ptr<f32>
        %v = pto.load %p[%c2] : !pto.ptr<f32> -> f32
        pto.store %v, %y[%c1] : !pto.ptr<f32>, f32"""
    older = body.replace("load", "load_scalar").replace("store", "store_scalar").replace(", index", "")
    program, y = compile(kernel(body, POINTERS), arch), np.zeros(2, np.float32)
    assert program.cpp == compile(kernel(older, POINTERS), arch).cpp
    assert not program.run(np.arange(4, dtype=np.float32), y).findings and y.tolist() == [0, 3]


@both_targets
@pytest.mark.parametrize("type_", ["i64", "index"])
@pytest.mark.parametrize(
    ("policy", "offset", "first"),
    [(BYPASS, 0, 16), (BYPASS, 1 << 43, 16), (BYPASS, 1 << 44, 16), (BYPASS, 64, 32), (BYPASS, -64, 0), ("", 64, 16)],
)
def test_a_bypassing_load_adds_its_offset(arch, type_, policy, offset, first):
    program = compile(copy(f"{policy} offset = %far : {type_}", parameters=f", %far: {type_}"), arch)
    x, y = np.arange(64, dtype=np.float32), np.zeros(32, np.float32)
    assert not program.run(x, y, offset).findings
    assert (y == x[first : first + 32]).all()
    start = r"\(__gm__ float\*\) \(\(__gm__ uint8_t\*\) \w+\(\2\) \+ v3\)"
    moved = rf"(v\d+) = (v\d+);\s+TASSIGN\(\1, {start}\);\s+TLOAD\(v\d+, \1\)"
    assert bool(re.search(moved, program.cpp)) == bool(policy)


def test_an_offset_that_leaves_the_buffer_is_reported():
    program = compile(copy(f"{BYPASS} offset = %c4096_i64 : i64"))
    assert kinds(program.run(np.zeros(64, np.float32), np.zeros(32, np.float32))) == ["out-of-bounds"]


def test_the_board_has_no_second_mapping():
    program = compile(copy(f"{BYPASS} offset = %far : i64", before="%far = pto.get_l2_cache_offset"))
    x, y = np.arange(64, dtype=np.float32), np.zeros(32, np.float32)
    assert "= get_l2_cache_offset();" in program.cpp
    assert not program.run(x, y).findings and (y == x[16:48]).all()


def test_only_a_load_with_an_offset_has_a_seventh_segment():
    moved = copy(f"{BYPASS} offset = %c0_i64 : i64")
    for text, sizes in (copy(), b"1, 1, 0, 0, 0, 0>"), (moved, b"1, 1, 0, 0, 0, 0, 1>"):
        assert sizes in write_module(parsed(text)) and sizes in print_module(parsed(text), generic=True).encode()
        assert_round_trips(text)


@both_targets
def test_markers_stay_round_their_transfer(arch):
    begin, end = "// __pypto_l2_hint_begin load NotAllocKeep", "// __pypto_l2_hint_end"
    text = copy(before=f'emitc.verbatim "{begin}"', after=f'emitc.verbatim "{end}"')
    marked, plain = compile(text, arch), compile(copy(), arch)
    lines = [line.strip() for line in marked.cpp.splitlines()]
    between = "".join(lines[lines.index(begin) : lines.index(end)])
    assert between.count("TLOAD(") == 1 and "TSTORE" not in between
    assert [line for line in lines if line not in (begin, end)] == [line.strip() for line in plain.cpp.splitlines()]
    reports = [program.run(np.ones(64, np.float32), np.zeros(32, np.float32)) for program in (marked, plain)]
    assert not reports[0].findings and reports[0].cycles == reports[1].cycles
    assert_round_trips(text)


@pytest.mark.parametrize("comment", ["// {x} %s größer?", "/* a // b */", "/**/"])
def test_a_comment_is_copied(comment):
    assert f"  {comment}\n" in compile(kernel(f'emitc.verbatim "{comment}"')).cpp


@pytest.mark.parametrize(
    "text",
    [
        *("", "trap();", "#pragma once", "x; // y"),
        *(r"// a\nx;", r"// a\0Dx;", r"// a\\", r"// a\\ ", "// a??/", r"// a\E2\80\AEb", r"// a\00"),
        *("/* a", "/*/", "/* a */ x; /* b */"),
    ],
)
def test_any_other_text_is_refused_at_its_line(text):
    source = copy(before=f'emitc.verbatim "{text}"')
    assert re.match(rf"kernel.pto:{line_of(source, 'verbatim')}:\d+: error: .* only a comment", error_of(source))


@pytest.mark.parametrize(("count", "found"), [(3, []), (0, ["trap"])])
def test_an_assertion(count, found):
    body = r"""%some = arith.cmpi sgt, %n, %c0 : index
        pto.assert %some {message = "no \"rows\""} : i1"""
    program = compile(kernel(body, "%n: index"))
    report = program.run(count)
    assert kinds(report) == found and all('no "rows"' in finding.message for finding in report.findings)
    assert re.search(r'DEBUG_CHECK\(v\d+, "no \\042rows\\042"\);', program.cpp)


@pytest.mark.parametrize(
    ("op", "said"),
    [
        ("%r = pto.addi %c1, %c1 : index", "'pto.addi': the scalar ops of the VPTO back end are not supported"),
        ("pto.ld_dev", "'pto.ld_dev': the VPTO/VMI back end is not supported"),
        ("pto.timg2col", "'pto.timg2col': convolution is not supported"),
        ('emitc.include "a.h"', "'emitc.include': of the emitc ops, only emitc.verbatim"),
    ],
)
def test_what_is_left_out_is_named(op, said):
    assert said in error_of(kernel(op))


@pytest.mark.parametrize("type_", ["i32", "i64"])
@pytest.mark.parametrize(("event", "found"), [(3, []), (4, ["deadlock"])])
def test_the_scalar_pipe_signals_with_a_typed_id(type_, event, found):
    body = f"""pto.section.cube {{
        pto.wait_intra_block <PIPE_S>, 3
        pto.wait_intra_block <PIPE_S>, 19
        }}
        pto.section.vector {{
        pto.set_intra_block <PIPE_S>, %id : {type_}
        }}"""
    text = kernel(body, f"%id: {type_}")
    assert kinds(compile(text, "a5").run(event)) == found
    assert_round_trips(text)
    assert "expects one of the pipes" in error_of(text.replace(", 19", ", 4"), "a3")


def test_later_flags():
    options = options_from(parse_flags(["--enable-unified-sync", "--enable-plan-memory=false", "--vmi-fastmath"])[1])
    assert (options.sync, options.level) == ("flags", "level3")


def with_buffer_id(id_):
    def held(pipe):
        return f'pto.get_buf_dyn "PIPE_{pipe}", {id_}, 0', f'pto.rls_buf_dyn "PIPE_{pipe}", {id_}, 0'

    (take, give), (take_again, give_again) = held("MTE2"), held("MTE3")
    text = copy(before=take, after=f"{give}\n{take_again}", parameters=", %id: index")
    return text.replace("return }", f"{give_again}\nreturn }}")


def test_a_buffer_id_from_an_argument_is_the_callers_to_keep_in_range():
    program = compile(with_buffer_id("%id"), "a5", sync="bufid")
    assert program.cpp.count("get_buf(") == program.cpp.count("rls_buf(") == 2
    assert "relies on its caller" in str(program._compiled.warnings[0])
    arrays = np.ones(64, np.float32), np.zeros(32, np.float32)
    assert not program.run(*arrays, 5).findings
    assert "flag-misuse" in kinds(program.run(*arrays, 32))
    always = with_buffer_id("%far").replace("%a =", "%far = arith.constant 32 : index\n%a =")
    assert "cannot mend this flag-misuse" in error_of(always, "a5", sync="bufid")


def test_an_f4_product_into_a_compact_row_compiles_while_nothing_reads_it():
    scales = {"element": "!pto.f8E8M0", "space": "scaling", "fractal": 32}
    tiles = {
        "a": tile(1, 1024, F4, "left", valid="1x64", **NZ),
        "b": tile(1024, 64, F4, "right", valid="64x64", slayout="col_major"),
        "sa": tile(1, 2, slayout="row_major", **scales),
        "sb": tile(2, 64, blayout="col_major", slayout="col_major", **scales),
        "d": tile(1, 64, "f32", "acc", **NZ, fractal=1024, compact=1),
    }
    body = "pto.tgemv.mx ins(%a, %sa, %b, %sb) outs(%d)"
    program = compile(op_kernel(body, **tiles), "a5")
    assert "Tile<TileType::Left, float4_e2m1x2_t, 1, 1024," in program.cpp and "TGEMV_MX(" in program.cpp
    assert "a dst of one row" in str(program._compiled.warnings[0])
    stored = f"{body}\n%out = view %y[%c0, %c0] 1x64 of 1x64\npto.tstore ins(%d) outs(%out)"
    allocated = "".join(f"%{name} = pto.alloc_tile : {type_}\n" for name, type_ in tiles.items())
    assert "a dst of one row" in error_of(kernel(allocated + stored, POINTERS), "a5")


def f4_view(name, pointer, width, pitch, start="%c0"):
    whole, part = f"!pto.tensor_view<?x?x{F4}>", f"!pto.partition_tensor_view<16x?x{F4}>"
    return f"""
        %{name}_all = pto.make_tensor_view {pointer}, shape = [%c16, {pitch}], strides = [{pitch}, %c1] : {whole}
        %{name} = pto.partition_view %{name}_all, offsets = [%c0, {start}], sizes = [%c16, {width}] : {whole} -> {part}
    """


@pytest.mark.parametrize(
    ("made", "resized", "width", "pitch", "start"),
    [
        ("%c32", None, "%c64", "%c192", "%c64"),  # in numbers
        ("%c64", "%c32", "%c64", "%c192", "%c64"),
        ("%c32", None, "%c32", "%c96", "%c32"),  # in pairs
        ("%n", None, "%n", "%c96", "%c32"),
        ("%c64", "%n", "%n", "%c96", "%c32"),
    ],
)
def test_an_f4_view_counts_what_its_tile_shows(made, resized, width, pitch, start):
    type_ = tile(16, 64, F4, valid="?x?")
    body = f4_view("in", "%x", width, pitch, start) + f4_view("out", "%y", width, pitch)
    body += f"%a = pto.alloc_tile valid_row = %c16 valid_col = {made} : {type_}\n"
    if resized:
        body += f"pto.set_validshape %a, %c16, {resized} : {type_}\n"
    body += "pto.tload ins(%in) outs(%a)\npto.tstore ins(%a) outs(%out)"
    program = compile(kernel(body, f"%x: !pto.ptr<{F4}>, %y: !pto.ptr<{F4}>, %n: index"), "a5")
    x, y = np.random.default_rng(0).integers(256, size=(16, 96), dtype=np.uint8), np.zeros((16, 96), np.uint8)
    assert not program.run(x, y, 32).findings
    assert (y[:, :32] == x[:, 32:64]).all() and not y[:, 32:].any()


@pytest.mark.parametrize(("width", "pitch"), [("%c64", "%c192"), ("%c32", "%c96")])
def test_a_mat_tile_of_f4_counts_numbers_whatever_its_view_does(width, pitch):
    body = f4_view("in", "%x", width, pitch)
    body += f"""%a = pto.alloc_tile valid_row = %c16 valid_col = %c64 : {tile(16, 64, F4, "mat", valid="?x?", **NZ)}
        pto.tload ins(%in) outs(%a)"""
    program = compile(kernel(body, f"%x: !pto.ptr<{F4}>"), "a5")
    view = re.search(r"TLOAD\(v\d+, (v\d+)\)", program.cpp)[1]
    assert re.search(rf"Shape<1, 1, 1, 16, 64>, pto::Stride<[\d, ]+ 192, 1>, pto::Layout::ND> {view} =", program.cpp)
    assert not program.run(np.zeros((16, 96), np.uint8)).findings


@pytest.mark.parametrize("boxes", [{}, NZ])
def test_f4_becomes_f8_in_rows_or_in_boxes(boxes):
    whole = "!pto.tensor_view<?x?xf8E4M3FN>"
    out = "%out = view %y[%c0, %c0] 16x64 of 16x64"
    if boxes:
        whole, sizes = "!pto.tensor_view<?x?x?x?x?xf8E4M3FN>", "[%c1, %c2, %c1, %c16, %c32]"
        strides, part = "[%c1024, %c512, %c512, %c32, %c1]", "!pto.partition_tensor_view<1x2x1x16x32xf8E4M3FN>"
        out = f"""%all = pto.make_tensor_view %y, shape = {sizes}, strides = {strides} : {whole}
            %out = pto.partition_view %all, offsets = [%c0, %c0, %c0, %c0, %c0], sizes = {sizes} : {whole} -> {part}"""
    body = f"""{f4_view("in", "%x", "%c32", "%c32")}
        {out}
        %a = pto.alloc_tile : {tile(16, 32, F4)}
        %d = pto.alloc_tile : {tile(16, 64, "f8E4M3FN", **boxes)}
        pto.tload ins(%in) outs(%a)
        pto.tcvt ins(%a) outs(%d)
        pto.tstore ins(%d) outs(%out)"""
    program = compile(kernel(body, f"%x: !pto.ptr<{F4}>, %y: !pto.ptr<f8E4M3FN>"), "a5")
    x, y = np.random.default_rng(0).integers(256, size=(16, 32), dtype=np.uint8), np.zeros((16, 64), np.uint8)
    assert not program.run(x, y).findings
    numbers = np.stack([x & 15, x >> 4], axis=-1).reshape(16, 64).view(ml_dtypes.float4_e2m1fn)
    want = numbers.astype(np.float32).astype(ml_dtypes.float8_e4m3fn).view(np.uint8)
    assert (y.ravel() == (want.reshape(16, 2, 32).swapaxes(0, 1) if boxes else want).ravel()).all()


@pytest.mark.parametrize(
    ("src", "dst", "said"),
    [
        (tile(16, 16, F4), tile(16, 32, "f8E4M3FN"), "a multiple of 32 pairs"),
        (tile(32, 32, F4), tile(32, 64, "f8E4M3FN", blayout="col_major"), "to be ND, or NZ"),
        (tile(16, 32, "!pto.f4E1M2x2"), tile(16, 64, "f8E4M3FN"), "cannot convert"),
    ],
)
def test_the_rules_of_f4_to_f8(src, dst, said):
    assert said in error_of(op_kernel("pto.tcvt ins(%a) outs(%d)", a=src, d=dst), "a5")
