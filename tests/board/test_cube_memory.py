"""Tiles of the cube that share bytes see each other's elements, box by box."""

import numpy as np
import pytest
from kit import compile, kernel, tile

NZ = {"blayout": "col_major", "slayout": "row_major"}
BOX_BYTES = 16 * 16 * 2
ROWS = 20 * 16  # more boxes than the board keeps as matrices


def mat(name, rows, address, layout=NZ):
    return f"%{name} = pto.alloc_tile addr = %c{address}_i64 : {tile(rows, 16, 'f16', 'mat', **layout)}"


def run(loads, read):
    """Loads each (first row, rows) of `x` to the same rows of one tall tile, and returns those of `read`."""
    lines = []
    for i, (row, rows) in enumerate(loads):
        lines += [
            mat(f"t{i}", rows, row // 16 * BOX_BYTES),
            f"%v{i} = view %x[%c{i * ROWS + row}, %c0] {rows}x16 of {len(loads) * ROWS}x16",
            f"pto.tload ins(%v{i}) outs(%t{i})",
        ]
    row, rows = read
    lines += [
        mat("read", rows, row // 16 * BOX_BYTES, {}),  # one strip of boxes is a plain matrix
        f"%out = view %y[%c0, %c0] {rows}x16 of {rows}x16",
        "pto.tstore ins(%read) outs(%out)",
    ]
    text = kernel("\n".join(lines), "%x: !pto.ptr<f16>, %y: !pto.ptr<f16>")
    x = np.random.default_rng(0).standard_normal((len(loads), ROWS, 16)).astype(np.float16)
    y = np.zeros((rows, 16), np.float16)
    assert not compile(text, level="level3").run(x, y).findings
    return x, y


@pytest.mark.parametrize(
    ("loads", "read"),
    [
        ([(0, 64)], (16, 32)),
        ([(0, 64), (16, 16)], (0, 64)),
        ([(16, 16), (0, 64)], (16, 16)),
        ([(0, 32), (16, 32), (0, 32)], (16, 32)),
        ([(row, 16) for row in range(0, ROWS, 16)], (0, ROWS)),
    ],
)
def test_a_tile_holds_what_was_last_written_to_each_of_its_boxes(loads, read):
    x, y = run(loads, read)
    want = np.zeros((ROWS, 16), np.float16)
    for values, (row, rows) in zip(x, loads):
        want[row : row + rows] = values[row : row + rows]
    np.testing.assert_array_equal(y, want[read[0] : sum(read)])


def test_a_scalar_read_sees_a_loaded_tile():
    body = f"""
        {mat("t", 32, 0)}
        %v = view %x[%c0, %c0] 32x16 of 32x16
        pto.tload ins(%v) outs(%t)
        pto.barrier <PIPE_ALL>
        %p = pto.castptr %c0_i64 : i64 -> !pto.ptr<f16, mat>
        %e = pto.load_scalar %p[%c300] : !pto.ptr<f16, mat> -> f16
        pto.store_scalar %e, %y[%c0] : !pto.ptr<f16>, f16
    """
    x, y = np.arange(512, dtype=np.float16), np.zeros(1, np.float16)
    assert not compile(kernel(body, "%x: !pto.ptr<f16>, %y: !pto.ptr<f16>"), level="level3").run(x, y).findings
    assert y[0] == 300
