import re

import numpy as np
import pytest
from kit import both_targets, compile, error_of, kernel, line_of, tile

BIG = tile(256, 64)  # 64 KiB: three fit on either target


def addresses(program):
    numbers = dict(re.findall(r"(%\w+) = arith.constant (\d+) : i64", program.ir))
    return {name: int(numbers[at]) for name, at in re.findall(r"%(\w+) = pto.alloc_\w*tile addr = (%\w+)", program.ir)}


def allocs(names, type_=BIG):
    return "".join(f"%{name} = pto.alloc_tile : {type_}\n" for name in names)


def fill(name, number=1):
    return f"pto.texpands ins(%c{number}_f32) outs(%{name})\n"


def store(name, row=0):
    return f"%v{row} = view %y[%c{row}, %c0] 256x64 of 1024x64\npto.tstore ins(%{name}) outs(%v{row})\n"


def planned(body, arch="a3"):
    program = compile(kernel(body, "%y: !pto.ptr<f32>"), arch)
    y = np.zeros((4, 256, 64), np.float32)
    report = program.run(y)
    assert not report.findings, report.findings[0]
    return addresses(program), y[:, 0, 0].tolist()


@both_targets
def test_nothing_is_shared_while_there_is_room(arch):
    where, _ = planned(allocs("abc") + fill("a") + fill("b") + fill("c"), arch)
    assert sorted(where.values()) == [0, 65536, 131072]


@both_targets
def test_the_bytes_reused_are_those_free_longest(arch):
    body = allocs("abcd") + "".join(fill(name, i + 1) + store(name, 256 * i) for i, name in enumerate("abcd"))
    where, values = planned(body, arch)
    assert where["d"] == where["a"]
    assert values == [1, 2, 3, 4]


def test_a_tile_read_in_a_loop_lives_to_the_loops_end():
    body = store("a") + allocs("bcd") + fill("b", 2) + fill("c", 3) + fill("d", 4)
    loop = f"scf.for %i = %c0 to %c2 step %c1 {{\n{body}}}\n"
    where, values = planned(allocs("a") + fill("a") + loop)
    assert where["a"] not in (where["b"], where["c"], where["d"])
    assert values[0] == 1


def test_a_result_takes_over_a_dying_source_only_when_it_must():
    body = allocs("abcd") + fill("a") + fill("b", 2) + fill("c", 4) + "pto.tadd ins(%a, %b) outs(%d)\n"
    where, values = planned(body + store("d") + store("b", 256) + store("c", 512))
    assert where["d"] == where["a"]
    assert values[:3] == [3, 2, 4]


def test_a_reduction_never_writes_over_its_source():
    full, column = tile(768, 64), tile(768, 1, blayout="col_major")
    body = allocs("a", full) + allocs("s", column) + fill("a") + "pto.trowsum ins(%a) outs(%s)"
    assert "vec memory overflows" in error_of(kernel(body))


def test_an_overflow_lists_the_tiles_live_at_the_peak():
    text = kernel(
        allocs("abcde") + "".join(map(fill, "eabcd")) + "pto.tadd ins(%a, %b) outs(%a)\npto.tadd ins(%c, %d) outs(%a)"
    )
    message = error_of(text)
    assert message.startswith(f"kernel.pto:{line_of(text, 'outs(%d')}:1: error: ")
    assert "vec memory overflows: 262144 bytes are live here; A3 has 196608" in message
    assert f"note: %b takes 65536 bytes from line {line_of(text, 'outs(%b')} to {line_of(text, 'pto.tadd')}" in message
    assert "note: %e" not in message


@pytest.mark.parametrize(("op", "reserved"), [("trowexpandmul ins(%c, %s)", True), ("tadd ins(%c, %c)", False)])
def test_the_hidden_scratch_is_reserved_only_where_an_op_uses_it(op, reserved):
    body = allocs("abc", tile(248, 64)) + allocs("s", tile(248, 1, blayout="col_major")) + fill("a") + fill("c")
    body += f"pto.trowsum ins(%a, %c) outs(%s)\n{fill('c')}pto.{op} outs(%b)"
    where = addresses(compile(kernel(body)))
    assert (max(where[name] for name in "abc") + 248 * 256 <= 184 * 1024) == reserved


