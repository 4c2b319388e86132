"""Ops that combine two tiles where both are valid, and copy where only one is."""

from __future__ import annotations

from ptokit.ir.types import dims
from ptokit.ops.declaration import Decl, isa
from ptokit.ops.pointwise import BINARY, EVERY_NUMBER, NUMBERS
from ptokit.ops.rules import elements, in_space, on_a3, same_element, same_shape, same_valid
from ptokit.ops.steps import Step, Use

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.ir.nodes import Op
    from ptokit.ops.steps import Shapes
    from ptokit.target import Target

_VALUES, _INDICES = "src0 src1 dst", "src0Idx src1Idx dstIdx"


def _known_sizes(op: Op, role: str) -> list[tuple[int, int]]:
    """The valid sizes of a source beside those of `dst`, where both are constants."""
    pairs = zip(op.tile(role).valid, op.tile("dst").valid)
    return [(size, limit) for size, limit in pairs if size is not None and limit is not None]


def _within_dst(op: Op, target: Target) -> str | None:
    for role in "src0", "src1":
        if any(size > limit for size, limit in _known_sizes(op, role)):
            valid, limit = dims(op.tile(role).valid), dims(op.tile("dst").valid)
            return f"expects the valid shape of {role}, {valid}, to fit in that of dst, {limit}"
    return None


def _one_fills_dst(op: Op, target: Target) -> str | None:
    if any(all(size == limit for size, limit in _known_sizes(op, role)) for role in ("src0", "src1")):
        return None
    return f"on {target} expects src0 or src1 to have the valid shape of dst, {dims(op.tile('dst').valid)}"


def _shared(role: str, source: str) -> Use:
    """`role` where both `source` and `dst` are valid."""

    def extent(shapes: Shapes) -> tuple[int, int]:
        (rows, cols), (dst_rows, dst_cols) = shapes[source], shapes["dst"]
        return min(rows, dst_rows), min(cols, dst_cols)

    return Use(role, extent)


_RULES = [in_space(_VALUES), same_element(_VALUES), elements("dst", NUMBERS, EVERY_NUMBER), _within_dst]
_READS = [_shared("src0", "src0"), _shared("src1", "src1")]
_INDEX_READS = [_shared("src0Idx", "src0"), _shared("src1Idx", "src1")]

for _name in "add", "mul", "max", "min":
    Decl(
        f"pto.tpart{_name}",
        BINARY,
        rules=[*_RULES, on_a3(_one_fills_dst), *[same_shape(_VALUES)] * (_name in ("max", "min"))],
        cpp=isa(f"TPART{_name.upper()}", "dst src0 src1"),
        steps=[Step("V", _READS, ["dst"])],
        cost="mul" if _name == "mul" else "add",
        in_place="src0 src1",
    )

for _name in "argmax", "argmin":
    Decl(
        f"pto.tpart{_name}",
        "src0 src1 src0Idx src1Idx dst dstIdx",
        outs="dst dstIdx",
        rules=[
            *_RULES,
            _one_fills_dst,
            in_space(_INDICES),
            same_element(_INDICES),
            elements("dstIdx", "i32"),
            same_shape(f"{_VALUES} {_INDICES}"),
            *(same_valid(f"{role} {role}Idx") for role in _VALUES.split()),
        ],
        cpp=isa(f"TPART{_name.upper()}", "dst src0 src1 dstIdx src0Idx src1Idx"),
        steps=[Step("V", _READS + _INDEX_READS, ["dst", _shared("dstIdx", "dst")])],
    )
