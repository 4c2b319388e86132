import numpy as np
import pytest
from kit import both_targets, compile, error_of, kernel, kinds, op_kernel, run_op, tile

NZ = {"blayout": "col_major", "slayout": "row_major"}
VEC, MAT, LEFT = tile(16, 32), tile(16, 32, "f16", "mat", **NZ), tile(16, 32, "f16", "left", slayout="row_major")
ACC, ACC_I32 = (tile(16, 32, element, "acc", **NZ, fractal=1024) for element in ("f32", "i32"))
MAT_I8, FP = tile(16, 32, "i8", "mat", **NZ), tile(1, 32, "ui64", "scaling")
EXPONENTS, BOXES = tile(1, 128, "ui8"), tile(32, 4, "ui8", slayout="row_major", fractal=32)

RELU = " {reluPreMode = #pto<relu_pre_mode normal_relu>}"
MOVE = "pto.tmov ins(%a) outs(%b)"
MOVE_FP = f"pto.tmov ins(%a : A, %fp : {FP}) outs(%b)"
MOVE_SCALED = "pto.tmov ins(%a : A, %c1_i64 : i64) outs(%b)"
REGROUP = f"pto.tmov ins(%a : A, %tmp : {EXPONENTS}) outs(%b)"
EXTRACT = "pto.textract ins(%a, %c0, %c0) outs(%b)"
INSERT = "pto.tinsert ins(%a, %c0, %c0) outs(%b)"


def mode(name):
    return f" {{accToVecMode = #pto.acc_to_vec_mode<{name}>}}"


def between(body, a, b):
    return op_kernel(body.replace(": A", f": {a}"), a=a, b=b, fp=FP, tmp=EXPONENTS)


def numbers(rows, cols, dtype=np.float32):
    return np.arange(rows * cols).reshape(rows, cols).astype(dtype)


@pytest.mark.parametrize(
    ("arch", "body", "a", "b", "cpp"),
    [
        ("a3", MOVE, MAT, LEFT, "TMOV(v"),
        ("a3", MOVE + RELU, ACC, MAT, "ReluPreMode::NormalRelu>(v"),
        ("a3", MOVE_FP, ACC, MAT_I8, "TMOV_FP<Tile<TileType::Mat, int8_t"),
        ("a3", MOVE_SCALED, ACC, MAT_I8, "ReluPreMode::NoRelu>(v"),
        ("a5", MOVE, VEC, tile(8, 32), "TMOV(v"),
        ("a5", MOVE, tile(16, 32, "f16", **NZ), MAT, "TMOV(v"),
        ("a5", MOVE + mode("dual_mode_split_m"), ACC, VEC, "AccToVecMode::DualModeSplitM, ReluPreMode::NoRelu>"),
        ("a5", MOVE_FP + mode("single_mode_vec1"), ACC, VEC, "TMOV<Tile<TileType::Vec"),
        ("a5", REGROUP, EXPONENTS, BOXES, "TMOV(v"),
        ("a5", REGROUP + " {grpAxis = #pto<mx_group_axis axis0>}", tile(4, 32, "ui8"), BOXES, "TMOV<0>(v"),
        ("a3", EXTRACT, MAT, LEFT, "TEXTRACT(v"),
        ("a3", f"pto.textract ins(%a, %c0, %c0 : A, index, index fp %fp : {FP}) outs(%b)", ACC, MAT_I8, "TEXTRACT_FP<"),
        ("a3", "pto.textract ins(%a, %c0, %c0, %c1_i64) outs(%b)", ACC_I32, MAT, "TEXTRACT<"),
        ("a5", EXTRACT, ACC, VEC, "TEXTRACT(v"),
        ("a3", INSERT, ACC, MAT, "TINSERT(v"),
        ("a5", INSERT + " {tinsertMode = #pto.tinsert_mode<split2>}", tile(16, 32, "f16", **NZ), MAT, "SPLIT2>(v"),
    ],
)
def test_accepted(arch, body, a, b, cpp):
    assert cpp in compile(between(body, a, b), arch).cpp


