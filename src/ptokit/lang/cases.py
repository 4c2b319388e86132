"""Writes a call of a kernel as a case."""

from __future__ import annotations

import io
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ptokit.board.arguments import COMM_CONTEXT, RuntimeArgument
from ptokit.ir.diagnostics import suggestion
from ptokit.ops.shared.rules import element
from ptokit.output import write_together

if TYPE_CHECKING:
    from ptokit.lang.kernels import Built
    from ptokit.numbers.dtypes import Array


def _flat(array: Array) -> Array:
    """The floats that NumPy itself lacks are stored as their bits."""
    is_native = array.dtype.kind in "iu" or array.dtype in (np.float16, np.float32)
    return array.ravel() if is_native else array.ravel().view(f"u{array.itemsize}")


def by_rank(arguments: Sequence[Any]) -> list[list[Any]]:
    """A row of arguments for each rank."""
    counts = {len(argument) for argument in arguments if isinstance(argument, tuple | list)} or {1}
    if len(counts) > 1 or 0 in counts:
        raise ValueError(f"each list needs an item for every rank, but their lengths are {sorted(counts)}")
    return [[x[rank] if isinstance(x, tuple | list) else x for x in arguments] for rank in range(counts.pop())]


def _listed(program: Built, arguments: Sequence[Any], suffix: str, buffers: dict[str, Array]) -> list[dict[str, Any]]:
    """One rank's arguments. Its arrays are added to `buffers`, and one that lies within another stays a part of it."""
    parameters = program._trace.root.block.arguments
    arrays = {p.name + suffix: x for p, x in zip(parameters, arguments) if isinstance(x, np.ndarray)}
    listed: list[dict[str, Any]] = []
    for parameter, argument in zip(parameters, arguments):
        if isinstance(argument, np.ndarray):
            name, offset = _place(parameter.name + suffix, arrays)
            buffers[name] = arrays[name]
            listed.append({"buffer": name, "dtype": element(parameter).name} | ({"offset": offset} if offset else {}))
        elif isinstance(argument, RuntimeArgument):
            listed.append({"runtime": argument.value})
        else:
            listed.append({"scalar": (float if element(parameter).is_float else int)(argument)})
    return listed


def _place(name: str, arrays: Mapping[str, Array]) -> tuple[str, int]:
    """The largest array that shares this one's memory, and how many elements into it this one starts."""
    own = arrays[name]
    if not own.flags.c_contiguous:  # it is saved as a copy
        return name, 0
    sharing = [
        key for key, x in arrays.items() if key == name or (x.flags.c_contiguous and np.may_share_memory(x, own))
    ]
    home = max(sharing, key=lambda key: arrays[key].nbytes)
    offset = (own.ctypes.data - arrays[home].ctypes.data) // own.itemsize
    if arrays[home].dtype != own.dtype or not 0 <= offset <= arrays[home].size - own.size:
        raise ValueError(f"{name!r} overlaps {home!r}, and is no part of it of the same type; pass a copy")
    return home, offset


def _golden(name: str, values: Any, buffer: Array) -> Array:
    if np.size(values) != buffer.size:
        raise ValueError(f"expected: {name!r} has {buffer.size} elements, not {np.size(values)}")
    with np.errstate(invalid="ignore"):
        golden = np.asarray(values).astype(buffer.dtype)
    if buffer.dtype.kind in "iu" and not np.array_equal(golden, values):
        raise ValueError(f"expected: {name!r} is an array of {buffer.dtype}, which cannot hold these values")
    return golden


def write_case(
    path: str, program: Built, ranks: list[list[Any]], blocks: int, expected: Mapping[str, Any], tolerance: float
) -> None:
    """Integers must match exactly, whatever the tolerance."""
    has_ranks = len(ranks) > 1 or COMM_CONTEXT in program._trace.hidden.values()
    suffixes = [f"_rank{rank}" if len(ranks) > 1 else "" for rank in range(len(ranks))]
    buffers: dict[str, Array] = {}
    lists = [_listed(program, arguments, suffix, buffers) for arguments, suffix in zip(ranks, suffixes)]
    names = [name.removesuffix(suffixes[0]) for name in buffers if name.endswith(suffixes[0])]
    goldens, outputs = {}, []
    for name, values in expected.items():
        if name not in names:
            raise ValueError(f"expected: the kernel has no array {name!r}{suggestion(name, names)}")
        is_listed = len(ranks) > 1 and isinstance(values, tuple | list)
        if is_listed and len(values) != len(ranks):
            raise ValueError(f"expected: {name!r} needs an array for each of {len(ranks)} ranks, not {len(values)}")
        for rank, key in enumerate(name + suffix for suffix in suffixes):
            goldens[f"golden_{key}"] = _golden(name, values[rank] if is_listed else values, buffers[key])
            slack = 0 if buffers[key].dtype.kind in "iu" else tolerance
            outputs.append({"buffer": key, "atol": slack, "rtol": slack})
    stem = path.removesuffix(".json")
    entries = [function.attr("sym_name") for function in program._compiled.module.blocks[0].ops]
    case = {
        "version": 1,
        "kernel": f"{Path(stem).name}.pto",
        "arch": program._compiled.target.name,
        "flags": ["--enable-insert-sync"],
        "entry": entries if len(entries) > 1 else entries[0],
        "block_dim": blocks,
        **({"ranks": lists} if has_ranks else {"args": lists[0]}),
        "outputs": outputs,
    }
    places = [i for i, value in enumerate(program._trace.root.block.arguments) if value in program._trace.windows]
    if windows := dict.fromkeys(tuple(listed[i]["buffer"] for listed in lists) for i in places):
        case["windows"] = [*windows]
    arrays: dict[str, Any] = {name: _flat(array) for name, array in (buffers | goldens).items()}
    np.savez_compressed(packed := io.BytesIO(), **arrays)
    files = {
        f"{stem}.npz": packed.getvalue(),
        f"{stem}.pto": program.pto.encode(),
        f"{stem}.json": f"{json.dumps(case, indent=2)}\n".encode(),
    }
    write_together(str(Path(stem).parent), files)
