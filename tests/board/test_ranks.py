"""`Board`: windows, fills and barriers, and the order that signals pass between ranks."""

import gc
import weakref
from pathlib import Path
from runpy import run_path

import kit
import numpy as np
import pytest
from kit import both_targets
from ranks import (
    FENCE,
    RECEIVE,
    SEND,
    VECTOR,
    Ring,
    assert_clean,
    assert_says,
    lines_of,
    notify,
    on_rank,
    only,
    poll,
    put,
    wait,
    where,
)

import ptokit
from ptokit.board.machine import scheduler
from ptokit.board.memory import spaces

seeds = pytest.mark.parametrize("seed", [None, 1, 2, 3])


def twice(ring):
    ring.launch()
    ring.board.barrier()
    return ring.launch().run()


@both_targets
@seeds
@pytest.mark.parametrize("how", ["set", "atomic_add"])
def test_a_signal_left_from_the_launch_before(arch, seed, how):
    ring = Ring(arch, 2, seed=seed).compile(
        on_rank(0, SEND, notify("%next0", 1, how)), on_rank(1, wait("%own0"), RECEIVE)
    )
    report = twice(ring)
    assert kit.kinds(report) == ["race", "stale-signal"]
    finding = only(report, "stale-signal")
    assert lines_of(finding) == [ring.line("twait"), ring.line("tnotify")]
    assert_says(finding, "the value 1 that satisfied it in an earlier launch", "byte 0 of window 0 of rank 1")
    assert_says(finding, "wants >= 1 (pipe S of vector core 0 of rank 1)", "no error code")


@both_targets
@seeds
@pytest.mark.parametrize("clear", [notify("%own0", 0, "set"), notify("%own0", -1)], ids=["set", "subtract"])
def test_a_signal_that_the_waiter_takes_back(arch, seed, clear):
    sender, receiver = on_rank(0, SEND, notify("%next0")), on_rank(1, wait("%own0"), clear, RECEIVE)
    assert_clean(twice(Ring(arch, 2, seed=seed).compile(sender, receiver)))


@seeds
def test_a_clear_by_the_sender_is_not_ordered_before_the_wait(seed):
    sender = on_rank(0, notify("%next0", 0, "set"), notify("%next0", 1, "set"))
    ring = Ring("a3", 2, seed=seed).compile(sender, on_rank(1, wait("%own0")))
    assert kit.kinds(twice(ring)) == ["stale-signal"]


def test_a_stale_signal_is_remembered_from_run_to_run():
    ring = Ring("a3", 2).compile(notify("%next0"), wait("%own0"))
    assert_clean(ring.launch().run())
    assert kit.kinds(ring.launch().run()) == ["stale-signal"]
    for signals in ring.signals:
        signals[:] = 0
    assert_clean(ring.launch().run())


def test_a_wait_for_a_signal_at_rest_is_not_stale():
    assert_clean(twice(Ring("a3", 1).compile(wait("%own0", 0, "eq"))))


@seeds
@pytest.mark.parametrize("barrier", [False, True])
def test_a_fast_rank_laps_a_fill_unless_a_barrier_holds_it(seed, barrier):
    ring = Ring("a3", 2, seed=seed).compile(on_rank(0, notify("%next0")), on_rank(1, wait("%own0"))).launch()
    ring.board.fill(ring.signals[1], 0, rank=1)
    if barrier:
        ring.board.barrier()
    report = ring.launch().run()
    if barrier:
        assert_clean(report)
    else:
        assert_says(only(report, "race"), "board.fill", "the host of rank 1", "pto.comm.tnotify")


