"""Tiles really pass between a cube core and its vector cores, and a broken protocol is found."""

import kit
import numpy as np
import pytest
from fifo_kernels import ACC, epilogue, pair, slot_view

import ptokit

NZ = {"blayout": "col_major", "slayout": "row_major"}
PARAMETERS = "%a: !pto.ptr<f32>, %b: !pto.ptr<f32>, %y: !pto.ptr<{}>"
LANE = "%lane = arith.index_cast %subblock_idx : i32 to index\n"
ITEMS = 12  # more than a ring holds
A, B = np.split(np.random.default_rng(0).integers(-4, 5, (16 * ITEMS + 32, 32)).astype(np.float32), [16 * ITEMS])
VIEW, PART = "!pto.tensor_view<?x?xf32>", "!pto.partition_tensor_view<?x?xf32>"
A_MAT = kit.tile(16, 32, space="mat", **NZ)


def product(left="%a1"):
    """%acc = `left` x b."""
    return f"""
        %b1 = pto.alloc_tile : {kit.tile(32, 32, space="mat", **NZ)}
        %a0 = pto.alloc_tile : {kit.tile(16, 32, space="left", slayout="row_major")}
        %b0 = pto.alloc_tile : {kit.tile(32, 32, space="right", slayout="col_major")}
        %acc = pto.alloc_tile : {ACC}
        %bv = view %b[%c0, %c0] 32x32 of 32x32
        pto.tload ins(%bv) outs(%b1)
        pto.tmov ins({left}) outs(%a0)
        pto.tmov ins(%b1) outs(%b0)
        pto.tmatmul ins(%a0, %b0) outs(%acc)
    """


def loop(body, items=ITEMS):
    return f"scf.for %i = %c0 to %c{items} step %c1 {{\n%top = arith.muli %i, %c16 : index\n{body}\n}}"


def producer(handover):
    load = f"%a1 = pto.alloc_tile : {A_MAT}\n%av = view %a[%top, %c0] 16x32 of 192x32\npto.tload ins(%av) outs(%a1)"
    return loop(load + product() + handover)


def pushed(split, tile="%acc", type_=ACC):
    return f"pto.tpush_to_aiv({tile} : {type_}) {{split = {split}}}"


def band(name, pointer, split):
    """A view of this vector core's part of an item, and its shape."""
    rows, cols = 16 >> (split == 1), 32 >> (split == 2)
    lane = "%lane" if split else "%c0"
    text = f"""
        %{name}_down = arith.muli {lane}, %c{16 - rows} : index
        %{name}_row = arith.addi %top, %{name}_down : index
        %{name}_col = arith.muli {lane}, %c{32 - cols} : index
        %{name} = view {pointer}[%{name}_row, %{name}_col] {rows}x{cols} of 192x32
    """
    return text, (rows, cols)


def consumed(split, element="f32", free_first=False):
    view, shape = band("yv", "%y", split)
    uses = ["pto.tstore ins(%got) outs(%yv)", f"pto.tfree_from_aic {{split = {split}}}"]
    popped = f"%got = pto.tpop_from_aic {{split = {split}}} -> {kit.tile(*shape, element)}"
    return "\n".join([view, popped, *(uses[::-1] if free_first else uses)])


def run(cube, vector, arch, element="f32", dtype=np.float32, ring_floats=8192, **options):
    """Returns the report, y, and the exact a x b."""
    two_lanes = "%lane" in vector
    parameters = PARAMETERS.format(element) + ", %subblock_idx: i32"
    text = pair(cube, vector.replace("scf.for", LANE + "scf.for", two_lanes), parameters=parameters, **options)
    y = np.zeros(A.shape, dtype)
    report = kit.compile(text, arch).run(np.zeros(ring_floats, np.float32), A, B, y, ptokit.SUBBLOCK_IDX)
    return report, y, A @ B


def assert_right(report, got, wanted):
    assert not report.findings, "\n".join(map(str, report.findings))
    np.testing.assert_array_equal(got, wanted)


