"""Each tile op of a mixed kernel ends up on its own kind of core."""

import re

import kit
import numpy as np
import pytest

MAT = kit.tile(16, 16, space="mat", blayout="col_major", slayout="row_major")
TILES = f"""
    %v = pto.alloc_tile : {kit.tile(16, 16)}
    %m = pto.alloc_tile : {MAT}
    %from = view %x[%c0, %c0] 16x16 of 16x16
    %to = view %y[%c0, %c0] 16x16 of 16x16
"""
PARAMETERS = "%x: !pto.ptr<f32>, %y: !pto.ptr<f32>"
CUBE = "pto.tload ins(%from) outs(%m)\n"
VECTOR = "pto.tload ins(%from) outs(%v)\npto.tstore ins(%v) outs(%to)\n"


def kernel(body, **options):
    return kit.kernel(TILES + body, PARAMETERS, **options)


def loop(body):
    return f"scf.for %i = %c0 to %c2 step %c1 {{\n{body}}}\n"


def outline(text):
    return re.findall(r"#if defined\(__DAV_(\w+?)__|(TLOAD|TSTORE)", kit.compile(text, sync=False).cpp)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (kernel(VECTOR), "TLOAD TSTORE"),
        (kernel(CUBE + VECTOR + CUBE), "CUBE TLOAD VEC TLOAD TSTORE CUBE TLOAD"),
        (kernel(loop(CUBE) + loop(VECTOR)), "CUBE TLOAD VEC TLOAD TSTORE"),
        (kernel(f"pto.section.cube {{\n{CUBE}}}\n{VECTOR}"), "CUBE TLOAD VEC TLOAD TSTORE"),
        (kernel(CUBE, name="first") + kernel(VECTOR, name="second"), "CUBE TLOAD VEC TLOAD TSTORE"),
    ],
    ids=["one kind", "runs", "loops", "beside a section", "a function each"],
)
def test_guards(text, expected):
    assert " ".join(map("".join, outline(text))) == expected


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (loop(CUBE + VECTOR), "has both cube and vector work in the 'scf.for'"),
        (loop(f"pto.section.cube {{\n{CUBE}}}\n{VECTOR}"), "has work both inside and outside sections"),
        (
            f"%n = scf.for %i = %c0 to %c2 step %c1 iter_args(%k = %c0) -> index {{\n{CUBE}scf.yield %i : index }}\n"
            + loop(VECTOR).replace("%c2", "%n"),
            "uses %n outside the run of cube ops",
        ),
    ],
    ids=["mixed loop", "half covered", "escaping value"],
)
def test_rejected(body, message):
    assert message in kit.error_of(kernel(body))


@kit.both_targets
def test_a_mixed_function_runs_on_the_board(arch):
    x, y = np.arange(256, dtype=np.float32), np.zeros(256, np.float32)
    report = kit.compile(kernel(CUBE + VECTOR), arch).run(x, y)
    assert not report.findings
    np.testing.assert_array_equal(y, x)
