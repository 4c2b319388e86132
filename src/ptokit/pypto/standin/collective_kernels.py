"""PyPTO's host collectives as kernels. Every tensor is flat, or has a row for each rank.

The ranks meet where PyPTO's own do, before and after, so a collective orders no more of a program than on a device.
Each leaves its signals as it found them.
"""

from __future__ import annotations

import operator
from typing import Any

import ptokit.lang as pl

_CHUNK = 4096
_BROADCAST_PIECE = 256  # elements, as in PyPTO's own kernel
REDUCTIONS = {"sum": operator.add, "prod": operator.mul, "max": pl.maximum, "min": pl.minimum}


def _meet(signal: Any, meeting: Any) -> None:
    """A rank counts each peer's arrivals in that peer's row."""
    for peer in range(len(signal)):
        if peer != pl.rank():
            pl.notify(pl.remote(signal, peer)[pl.rank(), :1])
    for peer in range(len(signal)):
        if peer != pl.rank():
            pl.wait(signal[peer, :1], meeting)


def _reset(signal: Any, meetings: Any) -> None:
    """By subtracting, since a peer may have arrived at the next collective already."""
    for peer in range(len(signal)):
        if peer != pl.rank():
            pl.notify(signal[peer, :1], -meetings)


def _reduced(own: Any, ranks: int, reduction: str) -> Any:
    """A rank's own part comes first and then its peers' in order, which decides the rounding."""
    total = own.load()
    for peer in range(ranks):
        if peer != pl.rank():
            total = REDUCTIONS[reduction](total, pl.remote(own, peer))
    return total


@pl.kernel
def barrier(signal: Any) -> None:
    _meet(signal, 1)
    _reset(signal, 1)


@pl.kernel
def allreduce(data: Any, signal: Any, *, reduction: str) -> None:
    _meet(signal, 1)
    for i in range(0, len(data), _CHUNK):
        total = _reduced(data[i : i + _CHUNK], len(signal), reduction)
        _meet(signal, i // _CHUNK + 2)
        data[i : i + _CHUNK] = total
    _reset(signal, pl.cdiv(len(data), _CHUNK) + 1)


@pl.kernel
def allreduce_ring(data: Any, signal: Any, *, reduction: str) -> None:
    """Each row is reduced in the order of the ring, ending at its own rank, and then fetched by the others."""
    ranks, row = len(signal), data[pl.rank()]
    _meet(signal, 1)
    for i in range(0, len(row), _CHUNK):
        total = pl.remote(row[i : i + _CHUNK], (pl.rank() + 1) % ranks).load()
        for step in range(2, ranks + 1):
            total = REDUCTIONS[reduction](total, pl.remote(row[i : i + _CHUNK], (pl.rank() + step) % ranks))
        row[i : i + _CHUNK] = total
    _meet(signal, 2)
    for peer in range(ranks):
        if peer != pl.rank():
            pl.get(data[peer], pl.remote(data, peer)[peer])
    _meet(signal, 3)
    _reset(signal, 3)


@pl.kernel
def reduce_scatter(data: Any, signal: Any, *, reduction: str) -> None:
    row = data[pl.rank()]
    _meet(signal, 1)
    for i in range(0, len(row), _CHUNK):
        row[i : i + _CHUNK] = _reduced(row[i : i + _CHUNK], len(signal), reduction)
    _meet(signal, 2)
    _reset(signal, 2)


@pl.kernel
def broadcast(data: Any, signal: Any, *, root: int) -> None:
    """PyPTO's ranks meet before each piece, so the root may end while the others read only the last one."""
    last = (len(data) - 1) // _BROADCAST_PIECE * _BROADCAST_PIECE
    parts = [data[:last], data[last:]] if last else [data]
    for meeting, part in enumerate(parts, 1):
        _meet(signal, meeting)
        if pl.rank() != root:
            pl.get(part, pl.remote(part, root))
    _reset(signal, len(parts))


@pl.kernel
def allgather(source: Any, target: Any, signal: Any) -> None:
    for peer in range(len(signal)):
        pl.put(pl.remote(target, peer)[pl.rank()], source)
    barrier(signal)


@pl.kernel
def all_to_all(source: Any, target: Any, signal: Any) -> None:
    for peer in range(len(signal)):
        pl.put(pl.remote(target, peer)[pl.rank()], source[peer])
    barrier(signal)


@pl.kernel
def all_to_all_v(source: Any, target: Any, signal: Any, sent: Any, received: Any, *, capacity: int) -> None:
    """A peer's whole share moves, and `received` says how many of its rows count."""
    for peer in range(len(signal)):
        pl.notify(pl.remote(received, peer)[pl.rank()], min(sent[peer, 0], capacity), add=False)
    all_to_all(source, target, signal)
