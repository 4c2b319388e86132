"""Gives FIFOs their ids among the hardware's cross-core flags, which `sync.set` and a hard `syncall` use too."""

from __future__ import annotations

from ptokit.ops.shared.fifo_rings import FRONTEND_ID, flag_count
from ptokit.ops.structure import calls, functions
from ptokit.target import CROSS_CORE_IDS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.ir.nodes import Op
    from ptokit.passes.fifos.peers import Fifo
    from ptokit.target import Target


class FlagIds:
    """Hands out the cross-core flag ids of a module.

    `taken` has the ids of each function's FIFOs, and `authors` those of the other ops that may run with it.
    """

    def __init__(self, module: Op, target: Target) -> None:
        by_name = functions(module)
        self.taken: dict[Op, set[int]] = {function: set() for function in by_name.values()}
        self.authors = {function: _own_ids(function, target) for function in by_name.values()}
        if any(self.authors.values()):
            for function in by_name.values():
                for call in calls(function):
                    self._join(function, by_name[call.attr("callee")])

    def _join(self, caller: Op, callee: Op) -> None:
        """Functions that calls connect share one set."""
        kept, dropped = self.authors[caller], self.authors[callee]
        kept |= dropped
        self.authors = {function: kept if ids is dropped else ids for function, ids in self.authors.items()}

    def assign(self, fifos: list[Fifo]) -> None:
        """FIFOs that chose their ids keep them; the others take free ones, in the order of their `id`."""
        for fifo in sorted(fifos, key=_turn):
            first, chosen = fifo.ends[0], fifo.agreed("flag_base")
            count = flag_count(first)
            if chosen is not None and not self._claim(fifo, range(chosen, chosen + count)):
                raise first.error(
                    f"takes {count} flag ids from {chosen}, but another pipe of its function has one of them"
                )
            base = self.take(fifo, count) if chosen is None else chosen
            if base is None:
                raise first.error(
                    "is one too many: a function's pipes, cross-core signals and hard syncalls "
                    f"must fit within {CROSS_CORE_IDS} hardware flag ids"
                )
            fifo.set_attr("flag_base", base)

    def take(self, fifo: Fifo, count: int) -> int | None:
        """The first of `count` ids in a row. Ids computed at run time are mostly low, so then it takes high ones."""
        authors = {id_ for function in fifo.functions for id_ in self.authors[function]}
        for base in sorted(range(CROSS_CORE_IDS - count + 1), reverse=None in authors):
            if authors.isdisjoint(ids := range(base, base + count)) and self._claim(fifo, ids):
                return base
        return None

    def _claim(self, fifo: Fifo, ids: range) -> bool:
        if not all(self.taken[function].isdisjoint(ids) for function in fifo.functions):
            return False
        for function in fifo.functions:
            self.taken[function].update(ids)
        return True


def _turn(fifo: Fifo) -> tuple[bool, float, int]:
    ids = [end.attr(FRONTEND_ID) for end in fifo.ends if FRONTEND_ID in end.attrs]
    return fifo.agreed("flag_base") is None, min(ids, default=float("inf")), fifo.ends[0].attr("dir_mask")


def _own_ids(function: Op, target: Target) -> set[int | None]:
    signals = [op for op in function.walk() if op.decl.signal in ("set_counter", "wait_counter", "syncall")]
    if not signals:
        return set()
    from ptokit.ops.families.crosscore import flag_ids

    return {id_ for op in signals for id_ in flag_ids(op, target)}
