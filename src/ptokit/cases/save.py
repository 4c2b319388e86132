"""The one writer of cases: a case file, its arrays and its kernels, all together or not at all."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from ptokit.board.arguments import RuntimeArgument
from ptokit.cases.arrays import check_size, pack_npz
from ptokit.cases.discover import arrays_path
from ptokit.cases.schema import Argument
from ptokit.output import write_together

if TYPE_CHECKING:
    from ptokit.cases.schema import Case
    from ptokit.ir.nodes import Op
    from ptokit.ir.types import ScalarType
    from ptokit.numbers.dtypes import Array


def entry_of(functions: Iterable[Op]) -> str | list[str]:
    """The value of the key `entry` that launches these."""
    names = [function.attr("sym_name") for function in functions]
    return names if len(names) > 1 else names[0]


def scalar_argument(value: Any, element: ScalarType) -> Argument:
    """For what a launch passes that is no array."""
    if isinstance(value, RuntimeArgument):
        return Argument(runtime=value.value)
    return Argument(scalar=float(value) if element.is_float else int(value))


def case_files(
    path: str, case: Case, buffers: Mapping[str, Array], goldens: Mapping[str, Array], kernels: Mapping[str, bytes]
) -> dict[str, bytes]:
    """The contents by path. `goldens` go by their buffers' names, and `kernels` by their file names beside `path`."""
    arrays = {**buffers, **{f"golden_{name}": golden for name, golden in goldens.items()}}
    largest = max(arrays, key=lambda name: arrays[name].nbytes, default="")
    check_size(f"{path}: {largest}, with the other arrays and the goldens,", sum(a.nbytes for a in arrays.values()))
    return {
        path: case.to_json().encode(),
        **{os.path.join(os.path.dirname(path), name): text for name, text in kernels.items()},
        arrays_path(path): pack_npz({name: array.ravel() for name, array in arrays.items()}),
    }


def write_files(files: dict[str, bytes]) -> None:
    """Write what `case_files` gives. The case file goes in last, so that it never names what is not there yet."""
    write_together(os.path.dirname(next(iter(files))) or ".", dict(reversed(files.items())))