@pytest.mark.parametrize(
    ("arch", "body", "a", "b", "message"),
    [
        ("a3", MOVE, tile(16, 32, "f16"), MAT, "cannot go vec->mat"),
        ("a3", MOVE, MAT, LEFT.replace("x32", "x16"), "the same shape"),
        ("a3", MOVE, tile(16, 32, "f8E5M2"), tile(16, 32, "f8E5M2"), "cannot take f8E5M2"),
        ("a5", MOVE + RELU, VEC, VEC, "only to an acc src"),
        ("a5", MOVE + mode("single_mode_vec0"), ACC, MAT, "only for acc->vec"),
        ("a5", MOVE_SCALED + mode("dual_mode_split_n"), ACC, VEC, "cannot quantise while it splits"),
        ("a5", MOVE + " {grpAxis = #pto<mx_group_axis axis0>}", VEC, VEC, "takes grpAxis only"),
        ("a3", MOVE, ACC, tile(16, 32, "f16", "mat", **NZ, fractal=1024), "the fractal 512"),
        ("a3", REGROUP, EXPONENTS, BOXES, "only on A5"),
        ("a5", REGROUP, tile(1, 64, "ui8"), BOXES, "as many valid exponents"),
        ("a5", REGROUP, tile(32, 32, "ui8", valid="32x4"), BOXES, "no gaps"),
        ("a5", REGROUP, EXPONENTS, tile(4, 32, "ui8"), "the layout ZZ"),
        ("a3", EXTRACT.replace("%c0,", "%c8,"), VEC, VEC, "reaches 8 + 16 from indexRow"),
        ("a3", EXTRACT.replace("%c0,", "%cm1,"), VEC, VEC, "not to be negative"),
        ("a3", EXTRACT, ACC, VEC, "cannot go acc->vec"),
        ("a3", EXTRACT, VEC, tile(16, 32, "f16"), "the same element type"),
        ("a3", EXTRACT, ACC_I32, MAT, "cannot turn i32 into f16 without"),
        ("a5", EXTRACT, tile(16, 32, **NZ), VEC, "the same layout"),
        ("a5", INSERT, tile(16, 32, "i16"), tile(16, 32, "i16"), "not i16"),
        ("a5", INSERT.replace("%c0)", "%c8)"), VEC, VEC, "reaches 8 + 32 from indexCol"),
        ("a5", INSERT, tile(16, 32, **NZ), VEC, "the same layout"),
        ("a5", INSERT + " {tinsertMode = #pto.tinsert_mode<split4>}", VEC, VEC, "only for vec->mat"),
    ],
)
def test_rejected(arch, body, a, b, message):
    assert message in error_of(between(body, a, b), arch)


@pytest.mark.parametrize(
    ("body", "moves"), [("pto.tmov ins(%a) outs(%a)", 0), (MOVE, 0), (f"{MOVE}\npto.tabs ins(%b) outs(%b)", 1)]
)
def test_a_move_onto_the_same_bytes_is_dropped_unless_its_result_is_used(body, moves):
    tiles = "".join(f"%{name} = pto.alloc_tile addr = %c0_i64 : {VEC}\n" for name in "ab")
    assert compile(kernel(tiles + body), level="level3").cpp.count("TMOV(") == moves


@both_targets
def test_column_major_tiles_move_as_rows(arch):
    columns = tile(16, 4, blayout="col_major", valid="16x3")
    assert compile(between(MOVE, columns, columns), arch).cpp.count("TRESHAPE(") == 2
    assert (run_op(MOVE, arch, a=(columns, numbers(16, 3)), b=columns)["b"] == numbers(16, 3)).all()


@both_targets
def test_windows(arch):
    body = "pto.textract ins(%a, %c4, %c8) outs(%b)\npto.tinsert ins(%b, %c8, %c16) outs(%c)"
    got = run_op(body, arch, a=(VEC, numbers(16, 32)), b=tile(8, 16), c=(VEC, -1))
    want = np.full((16, 32), -1.0)
    want[8:, 16:] = numbers(16, 32)[4:12, 8:24]
    assert (got["c"] == want).all()


