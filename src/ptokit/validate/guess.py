"""Makes a case for a bare kernel, filling in every argument that the user has not given."""

from __future__ import annotations

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import inf, prod
from typing import TYPE_CHECKING, Any

import numpy as np

from ptokit.board.launch import find_entries
from ptokit.board.numeric import Array, dtype_of
from ptokit.ir.diagnostics import suggestion
from ptokit.ir.types import PointerType, ScalarType
from ptokit.ops.structure import kernel_kind
from ptokit.validate.arrays import check_size, read_npy, typed
from ptokit.validate.case import Argument, Case
from ptokit.validate.files import InputError
from ptokit.validate.survey import Parameter, Survey
from ptokit.validate.trial import Trial

if TYPE_CHECKING:
    from ptokit.analysis.values import Bounds
    from ptokit.ir.nodes import Op
    from ptokit.validate.inputs import Request
    from ptokit.validate.kernels import Kernel

_RUNTIME = ("subblock_idx", "block_idx", "block_num", "comm_context", "null_pointer")
_USUAL = {"dimension": 128, "count": 4, "offset": 0, "peer": 0}  # by the first role that a scalar has
_WHOLE_VIEW_BYTES = 16 << 20  # a larger view gets only the bytes that the kernel can reach
_UNBOUNDED_BYTES = 1 << 20
_PERIOD = 65521  # a prime, so that no stride of a kernel lands on the same data again


@dataclass(frozen=True)
class Guess:
    """The values for what the user has left open.

    `values` goes by parameter name. An integer buffer counts from 1 up to its value, and then again.
    """

    blocks: int = 1
    seed_outputs: bool = False  # so that a result of zero tells from no result
    ranks: int = 2  # for a kernel that has peers
    rank_in: str = ""  # the scalar that takes the rank; by default, each that chooses a peer
    values: Mapping[str, int] = field(default_factory=dict)

    def takes_rank(self, parameter: Parameter) -> bool:
        chooses_peer = "peer" in parameter.roles and parameter.name not in self.values
        return parameter.name == self.rank_in if self.rank_in else chooses_peer

    def scalar(self, parameter: Parameter) -> int:
        usual = next((value for role, value in _USUAL.items() if role in parameter.roles), 1)
        return self.values.get(parameter.name, usual)

    def highest(self, parameter: Parameter) -> int:
        return self.values.get(parameter.name, 64 if "awaited" in parameter.roles else 3)


class Unlaunchable(InputError):
    """A sound kernel that cannot be launched as it stands."""


