"""The seconds that the virtual board takes, with all checks on, for an 8-rank all-reduce of 1 MiB a rank."""

from pathlib import Path
from time import perf_counter

import numpy as np

import ptokit

KERNEL = Path(__file__).parent.parent / "examples" / "all_reduce.pto"
RANKS, ROWS, COLS = 8, 256, 1024


def measure() -> float:
    program = ptokit.load(KERNEL, insert_sync=True)
    # Whole numbers, so that the sum is exact in whatever order the ranks add.
    inputs = np.random.default_rng(0).integers(-1000, 1000, (RANKS, ROWS, COLS)).astype(np.float32)

    start = perf_counter()
    board = ptokit.Board(RANKS)
    partial = board.window((ROWS // RANKS, COLS), np.float32)
    total = board.window((ROWS, COLS), np.float32)
    arrived = board.window((1,), np.int32)
    for rank in range(RANKS):
        arrays = inputs[rank], partial[rank], total[rank], arrived[rank]
        board.launch(program, *arrays, ptokit.COMM_CONTEXT, rank, ptokit.BLOCK_IDX, rank=rank, blocks=RANKS)
    report = board.run()
    seconds = perf_counter() - start

    if report.findings:
        raise AssertionError("\n".join(map(str, report.findings)))
    for result in total:
        np.testing.assert_array_equal(result, inputs.sum(axis=0))
    return seconds


if __name__ == "__main__":
    print(f"{measure():.3f} s")
