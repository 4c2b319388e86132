"""Puts, gets, signals and collectives: their rules, their C++ and their values."""

import operator
import re

import kit
import numpy as np
import pytest
from kit import both_targets
from ranks import SIGNAL, VECTOR, Ring, assert_clean, assert_says, notify, only, wait


def part(shape, element="f32"):
    return f"!pto.partition_tensor_view<{shape}x{element}>"


def kernel(line, views, tiles, element="f32"):
    """`views` gives each pointer's view as "8x64 of 16x64". The op's types are put in for {types}."""
    lines = [f"%{name} = view %{name}_gm[%c0, %c0] {shape}" for name, shape in views.items()]
    lines += [f"%{name} = pto.alloc_tile : {type_}" for name, type_ in tiles.items()]
    types = {name: part(shape.split()[0], element) for name, shape in views.items()} | tiles
    operands = [word.strip("(), ").split()[0].rstrip("),") for word in line.partition("{types}")[0].split("%")[1:]]
    lines.append(line.replace("{types}", ", ".join(types[name] for name in operands)))
    return kit.kernel("\n".join(lines), ", ".join(f"%{name}_gm: !pto.ptr<{element}>" for name in views), VECTOR)


def run(text, arch, shapes, element="f32"):
    """Returns the arrays before and after."""
    random = np.random.default_rng(1)
    before = [random.integers(-50, 50, shape).astype(kit.DTYPES[element]) for shape in shapes]
    after = [array.copy() for array in before]
    assert_clean(kit.compile(text, arch).run(*after))
    return before, after


ADD = " {atomicType = #pto<atomic_type atomic_add>}"
WHOLE = "8x64 of 8x64"
STAGING = {"ping": kit.tile(2, 32), "pong": kit.tile(2, 32)}
GROUP = dict.fromkeys("abc", WHOLE)


@both_targets
@pytest.mark.parametrize("element", ["f32", "f16", "bf16", "i32", "i8"])
@pytest.mark.parametrize(
    ("op", "buffers", "attribute", "cpp"),
    [
        ("tput", "%ping", "", "pto::comm::TPUT("),
        ("tput", "%ping, %pong", ADD, "pto::comm::TPUT<pto::AtomicType::AtomicAdd>("),
        ("tget", "%ping, %pong", "", "pto::comm::TGET("),
    ],
)
def test_a_strided_copy_in_chunks(arch, element, op, buffers, attribute, cpp):
    line = f"pto.comm.{op}(%dst, %src, buf({buffers}) : {{types}}){attribute}"
    tiles = dict.fromkeys(STAGING, kit.tile(2, 32, element))
    text = kernel(line, {"dst": "8x64 of 10x96", "src": "8x64 of 8x128"}, tiles, element)
    (expected, src), (dst, _) = run(text, arch, [(10, 96), (8, 128)], element)
    expected[:8, :64] = src[:, :64] + expected[:8, :64] if attribute else src[:, :64]
    np.testing.assert_array_equal(dst, expected)
    assert cpp in kit.compile(text, arch).cpp


@both_targets
@pytest.mark.parametrize("tile", [kit.tile(3, 32), kit.tile(2, 48), kit.tile(16, 128)])
def test_a_staging_tile_need_not_divide_the_view(arch, tile):
    text = kernel("pto.comm.tput(%dst, %src, buf(%ping) : {types})", {"dst": WHOLE, "src": WHOLE}, {"ping": tile})
    (_, src), (dst, _) = run(text, arch, [(8, 64)] * 2)
    np.testing.assert_array_equal(dst, src)
    cpp = kit.compile(text, arch).cpp
    staging = re.search(r"TPUT\(\w+, \w+, (\w+)\)", cpp)[1]
    assert re.search(rf"RowMajor, -1, -1, .*> {staging} = ", cpp) and ".GetShape(4);" in cpp


def collective(op, own, arguments="recv(%ping, %pong)", attributes="root = 1 : i32", views=GROUP, tiles=STAGING):
    line = f"pto.comm.{op}(%own, {arguments}, group(%a, %b, %c) : {{types}}) {{{attributes}}}"
    return kernel(line, {"own": own} | views, tiles)


