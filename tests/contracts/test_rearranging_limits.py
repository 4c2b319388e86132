"""The limits of transposes, padding, sorts and gathers, each on both sides."""

import re

import numpy as np
import pytest
from kit import (
    ARCHS,
    assert_inside_contract,
    assert_outside_contract,
    both_targets,
    compile,
    error_of,
    kernel,
    kinds,
    op_kernel,
    run_op,
    tile,
    with_run_time_sizes,
)

TRANS, CONCAT = "pto.ttrans ins(%a, %t) outs(%d)", "pto.tconcat ins(%a, %b) outs(%d)"
PAD, SORT = "pto.tfillpad ins(%a) outs(%d)", "pto.tsort32 ins(%a, %i, %t) outs(%d)"
GATHER, BLOCKS = "pto.tgather ins(%a, %i, %t) outs(%d)", "pto.tgatherb ins(%a, %i) outs(%d)"
MERGE, HISTOGRAM = "pto.tmrgsort ins(%a, %c64_i32) outs(%d)", "pto.thistogram ins(%a, %i) outs(%d) {byte = 3 : i32}"
SQUARE = {"a": tile(16, 16), "t": tile(16, 16), "d": tile(16, 16)}
RAGGED = {"a": tile(1, 40), "i": tile(1, 40, "ui32"), "t": tile(1, 64), "d": tile(1, 128)}


def scores(cols):
    return {"a": tile(1, 8192, valid=f"1x{cols}"), "i": tile(1, 8192, "ui32"), "t": tile(1, 32), "d": tile(1, 16384)}


# The op, the targets, tiles inside the contract, the change that takes them out, and what is then said.
LIMITS = [
    (TRANS, "a3", SQUARE | {"a": tile(8, 16)}, {"t": tile(8, 16)}, "1024 bytes of tmp"),
    (TRANS, "a3", SQUARE, {"a": tile(16, 16, valid="0x0")}, "never ends"),
    (TRANS, "a5", SQUARE | {"a": tile(16, 16, valid="0x0")}, {"a": tile(16, 16, valid="0x16")}, "65,536"),
    (TRANS, "a3 a5", SQUARE, {"d": tile(8, 16)}, "16x16 elements of dst"),
    (TRANS, "a3 a5", SQUARE, {"d": tile(16, 16, blayout="col_major")}, "as if it were row-major"),
    (CONCAT, "a3 a5", {"a": tile(2, 8), "b": tile(2, 8), "d": tile(2, 16)}, {"b": tile(2, 16)}, "2x24 elements"),
    (
        CONCAT,
        "a5",
        {"a": tile(4, 32, "i8"), "b": tile(4, 32, "i8"), "d": tile(4, 64, "i8")},
        {"d": tile(4, 96, "i8", valid="4x64")},
        "keeps 8 bits",
    ),
    (PAD, "a5", {"a": tile(8, 8), "d": tile(8, 8, pad=1)}, {"d": tile(8, 8, valid="4x8", pad=1)}, "negative number"),
    (
        PAD,
        "a3 a5",
        {"a": tile(8, 8), "d": tile(8, 8, pad=1)},
        {"d": tile(8, 8, blayout="col_major", pad=1)},
        "as if it were row-major",
    ),
    (
        PAD,
        "a3",
        {"a": tile(512, 8, valid="510x5"), "d": tile(512, 8, pad=1)},
        {"a": tile(512, 8, valid="511x5")},
        "at most 510 rows",
    ),
    (SORT, "a3 a5", RAGGED, {"t": tile(1, 40)}, "256 bytes of tmp"),
    (SORT, "a3 a5", RAGGED, {"d": tile(1, 80)}, "whole runs of 32"),
    (SORT, "a3 a5", RAGGED, {"d": tile(1, 40)}, "1x80 elements of dst"),
    (SORT, "a3 a5", RAGGED, {"i": tile(1, 32, "ui32")}, "1x40 elements of idx"),
    (SORT, "a5", scores(8127), scores(8130), "miscounts a last batch"),
    (MERGE, "a3 a5", {"a": tile(1, 256), "d": tile(1, 512)}, {"a": tile(1, 384)}, "only whole groups"),
    (MERGE, "a3 a5", {"a": tile(1, 512), "d": tile(1, 512)}, {"d": tile(1, 256)}, "1x512 elements"),
    (
        HISTOGRAM,
        "a5",
        {"a": tile(2, 8, "ui32"), "i": tile(1, 32, "ui8"), "d": tile(2, 256, "ui32")},
        {"d": tile(2, 264, "ui32")},
        "256 elements apart",
    ),
    (
        GATHER,
        "a3",
        {"a": tile(4, 32, "f16"), "i": tile(2, 16, "i32"), "t": tile(2, 16, "i32"), "d": tile(2, 16, "f16")},
        {"d": tile(2, 32, "f16", valid="2x16")},
        "192 bytes of tmp",
    ),
    (
        GATHER,
        "a5",
        {"a": tile(4, 32), "i": tile(2, 16, "i32"), "t": tile(1, 8, "i32"), "d": tile(2, 32, valid="2x16")},
        {"i": tile(2, 16, "i16")},
        "as indices of 32 bits",
    ),
    (
        BLOCKS,
        "a3",
        {"a": tile(4, 32), "i": tile(2, 8, "i32"), "d": tile(2, 64, valid="2x8")},
        {"d": tile(2, 8)},
        "writes 64 elements",
    ),
    (
        BLOCKS,
        "a3",
        {"a": tile(4, 32), "i": tile(2, 16, "i32"), "d": tile(2, 128)},
        {"d": tile(2, 128, valid="2x72")},
        "as if they had 8 columns",
    ),
    (
        BLOCKS,
        "a5",
        {"a": tile(4, 32), "i": tile(2, 8, "i32"), "d": tile(2, 8)},
        {"d": tile(2, 8, valid="2x0")},
        "65,536",
    ),
]


