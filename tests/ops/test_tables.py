import numpy as np
import pytest
from kit import both_targets, compile, error_of, kernel, kinds, tile

TABLE = np.arange(1, 129, dtype=np.float32).reshape(16, 8)
PARAMETERS = "%table: !pto.ptr<f32>, %indices: !pto.ptr<i32>, %data: !pto.ptr<f32>"
GATHER, SCATTER = "pto.mgather ins(%t, %i) outs(%d) {{{}}}", "pto.mscatter ins(%d, %i) outs(%t) {{{}}}"


def modes(coalesce, **others):
    enums = {"gatherOob": "gather_oob", "scatterOob": "scatter_oob", "scatterAtomicOp": "scatter_atomic_op"}
    return ", ".join(
        [f"coalesce = #pto<coalesce {coalesce}>", *(f"{k} = #pto<{enums[k]} {v}>" for k, v in others.items())]
    )


def program(op, data_rows, table_rows=16, row="%c0", idx=None, before=""):
    return kernel(
        f"""
        {before}
        %t = view %table[%c0, %c0] {table_rows}x8 of {table_rows}x8
        %iv = view %indices[{row}, %c0] 1x8 of 2x8
        %dv = view %data[%c0, %c0] {data_rows}x8 of {data_rows}x8
        %i = pto.alloc_tile : {idx or tile(1, 8, "i32")}
        %d = pto.alloc_tile : {tile(data_rows, 8)}
        pto.tload ins(%iv) outs(%i)
        {"pto.tload ins(%dv) outs(%d)" * ("mscatter" in op)}
        {op}
        {"pto.tstore ins(%d) outs(%dv)" * ("mgather" in op)}
        """,
        PARAMETERS,
    )


def run(op, arch, indices, **options):
    """Returns the table's entries, the tile's entries and the kinds of finding."""
    width = 1 if "elem" in op else 8
    table, data = TABLE.copy(), -TABLE[:width].copy()
    report = compile(program(op, width, **options), arch).run(table, np.array(indices, np.int32), data)
    return table.reshape(-1, width), data.reshape(-1, width), kinds(report)


def resolved(index, size, mode):
    index %= 1 << 32
    return index if index < size else {"clamp": size - 1, "wrap": index % size}.get(mode)


INSIDE, OUTSIDE = [3, 15, 0, 3, 4, 5, 9, 3], [3, 130, 0, -1, 4, 128, 9, 3]


@both_targets
@pytest.mark.parametrize("coalesce", ["row", "elem"])
@pytest.mark.parametrize("mode", ["undefined", "clamp", "wrap", "zero"])
def test_gather(mode, coalesce, arch):
    indices = INSIDE if mode == "undefined" else OUTSIDE
    table, data, found = run(GATHER.format(modes(coalesce, gatherOob=mode)), arch, indices)
    for got, index in zip(data, indices):
        entry = resolved(index, len(table), mode)
        assert (got == (0 if entry is None else table[entry])).all()
    assert not found


@pytest.mark.parametrize("coalesce", ["row", "elem"])
@pytest.mark.parametrize("mode", ["undefined", "clamp", "wrap", "skip"])
@pytest.mark.parametrize("arch, atomic", [("a3", "none"), ("a3", "add"), ("a5", "none"), ("a5", "max"), ("a5", "min")])
def test_scatter(mode, coalesce, atomic, arch):
    indices = INSIDE if mode == "undefined" else OUTSIDE
    table, data, found = run(SCATTER.format(modes(coalesce, scatterAtomicOp=atomic, scatterOob=mode)), arch, indices)
    combine = {"none": lambda old, new: new, "add": np.add, "max": np.maximum, "min": np.minimum}[atomic]
    expected = TABLE.reshape(table.shape).copy()
    for values, index in zip(data, indices):
        if (entry := resolved(index, len(table), mode)) is not None:
            expected[entry] = combine(expected[entry], values)
    np.testing.assert_array_equal(table, expected)
    assert not found


@both_targets
@pytest.mark.parametrize("op", [GATHER, SCATTER])
@pytest.mark.parametrize(
    "table_rows, indices, expected",
    [(16, OUTSIDE, ["out-of-bounds"]), (64, INSIDE, []), (64, [16] * 8, ["out-of-bounds"])],
)
def test_bounds_are_those_of_the_rows_picked(op, table_rows, indices, expected, arch):
    assert run(op.format(modes("row")), arch, indices, table_rows=table_rows)[2] == expected


