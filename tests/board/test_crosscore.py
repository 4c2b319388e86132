"""Cross-core flags, syncall and buffer ids order what they should, and no more."""

import kit
import numpy as np
import pytest
from multicore import (
    DCCI,
    DRAIN,
    FENCE,
    PARAMETERS,
    lines,
    load,
    mixed,
    only,
    repeat,
    run,
    store,
    syncall,
    the_finding,
    vector,
    write,
)


def flag(kind, mode=2, pipe="MTE3", event=3):
    return f"pto.sync.{kind} <PIPE_{pipe}>, {event} {{ffts_mode = {mode} : i32}}"


def exchange(*meeting):
    """Each block copies its row of x four rows down, and after the meeting, its neighbour's copy to y."""
    names = "%mine = arith.addi %block, %c4 : index\n%theirs = arith.xori %mine, %c1 : index"
    return vector(
        names, load("%block"), DRAIN, store("%mine"), *meeting, DRAIN, load("%theirs"), DRAIN, store("%block", "%y")
    )


@kit.both_targets
@pytest.mark.parametrize(
    "meeting",
    [
        [flag("set", 0), flag("wait", 0)],
        [flag("set", 1), flag("wait", 1)],
        ["pto.set_cross_block <PIPE_MTE3>, %c19", "pto.wait_cross_block <PIPE_MTE2>, 3"],
        [syncall()],
        [syncall(used=0)],
        [repeat(3, syncall(used=4))],
    ],
)
def test_a_meeting_orders_the_blocks_under_any_schedule(arch, meeting):
    for seed in range(4):
        report, x, y = run(exchange(*meeting), arch, blocks=4, seed=seed)
        assert not report.findings
        np.testing.assert_array_equal(y[:4], x[[1, 0, 3, 2]])


@kit.both_targets
@pytest.mark.parametrize("meeting", [[], [syncall("aic_only")], [flag("set", 0, "V"), flag("wait", 0)]])
def test_anything_less_is_a_race_under_any_schedule(arch, meeting):
    for seed in range(4):
        the_finding(run(exchange(*meeting), arch, blocks=4, seed=seed)[0], "race")


@kit.both_targets
def test_a_set_on_the_wrong_pipe_overtakes_its_data(arch):
    text = exchange(flag("set", 0, "V"), flag("wait", 0))
    finding = the_finding(run(text, arch, blocks=2)[0], "race")
    assert "a signal overtakes its data" in finding.message and kit.line_of(text, "sync.set") in lines(finding)


@kit.both_targets
def test_a_cube_core_reaches_both_vector_cores_and_needs_both(arch):
    publish = write("%c0"), DCCI, FENCE, flag("set", pipe="FIX")
    copy = flag("wait"), load("%c0"), DRAIN, store("%lane", "%y")
    report, _, y = run(mixed([*publish, flag("wait", event=4)], [*copy, flag("set", event=4)]), arch)
    assert not report.findings and list(y[:3, 0]) == [7, 7, 0]

    text = mixed([flag("wait")], [only("lane", 0, flag("set"))])
    finding = the_finding(run(text, arch)[0], "deadlock")
    assert lines(finding)[0] == kit.line_of(text, "sync.wait")
    assert "cross-core flag 3 of cube core 0" in finding.message and "vector core 1" in finding.message


@pytest.mark.parametrize(("events", "kinds"), [((2, 18), []), ((2,), ["deadlock"]), ((2, 17), ["deadlock"])])
def test_one_to_one_ids_of_the_second_vector_core_start_at_16(events, kinds):
    cube = [f"pto.set_intra_block <PIPE_FIX>, {event}" for event in events] + ["pto.wait_intra_block <PIPE_FIX>, 21"]
    vectors = ["pto.wait_intra_block <PIPE_V>, 2", only("lane", 1, "pto.set_intra_block <PIPE_V>, 5")]
    assert kit.kinds(run(mixed(cube, vectors), "a5")[0]) == kinds


@pytest.mark.parametrize(("pipe", "kinds"), [("MTE2", []), ("V", ["race"])])
def test_a_one_to_one_wait_stalls_only_its_pipe(pipe, kinds):
    cube = write("%c0"), DCCI, FENCE, "pto.set_intra_block <PIPE_FIX>, 0"
    vectors = [only("lane", 0, f"pto.wait_intra_block <PIPE_{pipe}>, 0", load("%c0"))]
    assert kit.kinds(run(mixed(cube, vectors), "a5")[0]) == kinds


@kit.both_targets
@pytest.mark.parametrize(("count", "answered", "overflows"), [(15, False, False), (16, False, True), (40, True, False)])
def test_a_counter_overflows_if_nothing_holds_the_sets_back(arch, count, answered, overflows):
    cube = repeat(count, flag("set", pipe="FIX"), flag("wait", event=4) * answered)
    vectors = repeat(count, flag("wait"), flag("set", event=4) * answered)
    for seed in range(4):
        report = run(mixed([cube], [vectors]), arch, seed=seed)[0]
        assert "can overflow: it holds 15" in the_finding(report, "flag-misuse").message if overflows else report.ok


@kit.both_targets
def test_an_id_is_drained_before_it_changes_mode(arch):
    sets, wait = (flag("set", 0), flag("set", 1)), flag("wait")
    assert not run(vector(sets[0], wait, sets[1], wait), arch, blocks=2)[0].findings
    assert (
        "set in mode 1 while" in the_finding(run(vector(*sets, wait, wait), arch, blocks=2)[0], "flag-misuse").message
    )


