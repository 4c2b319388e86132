"""The sizes of tiles, for ops whose operands differ in shape. A size set at run time passes the rules here."""

from __future__ import annotations

from ptokit.ir.types import BLOCK_BYTES
from ptokit.ops.shared.rules import each, when
from ptokit.ops.steps import TMP, Use

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ptokit.ir.nodes import Op
    from ptokit.ir.types import Shape
    from ptokit.ops.declaration import Rule
    from ptokit.ops.steps import Extent, Mode, Shapes
    from ptokit.target import Target

ROWS, COLS = 0, 1
AXIS_NAMES = ("rows", "columns")


def ceil_div(size: int, unit: int) -> int:
    return -(-size // unit)


def round_up(size: int, unit: int) -> int:
    return size + -size % unit


def in_blocks(op: Op, role: str, extent: Extent, mode: Mode = "plain") -> Use:
    """The rows of `extent`, each up to the end of its last block, as a copy within vec memory moves them."""
    block = BLOCK_BYTES // op.tile(role).element.bytes

    def rounded(shapes: Shapes) -> tuple[int, int]:
        rows, cols = extent(shapes)
        return rows, round_up(cols, block)

    return Use(role, rounded, mode=mode)


def tmp_bytes(op: Op, count: Callable[[Shapes], int]) -> Use:
    """The start of tmp, for a library that takes it as a run of bytes."""
    if "tmp" not in op.roles or op.tile("tmp").layout != "ND":
        return TMP
    tmp = op.tile("tmp")

    def extent(shapes: Shapes) -> tuple[int, int]:
        elements = ceil_div(count(shapes), tmp.element.bytes)
        return ceil_div(elements, tmp.cols), min(elements, tmp.cols)

    return Use("tmp", extent, mode="scratch")


def compatible(one: Shape, other: Shape) -> bool:
    return all(a is None or b is None or a == b for a, b in zip(one, other))


def reaches(size: int | None, least: int | None) -> bool:
    return size is None or least is None or size >= least


def unboxed(roles: str) -> Rule:
    return each(roles, lambda tile: not tile.boxed, "to have no boxes (slayout=none_box)")


def nonempty(roles: str) -> Rule:
    return each(roles, lambda tile: 0 not in tile.valid, "to have a valid region that is not empty")


def single(roles: str, axis: int) -> Rule:
    return each(roles, lambda tile: tile.valid[axis] in (1, None), f"to have one valid {AXIS_NAMES[axis][:-1]}")


def unless_idle(*rules: Rule) -> Rule:
    """A `dst` whose valid shape is 0x0 marks an op that does nothing, and these rules do not bind it."""
    return when(lambda op, target: op.tile("dst").valid != (0, 0), *rules)


def tmp_holds(needed: Callable[[Op], int]) -> Rule:
    def rule(op: Op, target: Target) -> str | None:
        if "tmp" in op.roles and op.tile("tmp").bytes < needed(op):
            return f"on {target} needs {needed(op)} bytes of tmp, but {op.tile('tmp')} has {op.tile('tmp').bytes}"
        return None

    return rule


def has_tmp(op: Op, target: Target) -> bool:
    return "tmp" in op.roles


def among(attribute: str, *allowed: object) -> Rule:
    def rule(op: Op, target: Target) -> str | None:
        if op.attr(attribute) in allowed:
            return None
        return f"expects {attribute} to be {' or '.join(map(str, allowed))}, not {op.attr(attribute)}"

    return rule
