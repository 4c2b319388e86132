"""Each way to hang is named with its lines, ranks, values and cause, and its mended twin is silent."""

import kit
import numpy as np
import pytest
from kit import both_targets
from ranks import (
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
    wait,
    where,
)

from ptokit import BLOCK_IDX

pytestmark = both_targets


def handover(arch, announcement, ranks=2, **options):
    ring = Ring(arch, ranks, **options)
    return ring.compile(on_rank(0, SEND, announcement), on_rank(1, wait("%own0"), RECEIVE)).launch()


def test_a_notify_that_is_sent(arch):
    ring = handover(arch, notify("%next0"), ranks=3)
    assert_clean(ring.run())
    np.testing.assert_array_equal(ring.y[1], ring.x[0])


def test_a_notify_never_sent(arch):
    ring = handover(arch, "")
    finding = only(ring.run(), "deadlock")
    assert lines_of(finding) == [ring.line("twait")]
    assert finding.code == 507034
    assert_says(
        finding,
        "a notify was never sent",
        "byte 0 of window 0 of rank 1 (%own): sees 0, wants >= 1",
        "vector core 0 of rank 1",
        "likely error 507034",
    )


@pytest.mark.parametrize(
    ("signal", "mistake", "place"),
    [("%previous0", "rank", "byte 0 of window 0 of rank 2"), ("%next1", "address", "byte 4 of window 0 of rank 1")],
)
def test_a_notify_sent_astray(arch, signal, mistake, place):
    ring = handover(arch, notify(signal), ranks=3)
    finding = only(ring.run(), "deadlock")
    assert lines_of(finding) == [ring.line("twait"), ring.line("tnotify")]
    assert_says(finding, f"sent to the wrong {mistake}: it went to the signal at {place}", "sees 0, wants >= 1")
    assert_says(finding, "vector core 0 of rank 1", "vector core 0 of rank 0")


def test_a_notify_to_a_rank_that_needed_only_another(arch):
    ring = Ring(arch, 3).compile(on_rank(0, notify("%previous0")), on_rank(1, notify("%next0")), wait("%own0"))
    finding = only(ring.launch([0, 1, 2]).run(), "deadlock")
    assert_says(finding, "sent to the wrong rank", "window 0 of rank 2", "2 cores wait alike, in block 0 of ranks 0, 1")


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        ("", "a notify was never sent"),
        (notify("%next1"), "sent to the wrong address"),
        (notify("%own1"), "sent to the wrong rank or address"),
    ],
    ids=["missing", "offset", "rank and offset"],
)
def test_a_rank_that_waits_for_an_answer_is_not_blamed(arch, request_, cause):
    def exchange(request):
        return Ring(arch, 2).compile(on_rank(0, request, wait("%own0")), on_rank(1, wait("%own0"), notify("%next0")))

    ring = exchange(request_)
    chain = (f"vector core 0 of rank {rank} at line {ring.line('twait', rank)}" for rank in (0, 1))
    assert_says(only(ring.launch().run(), "deadlock"), cause, f"chain: {' -> '.join(chain)}")
    assert_clean(exchange(notify("%next0")).launch().run())


def test_a_rank_that_is_stuck_before_a_barrier_has_not_skipped_it(arch):
    stuck = on_rank(2, "pto.wait_flag[<PIPE_V>, <PIPE_S>, <EVENT_ID0>]")
    finding = only(Ring(arch, 3).compile(stuck, *BARRIER).launch().run(), "deadlock")
    assert_says(finding, "nothing is left that could provide flag 0 from V to S", "-> vector core 0 of rank 2")


def test_a_rank_that_never_notifies_among_several_that_do(arch):
    gather = wait("%own0"), wait("%own1")
    ring = Ring(arch, 3).compile(on_rank(0, *gather), on_rank(2, notify("%next1")))
    assert_says(
        only(ring.launch().run(), "deadlock"), "never sent, unless the one to byte 4", "byte 0 of window 0 of rank 0"
    )


