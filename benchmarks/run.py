"""Measures start-up, compile rate, scaling and board rate. Times are CPU time, the best of a few runs."""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # before NumPy loads

import subprocess
import sys
import time
import tracemalloc
from itertools import pairwise
from pathlib import Path

import all_reduce
import numpy as np
from kernels import looped, unrolled

import ptokit
from ptokit.passes.options import Options

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
BIN = Path(sys.executable).parent


def seconds(job, runs=3):
    def once():
        start = time.process_time()
        job()
        return time.process_time() - start

    return min(once() for _ in range(runs))


def process_ms(*words):
    def once():
        _, status, usage = os.wait4(
            subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL).pid, 0
        )
        assert status == 0, words
        return (usage.ru_utime + usage.ru_stime) * 1000

    return min(once() for _ in range(7))


def peak_mib(job):
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def show(what, figure):
    print(f"{what:<58}{figure}", flush=True)


def start_up():
    kernel = EXAMPLES / "rms_norm.pto"
    show("Python doing nothing", f"{process_ms(sys.executable, '-c', 'pass'):.0f} ms")
    show("ptoas on rms_norm.pto, with sync", f"{process_ms(BIN / 'ptoas', kernel, '--enable-insert-sync'):.0f} ms")
    show("pto run on rms_norm.pto", f"{process_ms(BIN / 'pto', 'run', kernel):.0f} ms")


def stage_seconds(text):
    marks = [("", time.process_time())]
    options = Options(sync="flags", after_pass=lambda name, _: marks.append((name, time.process_time())))
    program = ptokit.Program(text, "kernel", options)
    for name, job in ("emit", lambda: program.cpp), ("check", program.check):
        job()
        marks.append((name, time.process_time()))
    return {name: end - start for (_, start), (name, end) in pairwise(marks)}


def compiler():
    for shape, depth in ("straight", 0), ("nested 5 deep", 5):
        texts = [unrolled(size, depth) for size in (1000, 10_000)]
        runs = [[stage_seconds(text) for _ in range(3)] for text in texts]
        small, large = ({stage: min(run[stage] for run in found) for stage in found[0]} for found in runs)
        for stage in "parse", "plan-memory", "insert-sync", "emit", "check":
            figure = f"{large[stage]:.2f} s, {large[stage] / small[stage]:.1f} times that of 1,000"
            show(f"{stage}, 10,000 tile ops, {shape}", figure)
        rate = 10_000 / (sum(large.values()) - large["check"])
        show(f"text to C++, {shape}", f"{rate:,.0f} tile ops a second")
        memory = [peak_mib(lambda text=text: stage_seconds(text)) for text in texts]
        show(
            f"peak memory of all those, {shape}",
            f"{memory[1]:.0f} MiB, {memory[1] / memory[0]:.1f} times that of 1,000",
        )


def board():
    program = ptokit.compile(looped(), insert_sync=True)
    x, y = np.ones((2, 8 * 20_000, 64), np.float32)

    def run(trips):
        assert program.run(x, y, trips).ok

    short, long = (seconds(lambda trips=trips: run(trips)) for trips in (2000, 20_000))
    assert (y == 2).all()
    show("board, 8x64 tile ops, all checks on", f"{80_000 / long:,.0f} a second")
    show("board, ten times the trips", f"{long / short:.1f} times as long")

    program, size = ptokit.load(EXAMPLES / "matmul.pto", insert_sync=True), 2048
    a, b = np.random.default_rng(0).standard_normal((2, size, size)).astype(np.float16)
    c = np.empty((size, size), np.float32)
    elapsed = seconds(lambda: program.run(a, b, c, size, size, size, blocks=size // 128))
    np.testing.assert_allclose(c, a.astype(np.float32) @ b.astype(np.float32), atol=1e-2)
    show("board, f16 matmul of 2048 cubed in 128x256 tiles", f"{2 * size**3 / elapsed / 1e9:.1f} GFLOP/s")
    show("board, all-reduce of 1 MiB on each of 8 ranks", f"{all_reduce.measure():.2f} s")


if __name__ == "__main__":
    for part in start_up, compiler, board:
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
