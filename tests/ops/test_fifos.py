"""What the compiler accepts of cube/vector pipes, and the C++ that it writes for them."""

import re

import kit
import pytest
from fifo_kernels import ACC, epilogue, pair, pop, push, slot_view

HALF = kit.tile(8, 32)
DYNAMIC = kit.tile(8, 32, valid="?x?")
ODD_ACC = ACC.replace("f32", "f32, valid=15x32")
INT_ACC = ACC.replace("f32", "i32")
SCALE = "pto.set_quant_scalar(%c0p5_f32 : f32) {id = 0}\n"
SYNCALL = "pto.syncall() mode = #pto.sync_all_mode<hard>, core_type = #pto.sync_core_type<mix>"
PLAIN = pair(push(), pop())


def pipes_of(cpp):
    return re.findall(r"auto \w+ = (TPipe<.*>)\((.*)\);", cpp)


def quantised(quant="req8_scalar", element="si8", scale=SCALE, acc=INT_ACC, **modes):
    return pair(scale + push(tile=acc), pop(tile=kit.tile(16, 32, element)), ring=epilogue(quant, **modes))


def vector_scale(element, space="scaling"):
    tile = kit.tile(1, 32, element, space)
    return f"%fp = pto.alloc_tile : {tile}\npto.set_quant_vector(%fp : {tile}) {{id = 0}}\n"


def viewed(entry=None, slot_size=2048, split=0):
    start, view = slot_view()
    entry = entry or view
    cube = f"%e = pto.talloc_to_aiv {{split = {split}}} -> {entry}\npto.tpush_to_aiv(%e : {entry}) {{split = {split}}}"
    vector = pop(split, view).replace("tfree_from_aic", f"tfree_from_aic(%t : {view})")
    memory = f"gm_slot_tensor = %slot : {view}"
    return pair(start + cube, start + vector, ring=f"slot_size = {slot_size}", memory=memory, local=False)


def lowered(*attributes):
    lines = [
        f"%p{i} = pto.initialize_l2l_pipe {{slot_size = 64, slot_num = 2, {text}}} (%c0_i32 : i32) -> !pto.pipe"
        for i, text in enumerate(attributes)
    ]
    return kit.kernel("\n".join(lines), attributes="pto.kernel_kind = #pto.kernel_kind<cube>")


def many_pipes(count):
    start, view = slot_view()
    init = "pto.aic_initialize_pipe {{id = {}, dir_mask = 1, slot_size = 2048}} (gm_slot_tensor = %slot : {})"
    body = start.replace("INITIALIZE", "") + "\n".join(init.format(i, view) for i in reversed(range(count)))
    return kit.kernel(body, "%ring: !pto.ptr<f32>", "pto.kernel_kind = #pto.kernel_kind<cube>")


@pytest.mark.parametrize(
    ("text", "arch", "pipe"),
    [
        (PLAIN, "a3", "TPipe<0, Direction::DIR_C2V, 2048, 8, 8, true>"),
        (PLAIN, "a5", "TPipe<0, Direction::DIR_C2V, 2048, 8, 2, true>"),
        (pair(push(1), pop(1, HALF)), "a3", "TPipe<0, Direction::DIR_C2V, 2048, 8, 8, false>"),
        (pair("", "", mask=2), "a5", "TPipe<0, Direction::DIR_V2C, 2048, 8, 2, false>"),
        (pair("", "", mask=3), "a3", "TPipe<0, Direction::DIR_BOTH, 2048, 4, 4, false>"),
        (
            pair(push(), pop(), ring="slot_size = 2048, local_slot_num = 2, slot_num = 6"),
            "a3",
            "TPipe<0, Direction::DIR_C2V, 2048, 6, 2, true>",
        ),
        (viewed(), "a5", "TPipe<0, Direction::DIR_C2V_GM, 2048, 8, 8, true>"),
    ],
)
def test_both_ends_construct_the_same_fifo(text, arch, pipe):
    program = kit.compile(text, arch)
    assert [found for found, _ in pipes_of(program.cpp)] == [pipe, pipe]
    again = kit.compile(program.ir, arch, "level3", sync=False)
    assert [found for found, _ in pipes_of(again.cpp)] == [pipe, pipe]