@both_targets
def test_broadcast(arch):
    text = collective("tbroadcast", WHOLE)
    (source, *_), after = run(text, arch, [(8, 64)] * 4)
    np.testing.assert_array_equal(after, [source] * 4)
    cpp = kit.compile(text, arch).cpp
    assert "pto::comm::ParallelGroup<GlobalTensor<float" in cpp and ", 3, 1);" in cpp and "TBROADCAST(" in cpp


@both_targets
def test_gather(arch):
    (_, *members), (joined, *_) = run(collective("tgather", "24x64 of 24x80"), arch, [(24, 80)] + [(8, 64)] * 3)
    np.testing.assert_array_equal(joined[:, :64], np.vstack(members))


@both_targets
def test_scatter(arch):
    (joined, *_), (_, *members) = run(collective("tscatter", "24x64 of 24x80"), arch, [(24, 80)] + [(8, 64)] * 3)
    np.testing.assert_array_equal(np.vstack(members), joined[:, :64])


def test_a_gather_needs_room_for_every_member():
    report = kit.compile(collective("tgather", WHOLE)).run(*np.zeros((4, 8, 64), np.float32))
    assert kit.kinds(report) == ["out-of-bounds"]


@both_targets
def test_sync_sees_the_rows_of_a_gather_that_lie_past_its_view(arch):
    tile = kit.tile(8, 64)
    before = f"""%t = pto.alloc_tile : {tile}
        %last = pto.partition_view %own_all, offsets = [%c16, %c0], sizes = [%c8, %c64] : {{whole}} -> {part("8x64")}
        pto.texpands ins(%one : f32) outs(%t : {tile})
        pto.tstore ins(%t : {tile}) outs(%last : {part("8x64")})
        pto.comm.tgather""".replace("{whole}", "!pto.tensor_view<?x?xf32>")
    constants = "%c16 = arith.constant 16 : index\n%one = arith.constant 1.0 : f32\n"
    text = collective("tgather", "8x64 of 24x64").replace("pto.comm.tgather", constants + before)
    (_, *members), (joined, *_) = run(text, arch, [(24, 64)] + [(8, 64)] * 3)
    np.testing.assert_array_equal(joined, np.vstack(members))
    unsynced = kit.compile(text, arch, sync=False).check().findings
    lines = {kit.line_of(text, "pto.tstore"), kit.line_of(text, "tgather")}
    assert any({location.line for location in finding.locations} == lines for finding in unsynced)


def reduction(how, root=1):
    attributes = f"reduceOp = #pto<reduce_op {how}>, root = {root} : i32"
    return collective(
        "treduce", WHOLE, "%acc, recv(%ping, %pong)", attributes, tiles=STAGING | {"acc": STAGING["ping"]}
    )


@both_targets
@pytest.mark.parametrize("how", ["sum", "max", "min"])
def test_reduce(arch, how):
    (_, *members), (result, *_) = run(reduction(how), arch, [(8, 64)] * 4)
    np.testing.assert_array_equal(result, getattr(np, how)(members, axis=0))
    assert f"pto::comm::ReduceOp::{how.capitalize()});" in kit.compile(reduction(how), arch).cpp


@pytest.mark.parametrize(("root", "total"), [(0, 0), (2, 1)])
def test_a_sum_starts_from_the_root(root, total):
    arrays = [np.full((8, 64), value, np.float32) for value in (7, 1e8, 1, -1e8)]
    assert_clean(kit.compile(reduction("sum", root)).run(*arrays))
    assert (arrays[0] == total).all()


@both_targets
def test_notifies_set_and_add(arch):
    ring = Ring(arch, 2).compile(notify("%next0", 5, "set"), notify("%next0", -7), notify("%own1", 3)).launch()
    assert_clean(ring.run())
    assert np.array(ring.signals).tolist() == [[-2, 3]] * 2
    assert "pto::comm::NotifyOp::Set);" in ring.program.cpp and "pto::comm::NotifyOp::AtomicAdd);" in ring.program.cpp


