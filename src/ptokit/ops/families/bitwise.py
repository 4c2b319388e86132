"""Logic and shifts on tiles of integers."""

from __future__ import annotations

from ptokit.ops.extents import tmp_holds
from ptokit.ops.pointwise import BINARY, INTEGERS, UNARY, a3_scratch, distinct, pointwise, shaped_like
from ptokit.ops.rules import on_a3, require, row_major, same_element, same_valid

_WITH_INTEGER = "src scalar:signless dst"
_APART = distinct("src dst")
_XOR_TMP = on_a3(same_element("dst tmp"), row_major("tmp"), tmp_holds(lambda op: op.tile("dst").bytes))

pointwise("tnot", UNARY, "i16", INTEGERS)
for _name in "tand", "tor":
    pointwise(_name, BINARY, INTEGERS)
    pointwise(f"{_name}s", _WITH_INTEGER, "i8 i16", INTEGERS, rules=[_APART], in_place="")
pointwise(
    "txor",
    "src0 src1 tmp? dst",
    INTEGERS,
    rules=[_XOR_TMP, on_a3(same_valid("dst tmp"))],
    scratch=a3_scratch(shaped_like),
)
pointwise(
    "txors",
    "src scalar:signless tmp? dst",
    "i8 i16",
    INTEGERS,
    rules=[_APART, _XOR_TMP],
    scratch=a3_scratch(shaped_like),
    in_place="",
)

for _name in "tshl", "tshr":
    pointwise(_name, BINARY, INTEGERS, loops=lambda op, target: target.is_a3)
pointwise(
    "tshls",
    _WITH_INTEGER,
    "i16 i32",
    INTEGERS,
    rules=[require(lambda op: (op["scalar"].const or 0) >= 0, "expects a shift that is not negative")],
)
pointwise("tshrs", _WITH_INTEGER, "i16 i32", INTEGERS)
