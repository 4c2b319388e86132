"""The limits that element-wise ops share: operands too small, laid out otherwise, or lying on one another."""

from __future__ import annotations

from ptokit.ir.types import BLOCK_BYTES, dims
from ptokit.ops.contract import Breach
from ptokit.ops.layouts import tile_offset
from ptokit.target import REPEAT_BYTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ptokit.ir.types import TileType
    from ptokit.ops.contract import Call, Limit, TileOperand

_FIELD_MAX = 255  # of A3's repeat counts, and of its repeat strides in blocks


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
    if not -other.type.bytes < distance < one.type.bytes:  # the usual case, and quick
        return False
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


def is_one_run(tile: TileType) -> bool:
    """Whether its type tells the library to take the valid region for one run of elements, and it is one."""
    return tile.valid_cols == tile.cols and (tile.valid_rows == tile.rows or tile.layout == "ND" or tile.cols == 1)


def walks_rows(roles: str, layouts: str = "ND", runs: bool = False) -> Limit:
    """The library steps through rows of `cols` elements. The tiles may also have any one of `layouts` in common.

    With `runs`, it treats tiles whose types are valid throughout as one run each, so any common layout will do.
    """
    names, allowed = roles.split(), layouts.split()

    def limit(call: Call) -> Breach | None:
        types = {role: call.tile(role).type for role in names if role in call}
        first = next(iter(types.values()))
        for role, tile in types.items():
            if tile.layout == first.layout and tile.layout in allowed:
                continue
            alike = all(
                (other.layout, other.shape, other.box) == (tile.layout, tile.shape, tile.box)
                for other in types.values()
            )
            if runs and alike and all(map(is_one_run, types.values())):
                return None
            rows, cols = call.tile(next(iter(types))).valid
            if rows * cols > 1:
                role = role if tile.layout != "ND" else next(iter(types))
                return Breach(
                    f"has {role} laid out as in {types[role]}",
                    "steps through it as if it were plain row-major",
                    "give the tiles plain row-major types; a treshape makes a 1xN row of an Nx1 column",
                )
        return None

    return limit


def same_valid_or_idle(role: str, header: str) -> Limit:
    def limit(call: Call) -> Breach | None:
        valid, given = call.tile("dst").valid, call.tile(role).valid
        if all(valid) and (valid[0] != given[0] or valid[1] != given[1]):
            return Breach(
                f"has the valid shape {dims(given)} in {role}, and {dims(valid)} in dst",
                "does nothing at all",
                "give both tiles one valid shape, with set_validshape or a subview",
                header,
            )
        return None

    return limit


def fits_repeat_fields(role: str, form: str) -> Limit:
    """A3 picks a loop by the tiles' shapes, and two of its loops forget that counts and strides have 8 bits.

    `form` is that of the op: "unary", "scalar" or "binary".
    """
    header = {"unary": "TUnaryOp", "scalar": "TBinSOp", "binary": "TBinOp"}[form]

    def limit(call: Call) -> Breach | None:
        dst, src = call.tile("dst").type, call.tile(role).type
        order = 1 if dst.row_major else -1  # the library is given the columns of a column-major tile as rows
        (dst_rows, dst_cols), (src_rows, _) = dst.shape[::order], src.shape[::order]
        is_wide = max(pitch(dst), pitch(src)) > _FIELD_MAX * BLOCK_BYTES
        if not (is_wide or src_rows > _FIELD_MAX) or dst_rows == src_rows == 1 or (is_one_run(dst) and is_one_run(src)):
            return None
        (rows, cols), lanes = call.tile("dst").valid[::order], REPEAT_BYTES // dst.element.bytes
        has_gaps = cols != dst_cols and rows > 1
        if form == "binary" and not (dst.cols == src.cols == call.tile("src1").type.cols and has_gaps):
            return None
        if not rows or (form == "unary" and dst.shape == src.shape and not has_gaps):
            return None
        if max(dst_rows, src_rows if form == "scalar" else 0) <= dst_cols // lanes:  # an instruction for each row
            effect, most = "keeps 8 bits of a row's count of repeats", cols if cols % lanes else _FIELD_MAX * lanes
        elif dst_rows <= lanes and (is_wide or form == "unary"):  # one masked repeat for each row
            effect, most = "leaves out the whole repeats of each row", lanes - 1 if form == "unary" else min(lanes, 127)
        else:
            return None
        if cols <= most:
            return None
        return Breach(
            f"works on lines of {cols} elements, from a tile of {dims(src.shape)} to one of {dims(dst.shape)}",
            effect,
            f"take {most} of each line at a time, or whole tiles of one shape",
            f"npu/a2a3/{header}.hpp",
        )

    return limit


def spills(call: Call, written: int, header: str, fix: str) -> Breach | None:
    """For an op that writes `written` elements from the start of its last valid row."""
    own, stored, (rows, cols) = call.op.tile("dst"), call.tile("dst").type, call.tile("dst").valid
    room = own.cols if own.cols < stored.cols else (own.rows - rows + 1) * own.cols
    if rows and cols and written > room:
        return Breach(
            f"has {cols} valid columns in a dst of {dims(own.shape)}",
            f"writes {written} elements from the start of the last row, past the edge of dst",
            fix,
            header,
        )
    return None


def reads_before_writing(roles: str) -> Limit:
    """`dst` may be a source, or lie below it. Above it, one repeat overwrites what a later one reads."""
    names = roles.split()

    def limit(call: Call) -> Breach | None:
        dst = call.tile("dst")
        rows, cols = dst.valid
        for role in names:
            if role not in call or (source := call.tile(role)) is dst or not share_bytes(source, dst, rows, cols):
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
        for role in names:
            if not (size and role in call):
                continue
            tile = call.tile(role)
            if tile is tmp or -size < tmp.address - tile.address < span(tile, *tile.valid):
                return Breach(
                    f"has tmp on the bytes of {role}", f"overwrites {role}", "give tmp bytes of its own", header
                )
        return None

    return limit
