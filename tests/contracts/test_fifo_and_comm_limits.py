"""What the library takes of the tiles that go through a pipe, and of the staging tiles of a put or a collective."""

import kit
import numpy as np
import pytest
from fifo_kernels import ACC, epilogue, pair, pop, push

NZ, DN = {"blayout": "col_major", "slayout": "row_major"}, {"blayout": "col_major"}
VECTOR = "pto.kernel_kind = #pto.kernel_kind<vector>"


def to_cube(tile, split=0):
    return pair("", f"%t = pto.alloc_tile : {tile}\npto.tpush_to_aic(%t : {tile}) {{split = {split}}}", mask=2)


def from_vector(tile):
    return pair(f"%t = pto.tpop_from_aiv {{split = 0}} -> {tile}", "", mask=2)


def acc(shape):
    return ACC.replace("16x32xf32", shape)


def put(tile=None, element="f32", strides="%c64, %c1", pong="", attributes="", sizes=""):
    tile, view = tile or kit.tile(2, 32, element), f"!pto.tensor_view<8x64x{element}>"
    body = f"""%v = pto.make_tensor_view %x, shape = [%c8, %c64], strides = [{strides}] : {view}
        %w = pto.make_tensor_view %y, shape = [%c8, %c64], strides = [{strides}] : {view}
        %t = pto.alloc_tile {sizes} : {tile}
        %u = pto.alloc_tile {sizes} : {tile}
        pto.comm.tput(%w, %v, buf(%t{pong}) : {view}, {view}, {tile}{pong and f", {tile}"}) {{{attributes}}}"""
    return kit.kernel(body, f"%x: !pto.ptr<{element}>, %y: !pto.ptr<{element}>, %n: index", VECTOR)


ADD = "atomicType = #pto<atomic_type atomic_add>"


@pytest.mark.parametrize(
    ("arch", "outside", "inside", "said"),
    [
        ("a5", pair(push(2, acc("16x16xf32")), ""), pair(push(2), ""), "a multiple of 32 of them, not 16"),
        ("a5", pair(push(2, acc("16x32xf32, valid=16x16")), ""), pair(push(2), ""), "splits 16 valid columns"),
        ("a3", pair(push(0, acc("16x32xf16")), ""), pair(push(0, acc("16x32xi32")), ""), "f32 or i32, not f16"),
        ("a3", to_cube(kit.tile(16, 32, **NZ)), to_cube(kit.tile(16, 1, **DN)), "a row-major tile"),
        ("a3", to_cube(kit.tile(16, 1, **DN), 2), to_cube(kit.tile(15, 32), 1), "a row-major tile"),
        ("a5", to_cube(kit.tile(16, 32, **DN)), to_cube(kit.tile(16, 32, **NZ)), "an ND or an NZ tile"),
        ("a5", to_cube(kit.tile(16, 32, "i16")), to_cube(kit.tile(16, 32, "i8")), "floats, i8 or i32, not i16"),
        ("a5", to_cube(kit.tile(16, 32, valid="16x12")), to_cube(kit.tile(16, 32, valid="16x8")), "rows of 48 bytes"),
        ("a3", pair("", pop(0, kit.tile(16, 32, **DN))), pair("", pop()), "a row-major tile"),
        (
            "a3",
            from_vector(kit.tile(16, 32, space="mat", slayout="col_major")),
            from_vector(kit.tile(16, 32, space="mat", **NZ)),
            "an ND tile or an NZ one",
        ),
        (
            "a3",
            from_vector(kit.tile(16, 32, space="mat", valid="16x12")),
            from_vector(kit.tile(16, 32, space="mat", valid="16x8")),
            "rows of 48 bytes",
        ),
        (
            "a3",
            pair(push(), pop(0, kit.tile(16, 32, **DN)), ring=epilogue(layout="nz2dn")),
            pair(push(), pop(), ring=epilogue()),
            "only with the layout nz2nd",
        ),
        ("a3", put(kit.tile(16, 32, **NZ)), put(), "to have no boxes"),
        ("a5", put(kit.tile(8, 32, **DN)), put(kit.tile(8, 32, **DN), strides="%c1, %c8"), "pairs a view of layout nd"),
        ("a5", put(element="ui16", attributes=ADD), put(element="i16", attributes=ADD), "not ui16"),
        ("a3", put(kit.tile(2, 32, valid="0x32")), put(kit.tile(2, 32, valid="1x32")), "never ends"),
        ("a3", put(strides="%c128, %c2"), put(strides="%c128, %c1"), "are 2 apart"),
        ("a3", put(pong=", %t"), put(pong=", %u"), "share bytes"),
        ("a3", put(pong=", %t"), put(kit.tile(8, 64), pong=", %t"), "share bytes"),
    ],
    ids=lambda value: value if len(value) < 40 else "",
)
def test_both_sides_of_a_limit(arch, outside, inside, said):
    assert said in kit.error_of(outside, arch)
    assert kit.compile(inside, arch).cpp


@pytest.mark.parametrize(("rows", "kinds"), [(0, ["library-limit"]), (1, [])])
def test_a_staging_tile_that_is_empty_at_run_time(rows, kinds):
    program = kit.compile(put(kit.tile(2, 32, valid="?x?"), sizes="valid_row = %n valid_col = %c32"))
    assert kit.kinds(program.run(*np.zeros((2, 8, 64), np.float32), rows)) == kinds


@pytest.mark.parametrize(("rows", "is_reported"), [(15, True), (14, False)])
def test_an_a5_split_of_rows_that_are_odd_at_run_time(rows, is_reported):
    cube = push(1, acc("16x32xf32, valid=?x?")).replace("alloc_tile", "alloc_tile valid_row = %n valid_col = %c32")
    program = kit.compile(pair(cube, pop(1, kit.tile(8, 32)), parameters="%n: index"), "a5")
    assert ("library-limit" in kit.kinds(program.run(np.zeros(8, np.float32), rows))) == is_reported


@pytest.mark.parametrize(
    ("arch", "outside", "inside", "size"),
    [
        ("a3", pair(push(), "", ring="slot_size = 1024"), pair(push(), ""), 2048),
        ("a5", pair(push(), "", ring="slot_size = 1024"), pair(push(1), "", ring="slot_size = 1024"), 2048),
        ("a3", to_cube(kit.tile(16, 32), 1), to_cube(kit.tile(8, 32), 1), 4096),
        ("a3", pair("", pop(0, kit.tile(16, 64, valid="16x32"))), pair("", pop()), 3968),
    ],
    ids=["push", "on the chip", "two halves", "wide rows"],
)
def test_a_tile_fits_its_slot(arch, outside, inside, size):
    [warning] = kit.compile(outside, arch)._compiled.warnings
    assert f"needs {size} bytes of a slot" in warning.message
    assert not kit.compile(inside, arch)._compiled.warnings