@both_targets
@pytest.mark.parametrize("cmp", ["eq", "ne", "gt", "ge", "lt", "le"])
def test_waits_and_tests_compare(arch, cmp):
    lines = f"%seen = {wait('%own0', 4, cmp, 'ttest')} -> i1", "scf.if %seen {", notify("%own1"), "}"
    ring = Ring(arch, 1).compile(*lines, wait("%own0", 4, cmp))
    for value in 3, 4, 5:
        ring.board.fill(ring.signals[0][:1], value)
        ring.board.fill(ring.signals[0][1:], 0)
        holds = getattr(operator, cmp)(value, 4)
        assert kit.kinds(ring.launch().run()) == ([] if holds else ["deadlock"])
        assert ring.signals[0][1] == holds
    assert ring.program.cpp.count(f"pto::comm::WaitCmp::{cmp.upper()});") == 2


def test_a_wait_needs_every_element_and_a_notify_writes_the_first():
    lines = (line.replace(SIGNAL, part("2x2", "i32")) for line in (notify("%s"), wait("%s")))
    program = kit.compile(kit.kernel("\n".join(["%s = view %p[%c0, %c0] 2x2 of 2x3", *lines]), "%p: !pto.ptr<i32>"))
    signals = np.array([0, 1, 0, 1, 0, 0], np.int32)
    assert_says(only(program.run(signals), "deadlock"), "byte 16 of %p: sees 0")
    assert signals.tolist() == [1, 1, 0, 1, 0, 0]
    signals[4] = 1
    assert_clean(program.run(signals))


def with_parameters(line, **types):
    tiles = {name: type_ for name, type_ in types.items() if "tile_buf" in type_}
    parameters = ", ".join(f"%{name}: {type_}" for name, type_ in types.items() if name not in tiles)
    allocations = [f"%{name} = pto.alloc_tile : {type_}" for name, type_ in tiles.items()]
    return kit.kernel("\n".join([*allocations, line.replace("{types}", ", ".join(types.values()))]), parameters)


PUT = "pto.comm.tput(%dst, %src, buf(%ping, %pong) : {types})"
SOUND_PUT = {"dst": part("8x64"), "src": part("8x64"), **STAGING}
BROADCAST = "pto.comm.tbroadcast(%src, recv(%ping), group(%a, %b) : {types}) {root = 1 : i32}"
SOUND_BROADCAST = {"src": part("8x64"), "ping": STAGING["ping"], "a": part("8x64"), "b": part("8x64")}
NOTIFY = "pto.comm.tnotify(%signal, %value : {types}) {notifyOp = #pto<notify_op set>}"
SOUND_NOTIFY = {"signal": part("1", "i32"), "value": "i32"}


@both_targets
@pytest.mark.parametrize(
    ("line", "sound", "changes", "message"),
    [
        (PUT, SOUND_PUT, {"src": part("8x32")}, "same shape, not 8x64 and 8x32"),
        (PUT, SOUND_PUT, {"src": part("8x64", "f16")}, "same element type"),
        (PUT, SOUND_PUT, {"pong": kit.tile(4, 32)}, "ping and pong to have the same type"),
        (PUT, SOUND_PUT, {"ping": kit.tile(16, 32, space="mat")}, "ping in vec memory"),
        (PUT, SOUND_PUT, {"dst": part("0x64")}, "positive sizes"),
        (PUT, SOUND_PUT | {"dst": part("?x64"), "src": part("?x64")}, {"dst": "!pto.tensor_view<?x64xf32>"}, "unless"),
        (BROADCAST, SOUND_BROADCAST, {"b": part("4x64")}, "members to have one type"),
        (BROADCAST, SOUND_BROADCAST, {"src": part("4x64")}, "src and group to have the same type"),
        (BROADCAST, SOUND_BROADCAST, {"a": part("?x64")}, "group to have a static shape"),
        (NOTIFY, SOUND_NOTIFY, {"signal": part("1", "ui32")}, "signal to hold i32"),
        (NOTIFY, SOUND_NOTIFY, {"signal": part("?", "i32")}, "static shape"),
        (NOTIFY, SOUND_NOTIFY, {"value": "i64"}, "value to be i32"),
    ],
)
def test_rules(arch, line, sound, changes, message):
    assert "pto::comm::T" in kit.compile(with_parameters(line, **sound), arch).cpp
    assert message in kit.error_of(with_parameters(line, **sound | changes), arch)


def test_the_root_is_a_member_and_the_members_are_alike():
    assert "one of the group's 3 members, not 3" in kit.error_of(reduction("sum", root=3))
    assert "same strides" in kit.error_of(collective("tbroadcast", WHOLE, views=GROUP | {"c": "8x64 of 8x96"}))
