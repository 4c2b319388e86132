"""Asynchronous puts, gets and prefetches, and each condition for a valid event."""

import kit
import numpy as np
import pytest
from kit import both_targets
from ranks import VECTOR, assert_clean, assert_says, lines_of, only

import ptokit

pytestmark = both_targets

LINE = "!pto.tensor_view<64xf32>"
SCRATCH = kit.tile(1, 256, "i8")
TILE = kit.tile(1, 64)
HANDLES = "!pto.async_event, !pto.async_session"
WAIT = f"%done = pto.comm.wait_async_event(%event, %session : {HANDLES}) -> i1"
TEST = f"%done = pto.comm.test_async_event(%event, %session : {HANDLES}) -> i1"
POLL = f"""scf.while : () -> () {{
    {TEST}
    %yes = arith.constant true
    %again = arith.xori %done, %yes : i1
    scf.condition(%again)
}} do {{ scf.yield }}"""
USE = f"""%tile = pto.alloc_tile : {TILE}
    %arrived = view %dst[%c0, %c0] 1x64 of 1x64
    %copy = view %out[%c0, %c0] 1x64 of 1x64
    pto.tload ins(%arrived) outs(%tile)
    pto.barrier <PIPE_ALL>
    pto.tstore ins(%tile) outs(%copy)"""
PREFETCH = f"""%context = pto.make_prefetch_async_context(%workspace : !pto.ptr<i8>) -> !pto.prefetch_async_context
    %event = pto.tprefetch_async(%from, %context : {LINE}, !pto.prefetch_async_context) -> !pto.async_event
    %session = pto.get_prefetch_async_session %context : !pto.prefetch_async_context -> !pto.async_session"""


def session(name="session", attributes=""):
    return (
        f"%{name}_scratch = pto.alloc_tile : {SCRATCH}\n%{name} = pto.comm.build_async_session"
        f"(%{name}_scratch, %workspace : {SCRATCH}, !pto.ptr<i8>) {{{attributes}}} -> !pto.async_session"
    )


def transfer(op, event="event"):
    return (
        f"%{event} = pto.comm.{op}_async(%to, %from, %session : {LINE}, {LINE}, !pto.async_session) -> !pto.async_event"
    )


def kernel(*lines):
    views = (
        f"%from = pto.make_tensor_view %src, shape = [%c64], strides = [%stride] : {LINE}",
        f"%to = pto.make_tensor_view %dst, shape = [%c64], strides = [%c1] : {LINE}",
    )
    pointers = "%src: !pto.ptr<f32>, %dst: !pto.ptr<f32>, %out: !pto.ptr<f32>, %workspace: !pto.ptr<i8>"
    return kit.kernel("\n".join([*views, *lines]), f"{pointers}, %stride: index", VECTOR)


def run(text, arch, stride=1, workspace=65536):
    """On rank 1 of 2. Returns the report, and what reached %out."""
    board, dst, out = ptokit.Board(2), np.zeros(64, np.float32), np.zeros(64, np.float32)
    arrays = np.arange(128, dtype=np.float32), dst, out, np.zeros(workspace, np.int8) if workspace else None
    board.launch(kit.compile(text, arch, sync=False), *arrays, stride, rank=1)
    return board.run(), out


both_ways = pytest.mark.parametrize("op", ["tput", "tget"])


@both_ways
@pytest.mark.parametrize("completion", [WAIT, POLL], ids=["wait", "poll"])
def test_a_transfer_is_complete_at_its_event(arch, op, completion):
    report, out = run(kernel(session(), transfer(op), completion, USE), arch)
    assert_clean(report)
    np.testing.assert_array_equal(out, np.arange(64))


@pytest.mark.parametrize("instead", ["", "pto.barrier <PIPE_ALL>", TEST], ids=["nothing", "barrier", "ignored test"])
def test_nothing_else_completes_it(arch, instead):
    text = kernel(session(), transfer("tget"), instead, USE)
    finding = only(run(text, arch)[0], "race")
    assert lines_of(finding)[:2] == [kit.line_of(text, "tload"), kit.line_of(text, "tget_async")]
    assert_says(finding, "the DMA engine", "wait_async_event")


