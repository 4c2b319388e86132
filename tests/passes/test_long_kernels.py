"""The compiler's cost grows only with the kernel."""

import kit
import numpy as np
import pytest
from kit import calls_made

TILE = kit.tile(1, 8)
DOUBLE = "%new = pto.alloc_tile : {tile}\npto.tadd ins({last}, {last} : {tile}, {tile}) outs(%new : {tile})\n"
# What the two arms of each branch do. `last` is the tile that the branch before gave.
ARMS = {
    "a new tile first": (DOUBLE + "scf.yield %new : {tile}", "scf.yield {last} : {tile}"),
    "a new tile second": ("scf.yield {last} : {tile}", DOUBLE + "scf.yield %new : {tile}"),
    "in place": (
        "pto.tadd ins({last}, {last} : {tile}, {tile}) outs({last} : {tile})\nscf.yield {last} : {tile}",
        "scf.yield {last} : {tile}",
    ),
    "only a choice": ("scf.yield %other : {tile}", "scf.yield {last} : {tile}"),
}


def chain(arms, count):
    lines = [f"%{name} = pto.alloc_tile : {TILE}" for name in ("t0", "other")]
    lines += ["%v = view %x[%c0, %c0] 1x8 of 1x8", "pto.tload ins(%v) outs(%t0)", "pto.tadd ins(%t0, %t0) outs(%other)"]
    for i in range(count):
        then, otherwise = (arm.format(tile=TILE, last=f"%t{i}") for arm in ARMS[arms])
        lines.append(f"%taken{i} = arith.cmpi sgt, %n, %c{i} : index")
        lines.append(f"%t{i + 1} = scf.if %taken{i} -> ({TILE}) {{\n{then}\n}} else {{\n{otherwise}\n}}")
    lines.append(f"pto.tstore ins(%t{count} : {TILE}) outs(%v)")
    return kit.kernel("\n".join(lines), "%x: !pto.ptr<f32>, %n: index")


def build(text):
    program = kit.compile(text)
    assert program.cpp
    return program


def prove(program):
    report = program.check()
    assert report.ok and report.complete


@pytest.mark.parametrize("arms", ARMS)
def test_time_follows_a_chain_of_branches_that_yield_tiles(arms):
    build(chain(arms, 2))
    assert calls_made(build, chain(arms, 300)) < 4 * calls_made(build, chain(arms, 100))


@pytest.mark.parametrize("arms", ["a new tile second", "in place", "only a choice"])
def test_the_checks_time_follows_such_a_chain(arms):
    short, long = build(chain(arms, 50)), build(chain(arms, 200))
    prove(short)
    assert calls_made(prove, long) < 6 * calls_made(prove, short)


@pytest.mark.parametrize(("arms", "factor"), [("in place", 8), ("only a choice", 2)])
def test_a_chain_longer_than_the_stack_gives_its_values(arms, factor):
    program, x = build(chain(arms, 1100)), np.ones(8, np.float32)
    prove(program)
    assert not program.run(x, 3).findings
    np.testing.assert_array_equal(x, factor)


def test_time_follows_a_chain_of_branches_that_add_to_a_product():
    acc = kit.tile(16, 16, "f32", "acc", blayout="col_major", slayout="row_major", fractal=1024)
    left, right = (
        kit.tile(16, 16, "f16", "left", slayout="row_major"),
        kit.tile(16, 16, "f16", "right", slayout="col_major"),
    )

    def products(count):
        lines = [f"%{name} = pto.alloc_tile : {tile}" for name, tile in (("t0", acc), ("l", left), ("r", right))]
        lines.append("pto.tmatmul ins(%l, %r) outs(%t0)")
        for i in range(count):
            lines.append(f"""%t{i + 1} = scf.if %taken -> ({acc}) {{
              %sum = pto.alloc_tile : {acc}
              pto.tmatmul.acc ins(%t{i}, %l, %r : {acc}, {left}, {right}) outs(%sum : {acc})
              scf.yield %sum : {acc}
            }} else {{
              scf.yield %t{i} : {acc}
            }}""")
        return kit.kernel("\n".join(lines), "%taken: i1")

    build(products(2))
    assert calls_made(build, products(150)) < 3.3 * calls_made(build, products(50))


def test_time_follows_the_puts_in_a_block():
    tile = kit.tile(8, 8, valid="?x?")

    def puts(count):
        head = f"""%from = view %x[%c0, %c0] 8x8 of 8x8
        %to = view %y[%c0, %c0] 8x8 of 8x8
        %t = pto.alloc_tile valid_row = %c8 valid_col = %c8 : {tile}
        """
        part = "!pto.partition_tensor_view<8x8xf32>"
        put = f"pto.comm.tput(%to, %from, buf(%t) : {part}, {part}, {tile})\n"
        return kit.kernel(head + put * count, "%x: !pto.ptr<f32>, %y: !pto.ptr<f32>")

    build(puts(1))
    assert calls_made(build, puts(500)) < 5.5 * calls_made(build, puts(100))
