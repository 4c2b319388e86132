"""Limits on where an op's operands lie: that each has room for what the library touches, and that they do not meet."""

from __future__ import annotations

from ptokit.ops.contract import Breach

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ptokit.ops.contract import Call, Limit, TileOperand

    Size = Callable[[Call], tuple[int, int]]


def valid_of(role: str) -> Size:
    return lambda call: call.tile(role).valid


def has_room(role: str, size: Size) -> Limit:
    """The library goes by the valid shape of one operand, and takes `size` of this one on trust."""

    def limit(call: Call) -> Breach | None:
        if role not in call:
            return None
        tile, (rows, cols) = call.tile(role).type, size(call)
        if rows and cols and (rows > tile.rows or cols > tile.cols):
            return Breach(
                f"needs {rows}x{cols} elements of {role}, which has {tile.rows}x{tile.cols}",
                f"runs past the end of {role}",
                f"make {role} at least {rows}x{cols}",
            )
        return None

    return limit


def _run_of_tmp(call: Call) -> int:
    """The bytes of tmp that lie side by side: of a subview with gaps, only its first line."""
    own = call.op.tile("tmp")
    if own.shape == call.tile("tmp").type.shape:
        return own.bytes
    return (own.cols if own.row_major else own.rows) * own.element.bytes


def short_tmp(call: Call, needed: int, header: str = "") -> Breach | None:
    """For a scratch that the library takes as a run of `needed` bytes."""
    if "tmp" not in call or _run_of_tmp(call) >= needed:
        return None
    return Breach(
        f"needs {needed} bytes of tmp, which has {_run_of_tmp(call)} side by side",
        "overwrites what lies after tmp",
        f"give it a tmp of {needed} bytes",
        header,
    )


def narrow_tmp(call: Call, rows: int, cols: int, header: str = "") -> Breach | None:
    """For a scratch of `rows` rows of `cols` elements, which the library lays at the pitch of tmp."""
    if "tmp" not in call or not (rows and cols):
        return None
    tmp = call.op.tile("tmp")
    if (rows <= tmp.rows and cols <= tmp.cols) or (rows == 1 and cols * tmp.element.bytes <= _run_of_tmp(call)):
        return None
    return Breach(
        f"needs {rows}x{cols} elements of tmp, which has {tmp.rows}x{tmp.cols}",
        "lets the rows of tmp run into each other, or into what lies after it",
        f"give it a tmp of at least {rows}x{cols}",
        header,
    )


class Lines:
    """The bytes of a tile's first rows and columns: `count` runs of `width`, each `pitch` after the last."""

    def __init__(self, tile: TileOperand, shape: tuple[int, int]) -> None:
        type_, (rows, cols) = tile.type, shape
        self.start, size = tile.address, type_.element.bytes
        self.count, self.width = (rows, cols * size) if type_.row_major else (cols, rows * size)
        self.pitch = (type_.cols if type_.row_major else type_.rows) * size
        self.end = self.start + (self.count - 1) * self.pitch + self.width

    def meets(self, other: Lines) -> bool:
        if self.end <= other.start or other.end <= self.start:
            return False
        if not (self.count and self.width and other.count and other.width):
            return False
        for start in range(self.start - other.start, self.end - other.start, self.pitch):
            line = max(0, (start - other.width) // other.pitch + 1)  # the first that ends after this run starts
            if line < other.count and line * other.pitch < start + self.width:
                return True
        return False

    def lies_on(self, other: Lines) -> bool:
        return self.start == other.start and (self.pitch == other.pitch or self.count == other.count == 1)


def apart(
    result: str, source: str, written: Size | None = None, read: Size | None = None, or_exactly: bool = False
) -> Limit:
    """The sizes default to the valid regions. `or_exactly` lets each row of the one start on that of the other."""

    def limit(call: Call) -> Breach | None:
        if result not in call or source not in call:
            return None
        target = Lines(call.tile(result), written(call) if written else call.tile(result).valid)
        for tile in call.operands[source]:
            lines = Lines(tile, read(call) if read else tile.valid)
            if target.meets(lines) and not (or_exactly and target.lies_on(lines)):
                return Breach(
                    f"has {result} over bytes of {source}",
                    f"overwrites {source} before it has read all of it",
                    f"give {result} bytes of its own",
                )
        return None

    return limit


def where(applies: Callable[[Call], object], limit: Limit) -> Limit:
    return lambda call: limit(call) if applies(call) else None