@kit.both_targets
@pytest.mark.parametrize("split", [0, 1, 2])
@pytest.mark.parametrize("slots", [1, 2, 8])
def test_products_reach_the_vector_cores(arch, split, slots):
    ring = f"slot_size = 2048, slot_num = {slots}"
    assert_right(*run(producer(pushed(split)), loop(consumed(split)), arch, ring=ring))


# On A5, half of the 16 rows are less than a box, which no move can fill.
@pytest.mark.parametrize(("arch", "split"), [("a3", 0), ("a3", 1), ("a3", 2), ("a5", 0), ("a5", 2)])
def test_round_trip_through_a_two_way_fifo(arch, split):
    view, shape = band("av", "%a", split)
    loaded = kit.tile(*shape)
    send = f"%t = pto.alloc_tile : {loaded}\npto.tload ins(%av) outs(%t)\n"
    if arch == "a5":  # its push copies bytes, so they must already be in the cube's layout
        boxed = kit.tile(*shape, **NZ)
        send += f"%nz = pto.alloc_tile : {boxed}\npto.tmov ins(%t) outs(%nz)\npto.tpush_to_aic(%nz : {boxed})"
    else:
        send += f"pto.tpush_to_aic(%t : {loaded})"
    cube = f"%a1 = pto.tpop_from_aiv {{split = {split}}} -> {A_MAT}{product()}pto.tfree_from_aiv {{split = {split}}}\n"
    vector = f"{view}{send} {{split = {split}}}{consumed(split)}"
    assert_right(*run(loop(cube + pushed(split)), loop(vector), arch, mask=3))


@kit.both_targets
def test_a_subview_is_pushed_with_its_own_shape(arch):
    part = ACC.replace("16x32", "16x16")
    cube = producer(f"%part = pto.subview %acc[%c0, %c16] sizes [16, 16] : {ACC} -> {part}\n{pushed(0, '%part', part)}")
    vector = loop(consumed(0).replace("16x32", "16x16"))
    report, y, wanted = run(cube, vector, arch, ring="slot_size = 1024")
    assert_right(report, y[:, :16], wanted[:, 16:])


@pytest.mark.parametrize(("split", "valid"), [(3, (15, 32)), (4, (16, 31))])
def test_the_first_vector_core_gets_the_larger_part_of_an_odd_split(split, valid):
    odd = ACC.replace("f32", f"f32, valid={valid[0]}x{valid[1]}")
    cube = producer(f"%odd = pto.treshape %acc : {ACC} -> {odd}\n{pushed(split, '%odd', odd)}")
    view, (rows, cols) = band("yv", "%y", split - 2)
    sizes = "%size, %c32" if split == 3 else "%c16, %size"
    vector = f"""{view}
        %size = arith.subi %c{rows if split == 3 else cols}, %lane : index
        %got = pto.tpop_from_aic({sizes}) {{split = {split}}} -> {kit.tile(rows, cols, valid="?x?")}
        %part = pto.partition_view %yv_all, offsets = [%yv_row, %yv_col], sizes = [{sizes}] : {VIEW} -> {PART}
        pto.tstore ins(%got) outs(%part)
    """
    report, y, wanted = run(cube, loop(vector), "a3")
    inside = (np.arange(len(y)) % 16 < valid[0])[:, None] & (np.arange(32) < valid[1])
    assert_right(report, y, wanted * inside)


@kit.both_targets
@pytest.mark.parametrize("split", [0, 1, 2])
def test_entries_that_are_views(arch, split):
    def part(rows, cols, view):
        sizes = f"offsets = [%c0, %c0], sizes = [%c{rows}, %c{cols}]"
        return f"%p = pto.partition_view %e, {sizes} : {view} -> !pto.partition_tensor_view<{rows}x{cols}xf32>\n"

    start, whole = slot_view()
    fill = (
        f"%e = pto.talloc_to_aiv {{split = {split}}} -> {whole}\n{part(16, 32, whole)}pto.tstore ins(%acc) outs(%p)\n"
    )
    out, shape = band("yv", "%y", split)
    vector_start, half = slot_view(*shape)
    drain = f"""{out}
        %t = pto.alloc_tile : {kit.tile(*shape)}
        %e = pto.tpop_from_aic {{split = {split}}} -> {half}
        {part(*shape, half)}pto.tload ins(%p) outs(%t)
        pto.tfree_from_aic(%e : {half}) {{split = {split}}}
        pto.tstore ins(%t) outs(%yv)
    """
    cube, vector = start + producer(fill + pushed(split, "%e", whole)), vector_start + loop(drain)
    memory = [f"gm_slot_tensor = %slot : {view}" for view in (whole, half)]
    assert_right(*run(cube, vector, arch, memory=memory, local=False))