def test_a_rank_that_clears_its_own_signal_is_at_no_barrier(arch):
    ring = Ring(arch, 2).compile(on_rank(1, notify("%own0", 0, "set"), wait("%own0")))
    assert_says(only(ring.launch().run(), "deadlock"), "a notify was never sent")


BARRIER = notify("%next0"), notify("%previous0"), wait("%own0", 2)


def test_a_barrier_that_a_rank_skips(arch):
    ring = Ring(arch, 3).compile(where("%rank", "ne", 2, *BARRIER))
    finding = only(ring.launch().run(), "deadlock")
    assert lines_of(finding)[0] == ring.line("twait")
    assert_says(finding, "a barrier was skipped: rank 2", "sees 1, wants >= 2", "2 cores wait alike", "ranks 0, 1")
    assert_clean(Ring(arch, 3).compile(*BARRIER).launch().run())


def test_a_rank_that_skips_one_barrier_and_waits_at_the_next(arch):
    second = [line.replace("0,", "1,") for line in BARRIER]
    report = Ring(arch, 3).compile(where("%rank", "ne", 2, *BARRIER), *second).launch().run()
    assert_says(only(report, "deadlock"), "a barrier was skipped: rank 2", "chain: vector core 0 of rank 2")


def test_a_barrier_that_a_block_skips(arch):
    ring = Ring(arch, 1).compile(where("%block", "ne", 3, notify("%own0"), wait("%own0", 8)))
    assert_says(only(ring.launch(blocks=8).run(), "deadlock"), "skipped: block 3", "blocks 0 to 2, 4 to 7")


def test_a_count_that_the_blocks_cannot_reach(arch):
    def counted(blocks):
        ring = Ring(arch, 2).compile(on_rank(0, notify("%next0")), on_rank(1, wait("%own0", 24)))
        return ring.launch([0], blocks).launch([1])

    ring = counted(23)
    finding = only(ring.run(), "deadlock")
    assert lines_of(finding) == [ring.line("twait"), ring.line("tnotify")]
    assert_says(finding, "cannot reach the count: 23 of the 23 blocks of @kernel on rank 0", "sees 23, wants >= 24")
    assert_says(finding, "vector core 0 of rank 1")
    assert_clean(counted(24).run())


def test_ranks_that_all_wait_first_form_a_cycle(arch):
    ring = Ring(arch, 3).compile(wait("%own0"), notify("%previous0"))
    finding = only(ring.launch().run(), "deadlock")
    cycle = " -> ".join(f"vector core 0 of rank {rank} at line {ring.line('twait')}" for rank in (0, 1, 2, 0))
    assert_says(finding, f"cycle: {cycle}", f"tnotify at line {ring.line('tnotify')} is not reached")
    assert_clean(Ring(arch, 3).compile(notify("%previous0"), wait("%own0")).launch().run())


def test_a_chain_leads_from_a_signal_to_a_flag_that_nothing_sets(arch):
    flag = "pto.{}_flag[<PIPE_MTE2>, <PIPE_S>, <EVENT_ID3>]".format
    ring = handover(arch, "\n".join([flag("wait"), notify("%next0")]))
    finding = only(ring.run(), "deadlock")
    assert lines_of(finding) == [ring.line("wait_flag"), ring.line("twait")]
    assert_says(finding, "flag 3 from MTE2 to S", "chain: vector core 0 of rank 1 at line")
    assert_clean(handover(arch, "\n".join([flag("set"), flag("wait"), notify("%next0")])).run())


def test_flags_of_a_loop_that_is_not_primed_form_a_cycle(arch):
    flag = "pto.{}_flag[<PIPE_{}>, <PIPE_{}>, <EVENT_ID0>]".format
    body = flag("wait", "V", "MTE2"), flag("set", "MTE2", "V"), flag("wait", "MTE2", "V"), flag("set", "V", "MTE2")
    loop = "scf.for %i = %c0 to %c4 step %c1 {", *body, "}"
    ring = Ring(arch, 1).compile(*loop)
    finding = only(ring.launch().run(), "deadlock")
    assert set(lines_of(finding)[:2]) == {ring.line("wait_flag"), ring.line("wait_flag", 1)}
    assert_says(finding, "the waits form a cycle", "pipe MTE2 of vector core 0", "set it once before the first trip")
    assert_clean(Ring(arch, 1).compile(body[3], *loop, body[0]).launch().run())


