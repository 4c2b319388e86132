"""With a sync flag, a function with flags of its own gets what it lacks and nothing else."""

import re
from random import Random

import numpy as np
import pytest
from kit import ARCHS, both_targets, compile, error_of, kernel, line_of, tile
from random_kernels import Generator, inputs

import ptokit

T = tile(8, 64)
LOADED, ADDED = "[<PIPE_MTE2>, <PIPE_V>, <EVENT_ID7>]", "[<PIPE_V>, <PIPE_MTE3>, <EVENT_ID0>]"
RIGHT = kernel(
    f"""%a = pto.alloc_tile : {T}
    %in = view %x[%c0, %c0] 8x64 of 8x64
    %out = view %y[%c0, %c0] 8x64 of 8x64
    pto.tload ins(%in) outs(%a)
    pto.set_flag{LOADED}
    pto.wait_flag{LOADED}
    pto.tadd ins(%a, %a) outs(%a)
    pto.set_flag{ADDED}
    pto.wait_flag{ADDED}
    pto.tstore ins(%a) outs(%out)""",
    "%x: !pto.ptr<f32>, %y: !pto.ptr<f32>",
)


def without(text, *fragments):
    return "\n".join(line for line in text.splitlines() if not any(fragment in line for fragment in fragments))


def sets(program):
    y = np.zeros(512, np.float32)
    assert not program.run(np.ones(512, np.float32), y).findings
    assert (y == 2).all()
    return re.findall(r"set_flag\(PIPE_(\w+), PIPE_(\w+),", program.cpp.partition("kernel(")[2])


@pytest.mark.parametrize(("arch", "mode"), [("a3", "flags"), ("a3", "barriers"), ("a5", "flags"), ("a5", "bufid")])
def test_a_right_function_comes_out_unchanged(arch, mode):
    program = compile(RIGHT, arch, sync=mode)
    assert program.cpp == compile(RIGHT, arch, sync=False).cpp
    assert not program._compiled.warnings


@both_targets
def test_only_the_missing_flag_is_added(arch):
    assert sets(compile(without(RIGHT, ADDED), arch)) == [("MTE2", "V"), ("V", "MTE3")]


@pytest.mark.parametrize(("lost", "kept"), [("set_flag", "wait_flag"), ("wait_flag", "set_flag")])
def test_a_flag_that_does_not_balance_is_mended_and_named(lost, kept):
    text = without(RIGHT, lost + ADDED)
    program = compile(text)
    assert sets(program) == [("MTE2", "V"), ("V", "MTE3")]
    [warning] = program._compiled.warnings
    assert warning.location.line == line_of(text, kept + ADDED)
    assert "may not balance" in warning.message


def test_what_cannot_be_mended_is_refused():
    text = RIGHT.replace("return", "pto.get_buf[<PIPE_V>, 3]\nreturn")
    assert "buffer id 3 is still held" in error_of(text, "a5")


@pytest.mark.parametrize("seed", range(30))
def test_random_kernels_that_lose_some_of_their_sync_get_it_back(seed):
    random = Random(seed)
    arch = random.choice(ARCHS)
    generated = Generator(random, "level3", random.choice([6, 14]))
    synced = ptokit.compile(generated.text, arch, "level3", insert_sync=True)
    lines = synced.ir.splitlines()
    syncs = [i for i, line in enumerate(lines) if re.search(r"pto\.(set_flag|wait_flag|barrier)", line)]
    if synced.check().complete:
        assert ptokit.compile(synced.ir, arch, "level3", insert_sync=True).cpp.count("_flag(") == synced.cpp.count(
            "_flag("
        )
    lost = random.sample(syncs, random.randint(1, 3))
    program = ptokit.compile("\n".join(line for i, line in enumerate(lines) if i not in lost), arch, "level3", True)
    for n, m in (0, 2), (2, 3), (5, 4):
        got, want = inputs(), inputs()
        report = program.run(*got, n, m)
        generated.model(*want, n, m)
        assert [str(finding) for finding in report.findings if finding.kind != "overflow"] == []
        np.testing.assert_array_equal(got, want)