@kit.both_targets
@pytest.mark.parametrize(
    ("modes", "element", "dtype", "reference"),
    [
        (("no_convert", "nz2nd", "normal_relu"), "f32", np.float32, lambda x: np.maximum(x, 0)),
        (("f32_f16",), "f16", np.float16, lambda x: x),
        (("qf322f16_pre_scalar",), "f16", np.float16, lambda x: x * 1.5),
        (("qf322b8_pre_scalar",), "si8", np.int8, lambda x: np.clip(np.rint(x * 1.5), -128, 127)),
        (("qf322b8_pre_scalar",), "ui8", np.uint8, lambda x: np.clip(np.rint(x * 1.5), 0, 255)),
    ],
)
def test_epilogues(arch, modes, element, dtype, reference):
    scale = "pto.set_quant_scalar(%c1p5_f32 : f32) {id = 0}\n" * modes[0].endswith("scalar")
    cube, vector = producer(scale + pushed(0)), loop(consumed(0, element))
    report, y, wanted = run(cube, vector, arch, element, dtype, ring=epilogue(*modes))
    assert_right(report, y, reference(wanted))


def test_an_epilogue_with_a_scale_for_each_column():
    scales = f"""
        %fp = pto.alloc_tile : {kit.tile(1, 32, "i64", "scaling")}
        %fv = view %a[%c0, %c0] 1x64 of 96x64
        %staged = pto.alloc_tile : {kit.tile(1, 64, space="mat")}
        pto.tload ins(%fv) outs(%staged)
        %words = pto.treshape %staged : {kit.tile(1, 64, space="mat")} -> {kit.tile(1, 32, "i64", "mat")}
        pto.tmov ins(%words) outs(%fp)
        pto.set_quant_vector(%fp : {kit.tile(1, 32, "i64", "scaling")}) {{id = 0}}
    """
    cube, vector = producer(scales + pushed(0)), loop(consumed(0, "si8"))
    report, y, wanted = run(cube, vector, "a5", "si8", np.int8, ring=epilogue("qf322b8_pre_vec"))
    # Each word is two numbers of A. The first is the scale; the second is a small integer, so it sets no other field.
    assert_right(report, y.view(np.uint8), np.clip(wanted * A[:2].reshape(-1)[::2], 0, 255))


@kit.both_targets
def test_a_fifo_that_is_made_again_starts_afresh(arch):
    cube, vector = (
        f"scf.for %round = %c0 to %c3 step %c1 {{\nINITIALIZE\n{body}\n}}"
        for body in (producer(pushed(1)), loop(consumed(1)))
    )
    assert_right(*run(cube, vector, arch, ring="slot_size = 2048, slot_num = 4"))


@pytest.mark.parametrize(
    ("arch", "vector", "options", "kind", "detail"),
    [
        ("a3", loop(consumed(1), 13), {}, "deadlock", "waits for a push from the cube core"),
        ("a5", loop(consumed(1).replace("%top,", "%c0,"), 13), {}, "deadlock", "waits for a push from the cube core"),
        ("a3", loop(consumed(1), 11), {}, "deadlock", "waits for a free slot"),
        ("a5", loop(consumed(1, free_first=True)), {}, "race", "pto.tpush"),
        ("a3", loop(consumed(1)), {"ring_floats": 2048}, "out-of-bounds", "%ring"),
    ],
    ids=["extra pop", "extra pop on a5", "unpopped", "freed early", "small ring"],
)
def test_faults(arch, vector, options, kind, detail):
    report, _, _ = run(producer(pushed(1)), vector, arch, **options)
    assert kit.kinds(report) == [kind]
    assert detail in str(report.findings[0])


