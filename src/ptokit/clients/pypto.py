"""Every rule that goes by PyPTO's names. Whoever applies one tells the user, as an assumption or in the finding."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Container, Iterable

    from ptokit.ir.nodes import Op

# The parameters that PyPTO's runtime fills in, and with what.
RUNTIME_PARAMETERS = {
    "__pypto_spmd_block_idx": "block_idx",
    "__pypto_spmd_block_num": "block_num",
    "__pypto_spmd_subblock_idx": "subblock_idx",
}
DEFERRED_WAIT = "pypto_register_counter_completion"  # a function with no body, which the runtime provides
MAX_DEFERRED_WAITS = 64  # of one task
_OWN_PARAMETER_PREFIX = "__pypto_"  # of each parameter that PyPTO adds to a kernel
_CUBE_SUFFIX, _VECTOR_SUFFIX = "_aic", "_aiv"  # of the two functions into which it splits a mixed kernel


def starts_whole_chip(entries: Iterable[Op]) -> bool:
    """Whether PyPTO launches these functions. It starts every core, and gives blocks to only some."""
    return any(value.name.startswith(_OWN_PARAMETER_PREFIX) for op in entries for value in op.blocks[0].arguments)


def mixed_pair(name: str, functions: Container[str]) -> list[str] | None:
    """`X_aic` and `X_aiv`, which launch together, if `name` is X or one of them."""
    stem = name.removesuffix(_CUBE_SUFFIX).removesuffix(_VECTOR_SUFFIX)
    pair = [stem + _CUBE_SUFFIX, stem + _VECTOR_SUFFIX]
    return pair if stem not in functions and all(half in functions for half in pair) else None
