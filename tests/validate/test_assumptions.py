"""What a bare kernel's parameters are taken for, and that all of it is said."""

import json

import numpy as np
import pytest
from fifo_kernels import pair, pop, push
from kit import kernel, tile
from suites import EXAMPLES, UNSYNCED, pto

RANK = """%pair = pto.load_scalar %NAME[%c2] : !pto.ptr<i64> -> i64
    %half = arith.trunci %pair : i64 to i32
    %rank = arith.index_cast %half : i32 to index
"""
DISTANCE = """%own = arith.addi %c4, %rank : index
    %other = arith.addi %c4, %peer : index
    %here = pto.load_scalar %NAME[%own] : !pto.ptr<i64> -> i64
    %there = pto.load_scalar %NAME[%other] : !pto.ptr<i64> -> i64
    %bytes = arith.subi %there, %here : i64
    %words = arith.divsi %bytes, %c4_i64 : i64
    %at = arith.index_cast %words : i64 to index
"""
LENGTH = """%next = arith.addi %peer, %c1 : index
    %start = pto.load_scalar %NAME[%peer] : !pto.ptr<i64> -> i64
    %stop = pto.load_scalar %NAME[%next] : !pto.ptr<i64> -> i64
    %length = arith.subi %stop, %start : i64
    %at = arith.index_cast %length : i64 to index
"""
LIMIT = """%word = pto.load_scalar %NAME[%c0] : !pto.ptr<i64> -> i64
    %at = arith.index_cast %word : i64 to index
"""
READ = """%moved = pto.addptr %x, %at : !pto.ptr<f32> -> !pto.ptr<f32>
    %value = pto.load_scalar %moved[%c0] : !pto.ptr<f32> -> f32
    pto.store_scalar %value, %y[%c0] : !pto.ptr<f32>, f32"""


@pytest.fixture
def assumed(capfd, tmp_path):
    def run(text, *words):
        (path := tmp_path / "k.pto").write_text(text)
        status, out = pto(capfd, "run", path, *words)
        assert status != 2, out
        return "\n".join(line for line in out.splitlines() if line.startswith("assumed: "))

    return run


def reading(body, name):
    parameters = "%x: !pto.ptr<f32>, %y: !pto.ptr<f32>, %NAME: !pto.ptr<i64>, %peer: index"
    return kernel(body + READ, parameters).replace("NAME", name)


@pytest.mark.parametrize("body", [LIMIT, LENGTH, "%at = arith.addi %peer, %c1 : index\n"])
@pytest.mark.parametrize("name", ["max_ctx", "ctx", "context"])
def test_a_name_does_not_make_the_table_of_windows(assumed, body, name):
    said = assumed(reading(body, name))
    assert f"%{name} is " in said and "comm_context" not in said and "ranks" not in said


def test_the_table_of_windows_is_known_by_its_use(assumed):
    said = assumed(reading(RANK + DISTANCE, "arg2"))
    assert all(part in said for part in ("%arg2 = comm_context", "2 ranks", "%x is a window", "%peer = the rank"))
    said = assumed(reading(RANK + "%at = arith.addi %rank, %c1 : index\n", "arg2"))
    assert "%arg2 = comm_context" in said and "ranks" not in said
    assert "%t = comm_context" in assumed((EXAMPLES / "all_reduce.pto").read_text().replace("%context", "%t"))


def test_the_user_decides_what_is_the_table(assumed, tmp_path):
    np.save(tmp_path / "t.npy", np.zeros(8, np.int64))
    assert "ranks" not in assumed(reading(RANK + DISTANCE, "t"), f"t={tmp_path}/t.npy")
    assert "2 ranks" in assumed(reading(LENGTH, "t"), "t=comm_context")


def test_only_the_very_name_makes_a_block_index_and_each_is_said(assumed, tmp_path):
    extra = "%block_idx: i32, %__pypto_spmd_block_num: i32, %kv_block_num: i32, %last_block_idx: i32, %x_size0: index"
    np.save(tmp_path / "x.npy", np.ones((8, 64), np.float32))
    said = assumed(UNSYNCED.replace("%y: !pto.ptr<f32>", f"%y: !pto.ptr<f32>, {extra}"), tmp_path / "x.npy")
    for part in "%block_idx = block_idx", "spmd_block_num = block_num", "%kv_block_num = 1", "%last_block_idx = 1":
        assert part in said
    assert "%x_size0 = 8, the size of %x" in said


def test_a_suites_report_has_a_bare_kernels_assumptions(capfd, tmp_path):
    (tmp_path / "k.pto").write_text(reading(LIMIT, "max_ctx"))
    (result,) = json.loads(pto(capfd, "validate", tmp_path, "--json")[1])["results"]
    assert "assumed: %max_ctx is " in result["diagnosis"]


def test_a_bare_kernels_inserted_sync_is_all_that_the_flag_inserts(capfd, tmp_path):
    """On A5 that includes the count of a FIFO's free slots, without which the producer overruns the ring."""
    trips = "scf.for %i = %c0 to %c8 step %c1 {{\n{}\n}}"
    halves = (
        pop(1, tile(8, 32))
        .replace("\n", "\npto.tadd ins(%t, %t : T, T) outs(%t : T)\n")
        .replace(" T", f" {tile(8, 32)}")
    )
    (path := tmp_path / "k.pto").write_text(
        pair(trips.format(push(1)), trips.format(halves), ring="slot_size = 2048, slot_num = 2")
    )
    told, guessed, without = (
        [
            finding["kind"]
            for finding in json.loads(pto(capfd, "run", path, "--arch=a5", "--json", *words)[1])["findings"]
        ]
        for words in (["--insert-sync"], [], ["--no-insert-sync"])
    )
    assert guessed == told and "library-limit" not in told and "library-limit" in without


def test_flags_that_are_written_as_events_are_a_kernels_own_sync(capfd, tmp_path):
    events = "".join(
        f"pto.{op}[#pto.pipe_event_type<TLOAD>, #pto.pipe_event_type<TVEC>, #pto.event<EVENT_ID0>]\n"
        for op in ("record_event", "wait_event")
    )
    (path := tmp_path / "k.pto").write_text(kernel(events))
    assert "assumed: its own sync" in pto(capfd, "run", path)[1]