@both_targets
@seeds
@pytest.mark.parametrize("receive", [wait("%own0"), poll("%own0")], ids=["wait", "poll"])
def test_a_notify_overtakes_its_data_without_a_fence(arch, seed, receive):
    def ring(*fence):
        lines = put("%out_v", "%x_v"), *fence, notify("%next0"), receive, RECEIVE
        return Ring(arch, 3, seed=seed).compile(*lines).launch()

    faulty, clean = ring(), ring(FENCE)
    finding = only(faulty.run(), "race")
    assert sorted(lines_of(finding)) == [faulty.line("tput"), faulty.line("tnotify"), faulty.line("tput", 1)]
    assert_says(finding, "a notify overtakes its data", "window 1 of rank")
    assert_clean(clean.run())
    np.testing.assert_array_equal(clean.y, np.roll(clean.x, 1, axis=0))


@seeds
@pytest.mark.parametrize(("count", "kinds"), [(1, ["race"]), (2, [])])
def test_a_wait_learns_only_from_the_notifies_that_it_needs(seed, count, kinds):
    first = where("%block", "eq", 0, SEND, notify("%own0"))
    second = where("%block", "eq", 1, put("%y_v", "%x_v"), FENCE, notify("%own0"))
    reader = where("%block", "eq", 2, wait("%own0", count), RECEIVE)
    report = Ring("a3", 1, seed=seed).compile(first, second, reader).launch(blocks=3).run()
    assert kit.kinds(report) == kinds


@seeds
def test_credits_that_are_subtracted_survive_a_peer_that_runs_ahead(seed):
    trip = notify("%next0"), wait("%own0"), notify("%own0", -1)
    ring = Ring("a3", 3, seed=seed).compile("scf.for %i = %c0 to %c100 step %c1 {", *trip, "}")
    assert_clean(ring.launch().launch().run())
    assert not np.any(ring.signals)


NOTIFY_NEXT = f"""
    %pair = pto.load_scalar %context[%c2] : !pto.ptr<i64> -> i64
    %low = arith.trunci %pair : i64 to i32
    %rank = arith.index_cast %low : i32 to index
    %high = arith.shrui %pair, %c32_i64 : i64
    %ranks = arith.index_cast %high : i64 to index
    %after = arith.addi %rank, %step : index
    %peer = arith.remsi %after, %ranks : index
    %bases = pto.addptr %context, %c4 : !pto.ptr<i64> -> !pto.ptr<i64>
    %outgoing = pto.addptr %context, %c68 : !pto.ptr<i64> -> !pto.ptr<i64>
    %here = pto.load_scalar %bases[%rank] : !pto.ptr<i64> -> i64
    %there = pto.load_scalar %outgoing[%peer] : !pto.ptr<i64> -> i64
    %difference = arith.subi %there, %here : i64
    %bytes = arith.index_cast %difference : i64 to index
    %words = arith.divsi %bytes, %c4 : index
    %signal = view %done[%c0, %words] 1x1 of 1x1
    {notify("%signal", "%low", "set")}
"""


@pytest.fixture(scope="module")
def notify_next():
    return kit.compile(kit.kernel(NOTIFY_NEXT, "%done: !pto.ptr<i32>, %context: !pto.ptr<i64>, %step: index", VECTOR))


def test_the_context_leads_to_a_peers_window(notify_next):
    board = ptokit.Board(3)
    board.window((5,), np.int8)
    done = board.window((2,), np.int32)
    for rank in range(3):
        board.launch(notify_next, done[rank][1:], ptokit.COMM_CONTEXT, 1, rank=rank)
    assert_clean(board.run())
    assert np.array(done).tolist() == [[0, 2], [0, 0], [0, 1]]


def test_under_run_ranks_the_context_leads_to_the_same_argument(notify_next):
    done = [np.zeros(1, np.int32) for _ in range(3)]
    assert_clean(notify_next.run_ranks([[array, ptokit.COMM_CONTEXT, 2] for array in done]))
    assert np.ravel(done).tolist() == [1, 2, 0]