def test_a_counter_that_moves_past_an_exact_wait(arch):
    ring = Ring(arch, 1).compile(notify("%own0", 2), wait("%own0", 1, "eq"))
    assert_says(only(ring.launch().run(), "deadlock"), "moved past 1", "sees 2, wants == 1")


def test_a_notify_that_the_host_clears_too_late(arch):
    ring = Ring(arch, 2).compile(on_rank(0, notify("%next0")), on_rank(1, wait("%own0"))).launch([0])
    ring.board.barrier()
    ring.board.fill(ring.signals[1], 0, rank=1)
    assert_says(only(ring.launch([1]).run(), "deadlock"), "overwritten before the wait", "board.fill sets it to 0")


def test_a_poll_with_a_timeout_runs_to_its_end(arch):
    count = "%n = arith.index_cast %polls : index to i32", notify("%own1", "%n")
    ring = Ring(arch, 1, max_steps=20_000).compile(poll("%own0", timeout=3000), *count)
    assert_clean(ring.launch(blocks=4).run())  # together they take more steps than any one may
    assert list(ring.signals[0]) == [0, 4 * 3000]


def test_a_poll_that_never_ends_stops_at_the_budget(arch):
    ring = Ring(arch, 2, max_steps=50_000).compile(poll("%own0"))
    finding = only(ring.launch(blocks=8).run(), "deadlock")
    assert lines_of(finding) == [ring.line("ttest")]
    assert_says(finding, f"the loop at line {ring.line('scf.while')} does not end within the step budget of 50000")
    assert_says(finding, "a notify was never sent", "sees 0, wants >= 1", "16 cores wait alike")


def test_a_poll_outlasts_its_budget_while_its_peer_works(arch):
    work = "scf.for %i = %c0 to %c4000 step %c1 {", notify("%own1"), "}"
    ring = Ring(arch, 2, max_steps=5000).compile(on_rank(0, *work, notify("%next0")), on_rank(1, poll("%own0")))
    assert_clean(ring.launch().run())


def test_an_endless_loop_of_tile_ops_stops_at_the_budget(arch):
    body = SEND, "%yes = arith.constant true", "scf.condition(%yes)"
    ring = Ring(arch, 1, max_steps=20_000).compile("scf.while : () -> () {", *body, "} do {", "scf.yield", "}")
    finding = only(ring.launch().run(), "deadlock")
    assert lines_of(finding) == [ring.line("scf.while")]
    assert_says(finding, "step budget of 20000", "max_steps")


def syncall(arch, blocks, *lines):
    text = kit.kernel("\n".join(lines), "%line: !pto.ptr<i32>, %block: index", VECTOR)
    return text, kit.compile(text, arch, sync=False).run(np.zeros(16, np.int32), BLOCK_IDX, blocks=blocks)


SYNCALL = (
    "pto.syncall(%line, %c8_i32 : !pto.ptr<i32>, i32) "
    "mode = #pto.sync_all_mode<soft>, core_type = #pto.sync_core_type<aiv_only>"
)


def test_a_syncall_that_a_block_skips(arch):
    text, report = syncall(arch, 8, where("%block", "ne", 5, SYNCALL))
    finding = only(report, "deadlock")
    assert lines_of(finding) == [kit.line_of(text, "pto.syncall")]
    assert_says(finding, "a barrier that a core skipped", "but not vector core 5", "7 cores wait alike")


def test_a_syncall_launched_with_too_few_blocks(arch):
    assert_says(only(syncall(arch, 6, SYNCALL)[1], "deadlock"), "waits for 8 cores", "the launch has only 6", "507014")
    assert_clean(syncall(arch, 8, SYNCALL)[1])
