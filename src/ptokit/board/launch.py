"""One kernel launch on one rank: which cores run what, and its start and end."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING, Any

from ptokit.board.arguments import checked_integer
from ptokit.board.channel import Channel, Token
from ptokit.board.core import Wait
from ptokit.ops.structure import calls, has_body, is_entry, kernel_kind
from ptokit.target import PIPES, VECTORS_PER_CUBE

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from ptokit.board.core import Core, Waiting
    from ptokit.board.machine import Machine
    from ptokit.board.translate import Translation
    from ptokit.ir.nodes import Op


def find_entries(translation: Translation, entry: str | Sequence[str] | None) -> list[Op]:
    """The function to launch, or a cube and a vector function that launch together."""
    defined = {name: op for name, op in translation.functions.items() if has_body(op)}
    if entry is None:
        called = {call.attr("callee") for op in defined.values() for call in calls(op)}
        roots = [op for name, op in defined.items() if name not in called]
        roots = [op for op in roots if is_entry(op)] or roots
        if len(roots) == 1 or _is_pair(roots):
            return roots
        raise ValueError(f"say which kernel to run with entry=; there are: {', '.join(defined) or 'none'}")
    names = [entry] if isinstance(entry, str) else list(entry)
    for name in names:
        if name not in defined:
            raise ValueError(f"entry: there is no kernel {name!r}; there are: {', '.join(defined) or 'none'}")
    found = [defined[name] for name in names]
    if len(found) != 1 and not _is_pair(found):
        raise ValueError("entry: a list must name one cube function and one vector function")
    return found


def _is_pair(functions: list[Op]) -> bool:
    return sorted(kernel_kind(op) or "" for op in functions) == ["cube", "vector"]


def _reached(translation: Translation, function: Op, seen: set[str]) -> list[Op]:
    """A function's ops in program order, with each callee's after the first call to it."""
    ops = []
    for op in function.walk():
        ops.append(op)
        if op.decl.flow == "call" and op.attr("callee") not in seen:
            seen.add(op.attr("callee"))
            ops += _reached(translation, translation.functions[op.attr("callee")], seen)
    return ops


@lru_cache(maxsize=64)
def survey(translation: Translation, function: Op) -> tuple[list[Op], list[str]]:
    """The ops that a function reaches, and the kinds of core that it has work for."""
    ops = _reached(translation, function, set())
    if kind := kernel_kind(function):
        return ops, [kind]
    kinds = {kernel_kind(op) or op.decl.core(op, translation.target) for op in ops}
    return ops, [kind for kind in ("cube", "vector") if kind in kinds] or ["vector"]


class Launch:
    """`cores` is filled in when it starts. `state` is for meanings that keep something for all of its cores."""

    def __init__(self, translation: Translation, entries: list[Op], rank: int, blocks: int) -> None:
        self.target, self.rank = translation.target, rank
        self.entries = {kind: op for op in entries for kind in survey(translation, op)[1]}
        self.ops = {kind: survey(translation, op)[0] for kind, op in self.entries.items()}
        self.bodies = {kind: translation.function(op) for kind, op in self.entries.items()}
        self.mixed = len(self.entries) == 2
        most = self.target.cube_cores if "cube" in self.entries else self.target.vector_cores
        self.blocks = checked_integer(f"blocks, for this kernel on {self.target},", blocks, 1, most)
        self.lanes = VECTORS_PER_CUBE if self.mixed else 0  # the vector cores beside each block's first core
        self.cores: list[Core] = []
        self.running: set[Core] = set()
        self.state: dict[object, Any] = {}
        self.at_end: list[Callable[[], None]] = []  # checks for when every core has finished
        self.finished = Channel("a launch to finish")

    def run(self, arguments: Callable[[Core], list[Any]], machine: Machine, start: Token) -> Waiting:
        """Returns a token for the whole launch."""
        for block in range(self.blocks):
            cluster = [machine.core(self.rank, "cube" if self.mixed else next(iter(self.entries)), block)]
            cluster += [
                machine.core(self.rank, "vector", VECTORS_PER_CUBE * block + lane) for lane in range(self.lanes)
            ]
            for i, core in enumerate(cluster):
                core.begin(self, block, max(0, i - 1), cluster, start)
            self.cores += cluster
        self.running.update(self.cores)
        for core in self.cores:
            machine.spawn(self._kernel(core, arguments(core)), core)
        while self.running:
            yield Wait(self.finished, next(iter(self.entries.values())))
        clock, time = start.clock, start.time
        while self.finished.tokens:
            token = self.finished.tokens.pop()
            clock, time = clock.join(token.clock), max(time, token.time)
        while self.at_end:
            self.at_end.pop()()
        for core in self.cores:
            core.state.clear()
        self.state.clear()
        machine.launches.remove(self)
        return Token(clock, time)

    def _kernel(self, core: Core, arguments: list[Any]) -> Waiting:
        entry = self.entries[core.kind]
        yield from self.bodies[core.kind](core, *arguments[: len(entry.blocks[0].arguments)])
        for finish in core.at_exit:
            yield from finish() or ()
        yield from core.drain(entry.blocks[0].ops[-1], PIPES)
        self.running.remove(core)
        if self.running.isdisjoint(core.cluster):
            for member in core.cluster:
                member.free_memories()
        self.finished.put(core.scalar.token())

    def __str__(self) -> str:
        return " and ".join(dict.fromkeys(f"@{op.attr('sym_name')}" for op in self.entries.values()))