@kit.both_targets
def test_a_counter_must_not_stay_raised(arch):
    finding = the_finding(run(vector(flag("set", 0)), arch, blocks=2)[0], "flag-misuse")
    assert "cross-core flag 3 of vector core" in finding.message and "still raised" in finding.message
    finding = the_finding(run(vector(only("block", 0, flag("set", 0))), arch, blocks=2)[0], "flag-misuse")
    assert "still lacks that of vector core 1" in finding.message


@kit.both_targets
@pytest.mark.parametrize(("cores", "event"), [("aiv_only", 14), ("aic_only", 11), ("mix", 11)])
def test_a_hard_syncall_takes_its_own_flags(arch, cores, event):
    def meeting(event):
        pieces = [flag("set", 0, event=event), syncall(cores), flag("wait", 0, event=event)]
        return mixed(*([[syncall(cores)], pieces] if cores == "aiv_only" else [pieces, [syncall(cores)]]))

    assert "passes early" in the_finding(run(meeting(event), arch, blocks=2)[0], "flag-misuse").message
    assert not run(meeting(10), arch, blocks=2)[0].findings


def test_the_scalar_pipe_cannot_send():
    assert "PIPE_S cannot send" in the_finding(run(vector(flag("set", 0, "S")), "a3")[0], "flag-misuse").message


@kit.both_targets
@pytest.mark.parametrize("cores", ["aiv_only", "aic_only", "mix"])
@pytest.mark.parametrize("used", [None, 0])
def test_every_kind_of_syncall_passes_in_a_mixed_kernel(arch, cores, used):
    used = 6 if (cores, used) == ("aiv_only", 0) else used
    assert not run(mixed(*[[repeat(2, syncall(cores, used))]] * 2), arch, blocks=3)[0].findings


@kit.both_targets
def test_a_soft_syncall_of_vector_cores_counts_blocks_unless_it_is_told(arch):
    finding = the_finding(run(mixed([DRAIN], [syncall(used=0)]), arch, blocks=3)[0], "library-limit")
    assert "half of them pass early" in finding.message
    assert not run(mixed([DRAIN], [only("lane", 0, syncall(used=0))]), arch, blocks=3)[0].findings


@kit.both_targets
def test_a_syncall_with_too_few_blocks_times_out(arch):
    every_vector_core = {"a3": 48, "a5": 72}[arch]
    from_pypto = vector(syncall(), parameters=PARAMETERS.replace("%rank", "%__pypto_spmd_block_num"))
    for text, too_few, enough in (
        (vector(syncall(used=4)), 3, 4),
        (from_pypto, every_vector_core - 1, every_vector_core),
        (vector(syncall("mix")), 2, None),
    ):
        finding = the_finding(run(text, arch, blocks=too_few)[0], "deadlock")
        assert "too few blocks" in finding.message and "507014" in finding.message
        assert lines(finding)[0] == kit.line_of(text, "pto.syncall")
        assert not (enough and run(text, arch, blocks=enough)[0].findings)


def get(pipe, number=0, mode=0):
    return f'pto.get_buf_dyn "PIPE_{pipe}", %c{number}, {mode}'


def release(pipe, number=0, mode=0):
    return f'pto.rls_buf_dyn "PIPE_{pipe}", %c{number}, {mode}'


def held(pipe, piece, number=0, mode=0):
    return "\n".join([get(pipe, number, mode), piece, release(pipe, number, mode)])


def test_buffer_ids_order_a_loop_with_no_priming():
    report, x, y = run(vector(repeat(16, held("MTE2", load("%trip1")), held("MTE3", store("%trip1", "%y")))), "a5")
    assert not report.findings
    np.testing.assert_array_equal(y, x)


@pytest.mark.parametrize(
    ("pieces", "kind", "message"),
    [
        ([held("MTE2", load("%c0")), held("MTE3", store("%c0", "%y"), number=1)], "race", "before the write"),
        ([held("MTE2", load("%c0")), held("MTE3", store("%c0", "%y"), mode=1)], "race", "before the write"),
        ([load("%c0"), DRAIN, *[held("MTE3", store("%c0", "%y"))] * 2], "race", "pto.barrier <PIPE_MTE3>"),
        ([get("V"), get("MTE2"), release("MTE2")], "flag-misuse", "taken while pipe V still holds it"),
        ([get("V", 5), release("MTE2", 5)], "flag-misuse", "buffer id 5 is released by pipe MTE2, which does not"),
        ([get("V")], "flag-misuse", "still held when the kernel ends"),
        ([get("V", 32)], "flag-misuse", "not between 0 and 31"),
    ],
)
def test_buffer_id_faults(pieces, kind, message):
    assert message in the_finding(run(vector(*pieces), "a5")[0], kind).message


def test_a_release_in_mode_1_still_hands_over():
    pieces = held("MTE2", load("%c0"), mode=1), held("V", "", mode=1), held("MTE3", store("%c0", "%y"))
    assert not run(vector(*pieces), "a5")[0].findings


@kit.both_targets
def test_cores_that_each_wait_before_they_set_are_told_of_the_order(arch):
    text = mixed([flag("wait", event=4), flag("set", pipe="FIX")], [flag("wait"), flag("set", event=4)])
    assert "one order of sets, waits and syncalls" in the_finding(run(text, arch)[0], "deadlock").message
