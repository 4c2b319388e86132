"""Makes a case for a bare kernel, filling in every argument that the user has not given."""

from __future__ import annotations

import zlib
from dataclasses import replace
from math import inf, prod
from typing import TYPE_CHECKING, Any

import numpy as np

from ptokit.cases.arrays import check_size
from ptokit.cases.save import entry_of
from ptokit.cases.schema import Argument, Case
from ptokit.errors import InputError
from ptokit.numbers.dtypes import Array
from ptokit.ops.structure import kernel_kind
from ptokit.validate.infer.guesses import Guess, guess_array, guess_scalar, guess_size
from ptokit.validate.infer.parameter_use import Parameter, ParameterUse
from ptokit.validate.infer.user_values import choose_entries, given_values
from ptokit.validate.load.loaded_case import LoadedCase

if TYPE_CHECKING:
    from ptokit.analysis.values import Bounds
    from ptokit.validate.load.kernels import LaunchRequest, LoadedKernel


class BareKernel:
    """A kernel with no case."""

    def __init__(self, kernel: LoadedKernel, request: LaunchRequest) -> None:
        self.kernel, self.request = kernel, request
        self.entries = choose_entries(kernel, request.entry)
        try:
            self.usage = ParameterUse(kernel, self.entries, {})
        except ValueError as problem:
            raise InputError(f"{kernel.name}: {problem}") from None
        self.given, self._inferred = given_values(kernel, self.entries, request.arguments, self.usage.parameters)
        self._contexts = [i for i, value in self.given.items() if isinstance(value, str) and value == "comm_context"]
        if self._contexts:
            self.usage = ParameterUse(kernel, self.entries, {}, contexts=self._contexts)

    @property
    def open(self) -> list[Parameter]:
        """The parameters that have to be guessed."""
        return [parameter for parameter in self.usage.parameters if parameter.index not in self.given]

    @property
    def has_peers(self) -> bool:
        return any("window" in parameter.roles for parameter in self.usage.parameters)

    @property
    def takes_block_index(self) -> bool:
        runtime = [value for value in self.given.values() if isinstance(value, str)]
        return "block_idx" in runtime or self.usage.asks_block_index

    @property
    def _whole_chip(self) -> int | None:
        """The blocks that a hard syncall waits for, in a kernel that can tell its blocks apart."""
        if not (self.usage.has_hard_syncall and self.takes_block_index):
            return None
        only_vector = all(kernel_kind(entry) == "vector" for entry in self.entries)
        return self.kernel.target.vector_cores if only_vector else self.kernel.target.cube_cores

    def case_for(self, guess: Guess) -> LoadedCase:
        blocks, ranks = self.request.blocks or self._whole_chip or guess.blocks, guess.ranks if self.has_peers else 1
        sized = self._sized(guess, blocks, ranks)
        short = {p.name: int(p.needed) for p in sized if p.needed > guess.scalar(p) and p.index not in self.given}
        if short:
            guess = replace(guess, values={**short, **guess.values})
            sized = self._sized(guess, blocks, ranks)
        sizes = {p.index: guess_size(p) for p in sized if p.is_pointer and p.index not in self.given}
        total = ranks * sum(count * sized[i].element.bytes for i, count in sizes.items())
        check_size(f"{self.kernel.name}: its buffers", total)
        buffers: dict[str, Array] = {}
        lists: list[list[Argument]] = [[] for _ in range(ranks)]
        for rank, arguments in enumerate(lists):
            for parameter in self.usage.parameters:
                value, guessed = self.given.get(parameter.index), parameter.index not in self.given
                if isinstance(value, str):
                    arguments.append(Argument(runtime=value))
                elif parameter.is_pointer:
                    name = _buffer_name(parameter, rank, ranks)
                    count, seed = sizes.get(parameter.index, 0), (self.request.seed, zlib.crc32(name.encode()))
                    buffers[name] = guess_array(parameter, count, guess, seed) if value is None else value.flatten()
                    arguments.append(Argument(buffer=name, dtype=parameter.element.text, guessed=guessed))
                else:
                    arguments.append(
                        Argument(scalar=guess_scalar(parameter, guess, rank) if guessed else value, guessed=guessed)
                    )
        keys: dict[str, Any] = {"kernel": self.kernel.name, "arch": self.kernel.target.name, "flags": self.kernel.flags}
        keys |= {"entry": entry_of(self.entries), "block_dim": blocks}
        keys |= {"ranks": lists} if ranks > 1 else {"args": lists[0]}
        if windows := [
            p for p in self.usage.parameters if "window" in p.roles and _buffer_name(p, 0, ranks) in buffers
        ]:
            keys["windows"] = [[_buffer_name(p, rank, ranks) for rank in range(ranks)] for p in windows]
        if blocks > 1 and not self.request.blocks:
            keys["guessed_blocks"] = True
        case = Case(**keys)
        loaded = LoadedCase(self.kernel.name, case, dict.fromkeys(case.program, self.kernel), buffers)
        for parameter in sized:
            shape = getattr(self.given.get(parameter.index), "shape", parameter.shape)
            for name in {_buffer_name(parameter, rank, ranks) for rank in range(ranks)} & buffers.keys():
                loaded.shapes[name] = shape if shape and prod(shape) == buffers[name].size else buffers[name].shape
        roles = {_buffer_name(p, rank, ranks): p.roles for p in self.usage.parameters for rank in range(ranks)}
        loaded.written = [name for name in buffers if "written" in roles[name] and "workspace" not in roles[name]]
        loaded.assumed = self.kernel.assumed + self._assumed(loaded, guess, lists[0])
        return loaded

    def _sized(self, guess: Guess, blocks: int, ranks: int) -> list[Parameter]:
        runtime = {"block_idx": (0, blocks - 1), "block_num": (blocks, blocks), "subblock_idx": (0, 1)}
        known: dict[int, Bounds] = {}
        for parameter in self.usage.parameters:
            value = self.given.get(parameter.index)
            if parameter.element.is_float:
                continue
            if isinstance(value, str):
                known[parameter.index] = runtime.get(value, (-inf, inf))
            elif value is not None:
                known[parameter.index] = (int(np.min(value)), int(np.max(value))) if np.size(value) else (0, 0)
            elif parameter.is_pointer:
                known[parameter.index] = 0, guess.highest(parameter)
            else:
                known[parameter.index] = guess_scalar(parameter, guess, 0), guess_scalar(parameter, guess, ranks - 1)
        return ParameterUse(self.kernel, self.entries, known, blocks, self._contexts).parameters

    def _assumed(self, loaded: LoadedCase, guess: Guess, arguments: list[Argument]) -> list[str]:
        assumed = []
        if len(self.entries) > 1 and not self.request.entry:
            assumed.append(f"{' and '.join(loaded.case.entry)} launch together")
        if self.takes_block_index and not self.request.blocks:
            assumed.append("1 block" if loaded.case.block_dim == 1 else f"{loaded.case.block_dim} blocks")
        if self.has_peers:
            assumed.append(f"{loaded.case.rank_count} ranks")
        assumed += self._inferred
        for parameter, argument in zip(self.usage.parameters, arguments):
            if "window" in parameter.roles and argument.buffer:
                assumed.append(f"{parameter.value} is a window, as a peer's copy of it is accessed")
            if argument.guessed and argument.buffer:
                shape = "x".join(map(str, loaded.shapes[argument.buffer]))
                content = "seeded" if loaded.buffers[argument.buffer][:64].view(np.uint8).any() else "zeros"
                assumed.append(f"{parameter.value} is {shape}x{parameter.element.name}, {content}")
            elif argument.guessed:
                assumed.append(f"{parameter.value} = {'the rank' if guess.takes_rank(parameter) else argument.scalar}")
        return assumed


def _buffer_name(parameter: Parameter, rank: int, ranks: int) -> str:
    return f"{parameter.name}_rank{rank}" if ranks > 1 else parameter.name
