"""One kernel launch on one rank: which cores run what, and its start and end."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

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


def _kinds(translation: Translation, function: Op) -> set[str]:
    """The kinds of core that a function has work for."""
    if kind := kernel_kind(function):
        return {kind}
    kinds: set[str] = set()
    for op in function.walk():
        if op.decl.flow == "call":
            kinds |= _kinds(translation, translation.functions[op.attr("callee")])
        elif kind := kernel_kind(op) or op.decl.core(op, translation.target):
            kinds.add(kind)
    return kinds


class Launch:
    """`cores` is filled in when it starts. `state` is for meanings that keep something for all of its cores."""

    def __init__(self, translation: Translation, entries: list[Op], rank: int, blocks: int) -> None:
        self.target, self.rank, self.blocks = translation.target, rank, blocks
        self.entries = {kind: op for op in entries for kind in _kinds(translation, op) or ["vector"]}
        self.bodies = {kind: translation.function(op) for kind, op in self.entries.items()}
        self.mixed = len(self.entries) == 2
        most = self.target.cube_cores if "cube" in self.entries else self.target.vector_cores
        if isinstance(blocks, bool) or not isinstance(blocks, int) or not 1 <= blocks <= most:
            raise ValueError(f"blocks must be from 1 to {most} for this kernel on {self.target}, not {blocks!r}")
        self.cores: list[Core] = []
        self.state: dict[object, Any] = {}
        self.finished = Channel("a launch to finish")

    def run(self, machine: Machine, arguments: Callable[[Core], list[Any]], start: Token) -> Waiting:
        """Returns a token for the whole launch."""
        for block in range(self.blocks):
            if self.mixed:
                vectors = [
                    machine.core(self.rank, "vector", VECTORS_PER_CUBE * block + i) for i in range(VECTORS_PER_CUBE)
                ]
                cluster = [machine.core(self.rank, "cube", block), *vectors]
            else:
                cluster = [machine.core(self.rank, next(iter(self.entries)), block)]
            for i, core in enumerate(cluster):
                core.begin(self, block, max(0, i - 1), cluster, start)
            self.cores += cluster
        for core in self.cores:
            machine.spawn(self._kernel(core, arguments(core)), core)
        while len(self.finished.tokens) < len(self.cores):
            yield Wait(self.finished, next(iter(self.entries.values())))
        clock, time = start
        for token in self.finished.tokens:
            clock, time = clock.join(token.clock), max(time, token.time)
        return Token(clock, time)

    def _kernel(self, core: Core, arguments: list[Any]) -> Waiting:
        entry = self.entries[core.kind]
        yield from self.bodies[core.kind](core, *arguments[: len(entry.blocks[0].arguments)])
        for finish in core.at_exit:
            yield from finish() or ()
        yield from core.drain(entry.blocks[0].ops[-1], PIPES)
        self.finished.put(core.scalar.token())