def test_an_array_in_no_window_has_no_peer(notify_next):
    board = ptokit.Board(2)
    board.window((1,), np.int32)
    for rank in range(2):
        board.launch(notify_next, np.zeros(1, np.int32), ptokit.COMM_CONTEXT, 1, rank=rank)
    assert kit.kinds(board.run()) == ["out-of-bounds"]


def test_a_shared_array_is_named_as_each_rank_knows_it():
    text = kit.kernel(f"%s = view %own[%c0, %c0] 1x1 of 1x1\n{wait('%s')}", "%own: !pto.ptr<i32>, %next: !pto.ptr<i32>")
    a, b = np.ones(1, np.int32), np.zeros(1, np.int32)
    assert_says(
        only(kit.compile(text).run_ranks([[a, b], [b, a]]), "deadlock"), "%next of rank 0 (also %own of rank 1)"
    )


def test_fills_run_in_queue_order():
    board, array = ptokit.Board(), np.zeros(4, np.float16)
    board.fill(array, 1.5)
    board.fill(array[2:], -2)
    assert not array.any()
    assert_clean(board.run())
    assert array.tolist() == [1.5, 1.5, -2, -2]


WORDS = np.zeros(8, np.int32)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda b, p: ptokit.Board(65), "ranks must be an integer from 1 to 64"),
        (lambda b, p: ptokit.Board(max_steps=0), "max_steps must be"),
        (lambda b, p: b.window((1 << 20, 1 << 20), np.int8), "at most 64 GiB"),
        (lambda b, p: b.window((2,), object), "array of numbers"),
        (lambda b, p: b.fill(WORDS, 1 << 40), "cannot hold"),
        (lambda b, p: b.fill(WORDS, "0"), "needs a number"),
        (lambda b, p: b.fill(WORDS[::2], 0), "C-contiguous"),
        (lambda b, p: b.launch("kernel.pto"), "needs a Program"),
        (lambda b, p: b.launch(p, WORDS[:4], None, 1, rank=2), "rank must be an integer from 0 to 1"),
        (lambda b, p: b.launch(p, WORDS[:4], None, 1, blocks=65536), "from 1 to 65535"),
        (lambda b, p: b.launch(p, WORDS[:4], None, 0.5), "argument 2"),
        (lambda b, p: b.launch(p, WORDS[:4], WORDS[2:].view(np.int64), 1), "%done partly overlaps %context"),
    ],
)
def test_a_refused_call_changes_nothing(notify_next, call, message):
    board = ptokit.Board(2)
    with pytest.raises((TypeError, ValueError), match=message):
        call(board, notify_next)
    board.fill(WORDS, 0)  # which would partly overlap whatever the call had placed
    report = board.run()
    assert_clean(report)
    assert not WORDS.any()


def test_progress_is_reported(monkeypatch):
    monkeypatch.setattr(scheduler, "_PROGRESS_SECONDS", -1)
    ring, calls = Ring("a3", 1).compile(poll("%own0", timeout=200)).launch().launch(), []
    assert_clean(ring.board.run(progress=lambda *numbers: calls.append(numbers)))
    assert calls == sorted(calls)
    assert calls[0] == (0, 2, 0)
    assert calls[-1][:2] == (1, 2) and calls[-1][2] > 200


def test_a_finished_block_gives_back_its_memory(monkeypatch):
    made, alive, on_chip = [], [], spaces.Memory.on_chip

    def counted(*arguments):
        alive.append(sum(data() is not None for data in made))
        fresh = on_chip(*arguments)
        made.append(weakref.ref(fresh.data))
        return fresh

    monkeypatch.setattr(spaces.Memory, "on_chip", counted)
    ring = Ring("a3", 4).compile(put("%y_v", "%x_v")).launch().launch()
    gc.disable()
    try:
        assert_clean(ring.run())
    finally:
        gc.enable()
    assert alive == [0] * 8


def test_the_all_reduce_example():
    assert run_path(str(Path(__file__).parents[2] / "benchmarks" / "all_reduce.py"))["measure"]() < 2