@pytest.mark.parametrize(("op", "reserved"), [("trowexpandmul ins(%t, %s)", True), ("tadd ins(%t, %t)", False)])
def test_the_hidden_scratch_of_a_helper_is_reserved_in_its_callers(op, reserved):
    small, column = tile(8, 8), tile(8, 1, blayout="col_major")
    inner = kernel(f"%s = pto.alloc_tile : {column}\npto.{op} outs(%t)", f"%t: {small}", "", "inner")
    outer = kernel(f"func.call @inner(%t) : ({small}) -> ()", f"%t: {small}", "", "outer")
    body = allocs("abc", tile(248, 64)) + allocs("t", small) + fill("a") + fill("b") + fill("c") + fill("t")
    body += f"func.call @outer(%t) : ({small}) -> ()\npto.tadd ins(%a, %b) outs(%a)\n{fill('c')}"
    text = inner + outer + kernel(body)
    if reserved:
        assert "below the scratch that a row-expand op" in error_of(text)
    else:
        assert compile(text).cpp


def test_each_level_has_its_rule_about_addresses():
    bare, placed = (kernel(f"%a = pto.alloc_tile {addr}: {BIG}\n" + fill("a")) for addr in ("", "addr = %c64_i64 "))
    assert addresses(compile(placed, level="level3")) == {"a": 64}
    assert addresses(compile(placed)) == {"a": 64}
    assert "needs an addr" in error_of(bare, level="level3")


def pinned(name, address):
    return f"%{name} = pto.alloc_tile addr = {address} : {BIG}\n"


def test_planned_tiles_go_round_pinned_ones():
    body = pinned("p", "%c65536_i64") + allocs("abc") + fill("p", 7)
    body += "".join(fill(name, i + 1) + store(name, 256 * i) for i, name in enumerate("abc")) + store("p", 768)
    where, values = planned(body)
    assert where == {"p": 65536, "a": 0, "b": 131072, "c": 0}
    assert values == [1, 2, 3, 7]


def test_a_helpers_tiles_keep_clear_of_its_callers_pins():
    helper = kernel(allocs("h") + fill("h", 2), attributes="", name="helper")
    caller = kernel(
        pinned("p", "%c0_i64") + fill("p") + "func.call @helper() : () -> ()\n" + store("p"), "%y: !pto.ptr<f32>"
    )
    assert addresses(compile(helper + caller)) == {"h": 65536, "p": 0}


def test_an_address_that_may_be_anything_leaves_the_planner_no_room():
    text = kernel(pinned("p", "%at") + allocs("a") + fill("p") + fill("a"), "%at: i64")
    assert "pinned buffers may take bytes 0 to 196607" in error_of(text)


def test_strict_plans_within_the_size_that_every_source_grants():
    text = kernel(allocs("a", tile(976, 64)) + fill("a"))  # 244 KiB
    assert addresses(compile(text, "a5")) == {"a": 0}
    assert "of which A5 has 245760" in error_of(text, "a5", strict=True)


@pytest.mark.parametrize(
    ("base", "problem"), [(256, None), (32, "a multiple of 256"), (196_352, "needs 197376 bytes of vec memory")]
)
def test_a_reserved_buffer_must_be_aligned_and_fit(base, problem):
    fields = f'name = "ring", size = 1024, location = #pto.address_space<vec>, auto = false, base = {base}'
    body = f"%at = pto.reserve_buffer {{{fields}}} -> i32\npto.store_scalar %at, %y[%c0] : !pto.ptr<i32>, i32"
    text = kernel(body, "%y: !pto.ptr<i32>", "pto.kernel_kind = #pto.kernel_kind<vector>")
    assert (problem or "= 256;") in (error_of(text, level="level3") if problem else compile(text, level="level3").cpp)
