"""Writes a call of a kernel as a case."""

from __future__ import annotations

import io
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ptokit.board.arguments import Runtime
from ptokit.ir.diagnostics import suggestion
from ptokit.ops.rules import element
from ptokit.output import write_together

if TYPE_CHECKING:
    from ptokit.board.numeric import Array
    from ptokit.lang.kernels import Built


def _flat(array: Array) -> Array:
    """The floats that NumPy itself lacks are stored as their bits."""
    is_native = array.dtype.kind in "iu" or array.dtype in (np.float16, np.float32)
    return array.ravel() if is_native else array.ravel().view(f"u{array.itemsize}")


def write_case(
    path: str, program: Built, arguments: Sequence[Any], blocks: int, expected: Mapping[str, Array], tolerance: float
) -> None:
    buffers: dict[str, Array] = {}
    listed: list[dict[str, Any]] = []
    for parameter, argument in zip(program._trace.root.block.arguments, arguments):
        if isinstance(argument, np.ndarray):
            name = next((name for name, array in buffers.items() if array is argument), parameter.name)
            buffers[name] = argument
            listed.append({"buffer": name, "dtype": element(parameter).name})
        elif isinstance(argument, Runtime):
            listed.append({"runtime": argument.value})
        else:
            listed.append({"scalar": (float if element(parameter).is_float else int)(argument)})
    goldens = {}
    for name, values in expected.items():
        if name not in buffers:
            raise ValueError(f"expected: the kernel has no array {name!r}{suggestion(name, list(buffers))}")
        if np.size(values) != buffers[name].size:
            raise ValueError(f"expected: {name!r} has {buffers[name].size} elements, not {np.size(values)}")
        goldens[f"golden_{name}"] = np.asarray(values).astype(buffers[name].dtype)
    stem = path.removesuffix(".json")
    entries = [function.attr("sym_name") for function in program._compiled.module.blocks[0].ops]
    case = {
        "version": 1,
        "kernel": f"{Path(stem).name}.pto",
        "arch": program._compiled.target.name,
        "flags": ["--enable-insert-sync"],
        "entry": entries if len(entries) > 1 else entries[0],
        "block_dim": blocks,
        "args": listed,
        "outputs": [{"buffer": name, "atol": tolerance, "rtol": tolerance} for name in expected],
    }
    arrays: dict[str, Any] = {name: _flat(array) for name, array in (buffers | goldens).items()}
    np.savez_compressed(packed := io.BytesIO(), **arrays)
    files = {
        f"{stem}.npz": packed.getvalue(),
        f"{stem}.pto": program.pto.encode(),
        f"{stem}.json": f"{json.dumps(case, indent=2)}\n".encode(),
    }
    write_together(str(Path(stem).parent), files)
