"""The board's answer does not depend on the schedule, and its cost grows only with the work."""

import sys
import tracemalloc
from random import Random

import kit
import numpy as np
import pytest
from multicore import DCCI_ALL, DRAIN, load, only, read, run, store, syncall, vector, write

import ptokit
from ptokit.analysis.regions import Region
from ptokit.board.history import History


def random_phases(random, blocks):
    """In each phase, every block copies some row that nobody is writing to a row of its own."""
    phases, x = [], np.arange(256, dtype=np.int32).reshape(16, 16)
    for _ in range(3):
        rows = random.sample(range(16), 2 * blocks)
        pieces = []
        for block, source, destination in zip(range(blocks), rows, rows[blocks:]):
            if random.random() < 0.5:
                pieces.append(only("block", block, load(f"%c{source}"), DRAIN, store(f"%c{destination}")))
                x[destination] = x[source]
            else:
                pieces.append(only("block", block, read(f"%c{16 * source}"), write(f"%c{16 * destination}")))
                x[destination, 0] = 7
        phases.append(pieces)
    return phases, x


@kit.both_targets
@pytest.mark.parametrize("number", range(6))
def test_values_and_kinds_do_not_depend_on_the_schedule(arch, number):
    phases, expected = random_phases(Random(number), blocks=6)

    def runs(*between):
        text = vector(*(piece for phase in phases for piece in (*phase, *between)))
        return [run(text, arch, blocks=6, seed=seed) for seed in (None, 1, 2, 3)]

    for report, x, _ in runs(DCCI_ALL, syncall()):
        assert not report.findings
        np.testing.assert_array_equal(x, expected)
    for possible, between in ({"stale-cache", "shared-line"}, [syncall()]), ({"race"}, [DCCI_ALL, DRAIN]):
        first, *others = (kit.kinds(report) for report, _, _ in runs(*between))
        assert possible & set(first) and all(kinds == first for kinds in others)


def test_the_index_finds_exactly_the_regions_that_overlap():
    random, history = Random(0), History()
    regions = [
        Region(random.randrange(3000), random.choice([4, 16, 24]), [(random.randint(1, 3), random.choice([500, 1000]))])
        for _ in range(400)
    ]
    for key in {region.key: region for region in regions}.values():
        history.read.add(history.cell(key))
    for region in regions:
        found = sorted(cell.region.key for cell in history.read.overlapping(region))
        assert found == sorted({other.key for other in regions if other.overlaps(region)})


TILES = """%v = view %x[{}] 8x8 of {}
    pto.tload ins(%v) outs(%t)
    pto.tadd ins(%t, %t) outs(%t)
    pto.tstore ins(%t) outs(%v)"""
LOOPS = {
    "down": TILES.format("%at, %c0", "8000x8"),
    "across": TILES.format("%c0, %at", "8x8000"),
    "scalars": "%r = pto.load_scalar %x[%at] : !pto.ptr<f32> -> f32\npto.store_scalar %r, %x[%at] : !pto.ptr<f32>, f32",
}


def looping(name):
    """`%trips` pieces of x, over and over."""
    body = f"""
        %t = pto.alloc_tile : {kit.tile(8, 8)}
        scf.for %pass = %c0 to %passes step %c1 {{
          scf.for %i = %c0 to %trips step %c1 {{
            %at = arith.muli %i, %c8 : index
            {LOOPS[name]}
        }} }}"""
    program = kit.compile(kit.kernel(body, "%x: !pto.ptr<f32>, %passes: index, %trips: index"))
    x = np.zeros(64000, np.float32)
    assert not program.run(x, 1, 1).findings
    return lambda passes, trips: program.run(x, passes, trips)


def calls_made(function, *arguments):
    """A measure of time that a busy machine cannot disturb."""
    calls = []
    sys.setprofile(lambda *_: calls.append(None))
    try:
        function(*arguments)
    finally:
        sys.setprofile(None)
    return len(calls)


def peak_bytes(function, *arguments):
    tracemalloc.start()
    function(*arguments)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


@pytest.mark.parametrize("name", LOOPS)
def test_time_follows_the_trips_and_memory_the_arrays(name):
    loop = looping(name)
    assert calls_made(loop, 1, 600) < 12 * calls_made(loop, 1, 60)
    assert peak_bytes(loop, 20, 50) < 1.2 * peak_bytes(loop, 2, 50)


def test_a_loop_that_feeds_a_blocked_pipe_for_ever_is_a_deadlock():
    feed = "scf.for %i = %c0 to %c1000000000 step %c1 {\n" + "pto.barrier <PIPE_MTE2>\n" * 50 + "}"
    report = run(vector("pto.wait_flag[<PIPE_V>, <PIPE_MTE2>, <EVENT_ID0>]", feed), "a3")[0]
    assert kit.kinds(report) == ["deadlock"] and "flag 0 from V to MTE2" in report.findings[0].message


def call_chain(depth, calls_each):
    text = "func.func private @f0() { pto.barrier <PIPE_MTE2> return }\n"
    for i in range(1, depth):
        text += f"func.func private @f{i}() {{ {f'func.call @f{i - 1}() : () -> () ' * calls_each} return }}\n"
    return kit.compile(text + kit.kernel(f"func.call @f{depth - 1}() : () -> ()"), sync=False)


def test_calls_that_multiply_stop_at_the_step_budget():
    board = ptokit.Board(max_steps=1000)
    board.launch(call_chain(50, 2))
    assert "step budget of 1000" in board.run().findings[0].message


def test_calls_nest_up_to_the_limit_and_are_refused_past_it():
    program = call_chain(127, 1)
    assert program.run().ok and program.check().complete
    with pytest.raises(ptokit.CompileError, match="nest deeper than the limit of 128"):
        call_chain(128, 1)
