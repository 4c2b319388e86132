"""Sums a vector over 8 ranks: each rank adds up one share, and then sends it to all the others."""

import numpy as np

import ptokit
import ptokit.lang as pl

RANKS, SHARE = 8, 512
Shares, Signals = pl.Tensor[np.float32, RANKS, SHARE], pl.Tensor[np.int32, 2, 16]  # a cache line for each signal


def meet(signal):
    """Returns when every rank has come this far, and all that it sent before has arrived."""
    for peer in range(pl.rank_num()):
        pl.notify(pl.remote(signal, peer))
    pl.wait(signal, pl.rank_num())


@pl.kernel
def all_reduce(x: Shares, inbox: Shares, signals: Signals):
    me = pl.rank()
    for peer in range(pl.rank_num()):
        pl.put(pl.remote(inbox, peer)[me], x[peer])
    meet(signals[0, :1])
    share = inbox[: pl.rank_num()].sum(axis=0)
    for peer in range(pl.rank_num()):
        pl.remote(x, peer)[me] = share
    meet(signals[1, :1])


def main(arch="a3"):
    board = ptokit.Board(RANKS)
    xs, inboxes = board.window((RANKS, SHARE), np.float32), board.window((RANKS, SHARE), np.float32)
    signals = board.window((2, 16), np.int32)
    for rank, x in enumerate(xs):
        x[...] = np.random.default_rng(rank).standard_normal(x.shape)
        all_reduce.launch(board, x, inboxes[rank], signals[rank], arch=arch, rank=rank)
    total = sum(xs)
    report = board.run()
    assert report, report.findings
    for x in xs:
        np.testing.assert_allclose(x, total, atol=1e-5)
    return report


if __name__ == "__main__":
    print(main())