@pytest.mark.parametrize(
    ("arch", "mask", "arguments"),
    [("a3", 1, r"v\d+, v\d+, 0"), ("a5", 2, r"nullptr, 0, v\d+"), ("a5", 3, r"nullptr, v\d+, v\d+")],
)
def test_each_buffer_goes_in_its_own_place(arch, mask, arguments):
    found = pipes_of(kit.compile(pair("", "", mask=mask), arch).cpp)
    assert [bool(re.fullmatch(arguments, given)) for _, given in found] == [True, True]


def test_an_imported_buffer_has_its_owners_base():
    text = PLAIN.replace("auto = true", "auto = false, base = 4096").replace("alloc_tile", "declare_tile")
    cpp = kit.compile(text.replace("declare_tile :", "declare_tile ->"), level="level3").cpp
    assert [f"int32_t {given.split(', ')[1]} = 4096;" in cpp for _, given in pipes_of(cpp)] == [True, True]


@pytest.mark.parametrize(
    ("text", "call"),
    [
        (
            pair(push(2), pop(2, kit.tile(16, 16))),
            r"TPUSH<TPipe<.*>, Tile<TileType::Acc.*TILE_LEFT_RIGHT>\(v\d+, v\d+\)",
        ),
        (PLAIN, r"TFREE<TPipe<[^>]*>, TileSplitAxis::TILE_NO_SPLIT>\(v\d+\);"),
        (pair(push(3, ODD_ACC), pop(3, DYNAMIC, "(%c8, %c32)")), r"SetValidShape.*\s+TPOP<.*TILE_UP_DOWN_ODD>"),
        (
            pair(push(1), pop(1, HALF).replace("} ->", "} aiv_subblockid(%c1_i64) ->")),
            r"TPOP<.*>\(v\d+, v\d+, \(int32_t\) v\d+\);",
        ),
        (viewed(), r"TALLOC<.*Shape<1, 1, 1, 16, 32>, pto::Stride<512, 512, 512, 32, 1>"),
        (quantised(element="ui8"), r"SET_QUANT_SCALAR<uint8_t>\(v\d+\);"),
        (
            quantised(relu="normal_relu"),
            r"FixpipeParams<LayoutMode_t::NZ2ND, QuantMode_t::REQ8, ReluPreMode::NormalRelu>",
        ),
        (quantised("deqf16_vec", "f16", vector_scale("ui64")), r"SET_QUANT_VECTOR\(v\d+\);"),
    ],
)
def test_calls(text, call):
    program = kit.compile(text)
    assert re.search(call, program.cpp)
    assert re.search(call, kit.compile(program.ir, level="level3", sync=False).cpp)


def test_a_scale_is_set_again_before_each_push():
    second = f"\npto.tpush_to_aiv(%t : {INT_ACC}) {{split = 0}}"
    text = pair(SCALE + push(tile=INT_ACC) + second, pop(tile=kit.tile(16, 32, "si8")), ring=epilogue("req8_scalar"))
    assert re.findall("SET_QUANT|TPUSH", kit.compile(text).cpp) == ["SET_QUANT", "TPUSH"] * 2


def test_flag_ids_follow_the_order_of_the_ids():
    found = [pipe.partition(",")[0] for pipe, _ in pipes_of(kit.compile(many_pipes(8)).cpp)]
    assert found == [f"TPipe<{base}" for base in range(14, -1, -2)]


