"""One core's end of a cube/vector pipe: which slot is next, and the signals that pass slots between the cores.

A producer signals each entry that it fills. A consumer gives a credit only for every `period` entries, and the
producer asks for one only as often, once it has gone round the ring. So it can wait while some slots are free.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ptokit.board.channel import Channel
from ptokit.ops.rings import BOTH_WAYS, PRODUCING_PIPE
from ptokit.target import VECTORS_PER_CUBE

if TYPE_CHECKING:
    from ptokit.board.core import Core, Waiting
    from ptokit.ir.nodes import Op


class RingEnd:
    """`ring` is the address of the slots in global memory, and `local` that of those on the chip, by memory."""

    def __init__(self, core: Core, init: Op, ring: int, local: int, peer_local: int) -> None:
        self.core, self.init, self.ring = core, init, ring
        self.slot_size: int = init.attr("slot_size")
        self.slots: int = init.attr("slot_num")
        self.period = self.slots if self.slots <= 2 else self.slots // 2
        self.pushed = self.popped = self.credits_taken = 0
        self.both_ways = init.attr("dir_mask") == BOTH_WAYS
        self.local = {"vec": local, "mat": peer_local if self.both_ways else local}

        on_cube, flag = core.kind == "cube", init.attr("flag_base")
        outward, inward = (flag, flag + 2 * self.both_ways)[:: 1 if on_cube else -1]
        alone = core.target.is_a5 and init.attr("nosplit")
        self.lanes = range(1 if alone else VECTORS_PER_CUBE) if on_cube else [core.subblock]
        other = "vector" if on_cube else "cube"
        self.filled = self._signals("a push", outward, core.kind)
        self.credits = self._signals("a free slot", outward + 1, other)
        self.ready = self._signals("a push", inward, other)
        self.freed = self._signals("a free slot", inward + 1, core.kind)

    def _signals(self, what: str, flag: int, sender: str) -> list[Channel]:
        """One for each vector core that takes part. Both ends find them in the state of the block's first core."""
        shared = self.core.cluster[0].state
        channels = []
        for lane in self.lanes:
            source = "the cube core" if sender == "cube" else f"vector core {lane} of its block"
            name = f"{what} from {source}, on the pipe with flag {flag}"
            channels.append(shared.setdefault((RingEnd, flag, sender, lane), Channel(name)))
        return channels

    def _wait(self, op: Op, channels: list[Channel], pipe: str) -> Waiting:
        for channel in channels:
            yield from self.core.receive(op, channel, pipe if self.core.target.is_a5 else "S")

    def _send(self, op: Op, channels: list[Channel], pipe: str) -> None:
        for channel in channels:
            self.core.pipes[pipe].send(op, channel)

    def _take_credit(self, op: Op) -> Waiting:
        self.credits_taken += 1
        yield from self._wait(op, self.credits, PRODUCING_PIPE[self.core.kind])

    def allocate(self, op: Op) -> Waiting:
        """Returns the number of the entry to fill."""
        if self.pushed >= self.slots and not self.pushed % self.period:
            yield from self._take_credit(op)
        self.pushed += 1
        return self.pushed - 1

    def commit(self, op: Op) -> None:
        self._send(op, self.filled, PRODUCING_PIPE[self.core.kind])

    def take(self, op: Op, pipe: str) -> Waiting:
        """Returns the number of the entry to read."""
        yield from self._wait(op, self.ready, pipe)
        self.popped += 1
        return self.popped - 1

    def release(self, op: Op, pipe: str) -> None:
        if not self.popped % self.period:
            self._send(op, self.freed, pipe)

    def close(self) -> Waiting:
        """Collect the credits that are still due, which never come if too few entries are popped."""
        while self.credits_taken < self.pushed // self.period:
            yield from self._take_credit(self.init)

    def offset(self, entry: int) -> int:
        return entry % self.slots * self.slot_size

    def tile_address(self, entry: int, to_cube: bool) -> int:
        """In global memory, where the ring to the cube core follows the other if there are two."""
        return self.ring + self.offset(entry) + (self.both_ways and to_cube) * self.slots * self.slot_size
