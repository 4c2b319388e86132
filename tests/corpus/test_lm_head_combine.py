"""DeepSeek's own kernels that gather the logits of two ranks, with the corpus beside the repository."""

import os
from functools import cache
from pathlib import Path

import kit
import numpy as np
import pytest
from ranks import assert_clean, assert_says, lines_of, only

import ptokit
from ptokit import BLOCK_IDX, BLOCK_NUM, COMM_CONTEXT

SHARED = Path(os.environ.get("PTOKIT_SHARED", Path(__file__).parents[3] / "shared"))
KERNELS = SHARED / "corpus" / "kernels" / "DeepseekV4DecodeA5"
RANKS, BLOCKS, ROWS, SHARD = 2, 24, 8, 64640

pytestmark = pytest.mark.skipif(not KERNELS.is_dir(), reason=f"no corpus in {SHARED}; set PTOKIT_SHARED")


@cache
def program(stage):
    return ptokit.load(KERNELS / f"lm_head_combine_{stage}.pto", "a5", "level3", insert_sync=True)


def line(stage, op):
    return kit.line_of((KERNELS / f"lm_head_combine_{stage}.pto").read_text(), op)


class Combine:
    def __init__(self):
        self.board = ptokit.Board(RANKS)
        self.window = self.board.window((ROWS, RANKS * SHARD), np.float32)
        self.done = self.board.window((RANKS,), np.int32)
        self.logits = [np.zeros_like(self.window[0]) for _ in range(RANKS)]
        self.random = np.random.default_rng(0)

    def round(self, blocks=BLOCKS):
        """Queues the three kernels on each rank, and returns the logits that each should end with."""
        shards = [self.random.random((RANKS * ROWS, SHARD), np.float32) for _ in range(RANKS)]
        for rank, (shard, window, done, logits) in enumerate(zip(shards, self.window, self.done, self.logits)):
            push = window, shard, done, rank, COMM_CONTEXT, COMM_CONTEXT, BLOCK_IDX, BLOCK_NUM
            gather = logits, window, COMM_CONTEXT, BLOCK_IDX, BLOCK_NUM
            self.board.launch(program("push"), *push, rank=rank, blocks=blocks)
            self.board.launch(program("wait"), shard, done, rank, COMM_CONTEXT, rank=rank)
            self.board.launch(program("gather"), *gather, rank=rank, blocks=BLOCKS)
        return np.split(np.hstack(shards), RANKS)


def test_two_rounds_with_the_signals_cleared_between():
    combine = Combine()
    for _ in range(2):
        expected = combine.round()
        for rank in range(RANKS):
            combine.board.fill(combine.done[rank], 0, rank=rank)
        assert_clean(combine.board.run())
        np.testing.assert_array_equal(combine.logits, expected)


@pytest.mark.parametrize("barrier", [False, True])
def test_a_second_round_with_the_signals_not_cleared(barrier):
    combine = Combine()
    combine.round()
    if barrier:
        combine.board.barrier()
    combine.round()
    finding = only(combine.board.run(), "stale-signal")
    assert lines_of(finding) == [line("wait", "twait"), line("push", "tnotify")]
    assert_says(finding, "the value 24 that satisfied it in an earlier launch", "window 1 of rank")


def test_a_launch_one_block_short():
    combine = Combine()
    combine.round(BLOCKS - 1)
    finding = only(combine.board.run(), "deadlock")
    assert lines_of(finding) == [line("wait", "twait"), line("push", "tnotify")]
    assert_says(finding, "cannot reach the count: 23 of the 23 blocks of @lm_head_combine_push", "sees 23, wants >= 24")