@both_targets
@pytest.mark.parametrize("atomic, second, expected", [("none", 1, []), ("none", 2, ["race"]), ("add", 2, [])])
def test_two_blocks_race_only_on_rows_that_both_pick(atomic, second, expected, arch):
    before = "%block = pto.get_block_idx\n%row = arith.index_cast %block : i64 to index"
    text = program(SCATTER.format(modes("row", scatterAtomicOp=atomic)), 8, row="%row", before=before)
    indices = np.array([range(0, 16, 2), [second] * 8], np.int32)
    assert kinds(compile(text, arch).run(TABLE.copy(), indices, TABLE.copy(), blocks=2)) == expected


BOXES, BOX = "!pto.tensor_view<?x?x?x?xf32>", "!pto.partition_tensor_view<1x1x16x8xf32>"


def into_mat(coalesce, scratch):
    body = f"""
        %t = view %table[%c0, %c0] 16x8 of 16x8
        %i = view %indices[%c0, %c0] 16x8 of 16x8
        %s = view %data[%c0, %c0] 16x8 of 16x8
        %d = pto.alloc_tile : {tile(16, 8, space="mat", blayout="col_major", slayout="row_major")}
        pto.mgather ins(%t, %i{", %s" * scratch}) outs(%d) {{{modes(coalesce)}}}
        %boxes = pto.make_tensor_view %data, shape = [%c1, %c1, %c16, %c8], strides = [%c128, %c128, %c8, %c1]
            {{layout = #pto.layout<nz>}} : {BOXES}
        %box = pto.partition_view %boxes, offsets = [%c0, %c0, %c0, %c0], sizes = [%c1, %c1, %c16, %c8]
            : {BOXES} -> {BOX}
        pto.tstore ins(%d) outs(%box : {BOX})
    """
    return kernel(body, PARAMETERS)


@pytest.mark.parametrize("coalesce, scratch, entries", [("row", False, (16, 8)), ("elem", True, (128, 1))])
def test_a_gather_into_mat_reads_its_indices_from_global_memory(coalesce, scratch, entries):
    indices, data = np.arange(128, dtype=np.int32) * 5 % entries[0], np.zeros_like(TABLE)
    assert not compile(into_mat(coalesce, scratch)).run(TABLE.copy(), indices, data).findings
    np.testing.assert_array_equal(data.reshape(entries), TABLE.reshape(entries)[indices[: entries[0]]])
    assert "takes scratch when" in error_of(into_mat(coalesce, not scratch))


@pytest.mark.parametrize(
    "op, rows, call",
    [
        (GATHER.format(modes("row")), 8, "MGATHER<pto::Coalesce::Row>("),
        (GATHER.format(modes("elem", gatherOob="zero")), 1, "Elem, pto::GatherOOB::Zero>("),
        (
            SCATTER.format(modes("row", scatterOob="skip")),
            8,
            "Row, pto::ScatterAtomicOp::None, pto::ScatterOOB::Skip>(",
        ),
        (SCATTER.format(""), 1, "MSCATTER<pto::Coalesce::Elem>("),
    ],
)
def test_modes_are_template_arguments(op, rows, call):
    assert call in compile(program(op, rows)).cpp


@pytest.mark.parametrize(
    "op, options, complaint",
    [
        (GATHER.format(""), {}, "coalesce"),
        (GATHER.format(modes("elem")), {}, "valid shape of dst"),
        (GATHER.format(modes("row")), {"idx": tile(1, 8)}, "not f32"),
        (GATHER.format(modes("row")), {"idx": tile(1, 16, "i32")}, "an index for each valid row"),
        (SCATTER.format(modes("row", scatterAtomicOp="max")), {}, "only on A5"),
        (SCATTER.format(modes("row") + ", scatterConflict = #pto<scatter_conflict last>"), {}, "only on A5"),
    ],
)
def test_rules(op, options, complaint):
    assert complaint in error_of(program(op, 8, **options))


@pytest.mark.parametrize("op", [GATHER.format(modes("elem")), SCATTER.format(modes("row"))])
@pytest.mark.parametrize(("arch", "expected"), [("a3", []), ("a5", ["race"])])
def test_the_check_and_the_board_both_know_the_waits_inside_a3s_library(op, arch, expected):
    rows = 1 if "elem" in op else 8
    unsynchronised = compile(program(op, rows), arch, sync=False)
    report = unsynchronised.run(TABLE.copy(), np.zeros((2, 8), np.int32), TABLE[:rows].copy())
    assert kinds(unsynchronised.check()) == [kind for kind in kinds(report) if kind == "race"] == expected
