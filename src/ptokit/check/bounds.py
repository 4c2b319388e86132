"""Tiles that are out of bounds or misaligned whatever the inputs are."""

from __future__ import annotations

from ptokit.check.faults import StaticFault
from ptokit.check.hazards import party
from ptokit.target import DISPUTED, TILE_ALIGNMENT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from ptokit.check.access_bits import NumberedAccess
    from ptokit.check.relevance import Relevance
    from ptokit.check.skeleton import Touch
    from ptokit.check.terms import Term
    from ptokit.target import Target


def is_outside(access: NumberedAccess, target: Target) -> bool:
    space, (low, high) = access.window.memory, access.window.span
    return isinstance(space, str) and (low < 0 or high > target.capacity[space])


def is_askew(access: NumberedAccess) -> bool:
    return bool(access.address and (access.address.const | access.address.stride) % TILE_ALIGNMENT)


def misplaced(
    touch: Touch, steps: list[list[NumberedAccess]], relevance: Relevance, target: Target, moment: object
) -> Iterator[StaticFault]:
    """Where an address is not yet a number, these are the faults that some value of it may have."""
    for access in (access for step in steps for access in step):
        space, region = access.window.memory, access.window.region
        if access.address is None or not isinstance(space, str):
            continue
        size, certain = target.capacity[space], target.certain[space]
        outside, askew = is_outside(access, target), is_askew(access)
        if not (outside or askew or (target.strict and access.window.span[1] > certain)):
            continue
        tile = touch.operands[access.use.role][0]
        address, parties = tile.parts[0], [party(access, moment)]
        placed, sized = (not any(map(relevance.depends_on_inputs, terms)) for terms in (tile.places, tile.sizes))
        least, most = address.range()
        start_outside = most < 0 or least >= size
        overruns = sized and least + region.high - region.low > size
        if outside and ((placed and sized) or start_outside or overruns):
            headline = f"a tile lies outside the {size} bytes of {space} memory"
            yield StaticFault("out-of-bounds", headline, parties, "move or shrink the tile")
        elif askew and (placed or address.const % _alignment_kept(address)):
            headline = f"a tile does not start on a {TILE_ALIGNMENT}-byte boundary of {space} memory"
            yield StaticFault("misaligned", headline, parties, f"place it at a multiple of {TILE_ALIGNMENT}")
        elif placed and not outside and not askew:
            yield StaticFault(
                "disputed", DISPUTED["past-hardware"], parties, f"keep it within the first {certain} bytes"
            )


def _alignment_kept(address: Term) -> int:
    """The largest power of two, up to a tile's alignment, by which all its values leave the same remainder."""
    stride = address.stride | TILE_ALIGNMENT
    return stride & -stride
