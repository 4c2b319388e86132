"""A planned tile has one address, so it cannot outlive its trip or its call."""

import numpy as np
import pytest
from kit import compile, error_of, kernel, line_of, tile

T = tile(8, 64)
PARAMETERS = "%x: !pto.ptr<f32>, %y: !pto.ptr<f32>"
X = np.arange(4, dtype=np.float32).repeat(512).reshape(4, 8, 64) ** 2


def load(name, row):
    return f"%{name}_in = view %x[{row}, %c0] 8x64 of 32x64\npto.tload ins(%{name}_in) outs(%{name})"


def store(name):
    return f"%out = view %y[%c0, %c0] 8x64 of 8x64\npto.tstore ins(%{name}) outs(%out)"


def result(text):
    y = np.zeros((8, 64), np.float32)
    assert not compile(text).run(X, y, entry="kernel").findings
    return y[0, 0]


def carrying(body):
    loop = f"""
    %first = pto.alloc_tile : {T}
    {load("first", "%c0")}
    %last = scf.for %i = %c8 to %c32 step %c8 iter_args(%prev = %first) -> ({T}) {{
      %new = pto.alloc_tile : {T}
      %row = pto.alloc_tile : {T}
      {load("row", "%i")}
      {body}
    }}
    {store("last")}"""
    return kernel(loop.replace("(%prev)", f"(%prev : {T})").replace("ins(%last)", f"ins(%last : {T})"), PARAMETERS)


def binary(name, a, b, dst):
    return f"pto.{name} ins(%{a}, %{b} : {T}, {T}) outs(%{dst})\n"


def test_a_tile_of_the_last_trip_is_refused_once_this_trip_has_written_its_own():
    text = carrying(binary("tsub", "row", "prev", "new") + f"scf.yield %row : {T}")
    message = error_of(text)
    assert message.startswith(f"kernel.pto:{line_of(text, 'pto.tsub')}:")
    assert "uses %prev, the %row of an earlier trip" in message
    assert f"kernel.pto:{line_of(text, 'outs(%row')}:" in message


def test_a_sum_may_be_carried_in_place():
    assert result(carrying(binary("tadd", "prev", "row", "new") + f"scf.yield %new : {T}")) == 0 + 1 + 4 + 9


def test_an_op_that_cannot_work_in_place_is_refused():
    assert "earlier trip" in error_of(carrying(f"pto.trecip ins(%prev) outs(%new)\nscf.yield %new : {T}"))


@pytest.mark.parametrize("written_anyway", [False, True])
def test_a_tile_may_be_kept_through_trips_that_do_not_write_it(written_anyway):
    add = binary("tadd", "prev", "row", "new")
    text = carrying(f"""{add if written_anyway else ""}
      %early = arith.cmpi slt, %i, %c24 : index
      %kept = scf.if %early -> ({T}) {{
        {"" if written_anyway else add}
        scf.yield %new : {T}
      }} else {{
        scf.yield %prev : {T}
      }}
      scf.yield %kept : {T}""")
    assert "earlier trip" in error_of(text) if written_anyway else result(text) == 0 + 1 + 4


@pytest.mark.parametrize("used", ["a", "b"])
def test_a_returned_tile_lasts_until_the_next_call(used):
    helper = kernel(f"%t = pto.alloc_tile : {T}\n{load('t', '%row')}", "%x: !pto.ptr<f32>, %row: index", "", "fetch")
    helper = helper.replace(") attributes", f") -> {T} attributes").replace("return }", f"return %t : {T} }}")
    calls = [f"%{n} = func.call @fetch(%x, %c{r}) : (!pto.ptr<f32>, index) -> {T}" for n, r in (("a", 8), ("b", 16))]
    text = helper + kernel("\n".join([*calls, store(used)]), PARAMETERS)
    assert "a tile of @fetch that has outlived its call" in error_of(text) if used == "a" else result(text) == 4


@pytest.mark.parametrize("other", ["new", "row"])
def test_a_call_cannot_be_given_the_tiles_of_two_trips(other):
    helper = kernel(binary("tadd", "a", "a", "b") + binary("tadd", "a", "b", "b"), f"%a: {T}, %b: {T}", "", "triple")
    text = helper + carrying(f"""func.call @triple(%prev, %{other}) : ({T}, {T}) -> ()
      {load("new", "%i")}
      scf.yield %new : {T}""")
    assert "earlier trip" in error_of(text) if other == "new" else result(text) == 9