class Bare:
    """A kernel with no case."""

    def __init__(self, kernel: Kernel, request: Request) -> None:
        self.kernel, self.request = kernel, request
        self.entries = _find_entries(kernel, request.entry)
        try:
            self.survey = Survey(kernel, self.entries, {})
        except ValueError as problem:
            raise InputError(f"{kernel.name}: {problem}") from None
        self.given: dict[int, Any] = {}
        for parameter, text in _assign(request.arguments, self.survey.parameters).items():
            self.given[parameter.index] = _parse(parameter, text)
        sizes = {  # a Python kernel takes the run-time sizes of an array under these names
            f"{parameter.name}_size{axis}": size
            for parameter in self.survey.parameters
            for axis, size in enumerate(getattr(self.given.get(parameter.index), "shape", ()))
        }
        for parameter in self.survey.parameters:
            if parameter.name in sizes:
                self.given.setdefault(parameter.index, sizes[parameter.name])
            if not isinstance(parameter.value.type, PointerType | ScalarType):
                raise Unlaunchable(f"{kernel.name}: the host cannot pass {parameter.value}, a {parameter.value.type}")
            runtime = "comm_context" if "context" in parameter.roles else _runtime_by_name(parameter)
            if runtime:
                self.given.setdefault(parameter.index, runtime)

    @property
    def open(self) -> list[Parameter]:
        """The parameters that have to be guessed."""
        return [parameter for parameter in self.survey.parameters if parameter.index not in self.given]

    @property
    def has_peers(self) -> bool:
        return any("window" in parameter.roles for parameter in self.survey.parameters)

    @property
    def takes_block_index(self) -> bool:
        runtime = [value for value in self.given.values() if isinstance(value, str)]
        return "block_idx" in runtime or "pto.get_block_idx" in self.survey.names

    @property
    def _whole_chip(self) -> int | None:
        """The blocks that a hard syncall waits for, in a kernel that can tell its blocks apart."""
        if not (self.survey.has_hard_syncall and self.takes_block_index):
            return None
        only_vector = all(kernel_kind(entry) == "vector" for entry in self.entries)
        return self.kernel.target.vector_cores if only_vector else self.kernel.target.cube_cores

    def trial(self, guess: Guess) -> Trial:
        blocks, ranks = self.request.blocks or self._whole_chip or guess.blocks, guess.ranks if self.has_peers else 1
        sized = Survey(self.kernel, self.entries, self._bounds(guess, blocks, ranks), blocks).parameters
        short = {p.name: int(p.needed) for p in sized if p.needed > guess.scalar(p) and p.index not in self.given}
        if short:
            guess = replace(guess, values={**short, **guess.values})
            sized = Survey(self.kernel, self.entries, self._bounds(guess, blocks, ranks), blocks).parameters
        sizes = {p.index: _element_count(p) for p in sized if p.is_pointer and p.index not in self.given}
        total = ranks * sum(count * sized[i].element.bytes for i, count in sizes.items())
        check_size(f"{self.kernel.name}: its buffers", total)
        buffers: dict[str, Array] = {}
        lists: list[list[Argument]] = [[] for _ in range(ranks)]
        for rank, arguments in enumerate(lists):
            for parameter in self.survey.parameters:
                value, guessed = self.given.get(parameter.index), parameter.index not in self.given
                if isinstance(value, str):
                    arguments.append(Argument.model_validate({"runtime": value}))
                elif parameter.is_pointer:
                    name = _buffer_name(parameter, rank, ranks)
                    count, seed = sizes.get(parameter.index, 0), (self.request.seed, zlib.crc32(name.encode()))
                    buffers[name] = _seeded(parameter, count, guess, seed) if value is None else value.flatten()
                    arguments.append(Argument(buffer=name, dtype=parameter.element.text, guessed=guessed))
                else:
                    arguments.append(
                        Argument(scalar=_scalar(parameter, guess, rank) if guessed else value, guessed=guessed)
                    )
        names = [entry.attr("sym_name") for entry in self.entries]
        keys: dict[str, Any] = {"kernel": self.kernel.name, "arch": self.kernel.target.name, "flags": self.kernel.flags}
        keys |= {"entry": names if len(names) > 1 else names[0], "block_dim": blocks}
        keys |= {"ranks": lists} if ranks > 1 else {"args": lists[0]}
        if windows := [
            p for p in self.survey.parameters if "window" in p.roles and _buffer_name(p, 0, ranks) in buffers
        ]:
            keys["windows"] = [[_buffer_name(p, rank, ranks) for rank in range(ranks)] for p in windows]
        if blocks > 1 and not self.request.blocks:
            keys["guessed_blocks"] = True
        case = Case(**keys)
        trial = Trial(self.kernel.name, case, dict.fromkeys(case.program, self.kernel), buffers)
        for parameter in sized:
            shape = getattr(self.given.get(parameter.index), "shape", parameter.shape)
            for name in {_buffer_name(parameter, rank, ranks) for rank in range(ranks)} & buffers.keys():
                trial.shapes[name] = shape if shape and prod(shape) == buffers[name].size else buffers[name].shape
        roles = {_buffer_name(p, rank, ranks): p.roles for p in self.survey.parameters for rank in range(ranks)}
        trial.written = [name for name in buffers if "written" in roles[name] and "workspace" not in roles[name]]
        trial.assumed = self.kernel.assumed + self._assumed(trial, guess, lists[0])
        return trial

    def _bounds(self, guess: Guess, blocks: int, ranks: int) -> dict[int, Bounds]:
        runtime = {"block_idx": (0, blocks - 1), "block_num": (blocks, blocks), "subblock_idx": (0, 1)}
        known: dict[int, Bounds] = {}
        for parameter in self.survey.parameters:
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
                known[parameter.index] = _scalar(parameter, guess, 0), _scalar(parameter, guess, ranks - 1)
        return known

    def _assumed(self, trial: Trial, guess: Guess, arguments: list[Argument]) -> list[str]:
        assumed = []
        if len(self.entries) > 1 and not self.request.entry:
            assumed.append(f"{' and '.join(trial.case.entry)} launch together")
        if self.takes_block_index and not self.request.blocks:
            assumed.append(f"{trial.case.block_dim} block{'s' * (trial.case.block_dim != 1)}")
        if self.has_peers:
            assumed.append(f"{trial.case.rank_count} ranks")
        for parameter, argument in zip(self.survey.parameters, arguments):
            if argument.guessed and argument.buffer:
                shape = "x".join(map(str, trial.shapes[argument.buffer]))
                content = "seeded" if trial.buffers[argument.buffer][:64].view(np.uint8).any() else "zeros"
                assumed.append(f"{parameter.value} is {shape}x{parameter.element.name}, {content}")
            elif argument.guessed:
                assumed.append(f"{parameter.value} = {'the rank' if guess.takes_rank(parameter) else argument.scalar}")
        return assumed


