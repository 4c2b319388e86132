import re
from itertools import chain

import numpy as np
import pytest
from kit import DTYPES, both_targets, compile, error_of, op_kernel, run_op, tile

RNG = np.random.default_rng(3)


def packed(pairs, element="f32"):
    """(score, index) pairs as a row of 8-byte records."""
    fields = np.dtype({"names": ["score", "index"], "formats": [DTYPES[element], "u4"], "offsets": [0, 4]})
    records = np.zeros(len(pairs), fields)
    records["score"], records["index"] = zip(*pairs)
    return records.view(DTYPES[element])


def best_first(pairs):
    return sorted(pairs, key=lambda pair: (-pair[0], pair[1]))


@both_targets
@pytest.mark.parametrize("element, widening", [("f32", 2), ("f16", 4)])
@pytest.mark.parametrize("cols, index_rows", [(64, 2), (64, 1), (45, 2)])
def test_sort32_sorts_each_run_with_its_indices(element, widening, cols, index_rows, arch):
    scores, indices = RNG.integers(-9, 9, (2, cols)), RNG.permutation(index_rows * cols).reshape(-1, cols)
    out = run_op(
        "pto.tsort32 ins(%s, %i) outs(%d)",
        arch,
        s=(tile(2, 64, element, valid=f"2x{cols}"), scores),
        i=(tile(index_rows, 64, "ui32", valid=f"{index_rows}x{cols}"), indices),
        d=tile(2, 64 * widening, element, valid=f"2x{cols * widening}"),
    )
    for row in 0, 1:
        pairs = list(zip(scores[row], indices[row % index_rows]))
        assert out["d"][row].tobytes() == packed(best_first(pairs[:32]) + best_first(pairs[32:]), element).tobytes()


def sorted_lists(count, length):
    return [best_first(zip(RNG.integers(0, 50, length), range(i * length, (i + 1) * length))) for i in range(count)]


@both_targets
def test_blocks_merge_in_fours(arch):
    lists, t = sorted_lists(8, 32), tile(1, 512)
    out = run_op("pto.tmrgsort ins(%s, %c64_i32) outs(%d)", arch, s=(t, packed([*chain(*lists)])), d=t)
    assert out["d"].tobytes() == packed(best_first([*chain(*lists[:4])]) + best_first([*chain(*lists[4:])])).tobytes()


def merge_of(count, type_, dst, exhausted="false"):
    return (
        "%n = arith.constant dense<0> : vector<4xi16>\n"
        f"pto.tmrgsort ins({', '.join(f'%s{i}' for i in range(count))} no_tmp {{exhausted = {exhausted}}} "
        f": {', '.join([type_] * count)}) outs(%d, %n : {dst}, vector<4xi16>)"
    )


@both_targets
@pytest.mark.parametrize("count", [2, 3, 4])
def test_lists_merge_as_far_as_dst_reaches(count, arch):
    lists, t, dst = sorted_lists(count, 16), tile(1, 32), tile(1, 48)
    out = run_op(merge_of(count, t, dst), arch, d=dst, **{f"s{i}": (t, packed(row)) for i, row in enumerate(lists)})
    assert out["d"].tobytes() == packed(best_first([*chain(*lists)])[:24]).tobytes()


def test_an_exhausted_merge_stops_when_a_list_runs_out():
    first, second, t, dst = [(9, 0), (7, 1), (6, 2), (5, 3)], [(8, 4), (3, 5), (2, 6), (1, 7)], tile(1, 8), tile(1, 16)
    out = run_op(merge_of(2, t, dst, "true"), s0=(t, packed(first)), s1=(t, packed(second)), d=(dst, 0))
    assert out["d"][0, :10:2].tolist() == [9, 8, 7, 6, 5]
    assert np.isnan(out["d"][0, 10:]).all()  # the library copies what happens to lie in tmp


def histogram(byte):
    return f"pto.thistogram ins(%s, %i) outs(%d) {{byte = {byte} : i32}}"


BINS, WORDS = tile(32, 256, "ui32"), tile(32, 32, "ui32")
HALVES, COLUMN = tile(32, 32, "ui16"), tile(32, 1, "ui8", blayout="col_major")