@pytest.mark.parametrize(("row", "found"), [(8, []), (9, ["out-of-bounds"])])
def test_a_window_past_the_tile_is_found(row, found):
    body = f"""%v = view %p[%c0, %c0] 16x32 of 16x32
        %a = pto.alloc_tile : {VEC}
        %b = pto.alloc_tile : {tile(8, 32)}
        pto.tload ins(%v) outs(%a)
        pto.textract ins(%a, %row, %c0) outs(%b)"""
    assert kinds(compile(kernel(body, "%p: !pto.ptr<f32>, %row: index")).run(numbers(16, 32), row)) == found


@pytest.mark.parametrize("axis", [0, 1])
def test_exponents_are_packed_in_boxes(axis):
    exponents = numbers(32, 4, np.uint8)
    source, values = (EXPONENTS, exponents.reshape(1, -1)) if axis else (tile(4, 32, "ui8"), exponents.T)
    body = REGROUP.replace(": A", f": {source}") + f" {{grpAxis = #pto<mx_group_axis axis{axis}>}}"
    tiles = "".join(
        f"%{name} = pto.alloc_tile addr = %c{address}_i64 : {type_}\n"
        for name, address, type_ in [
            ("a", 0, source),
            ("b", 256, BOXES),
            ("flat", 256, EXPONENTS),
            ("tmp", 512, EXPONENTS),
        ]
    )
    shape = "x".join(map(str, values.shape))
    text = f"""{tiles}%in = view %p[%c0, %c0] {shape} of {shape}
        %out = view %q[%c0, %c0] 1x128 of 1x128
        pto.tload ins(%in) outs(%a)
        {body}
        pto.tstore ins(%flat) outs(%out)"""
    got = np.zeros(128, np.uint8)
    program = compile(kernel(text, "%p: !pto.ptr<ui8>, %q: !pto.ptr<ui8>"), "a5", "level3")
    assert not program.run(values.copy(), got).findings
    boxes = [exponents[row : row + 16, col : col + 2] for row in (0, 16) for col in (0, 2)]
    assert (got == np.ravel(boxes)).all()


@pytest.mark.parametrize(
    ("name", "shape", "parts"),
    [
        ("dual_mode_split_m", "16x32", [np.s_[:16], np.s_[16:]]),
        ("dual_mode_split_n", "32x16", [np.s_[:, :16], np.s_[:, 16:]]),
        ("single_mode_vec0", "32x32", [np.s_[:], None]),
        ("single_mode_vec1", "32x32", [None, np.s_[:]]),
    ],
)
def test_the_accumulator_reaches_the_vector_cores_that_its_mode_names(name, shape, parts):
    rows, cols = map(int, shape.split("x"))
    body = f"""%u = pto.alloc_tile addr = %c0_i64 : {tile(rows, cols)}
        pto.section.cube {{
        %v = view %p[%c0, %c0] 32x32 of 32x32
        %m = pto.alloc_tile addr = %c0_i64 : {tile(32, 32, "f32", "mat", **NZ)}
        %l = pto.alloc_tile addr = %c0_i64 : {tile(32, 32, "f32", "left", **NZ)}
        %r = pto.alloc_tile addr = %c0_i64 : {tile(32, 32, "f32", "right", slayout="col_major")}
        %a = pto.alloc_tile addr = %c0_i64 : {tile(32, 32, "f32", "acc", **NZ, fractal=1024)}
        pto.tload ins(%v) outs(%m)
        pto.tmov ins(%m) outs(%l)
        pto.tmov ins(%m) outs(%r)
        pto.tmatmul ins(%l, %r) outs(%a)
        pto.tmov ins(%a) outs(%u){mode(name)}
        pto.sync.set <PIPE_FIX>, 0
        }}
        pto.section.vector {{
        pto.sync.wait <PIPE_MTE3>, 0
        %lane = pto.get_subblock_idx
        %i = arith.index_cast %lane : i64 to index
        %row = arith.muli %i, %c{rows} : index
        %w = view %q[%row, %c0] {shape} of {2 * rows}x{cols}
        pto.tstore ins(%u) outs(%w)
        }}"""
    x, got = numbers(32, 32) % 7, np.zeros((2, rows, cols), np.float32)
    assert compile(kernel(body, "%p: !pto.ptr<f32>, %q: !pto.ptr<f32>"), "a5", "level3").run(x, got).ok
    for part, half in zip(parts, got):
        assert np.isnan(half).all() if part is None else (half == (x @ x)[part]).all()