def _find_entries(kernel: Kernel, names: Sequence[str]) -> list[Op]:
    """PyPTO's `X_aic` and `X_aiv` go together, also when only X or one of them is named."""
    translation = kernel.program._translation
    names = [name.removeprefix("@") for listed in names for name in listed.split(",")]
    if len(names) == 1:
        stem = names[0].removesuffix("_aic").removesuffix("_aiv")
        pair = [f"{stem}_aic", f"{stem}_aiv"]
        if stem not in translation.functions and all(name in translation.functions for name in pair):
            names = pair
    try:
        return find_entries(translation, names or None)
    except ValueError as problem:
        raise Unlaunchable(f"{kernel.name}: {str(problem).replace('entry=', '--entry')}") from None


def _assign(words: Sequence[str], parameters: list[Parameter]) -> dict[Parameter, str]:
    """Values with no name go to the parameters in order."""
    by_name = {parameter.name: parameter for parameter in parameters}
    named, unnamed = {}, []
    for word in words:
        name, equals, text = word.partition("=")
        if not equals or "/" in name:
            unnamed.append(word)
        elif parameter := by_name.get(name := name.removeprefix("%")):
            named[parameter] = text
        else:
            hint = suggestion(name, list(by_name)) or f"; there are: {', '.join(by_name) or 'none'}"
            raise InputError(f"the kernel has no parameter {name!r}{hint}")
    rest = [parameter for parameter in parameters if parameter not in named]
    if len(unnamed) > len(rest):
        raise InputError(f"{unnamed[len(rest)]!r} is one argument too many; the parameters are: {', '.join(by_name)}")
    return dict(zip(rest, unnamed)) | named


def _parse(parameter: Parameter, text: str) -> Any:
    """An array, a number, or the name of a value that the board fills in."""
    if text in _RUNTIME:
        return text
    if parameter.is_pointer:
        return typed(read_npy(text), parameter.element, f"{parameter.value}: {text}")
    try:
        if parameter.element.is_float:
            return float(text)
        return {"true": 1, "false": 0}[text] if text in ("true", "false") else int(text, 16 if "0x" in text else 10)
    except ValueError:
        kind = "a number" if parameter.element.is_float else "an integer"
        raise InputError(f"{parameter.value}: {parameter.value.type} needs {kind}, not {text[:40]!r}") from None


def _runtime_by_name(parameter: Parameter) -> str | None:
    integer = not parameter.is_pointer and parameter.element.is_integer
    return next((name for name in _RUNTIME[:3] if integer and parameter.name.endswith(name)), None)


def _buffer_name(parameter: Parameter, rank: int, ranks: int) -> str:
    return parameter.name + f"_rank{rank}" * (ranks > 1)


def _scalar(parameter: Parameter, guess: Guess, rank: int) -> float:
    if parameter.element.is_float:
        return 0.75
    if guess.takes_rank(parameter):
        return rank
    return min(guess.scalar(parameter), (1 << max(parameter.element.bits - 1, 1)) - 1)


def _element_count(parameter: Parameter) -> int:
    """A view of constant sizes is taken at its word, so that an access beyond it is still found."""
    if not parameter.used:
        return 1
    declared, reached = parameter.declared, parameter.reached
    if "workspace" in parameter.roles:  # a ring's view is of one slot
        declared = max(declared, reached)
    size = declared if 0 < declared <= _WHOLE_VIEW_BYTES else min(declared or inf, reached or _UNBOUNDED_BYTES)
    return max(1, -(-int(size if size < inf else _UNBOUNDED_BYTES) // parameter.element.bytes))


def _seeded(parameter: Parameter, count: int, guess: Guess, seed: tuple[int, int]) -> Array:
    """Floats lie between 1/8 and 1, where logarithms, roots and quotients are all defined."""
    element, roles = parameter.element, parameter.roles
    dtype, period = dtype_of(element), min(count, _PERIOD)
    only_written = "written" in roles and "read" not in roles
    if "workspace" in roles or {"signal", "written"} <= roles or (only_written and not guess.seed_outputs):
        return np.zeros(count, dtype)
    if "awaited" in roles:
        return np.full(count, guess.highest(parameter), dtype)
    if element.is_integer and element.bits >= 32 and (parameter.name in guess.values or roles & {"offset", "count"}):
        top = guess.highest(parameter)
        return (np.arange(count) % max(top, 1) + min(top, 1)).astype(dtype)
    random = np.random.default_rng(seed)
    if element.is_integer:
        values = random.integers(1, 2 if element.bits == 1 else 8, period).astype(dtype)
    elif dtype.kind == "u":  # a format that NumPy holds as bits: small codes are finite in all of them
        values = (random.integers(1, 4, period) * 0x11).astype(dtype)
    else:
        values = random.uniform(0.125, 1, period).astype(dtype)
    return np.resize(values, count)
