"""A communication domain: a window on each of its ranks, cut into named buffers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Self

import numpy as np

from ptokit.pypto.standin.buffers import Buffer
from ptokit.pypto.standin.refusals import StandIn, Unsupported


@dataclass
class CommBufferSpec:
    """One buffer of a window. Only its name and its bytes matter."""

    name: str
    dtype: str
    count: int
    nbytes: int
    load_from_host: bool = False
    store_to_host: bool = False


@dataclass
class DomainContext(StandIn):
    """A domain as one of its ranks has it. A call passes `device_ctx` as a scalar, to find the peers' windows."""

    name: str
    domain_rank: int
    domain_size: int
    device_ctx: int
    local_window_base: int
    actual_window_size: int
    buffers: dict[str, WindowBuffer]


class WindowBuffer(Buffer):
    """The bytes from `offset` on in a rank's window."""

    def __init__(self, domain: CommDomain, rank: int, offset: int, size: int) -> None:
        super().__init__(domain.windows[rank][offset : offset + size], rank)
        self.domain, self.offset = domain, offset


class CommDomain(StandIn):
    """`windows` has an array for each of the worker's ranks. They start as zeros, and last from run to run."""

    def __init__(
        self, name: str, workers: Sequence[int], size: int, specs: Sequence[CommBufferSpec], ranks: int
    ) -> None:
        self.name, self.workers, self.size, self.freed = name, tuple(map(int, workers)), int(size), False
        if not self.workers or len({*self.workers} & {*range(ranks)}) < len(self.workers):
            raise ValueError(f"the workers of {name} must be distinct and below {ranks}, not {list(workers)}")
        *offsets, needed = accumulate((int(spec.nbytes) for spec in specs), initial=0)
        if needed > self.size:
            raise ValueError(f"the buffers of {name} take {needed} bytes, and its window has {size}")
        if any(spec.load_from_host or spec.store_to_host for spec in specs):
            raise Unsupported("load_from_host and store_to_host")
        self.windows = [np.zeros(self.size, np.uint8) for _ in range(ranks)]
        self.contexts = {}
        for place, rank in enumerate(self.workers):
            buffers = {spec.name: WindowBuffer(self, rank, at, int(spec.nbytes)) for spec, at in zip(specs, offsets)}
            window = self.windows[rank]
            # The object's address is a number that no other scalar of a call has.
            context = DomainContext(name, place, len(self.workers), id(window), window.ctypes.data, self.size, buffers)
            self.contexts[rank] = context

    def __getitem__(self, rank: int) -> DomainContext:
        return self.contexts[rank]

    def release(self) -> None:
        """The calls that are already submitted keep their windows."""
        self.freed = True
        for context in self.contexts.values():
            for buffer in context.buffers.values():
                buffer.is_freed = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()