def test_only_on_a5_is_a_put_synchronous(arch):
    report, _ = run(kernel(session(), transfer("tput"), USE), arch)
    assert kit.kinds(report) == ([] if arch == "a5" else ["race"])


@both_ways
@pytest.mark.parametrize("completion", [WAIT, POLL], ids=["wait", "poll"])
def test_the_check_agrees_that_a_session_needs_no_flags(arch, op, completion):
    text = kernel(session(), transfer(op), completion, transfer(op, "again"))
    assert not kit.compile(text, arch, sync=False).check().findings


def test_the_check_and_the_board_agree_on_a_put_through_the_scratch(arch):
    overwrite = f"pto.tsetval ins(%c0, %c1_i8 : index, i8) outs(%session_scratch : {SCRATCH})"
    text, kinds = kernel(session(), transfer("tput"), WAIT, overwrite), ["race"] if arch == "a5" else []
    assert kit.kinds(run(text, arch)[0]) == kit.kinds(kit.compile(text, arch, sync=False).check()) == kinds


def test_a_sessions_offset_moves_both_ends_of_a_transfer(arch):
    text = kernel(session(attributes="comm_block_offset = 4 : i64"), transfer("tget"), WAIT)
    assert_says(only(run(text, arch)[0], "out-of-bounds"), "%dst")


@pytest.mark.parametrize(("count", "kinds"), [(2047, []), (2048, ["invalid-async"])])
def test_a_transfer_must_fit_the_queue(arch, count, kinds):
    text = kernel(session(attributes="block_bytes = 4 : i64"), transfer("tget"), WAIT)
    text = text.replace("<64xf32>", f"<{count}xf32>").replace("constant 64 :", f"constant {count} :")
    arrays = np.zeros((3, count), np.float32)
    assert kit.kinds(kit.compile(text, arch).run(*arrays, np.zeros(65536, np.int8), 1)) == kinds


@pytest.mark.parametrize(("group", "kinds"), [(0, ["invalid-async"]), (1, [])])
def test_two_sessions_cannot_share_a_channel(arch, group, kinds):
    second = transfer("tget", "again").replace("%session", "%other")
    other = session("other", f"channel_group_idx = {group} : i64")
    assert kit.kinds(run(kernel(session(), other, transfer("tget"), WAIT, second), arch)[0]) == kinds
    assert_clean(run(kernel(session(), transfer("tget"), WAIT, other, second), arch)[0])


@pytest.mark.parametrize(("address", "kinds"), [("", []), ("32", []), ("0", ["library-limit"])])
def test_a_prefetch_takes_the_first_bytes_of_the_unified_buffer(arch, address, kinds):
    load, store = USE.replace("view %dst", "view %src").split("pto.barrier <PIPE_ALL>")
    load = load.replace("alloc_tile", f"alloc_tile addr = %c{address}_i64") if address else load
    program = kit.compile(kernel(load, PREFETCH, WAIT, store), arch, "level3" if address else "level2")
    src, out = np.arange(64, dtype=np.float32), np.zeros(64, np.float32)
    assert kit.kinds(program.run(src, out.copy(), out, np.zeros(65536, np.int8), 1)) == kinds
    assert np.array_equal(out, src) == (not kinds)


def test_an_event_covers_the_earlier_transfers_of_its_session(arch):
    assert_clean(run(kernel(session(), transfer("tget", "first"), transfer("tget"), WAIT, USE), arch)[0])


@both_ways
def test_a_view_that_is_not_contiguous(arch, op):
    text = kernel(session(), transfer(op), WAIT, USE)
    report, out = run(text, arch, stride=2)
    finding = only(report, "invalid-async")
    assert lines_of(finding) == [kit.line_of(text, f"{op}_async")]
    assert_says(finding, "src is not flat and contiguous", "sizes [64] and the strides [2]", "vector core 0 of rank 1")
    assert not out.any()