@pytest.mark.parametrize(
    "body, arch, tiles, change, said", [(body, arch, *rest) for body, archs, *rest in LIMITS for arch in archs.split()]
)
def test_limits(body, arch, tiles, change, said):
    assert_inside_contract(body, arch, **tiles)
    assert_outside_contract(body, said, arch, **tiles | change)


def masked(name, axis, src, pattern="P0101"):
    return f'pto.{name} ins(%a, {{maskPattern = #pto.mask_pattern<{pattern}>}} : {src}, "{axis}") outs(%d)'


@pytest.mark.parametrize(
    "name, axis, archs, inside, outside, said",
    [
        ("tgather", "row", ARCHS, (tile(2, 16), tile(2, 8)), (tile(2, 16), tile(2, 16, valid="2x8")), "end to end"),
        ("tgather", "col", ARCHS, (tile(4, 8), tile(4, 8, valid="2x8")), (tile(4, 8), tile(2, 8)), "each valid row"),
        (
            "tscatter",
            "col",
            ["a3"],
            (tile(2, 32, "i16"), tile(4, 32, "i16")),
            (tile(2, 32, "i8"), tile(4, 32, "i8")),
            "twice as many bytes",
        ),
        (
            "tscatter",
            "col",
            ["a5"],
            (tile(32, 1024, "i8"), tile(64, 1024, "i8")),
            (tile(33, 1024, "i8"), tile(66, 1024, "i8")),
            "keeps 16 bits",
        ),
    ],
)
def test_limits_of_masks(name, axis, archs, inside, outside, said):
    for arch in archs:
        assert compile(op_kernel(masked(name, axis, inside[0]), a=inside[0], d=inside[1]), arch).cpp
        assert said in error_of(op_kernel(masked(name, axis, outside[0]), a=outside[0], d=outside[1]), arch)