def test_a_tile_larger_than_its_slot_runs_into_the_next():
    report, _, _ = run(producer(pushed(1)), loop(consumed(1)), "a3", ring="slot_size = 1024")
    assert kit.kinds(report) == ["library-limit", "race"]


def test_an_a5_fifo_that_is_never_freed_is_overwritten_and_hangs():
    report, _, _ = run(producer(pushed(1)), loop(consumed(1).replace("pto.tfree", "//")), "a5")
    assert kit.kinds(report) == ["deadlock", "race"]
    assert "waits for a free slot" in str(report.findings[-1])


@pytest.mark.parametrize("split", [0, 1])
def test_a5s_extra_credits_are_found_unless_the_compiler_counts_the_slots(split, monkeypatch):
    cube, vector, ring = producer(pushed(split)), loop(consumed(split)), "slot_size = 2048, slot_num = 2"
    assert_right(*run(cube, vector, "a5", ring=ring))
    monkeypatch.setattr("ptokit.passes.fifos.credits.add_credits", lambda *arguments: None)
    report, _, _ = run(cube, vector, "a5", ring=ring)
    assert kit.kinds(report) == ["library-limit", "race"]
    assert "extra credits" in report.findings[-1].message and "later pto-isa" in report.findings[-1].message
    few = (body.replace(f"%c{ITEMS} step", "%c2 step") for body in (cube, vector))
    assert not run(*few, "a5", ring=ring)[0].findings


def test_the_signals_that_count_slots_are_left_out_on_the_cpu_back_end():
    vector, parameters = LANE + loop(consumed(1)), PARAMETERS.format("f32") + ", %subblock_idx: i32"
    text = pair(producer(pushed(1)), vector, parameters=parameters, ring="slot_size = 2048, slot_num = 2")
    cpp = kit.compile(text, "a5").cpp
    assert cpp.count("PTOAS__ON_DEVICE(__builtin_cce_") == cpp.count("_intra_block(") > 0
    own = kit.kernel("pto.set_intra_block <PIPE_MTE3>, 3")
    assert "PTOAS__ON_DEVICE" not in kit.compile(own, "a5").cpp


def test_slots_are_counted_by_the_first_vector_core_alone_on_an_unsplit_fifo():
    first = "%id = pto.get_subblock_idx\n%first = arith.cmpi eq, %id, %c0_i64 : i64\n"
    vector = f"{first}scf.if %first {{\n{loop(consumed(0))}\n}}".replace("eq, %id, %c0", "ne, %id, %c1")
    assert_right(*run(producer(pushed(0)), vector, "a5", ring="slot_size = 2048, slot_num = 2"))


@pytest.mark.parametrize(("test", "kinds"), [("eq, %id, %c0_i64", []), ("ne, %id, %c1_i64", ["deadlock"])])
def test_the_second_vector_core_must_not_construct_an_unsplit_a5_fifo_to_the_cube(test, kinds):
    boxed = kit.tile(16, 32, **NZ)
    vector = f"""%id = pto.get_subblock_idx
        %first = arith.cmpi {test} : i64
        scf.if %first {{
        %t = pto.alloc_tile : {boxed}
        pto.tpush_to_aic(%t : {boxed}) {{split = 0}}
        }}"""
    cube = f"%got = pto.tpop_from_aiv {{split = 0}} -> {A_MAT}\npto.tfree_from_aiv {{split = 0}}"
    assert [kind for kind in kit.kinds(run(cube, vector, "a5", mask=2)[0]) if kind != "uninitialized"] == kinds


@kit.both_targets
def test_an_entry_that_is_never_popped_would_reach_the_next_kernel(arch):
    once = producer(pushed(1)).replace(f"%c{ITEMS} step", "%c1 step")
    report, _, _ = run(once, "", arch)
    assert kit.kinds(report) == ["flag-misuse"]
    assert "still raised when the kernel ends" in report.findings[0].message


def test_the_second_vector_core_of_an_unsplit_a5_fifo_misses_a_hard_syncall():
    meeting = "\npto.syncall() mode = #pto.sync_all_mode<hard>, core_type = #pto.sync_core_type<aiv_only>"
    cube, vector = producer(pushed(0)), loop(consumed(0)) + meeting
    assert kit.kinds(run(cube, vector, "a5")[0]) == ["deadlock"]
    assert_right(*run(producer(pushed(1)), loop(consumed(1)) + meeting, "a5"))