@pytest.mark.parametrize(
    ("signal", "bases"),
    [
        ("pto.set_intra_block <PIPE_FIX>, 17", [2, 4, 6, 8, 10]),
        ("pto.set_intra_block <PIPE_FIX>, %c2", [0, 3, 5, 7, 9]),
        ("%id = arith.index_cast %n : i64 to index\npto.set_intra_block <PIPE_FIX>, %id", [6, 8, 10, 12, 14]),
        ("pto.set_intra_block <PIPE_FIX>, 3\n" + SYNCALL, [0, 4, 6, 8, 14]),
    ],
)
def test_fifos_keep_off_the_kernels_own_flags(signal, bases):
    text = many_pipes(5).replace("return", f"%n = pto.get_block_idx\n%c2 = arith.constant 2 : index\n{signal}\nreturn")
    found = [int(re.match(r"TPipe<(\d+)", pipe)[1]) for pipe, _ in pipes_of(kit.compile(text, "a5").cpp)]
    assert sorted(found) == bases


def test_a_two_way_a5_fifo_of_views_is_two_one_way_fifos():
    cpp = kit.compile(viewed().replace("dir_mask = 1", "dir_mask = 3"), "a5").cpp
    halves = ["TPipe<0, Direction::DIR_C2V_GM, 2048, 4, 4, true>", "TPipe<2, Direction::DIR_V2C_GM, 2048, 4, 4, true>"]
    assert [found for found, _ in pipes_of(cpp)] == halves * 2
    assert re.findall(r"T[A-Z]+<(TPipe<[^>]*>)", cpp) == halves[:1] * 4


