"""Arrays of pointers. A kernel takes one as the first array and a table of each array's distance from it, in items."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ptokit.board.host import Board
from ptokit.numbers.dtypes import Array


@dataclass(frozen=True)
class Distances:
    """A placeholder for a table of distances, until the arrays have their addresses."""

    arrays: Sequence[Array]


def pointers(arrays: Sequence[Array]) -> tuple[Array, Distances | Array]:
    """The two arguments of a launch. Complex arrays count in floats."""
    arrays = [array.view(np.float32) if array.dtype.kind == "c" else array for array in arrays]
    return arrays[0], Distances(arrays) if len(arrays) > 1 else np.zeros(1, np.int64)


def with_tables(board: Board, arguments: Sequence[Any]) -> list[Any]:
    """Gives the arrays their addresses on a board, and fills in the tables."""
    lists = [argument.arrays for argument in arguments if isinstance(argument, Distances)]
    if not lists:
        return list(arguments)
    named = {id(array): (f"item {i} of a batch", array) for arrays in lists for i, array in enumerate(arrays)}
    named |= {id(array): (f"argument {i}", array) for i, array in enumerate(arguments) if isinstance(array, np.ndarray)}
    addresses = dict(zip(named, board._buffers.place(list(named.values()), rank=0)))

    def table(arrays: Sequence[Array]) -> Array:
        starts = np.array([addresses[id(array)] for array in arrays], np.int64)
        distances: Array = (starts - starts[0]) // arrays[0].itemsize
        return distances

    return [table(argument.arrays) if isinstance(argument, Distances) else argument for argument in arguments]