def test_a_fifo_and_a_signal_share_the_hardwares_flags():
    base = "%ffts = pto.castptr %c0_i64 : i64 -> !pto.ptr<i64>\npto.set_ffts %ffts : !pto.ptr<i64>\n"
    cube = f"{base}pto.sync.set <PIPE_FIX>, 0\n{producer(pushed(1))}"
    vector = f"{base}{loop(consumed(1))}\npto.sync.wait <PIPE_MTE2>, 0".replace("scf.for", LANE + "scf.for")
    program = kit.compile(pair(cube, vector, parameters=PARAMETERS.format("f32") + ", %subblock_idx: i32"))
    arguments = np.zeros(8192, np.float32), A, B, np.zeros_like(A), ptokit.SUBBLOCK_IDX
    assert_right(program.run(*arguments), arguments[3], A @ B)
    chosen = kit.compile(program.ir.replace("flag_base = 1", "flag_base = 0"), level="level3", sync=False)
    assert "race" in kit.kinds(chosen.run(*arguments))


def one_unsplit_a5_item(lane):
    start = f"{lane}\n%down = arith.index_cast %id : i64 to index\n%row = arith.addi %top, %down : index\n"
    vector = loop(start + consumed(0).replace("%top,", "%row,"), 1)
    return run(producer(pushed(0)).replace(f"%c{ITEMS} step", "%c1 step"), vector, "a5")


def test_an_unsplit_a5_fifo_never_signals_the_second_vector_core():
    report, _, _ = one_unsplit_a5_item("%id = pto.get_subblock_idx")
    assert kit.kinds(report) == ["deadlock"]
    assert "vector core 1" in str(report.findings[0])


def test_the_second_vector_core_stays_out_of_a_kernel_that_does_not_ask_for_it():
    report, y, wanted = one_unsplit_a5_item("%id = arith.extsi %subblock_idx : i32 to i64")
    assert_right(report, y[:16], wanted[:16])


def test_the_second_vector_core_passes_by_only_the_function_with_the_unsplit_fifo():
    parameters = "%ring: !pto.ptr<f32>, " + PARAMETERS.format("f32")
    mark = f"""%id = pto.get_subblock_idx
        %at = arith.index_cast %id : i64 to index
        %one = pto.alloc_tile : {kit.tile(1, 32)}
        %row = view %ring[%at, %c0] 1x32 of 2x32
        pto.texpands ins(%c1_f32) outs(%one)
        pto.tstore ins(%one) outs(%row)"""
    signature = f"(%ring, %a, %b, %y) : ({', '.join(['!pto.ptr<f32>'] * 4)}) -> ()"
    text = (
        pair(producer(pushed(0)), loop(consumed(0)), parameters=PARAMETERS.format("f32"))
        + kit.kernel(mark, parameters, "pto.kernel_kind = #pto.kernel_kind<vector>", "mark")
        + kit.kernel("\n".join(f"func.call @{name}{signature}" for name in ("cube", "vector", "mark")), parameters)
    )
    marks, y = np.zeros(8192, np.float32), np.zeros(A.shape, np.float32)
    assert_right(kit.compile(text, "a5").run(marks, A, B, y), y, A @ B)
    assert (marks[:64] == 1).all()


@pytest.mark.parametrize(("arch", "layout", "found"), [("a3", {}, []), ("a5", NZ, []), ("a5", {}, ["library-limit"])])
def test_a5_does_not_put_a_pushed_tile_into_boxes(arch, layout, found):
    sent = kit.tile(16, 32, **layout)
    vector = f"%t = pto.alloc_tile : {sent}\npto.tpush_to_aic(%t : {sent}) {{split = 0}}"
    cube = f"%got = pto.tpop_from_aiv {{split = 0}} -> {A_MAT}\npto.tfree_from_aiv {{split = 0}}"
    assert [kind for kind in kit.kinds(run(cube, vector, arch, mask=2)[0]) if kind != "uninitialized"] == found
