"""Why a signal never gets the value that a wait wants. The likeliest explanations are tried first."""

from __future__ import annotations

from functools import cached_property, partial
from typing import TYPE_CHECKING

from ptokit.board.hangs.stalls import Stall, StallCause, behind, listed

if TYPE_CHECKING:
    from collections.abc import Hashable, Sequence

    from ptokit.board.machine.core_pool import PhysicalCore
    from ptokit.board.machine.signals import Signal, SignalWrite
    from ptokit.ir.nodes import Op


def _is_notify(op: Op) -> bool:
    return op.decl.signal == "notify"


def _is_later_wait(stall: Stall, op: Op) -> bool:
    branch = stall.kernel.branch_of(stall.op)
    return op.decl.signal == "wait" and (branch is None or stall.kernel.branch_of(op) in (None, branch))


def _is_notify_outside(branch: Hashable, stall: Stall, op: Op) -> bool:
    return _is_notify(op) and stall.kernel.branch_of(op) != branch


class SignalDiagnosis:
    """The search for the cause of one stall on a signal."""

    def __init__(self, stall: Stall, stalls: Sequence[Stall]) -> None:
        assert stall.poll and stall.signal
        self.stall, self.core, self.signal = stall, stall.core, stall.signal
        self.wait, self.condition = stall.poll.op, stall.poll.condition
        self.signals = self.core.machine.signals
        after = stalls.index(stall) + 1
        self.others = [other for other in (*stalls[after:], *stalls[: after - 1]) if other.pipe is other.core.scalar]

    def cause(self) -> StallCause:
        found = self._wiped() or self._overshot() or self._skipped() or self._astray() or self._held_back
        return found or self._too_few() or self._never_sent()

    def _would_satisfy(self, write: SignalWrite) -> bool:
        return self.condition.holds(write.value if write.added is None else self.signal.value + write.added)

    def _wiped(self) -> StallCause | None:
        if not self.signal.wiped:
            return None
        lost, wiper = self.signal.wiped
        if not (self.condition.holds(lost.value) or self.condition.holds(lost.value + self.signal.value)):
            return None
        return StallCause(
            f"a notify arrived, but the signal was overwritten before the wait saw its value {lost.value}",
            "clear a signal only where no notify can be on its way, such as before a barrier; or count upwards",
            [write.party for write in (lost, wiper) if write.party],
        )

    def _overshot(self) -> StallCause | None:
        last = self.signal.writes[-1]
        if self.condition.comparison != "eq" or self.signal.value < self.condition.bound or not self.signal.senders:
            return None
        return StallCause(
            f"the count has moved past {self.condition.bound}",
            "compare a counter with ge, not eq",
            [last.party] if last.party else [],
        )

    def _skipped(self) -> StallCause | None:
        """The waiter has announced itself to one that never listened, or on the very counter that it waits on."""
        sent = self.signals.sent.get(self.core.physical, {})
        arrival = next((op for signal, op in sent.items() if signal is self.signal or signal.spare), None)
        if arrival is None:
            return None
        core, machine, visits = self.core, self.core.machine, self.signals.visits
        # One that is stuck before its first notify is late, not absent.
        expected = {
            other.core.physical
            for other in self.others
            if other.holds_back((lambda op: op is arrival) if other.core.physical in self.signals.sent else _is_notify)
        }

        def is_absent(peer: PhysicalCore | None) -> bool:
            lags = peer is None or all(visits[op, peer] < visits[op, core.physical] for op in (arrival, self.wait))
            return lags and peer not in expected

        who, kin = "", [peer for peer in core.launch.cores if peer.kind == core.kind]
        if self.signal in sent and (blocks := [peer.block for peer in kin if is_absent(peer.physical)]):
            who = listed("block", blocks)
            if machine.ranks > 1:
                who += f" of rank {core.rank}"
        elif ranks := [pool.rank for pool in machine.pools if is_absent(pool.cores.get((core.kind, core.index)))]:
            who = listed("rank", ranks)
        if not who:
            return None
        return StallCause(
            f"a barrier was skipped: {who} took part in neither its notify nor its wait",
            "make every participant notify and wait, also one that has no work",
            [core.scalar.party(arrival, "announces this core's arrival")],
        )

    def _astray(self) -> StallCause | None:
        """A notify that would have done went where no wait needed it."""
        watched = {other.signal for other in self.others} | {self.signal}
        # Neighbours that a later wait of a stuck core may yet look at prove nothing.
        unfinished = {
            stall.signal.memory
            for stall in (self.stall, *self.others)
            if stall.signal and stall.holds_back(partial(_is_later_wait, stall))
        }
        blocker = self._held_back.blocker if self._held_back else None
        if blocker and not blocker.signal:
            return None
        for signal in self.signals.every():
            write = signal.spare
            if not (write and write.party and self._would_satisfy(write)) or signal in watched:
                continue
            if signal.memory in unfinished:
                continue
            if blocker and blocker.op is not self.stall.op and write.party.core is self.core:
                continue  # it is the blocker that misses this one
            return StallCause(
                f"a notify was sent to the wrong {self._mistake(signal)}: it went to {signal}, where no wait needed it",
                "check the peer's rank and the offset in the notify's view against those in the wait's",
                [write.party],
            )
        return None

    def _mistake(self, other: Signal) -> str:
        if other.memory is self.signal.memory or self.core.machine.ranks == 1:
            return "address"
        return "rank" if other.offset == self.signal.offset else "rank or address"

    @cached_property
    def _held_back(self) -> StallCause | None:
        """Those that have sent their share, or that wait for the same count, are not the ones missing."""
        senders = {launch.rank for launch, _ in self.signal.senders}
        others = [
            other
            for other in self.others
            if not (senders and other.op is self.stall.op)
            and not (other.core.rank in senders and (other.core.launch, other.core.block) in self.signal.senders)
        ]
        others.sort(key=lambda other: other.core.rank == self.core.rank)
        branch = self.stall.kernel.branch_of(self.wait)
        for other in others:
            # A core that has gone into another branch will not run the notifies of this one.
            apart = branch is not None and other.kernel.branch_of(other.op) not in (None, branch)
            supplies = partial(_is_notify_outside, branch, other) if apart else _is_notify
            if found := behind([other], supplies, "notify before waiting, on at least one side"):
                return found
        return None

    def _too_few(self) -> StallCause | None:
        senders, last = self.signal.senders, self.signal.writes[-1]
        if not senders:
            return None
        launches = list(dict.fromkeys(launch for launch, _ in senders))
        count, launched = len(senders), sum(launch.block_count for launch in launches)
        kernels = " and ".join(dict.fromkeys(map(str, launches)))
        ranks = f" on {listed('rank', (launch.rank for launch in launches))}" if self.core.machine.ranks > 1 else ""
        return StallCause(
            f"the launched blocks cannot reach the count: {count} of the {launched} blocks of {kernels}{ranks} "
            f"notified, which makes {self.signal.value}",
            "launch as many blocks as the wait counts on, or wait for the number that really notify",
            [last.party] if last.party else [],
        )

    def _never_sent(self) -> StallCause:
        last = self.signal.writes[-1]
        if last.party and self.signal.value:
            text = f"a further notify was never sent: the last one left the signal at {self.signal.value}"
            return StallCause(text, "send the value that the wait wants", [last.party])
        fix = "send pto.comm.tnotify after the data and a fence, on every path of the sender"
        for other in self.signals.by_memory[self.signal.memory].values():
            if other is not self.signal and other.spare and other.spare.party:
                text = f"a notify was never sent, unless the one to byte {other.offset} went to the wrong address"
                return StallCause(text, fix, [other.spare.party])
        return StallCause("a notify was never sent to this signal, and nothing is left that could send one", fix)