@pytest.mark.parametrize("size, byte", [(2, 0), (2, 1), (4, 0), (4, 1), (4, 2), (4, 3)])
def test_histogram_accumulates_one_byte_where_the_higher_ones_match(size, byte):
    digits = RNG.integers(0, 2, (32, 32, size), np.uint8) * np.uint8(200)
    if size == 2:
        wanted = RNG.integers(0, 2, (32, 1)) * 200
        src, idx, matches = HALVES, (COLUMN, wanted), (digits[..., 1] == wanted) | bool(byte)
    else:
        wanted = np.array([[200], [0], [0]])[: max(1, 3 - byte)]
        src, idx = WORDS, (tile(len(wanted), 32, "ui8"), wanted)
        matches = (digits[..., :byte:-1] == wanted[: 3 - byte, 0]).all(axis=-1)
    out = run_op(histogram(byte), "a5", s=(src, digits.view(f"u{size}")[..., 0]), i=idx, d=BINS)
    expected = ((digits[..., byte, None] <= np.arange(256)) & matches[..., None]).sum(axis=1)
    np.testing.assert_array_equal(out["d"], expected)


@pytest.mark.parametrize("idx", [COLUMN, tile(7, 64, "ui8"), tile(4, 8)])
def test_the_top_byte_takes_any_idx_and_still_passes_the_library_bytes(idx):
    cpp = compile(op_kernel(histogram(3), s=WORDS, i=idx, d=BINS), "a5").cpp
    passed = re.search(r"THISTOGRAM<HistByte::BYTE_3>\(\w+, \w+, (\w+)\);", cpp)[1]
    assert re.search(rf"Tile<TileType::Vec, uint8_t, [^;]*> {passed}\b", cpp)


SORT, SORTED = "pto.tsort32 ins(%s, %i, %t) outs(%d)", {"s": tile(2, 32), "i": tile(2, 32, "ui32"), "d": tile(2, 64)}
BLOCKS, BLOCK_TILES = "pto.tmrgsort ins(%s, %c64_i32) outs(%d)", dict.fromkeys("sd", tile(1, 256))
LISTS = "%n = arith.constant dense<0> : vector<4xi16>\npto.tmrgsort ins(%s, %s, %t) outs(%d, %n : {d}, vector<4xi16>)"
WORD_TILES = {"s": WORDS, "i": tile(2, 32, "ui8"), "d": BINS}
RULES = [
    (SORT, "a5", SORTED | {"t": tile(1, 32)}, {"i": tile(2, 32, "i32")}, "TSORT32(", "ui32, not i32"),
    (BLOCKS, "a3", BLOCK_TILES, dict.fromkeys("sd", tile(2, 256)), "TMRGSORT(", "one plain row"),
    (
        LISTS.format(d=tile(1, 256)),
        "a5",
        BLOCK_TILES | {"t": tile(1, 512)},
        {"t": tile(1, 256)},
        ", false>(",
        "2048 bytes",
    ),
    (histogram(1), "a5", WORD_TILES, {"i": tile(3, 32, "ui8")}, "BYTE_1>(", "ND, 2x32"),
    (histogram(1), "a5", WORD_TILES, {"i": tile(2, 32, "i8")}, "BYTE_1>(", "ui8, not i8"),
    (histogram(1), "a5", WORD_TILES, {"d": tile(32, 128, "ui32")}, "BYTE_1>(", "256 columns"),
    (histogram(0), "a5", {"s": HALVES, "i": COLUMN, "d": BINS}, {"i": tile(1, 32, "ui8")}, "BYTE_0>(", "DN, 32x1"),
    (histogram(3), "a5", {"s": WORDS, "i": COLUMN, "d": BINS}, {"s": HALVES}, "BYTE_3>(", "0 or 1 for ui16"),
]


@pytest.mark.parametrize("body, arch, tiles, change, call, complaint", RULES)
def test_rules(body, arch, tiles, change, call, complaint):
    assert call in compile(op_kernel(body, **tiles), arch).cpp
    assert complaint in error_of(op_kernel(body, **tiles | change), arch)


@pytest.mark.parametrize(
    "body, arch, tiles, complaint",
    [
        (BLOCKS.replace("c64", "c96"), "a3", BLOCK_TILES, "4 blocks of 96"),
        (
            merge_of(5, tile(1, 8), tile(1, 8)),
            "a3",
            dict.fromkeys(["d", *(f"s{i}" for i in range(5))], tile(1, 8)),
            "5 s",
        ),
        (histogram(4), "a5", WORD_TILES, "not 4"),
        (histogram(-1), "a5", WORD_TILES, "not -1"),
        (histogram(1), "a3", WORD_TILES, "only on A5"),
        (histogram(1).replace("}", ", isMSB = false}"), "a5", WORD_TILES, "at odds"),
    ],
)
def test_bad_forms(body, arch, tiles, complaint):
    assert complaint in error_of(op_kernel(body, **tiles), arch)
