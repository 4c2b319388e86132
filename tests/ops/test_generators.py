import numpy as np
import pytest
from kit import both_targets, compile, error_of, kernel, kinds, op_kernel, run_op, tile


@both_targets
@pytest.mark.parametrize("descending, step", [("false", 1), ("true", -1)])
def test_count(descending, step, arch):
    out = run_op(
        f"pto.tci ins(%c5_i16) outs(%d) {{descending = {descending}}}", arch, d=tile(1, 32, "i16", valid="1x20")
    )
    assert out["d"][0].tolist() == [5 + step * i for i in range(20)]


@pytest.mark.parametrize("arch, tmp, pipe", [("a3", ", %t", "V"), ("a5", ", %t", "V"), ("a5", "", "S")])
@pytest.mark.parametrize("awaited", "VS")
def test_tmp_moves_the_count_to_the_vector_pipe(arch, tmp, pipe, awaited):
    body = f"""
        %d = pto.alloc_tile : {tile(1, 8, "i32")}
        %t = pto.alloc_tile : {tile(1, 192)}
        %v = view %y[%c0, %c0] 1x8 of 1x8
        pto.tci ins(%c0_i32{tmp}) outs(%d)
        pto.set_flag[<PIPE_{awaited}>, <PIPE_MTE3>, <EVENT_ID0>]
        pto.wait_flag[<PIPE_{awaited}>, <PIPE_MTE3>, <EVENT_ID0>]
        pto.tstore ins(%d) outs(%v)
    """
    report = compile(kernel(body, "%y: !pto.ptr<i32>"), arch, sync=False).run(np.zeros(8, np.int32))
    assert kinds(report) == ([] if awaited == pipe else ["race"])


@both_targets
@pytest.mark.parametrize("upper, keep", [(0, np.tril), (1, np.triu)])
@pytest.mark.parametrize("constant, diagonal", [("%cm2_i32", -2), ("%c3_i32", 3)])
def test_triangle(upper, keep, constant, diagonal, arch):
    out = run_op(f"pto.ttri ins({constant}) outs(%d) {{upperOrLower = {upper} : i32}}", arch, d=tile(6, 8))
    np.testing.assert_array_equal(out["d"], keep(np.ones((6, 8)), diagonal))


def random_words(key, counter, rounds=10, shape=(1, 8)):
    operands = ", ".join(f"%c{word}_i32".replace("-", "m") for word in (*key, *counter))
    return run_op(f"pto.trandom ins({operands}) outs(%d) {{rounds = {rounds} : i32}}", "a5", d=tile(*shape, "ui32"))[
        "d"
    ]


@pytest.mark.parametrize(
    "word, rounds, expected",
    [
        (0, 10, [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]),
        (-1, 10, [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]),
        (0, 7, [0x5F6FB709, 0x0D893F64, 0x4F121F81, 0x4F730A48]),
    ],
)
def test_random_gives_the_known_answers_of_philox(word, rounds, expected):
    assert random_words([word] * 2, [word] * 4, rounds)[0, :4].tolist() == expected


def test_the_counter_carries_and_moves_on_from_row_to_row():
    words = random_words([1, 2], [-1, -1, 0, 0], shape=(2, 256))
    assert words[0, 4:8].tolist() == random_words([1, 2], [0, 0, 1, 0])[0, :4].tolist()
    assert words[1, :4].tolist() == random_words([1, 2], [63, 0, 1, 0])[0, :4].tolist()


COUNT, RANDOM = "pto.tci ins(%c0_i32, %t) outs(%d)", f"pto.trandom ins({', '.join(['%c1_i32'] * 6)}) outs(%d)"
TILES = {"d": tile(1, 8, "i32"), "t": tile(1, 192)}


@pytest.mark.parametrize(
    "body, arch, call",
    [
        (COUNT, "a3", ", int32_t, 0>("),
        (RANDOM, "a5", "TRANDOM<10>("),
        ("pto.ttri ins(%c0_i32) outs(%d)", "a3", ">, 0>("),
    ],
)
def test_cpp(body, arch, call):
    assert call in compile(op_kernel(body, **TILES), arch).cpp


@pytest.mark.parametrize(
    "body, arch, change, complaint",
    [
        (COUNT, "a5", {"d": tile(1, 16, "i16")}, "same element type"),
        (COUNT, "a5", {"d": tile(2, 8, "i32")}, "one row"),
        (RANDOM, "a3", {}, "only on A5"),
        (RANDOM, "a5", {"d": tile(1, 8)}, "not f32"),
        (RANDOM + " {rounds = 8 : i32}", "a5", {}, "7 or 10, not 8"),
        ("pto.ttri ins(%c0_i32) outs(%d) {upperOrLower = 2 : i32}", "a5", {}, "0 or 1, not 2"),
        ("pto.ttri ins(%c0_i32) outs(%d)", "a3", {"d": tile(1, 16, "bf16")}, "not bf16"),
    ],
)
def test_rules(body, arch, change, complaint):
    assert complaint in error_of(op_kernel(body, **TILES | change), arch)
