"""A host collective as a chip program of our own, since PyPTO writes its kernel in C++.

It has an orchestration, a wrapper and a module as any other does, and so it can be saved.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from ptokit.pypto.standin import collective_kernels
from ptokit.pypto.standin.buffers import Tensor
from ptokit.pypto.standin.callables import ChipCallable, Collective
from ptokit.pypto.standin.refusals import Unsupported

_C_TYPES = {"FLOAT32": "float", "FLOAT16": "half", "INT32": "int32_t"}
_Shape = tuple[int, ...]


def chip_of(collective: Collective, tensors: Sequence[Tensor], ranks: int) -> ChipCallable:
    """For a call with these tensors, in a domain of so many ranks. Its scalars are that number and the context."""
    shapes, constants = _layout(collective, [tensor.shapes for tensor in tensors], ranks)
    for i, (tensor, shape) in enumerate(zip(tensors, shapes)):
        if tensor.dtype.name not in _C_TYPES:
            raise Unsupported(f"the host collective {collective.name} on {tensor.dtype.name}")
        if not 0 < prod(shape) <= prod(tensor.shapes):
            raise ValueError(f"{collective.name} on {ranks} ranks cannot use {list(tensor.shapes)} as its tensor {i}")
    operands = tuple((shape, tensor.dtype.name) for tensor, shape in zip(tensors, shapes))
    return _chip(collective, operands, tuple(constants.items()))


def _layout(collective: Collective, shapes: list[_Shape], ranks: int) -> tuple[list[_Shape], dict[str, Any]]:
    """The shape in which the kernel sees each tensor, and the kernel's constants."""
    word = (ranks, 1)  # for each rank
    match collective.name, collective.variant, shapes:
        case "barrier", _, [_, *_]:
            return [word], {}
        case "allreduce", reduction, [data, signal, *_] if reduction in collective_kernels.REDUCTIONS:
            return [(prod(data),), (ranks, prod(signal[1:]))], {"reduction": reduction}
        case "allreduce_ring", reduction, [data, _, *_] if reduction in collective_kernels.REDUCTIONS:
            if prod(data) % ranks:
                raise ValueError(f"allreduce_ring cannot share {prod(data)} elements equally among {ranks} ranks")
            return [(ranks, prod(data) // ranks), word], {"reduction": reduction}
        case "reduce_scatter", reduction, [data, _, *_] if reduction in collective_kernels.REDUCTIONS:
            return [(ranks, data[-1]), word], {"reduction": reduction}
        case "broadcast", root, [data, _, *_] if root.removeprefix("root").isdecimal():
            return [(prod(data),), word], {"root": int(root.removeprefix("root"))}
        case "allgather", _, [_, target, _, *_]:
            return [(prod(target[1:]),), (ranks, prod(target[1:])), word], {}
        case "all_to_all", _, [_, target, _, *_]:
            return [(ranks, prod(target[1:])), (ranks, prod(target[1:])), word], {}
        case "all_to_all_v", _, [_, target, _, _, _, *_]:
            shares = ranks, target[0] // ranks * prod(target[1:])
            return [shares, shares, word, word, word], {"capacity": target[0] // ranks}
    raise Unsupported(f"the host collective {collective.name} ({collective.variant}) with {len(shapes)} tensors")


@lru_cache(maxsize=64)
def _chip(
    collective: Collective, operands: tuple[tuple[_Shape, str], ...], constants: tuple[tuple[str, Any], ...]
) -> ChipCallable:
    name, arrays = collective.name, [np.empty(shape, dtype.lower()) for shape, dtype in operands]
    program = getattr(collective_kernels, name).compile(*arrays, arch=collective.arch, **dict(constants))
    orchestration, wrapper = ["CoreTaskArgs task;"], []
    for i, (_, dtype) in enumerate(operands):
        orchestration.append(f"task.add_inout(all.tensor({i}).ref());")
        pointer = f"__gm__ {_C_TYPES[dtype]}*"
        wrapper.append(f"__gm__ ChipTensor* t{i} = reinterpret_cast<__gm__ ChipTensor*>(args[{i}]);")
        wrapper.append(f"{pointer} p{i} = reinterpret_cast<{pointer}>(t{i}->buffer.addr) + t{i}->start_offset;")
    orchestration += ["task.add_scalar(all.scalar(1));", "rt_submit_aiv_task(0, task);"]
    wrapper.append(f"__gm__ int64_t* context = reinterpret_cast<__gm__ int64_t*>(args[{len(operands)}]);")
    wrapper.append(f"{name}({''.join(f'p{i}, ' for i in range(len(operands)))}context);")
    paths = [Path(name, part.format(name)) for part in ("orchestration/{}.cpp", "kernels/aiv/{}.cpp", "ptoas/{}.pto")]
    texts = [
        _function("aicpu_orchestration_entry(const ChipTaskArgs& all)", orchestration),
        _function("kernel_entry(__gm__ int64_t* args)", wrapper),
        program.pto,
    ]
    files = {path: text.encode() for path, text in zip(paths, texts)}
    return ChipCallable(collective.arch, [], paths[0], {0: paths[1]}, files)


def _function(head: str, statements: list[str]) -> str:
    return "\n".join([f"void {head} {{", *(f"    {statement}" for statement in statements), "}\n"])