@both_ways
@pytest.mark.parametrize(
    ("attributes", "workspace", "problem"),
    [
        ("", 0, "its workspace is a null pointer"),
        ("queue_num = 2 : i32, channel_group_idx = 24 : i64", 65536, "channel group 24, with 2 queues in each"),
    ],
)
def test_a_session_that_is_not_valid(arch, op, attributes, workspace, problem):
    text = kernel(session(attributes=attributes), transfer(op), WAIT)
    finding = only(run(text, arch, workspace=workspace)[0], "invalid-async")
    assert lines_of(finding) == [kit.line_of(text, f"{op}_async"), kit.line_of(text, "build_async_session")]
    assert_says(finding, f"there is no valid session: {problem}", "vector core 0 of rank 1")


def test_an_event_of_another_session(arch):
    text = kernel(session(), session("other"), transfer("tget"), WAIT.replace("%session", "%other"))
    assert_says(only(run(text, arch)[0], "invalid-async"), "the event belongs to another one")


def test_a_prefetch_with_a_bad_workspace(arch):
    text = kernel(PREFETCH, WAIT)
    finding = only(run(text, arch, workspace=1024)[0], "invalid-async")
    assert lines_of(finding) == [kit.line_of(text, "tprefetch_async"), kit.line_of(text, "make_prefetch")]
    assert_says(finding, "has only 1024 bytes of %workspace of rank 1", "40960", "507035")
    assert_clean(run(text, arch)[0])
    assert_clean(run(text, arch, workspace=0)[0])
    assert_says(only(run(text, arch, stride=2)[0], "invalid-async"), "not flat and contiguous")


def test_cpp(arch):
    settings = "sync_id = 3 : i32, block_bytes = 64 : i64, queue_num = 2 : i32, channel_group_idx = 5 : i64"
    cpp = kit.compile(kernel(session(attributes=settings), transfer("tput"), TEST), arch).cpp
    for text in "{64ULL, 0ULL, 2u}", ", 3u, ", ", 5u);", "TPUT_ASYNC<pto::comm::DmaEngine::SDMA>(", ".Test(":
        assert text in cpp
    cpp = kit.compile(kernel(PREFETCH, WAIT), arch).cpp
    assert (
        cpp.index("PrefetchAsyncContext(")
        < cpp.index("TPREFETCH_ASYNC(")
        < cpp.index(".session;")
        < cpp.index(".Wait(")
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("{}", "{sync_id = 8 : i32}", "sync_id to be from 0 to 7, not 8"),
        ("{}", "{queue_num = 0 : i32}", "queue_num to be from 1"),
        ("{}", "{channel_group_idx = -1 : i64}", "channel_group_idx to be from 0"),
        ("ptr<i8>", "ptr<i32>", "workspace to hold one of i8"),
        ("<vec,", "<mat,", "scratch in vec memory"),
        ("view<64x", "view<?x", "static shape"),
    ],
)
def test_rules(arch, old, new, message):
    assert message in kit.error_of(kernel(session(), transfer("tput")).replace(old, new), arch)


def test_the_scratch_tile_lives_as_long_as_its_session(arch):
    load, store = USE.split("pto.barrier <PIPE_ALL>")
    text = kernel(session(), load.replace("view %dst", "view %src"), transfer("tput"), WAIT, store)
    program = kit.compile(text, arch)
    out = np.zeros(64, np.float32)
    assert_clean(program.run(np.ones(64, np.float32), out.copy(), out, np.zeros(65536, np.int8), 1))
    addresses = [line.split("addr = ")[1].split()[0] for line in program.ir.splitlines() if "alloc_tile" in line]
    assert len(set(addresses)) == 2 and out.all()


def test_a_session_is_built_even_if_nothing_uses_it(arch):
    assert "BuildAsyncSession" in kit.compile(kernel(session()), arch).cpp


@pytest.mark.parametrize(("source", "found"), [("%to", []), ("%from", ["race"])])
def test_a_transfer_onto_the_same_bytes_is_no_write(arch, source, found):
    text = kernel(session(), transfer("tput").replace("%from", source), WAIT)
    board, arrays = ptokit.Board(2), [np.zeros(64, np.float32) for _ in range(3)]
    board.launch(kit.compile(text, arch, sync=False), *arrays, np.zeros(65536, np.int8), 1, rank=0)
    board.launch(kit.compile(kernel(USE), arch, sync=False), *arrays, None, 1, rank=1)
    assert kit.kinds(board.run()) == found