@both_targets
@pytest.mark.parametrize(
    "body, tiles",
    [
        ("pto.ttrans ins(%a) outs(%d)", {"a": tile(8, 8)}),
        ("pto.tgather ins(%a, %i, %i) outs(%d)", {"a": tile(8, 8), "i": tile(8, 8, "i32")}),
        ("pto.tscatter ins(%a, %i) outs(%d)", {"a": tile(8, 8), "i": tile(8, 8, "i32")}),
        (MERGE, {"a": tile(1, 256)}),
    ],
)
def test_a_result_cannot_lie_over_its_source(body, tiles, arch):
    assert_inside_contract(body, arch, **tiles, d=tiles["a"])
    assert_outside_contract(body.replace("%d", "%a"), "over bytes of src", arch, **tiles)


def test_halves_of_one_tile_do_not_meet_although_their_rows_alternate():
    def text(col):
        views = [
            f"%{name} = pto.subview %all[%c0, %c{at}] sizes [8, 8] : {tile(8, 24)} -> {tile(8, 8)}"
            for name, at in (("a", 0), ("d", col))
        ]
        return op_kernel("\n".join([*views, "pto.ttrans ins(%a) outs(%d)"]), all=tile(8, 24))

    assert "library-limit" not in kinds(compile(text(8)).run())
    assert "library-limit" in kinds(compile(text(0)).run())


@pytest.mark.parametrize("cols, fits", [(16, True), (32, False)])
def test_a_tmp_with_gaps_holds_only_its_first_row(cols, fits):
    part = f"%t = pto.subview %all[%c0, %c0] sizes [16, 16] : {tile(32, cols)} -> {tile(16, 16)}"
    text = op_kernel(f"{part}\n{TRANS}", all=tile(32, cols), a=SQUARE["a"], d=SQUARE["d"])
    assert compile(text).cpp if fits else "64 side by side" in error_of(text)


@pytest.mark.parametrize("rows, cols, element", [(8, 64, "f32"), (1, 16, "f16"), (33, 32, "i8")])
def test_the_compilers_own_scratch_is_enough_to_transpose(rows, cols, element):
    assert_inside_contract("pto.ttrans ins(%a) outs(%d)", a=tile(rows, cols, element), d=tile(cols, 64, element))


@both_targets
@pytest.mark.parametrize("cols", [40, 2056, 8168])
def test_the_compilers_own_scratch_is_enough_to_sort(cols, arch):
    tiles = {"a": tile(1, cols), "i": tile(1, cols, "ui32"), "d": tile(1, 2 * cols + 64)}
    assert_inside_contract("pto.tsort32 ins(%a, %i) outs(%d)", arch, **tiles)


@pytest.mark.parametrize("cols, expected", [(64, False), (40, True)])
def test_only_a_ragged_sort_needs_a_tmp(cols, expected):
    body = f"""%a = pto.alloc_tile addr = %c0_i64 valid_col = %n : {tile(1, 64, valid="1x?")}
        %i = pto.alloc_tile addr = %c256_i64 : {tile(1, 64, "ui32")}
        %d = pto.alloc_tile addr = %c512_i64 : {tile(1, 128)}
        pto.tsort32 ins(%a, %i) outs(%d)"""
    report = compile(kernel(body, "%n: index"), level="level3").run(cols)
    assert any("leaves out the last 8" in finding.message for finding in report.findings) == expected


@both_targets
def test_a_loaded_tile_with_the_pad_value_of_dst_is_padded_already(arch):
    out = run_op(PAD, arch, a=(tile(2, 16, valid="2x5", pad=3), 1), d=tile(2, 16, pad=3))
    assert (out["d"][:, :5] == 1).all() and (out["d"][:, 5:] == -np.inf).all()


@pytest.mark.parametrize("arch, pad, found", [("a3", 3, 1), ("a3", 0, 0), ("a5", 3, 0)])
def test_a3_leaves_the_last_block_of_a_narrowed_tile_with_the_pad_value_of_dst(arch, pad, found):
    src = tile(2, 16, valid="?x?", pad=pad)
    body = f"""%a = pto.alloc_tile valid_row = %c2 valid_col = %c16 : {src}
        pto.texpands ins(%c1_f32) outs(%a)
        pto.set_validshape %a, %c2, %c5 : {src}
        {PAD}"""
    assert len(with_run_time_sizes(body, arch, d=tile(2, 16, pad=3))) == found