@pytest.mark.parametrize(
    ("text", "arch", "message"),
    [
        (PLAIN.replace("<cube>", "<vector>"), "a3", "must be in a cube section or a cube kernel function"),
        (PLAIN.replace("dir_mask = 1", "dir_mask = 4"), "a3", "expects dir_mask to be 1"),
        (PLAIN.replace("dir_mask = 1", "dir_mask = 3"), "a3", "needs v2c_consumer_buf"),
        (PLAIN.replace("dir_mask = 1", "dir_mask = 1, dir_mask = 1"), "a3", "expected one of id, slot_size"),
        (PLAIN.replace("dir_mask = 1", "id = -1, dir_mask = 1"), "a3", "an id that is not negative"),
        (PLAIN.replace("dir_mask = 1", "id = 1, dir_mask = 1"), "a3", "no initialize_pipe with that id"),
        (PLAIN.replace("@vector}", "@nobody}"), "a3", "no function @nobody reserves"),
        (PLAIN.replace("size = 16384", "size = 0"), "a3", "expects a positive size"),
        (PLAIN.replace("auto = true", "auto = false"), "a3", "needs a base"),
        (many_pipes(2).replace("id = 1", "id = 0"), "a3", "which another pipe of this function has"),
        (many_pipes(9), "a3", "fit within 16 hardware flag ids"),
        (pair("", "", ring="slot_size = 0"), "a3", "expects a positive slot_size"),
        (pair("", "", memory=""), "a3", "needs a gm_slot_buffer"),
        (pair("", "", ring="slot_size = 64, local_slot_num = 2"), "a5", "local_slot_num only on A3"),
        (pair("", "", ring="slot_size = 64, local_slot_num = 9"), "a3", "9 local slots, more than the 8"),
        (pair("", "", vector_ring="slot_size = 64"), "a3", "slot_size = 64, but the other end of its pipe has 2048"),
        (pair("", "").replace("pto.aiv_init", "//"), "a3", "needs exactly one other end"),
        (pair(push(), pop(), mask=2), "a3", "needs dir_mask 1 or 3"),
        (pair(push(5), pop(5)), "a3", "expects split to be from 0 to 4"),
        (pair(push(1), pop()), "a3", "split = 1 and split = 0 on one pipe"),
        (pair(push(), pop(), ring="slot_size = 64, nosplit = false"), "a3", "nosplit = false, but is used with split"),
        (pair(push(1, ODD_ACC), ""), "a3", "an even number of valid rows for split 1, not 15"),
        (pair(push(4), ""), "a3", "an odd number of valid columns"),
        (pair(push(3, ODD_ACC), ""), "a5", "can have the odd split 3 only"),
        (pair("", pop(3, DYNAMIC)), "a3", "needs each vector core's valid sizes"),
        (pair("", pop(0, HALF, "(%c8, %c32)")), "a3", "whose valid shape is ?x?"),
        (pair("", pop().replace("} ->", "} aiv_subblockid(%c1_i64) ->")), "a3", "only when it splits"),
        (pair("", pop(tile=ACC)), "a3", "expects tile in vec or mat memory"),
        (pair(push(options=", st_phase = 1"), ""), "a3", "fix-pipe option 'st_phase'"),
        (pair("", pop(tile=slot_view()[1])), "a3", "needs a tensor_view for a slot"),
        (viewed(slot_size=1024), "a3", "the 2048 bytes of gm_slot_tensor"),
        (viewed(slot_size=4096), "a3", "neither a slot of 4096 nor a split half"),
        (viewed("!pto.tensor_view<32x16xf32>"), "a3", "expects its entry to match"),
        (lowered("dir_mask = 1"), "a5", "needs a flag_base"),
        (lowered("dir_mask = 1, flag_base = 15"), "a5", "fit within 16 hardware flag ids"),
        (lowered("dir_mask = 3, flag_base = 0"), "a5", "a second local address exactly when"),
        (lowered("dir_mask = 1, flag_base = 0", "dir_mask = 2, flag_base = 1"), "a5", "another pipe of its function"),
        (quantised(scale=""), "a5", "needs a pto.set_quant_scalar"),
        (quantised(element="i8"), "a5", "needs si8 or ui8 for req8_scalar"),
        (quantised(acc=ACC), "a5", "expects an acc tile of i32"),
        (quantised(layout="nz2dn"), "a5", "with the layout DN"),
        (quantised(slot_size=256), "a5", "fits in a slot of 256 bytes"),
        (quantised("nonsense"), "a5", "with known modes"),
        (quantised("req8_vec"), "a5", "an epilogue with a scalar scale"),
        (quantised("qs322bf16_pre_scalar", "bf16"), "a3", "exists only on A5"),
        (quantised("no_convert", "f32", ""), "a5", "i32 is popped as f32"),
        (quantised("deqf16_vec", "f16", vector_scale("f16")), "a3", "to hold one of i64"),
        (quantised("deqf16_vec", "f16", vector_scale("f16", "vec")), "a5", "in scaling memory"),
        (quantised().replace("nosplit = true, ", ""), "a5", "needs dir_mask = 1 and nosplit = true"),
        (pair(push(), "", ring=epilogue()), "a5", "no pop says what tile comes out"),
        (pair(push(1), pop(), ring=epilogue()), "a5", "expects split to be 0"),
        (pair(push(), pop(), ring=epilogue(), vector_ring=epilogue("f32_f16")), "a5", "the other end of its pipe has"),
    ],
    ids=lambda value: value if len(value) < 70 else "",
)
def test_rejected(text, arch, message):
    assert message in kit.error_of(text, arch)


def test_faults_in_both_functions_are_reported_in_one_run():
    message = kit.error_of(pair(push(5), pop(tile=ACC)))
    assert "'pto.tpush_to_aiv' expects split" in message
    assert "'pto.tpop_from_aic' expects tile" in message


@pytest.mark.parametrize(
    ("text", "arch", "kept_out"),
    [
        (PLAIN, "a5", True),
        (PLAIN, "a3", False),
        (pair(push(1), pop(1, HALF)), "a5", False),
        (pair(push(), f'%id = pto.get_subblock_idx\npto.print ins("%d", %id : i64)\n{pop()}'), "a5", False),
    ],
    ids=["unsplit", "a3", "split", "asks"],
)
def test_the_second_vector_core_is_kept_from_an_unsplit_a5_fifo(text, arch, kept_out):
    cube, vector = kit.compile(text, arch).cpp.split("#if defined(__DAV_VEC__)")
    guard = re.search(r"if \(get_subblockid\(\) == 0\) \{.*TPipe.*TPOP.*TFREE[^}]*\}\s*#endif", vector, re.DOTALL)
    assert bool(guard) == kept_out and "get_subblockid" not in cube
