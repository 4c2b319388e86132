"""The limits that element-wise ops share: operands that are too small, or that lie on one another."""

from __future__ import annotations

from ptokit.ir.types import dims
from ptokit.ops.contract import Breach
from ptokit.ops.layouts import tile_offset
from ptokit.target import REPEAT_BYTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ptokit.ir.types import TileType
    from ptokit.ops.contract import Call, Limit, TileOperand


def pitch(tile: TileType) -> int:
    """The bytes from one row to the next, or from column to column if it is column-major."""
    return (tile.cols if tile.row_major else tile.rows) * tile.element.bytes


def span(tile: TileOperand, rows: int, cols: int) -> int:
    """The bytes from the start of a tile to the end of its first `rows` x `cols` elements."""
    return tile_offset(tile.type, rows - 1, cols - 1) + tile.type.element.bytes if rows and cols else 0


def share_bytes(one: TileOperand, other: TileOperand, rows: int, cols: int) -> bool:
    """Whether the first `rows` x `cols` elements of two tiles meet. Gaps count as filled unless the pitches agree."""
    if one is other:
        return bool(rows and cols)
    distance = other.address - one.address
    if not -span(other, rows, cols) < distance < span(one, rows, cols):
        return False
    step = pitch(one.type)
    if step != pitch(other.type) or not one.type.layout == other.type.layout == "ND":
        return True
    return bool(distance % step < span(one, 1, cols) or -distance % step < span(other, 1, cols))


def holds_region(roles: str, region: str = "dst") -> Limit:
    """The library walks these tiles over the valid region of another, whatever their own."""
    names = roles.split()

    def limit(call: Call) -> Breach | None:
        rows, cols = call.tile(region).valid
        for role in names:
            if role in call and rows and cols and (rows > (tile := call.tile(role).type).rows or cols > tile.cols):
                return Breach(
                    f"works on {rows}x{cols} elements, but {role} is a tile of {dims(tile.shape)}",
                    f"runs past the edge of {role}",
                    f"give {role} room for the valid shape of {region}",
                )
        return None

    return limit


def reads_before_writing(roles: str) -> Limit:
    """`dst` may be a source, or lie below it. Above it, one repeat overwrites what a later one reads."""
    names = roles.split()

    def limit(call: Call) -> Breach | None:
        dst = call.tile("dst")
        rows, cols = dst.valid
        for role in names:
            source = call.tile(role)
            if source is dst or not share_bytes(source, dst, rows, cols):
                continue
            last, last_read = dst.address + span(dst, rows, cols), source.address + span(source, rows, cols)
            if (dst.address > source.address or last > last_read) and (rows > 1 or last - dst.address > REPEAT_BYTES):
                return Breach(
                    f"has dst on some of the bytes of {role}, but not element for element",
                    f"overwrites elements of {role} before it has read them",
                    f"give dst the address and the columns of {role}, or bytes of its own",
                )
        return None

    return limit


def rereads(roles: str, header: str = "") -> Limit:
    """The op takes several instructions, and reads these sources after it has first written `dst`."""
    names = roles.split()

    def limit(call: Call) -> Breach | None:
        dst = call.tile("dst")
        for role in names:
            if share_bytes(call.tile(role), dst, *dst.valid):
                return Breach(
                    f"has dst on the bytes of {role}",
                    f"writes dst before it has done with {role}",
                    f"make dst and {role} different tiles, with no byte in common",
                    header,
                )
        return None

    return limit


def scratch(needed: Callable[[Call], int], live: str, header: str = "") -> Limit:
    """The library overwrites the first `needed` bytes of `tmp`, while it needs the tiles in `live`."""
    names = live.split()

    def limit(call: Call) -> Breach | None:
        if "tmp" not in call or not all(call.tile("dst").valid):
            return None
        tmp, size = call.tile("tmp"), needed(call)
        if size > tmp.type.bytes:
            return Breach(
                f"needs {size} bytes of tmp, but it has {tmp.type.bytes}",
                "overwrites what follows tmp",
                f"give tmp {size} bytes or more",
                header,
            )
        for role in names if size else ():
            tile = call.tile(role)
            if tile is tmp or -size < tmp.address - tile.address < span(tile, *tile.valid):
                return Breach(
                    f"has tmp on the bytes of {role}", f"overwrites {role}", "give tmp bytes of its own", header
                )
        return None

    return limit