@both_targets
def test_padding_stops_at_the_valid_rows_of_dst(arch):
    dst = tile(4, 8, valid="?x?", pad=1)
    body = f"""%d = pto.alloc_tile valid_row = %c4 valid_col = %c8 : {dst}
        pto.texpands ins(%c7_f32) outs(%d)
        pto.set_validshape %d, %c2, %c8 : {dst}
        {PAD}
        pto.set_validshape %d, %c4, %c8 : {dst}
        pto.tmov ins(%d) outs(%out)"""
    out = run_op(body, arch, a=(tile(4, 8, valid="1x8"), 1), out=tile(4, 8))["out"]
    assert out[:, 0].tolist() == [1, 0, 7, 7]


@pytest.mark.parametrize("address, cols, faults", [(196352, 64, True), (196320, 64, False), (196352, 56, False)])
def test_a3_cannot_pad_a_full_row_at_the_top_of_memory(address, cols, faults):
    text = kernel(f"""%a = pto.alloc_tile addr = %c0_i64 : {tile(1, 64, valid=f"1x{cols}")}
        %d = pto.alloc_tile addr = %c{address}_i64 : {tile(1, 64, pad=1)}
        {PAD}""")
    if faults:
        assert "top of vec memory" in error_of(text, level="level3")
    else:
        assert compile(text, level="level3").cpp


def test_the_planner_keeps_a_padded_row_off_the_top():
    """Side by side the tiles would end exactly there, but dst can take the bytes of the first."""
    body = f"pto.texpands ins(%c1_f32) outs(%first)\npto.texpands ins(%c1_f32) outs(%a)\n{PAD}"
    text = op_kernel(body, first=tile(1, 16384), a=tile(1, 16384), d=tile(1, 16384, pad=1))
    assert not compile(text).run().findings


@both_targets
def test_mat_tiles_are_padded_only_in_place(arch):
    mat = tile(16, 16, "f16", "mat", blayout="col_major", slayout="row_major", pad=1)
    assert compile(op_kernel(PAD.replace("%a", "%d"), d=mat), arch).cpp
    assert "ignores src" in error_of(op_kernel(PAD, a=mat, d=mat), arch)
    assert "with zeros" in error_of(op_kernel(PAD.replace("%a", "%d"), d=mat.replace("pad=1", "pad=2")), arch)


@pytest.mark.parametrize("arch, added", [("a3", True), ("a5", False)])
def test_a_concatenation_that_may_end_on_the_scalar_pipe_hands_back_to_the_vector_pipe(arch, added):
    body = f"%a = pto.alloc_tile valid_col = %n : {tile(2, 8, valid='2x?')}\n"
    body += f"%b = pto.alloc_tile : {tile(2, 8)}\n%d = pto.alloc_tile : {tile(2, 16)}\n{CONCAT}"
    cpp = compile(kernel(body, "%n: index"), arch).cpp
    assert bool(re.search(r"GetValidCol\(\) % 8\) \{\s+PtoSetWaitFlag<PIPE_S, PIPE_V>", cpp)) == added


@pytest.mark.parametrize("left, right, fits", [(8, 4, True), (3, 0, True), (0, 4, False), (8, 0, False)])
def test_a3_cannot_copy_no_elements_by_counts(left, right, fits):
    def join(arch):
        counts, part = tile(1, 8, "i32", valid="1x1"), tile(1, 16)
        given = {"a": (part, 1), "b": (part, 2), "i": (counts, 4 * left), "j": (counts, 4 * right), "d": (part, 0)}
        return run_op("pto.tconcatidx ins(%a, %b, %i, %j) outs(%d)", arch, **given)["d"].sum()

    assert join("a5") == left + 2 * right
    if fits:
        assert join("a3") == left + 2 * right
    else:
        with pytest.raises(AssertionError, match="takes no element"):
            join("a3")


def test_a5_takes_16_bit_indices_as_unsigned():
    table = np.arange(40960).astype(np.uint16)
    given = {"a": (tile(1, 40960, "ui16"), table), "i": (tile(1, 16, "i16"), np.uint16(40000).astype(np.int16))}
    assert (run_op("pto.tgather ins(%a, %i) outs(%d)", "a5", **given, d=tile(1, 16, "ui16"))["d"] == 40000).all()


def table_kernel(op, data, idx, table="8x8 of 8x8", before="", after=""):
    """Every index is the number of the block."""
    body = f"""%t = view %table[%c0, %c0] {table}
        %block = pto.get_block_idx
        %index = arith.trunci %block : i64 to i32
        %d = pto.alloc_tile {data}
        %i = pto.alloc_tile {idx}
        pto.texpands ins(%index) outs(%i)
        pto.texpands ins(%c1_f32) outs(%d)
        {before}
        {op}
        {after}"""
    return kernel(body, "%table: !pto.ptr<f32>")


ROW, INDICES = f": {tile(1, 8)}", f": {tile(1, 8, 'i32')}"
TAKE = "pto.mgather ins(%t, %i) outs(%d) {{coalesce = #pto<coalesce {}>}}"
PUT = "pto.mscatter ins(%d, %i) outs(%t) {{coalesce = #pto<coalesce elem>{}}}"


def test_a5_moves_only_whole_rows_of_a_table():
    text = table_kernel(TAKE.format("row"), f": {tile(8, 8)}", INDICES, "8x8 of 8x16")
    assert compile(text, "a3").cpp
    assert "takes them to be 8 apart" in error_of(text, "a5")


@both_targets
def test_the_indices_of_rows_lie_side_by_side(arch):
    idx = f"valid_row = %c8 valid_col = %c1 : {tile(8, 8, 'i32', valid='?x?')}"
    assert "gaps between the indices" in error_of(table_kernel(TAKE.format("row"), f": {tile(8, 8)}", idx), arch)


def test_a5_is_passed_indices_and_a_table_whose_types_agree_with_run_time_sizes():
    data = f"valid_row = %c8 valid_col = %c8 : {tile(8, 8, valid='?x?')}"
    cpp = compile(table_kernel(TAKE.format("row"), data, INDICES), "a5").cpp
    table, idx = re.search(r"MGATHER<.*>\(\w+, (\w+), (\w+)\)", cpp).groups()
    assert re.search(rf"Shape<1, 1, 1, -1, -1>.* {table}\(", cpp)
    assert re.search(rf"int32_t, 1, 8, BLayout::RowMajor, 1, -1,[^=]* {idx} =", cpp)


@pytest.mark.parametrize("arch, clean", [("a3", False), ("a5", True)])
def test_a3_scatters_elements_through_the_scalar_cache(arch, clean):
    """Two cores write neighbouring elements, which share a line."""
    program = compile(table_kernel(PUT.format(""), ROW, INDICES), arch)
    assert program.run(np.zeros(64, np.float32)).ok
    assert program.run(np.zeros(64, np.float32), blocks=2).ok == clean


@pytest.mark.parametrize("drop, clean", [("", False), ("pto.cmo.cacheinvalid all #pto.address_space<gm>", True)])
def test_a3_gathers_elements_through_the_scalar_cache(drop, clean):
    """A store does not reach the line that the first gather brought in."""
    take, row = TAKE.format("elem"), "%r = view %table[%c0, %c0] 1x8 of 8x8"
    before = f"{row}\n{take}\npto.tstore ins(%d) outs(%r)\npto.barrier <PIPE_ALL>\n{drop}"
    assert compile(table_kernel(take, ROW, INDICES, before=before)).run(np.zeros(64, np.float32)).ok == clean


@pytest.mark.parametrize("conflict, expected", [("last", []), ("default", ["library-limit"])])
def test_a5_orders_equal_indices_only_if_asked(conflict, expected):
    put = PUT.format(f", scatterConflict = #pto<scatter_conflict {conflict}>")
    text = table_kernel(put, ROW, INDICES, before="pto.tsetval ins(%c3, %c2_f32) outs(%d)")
    assert kinds(compile(text, "a5").run(np.zeros(64, np.float32))) == expected
