"""The everyday vector ops that compute each element of `dst` from the same element of their sources."""

from __future__ import annotations

from ptokit.ir.types import TileType
from ptokit.ops.declaration import Decl, isa
from ptokit.ops.pointwise import (
    BINARY,
    BYTES_TOO,
    EVERY_NUMBER,
    FLOATS,
    NUMBERS,
    SCALAR_LOOP,
    UNARY,
    WITH_SCALAR,
    call,
    distinct,
    is_precise,
    pointwise,
    precision_type,
)
from ptokit.ops.rules import elements, in_space, on_a3, require, row_major, same_element, same_valid, when
from ptokit.ops.steps import Step, over, whole

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.emit.writer import Writer
    from ptokit.ir.nodes import Op
    from ptokit.ops.declaration import Rule
    from ptokit.target import Target


def _rsqrt_cpp(op: Op, writer: Writer) -> None:
    """On A3 the overload with a `tmp` is another algorithm, so nothing may stand in for it."""
    call("TRSQRT", "dst src tmp" if "tmp" in op.roles else "dst src", "Rsqrt")(op, writer)


pointwise("tabs", UNARY, FLOATS)
pointwise("tneg", UNARY, NUMBERS, EVERY_NUMBER, any_layout=True)
pointwise("trelu", UNARY, "i32 f16 f32")
pointwise("texp", UNARY, FLOATS, precision="Exp", cost="log")
pointwise("tlog", UNARY, FLOATS, precision="Log", cost="log")
pointwise("tsqrt", UNARY, FLOATS, precision="Sqrt", cost="log")
pointwise("trecip", UNARY, FLOATS, rules=[on_a3(distinct("src dst"))], precision="Recip", cost="div", in_place="")
pointwise(
    "trsqrt",
    "src dst tmp?",
    FLOATS,
    rules=[
        row_major("tmp"),
        require(lambda op: "tmp" in op.roles or not is_precise(op), "expects a tmp tile for high_precision"),
        require(lambda op: "tmp" not in op.roles or op.tile("tmp").bytes >= 32, "expects tmp to have 32 bytes or more"),
    ],
    precision="Rsqrt",
    cpp=_rsqrt_cpp,
    cost="log",
    in_place="",
)

pointwise("tadd", BINARY, NUMBERS, EVERY_NUMBER)
pointwise("tsub", BINARY, NUMBERS, BYTES_TOO)
pointwise("tmul", BINARY, NUMBERS, cost="mul")
pointwise("tdiv", BINARY, FLOATS, NUMBERS, precision="Div", cost="div")
pointwise("tmax", BINARY, NUMBERS, BYTES_TOO)
pointwise("tmin", BINARY, NUMBERS, EVERY_NUMBER)

for _name in "tadds", "tsubs", "tmaxs", "tmins":
    pointwise(_name, WITH_SCALAR, NUMBERS, EVERY_NUMBER, any_layout=True)
pointwise("tmuls", "src0 scalar:scalar dst", NUMBERS, EVERY_NUMBER, any_layout=True, cost="mul")


def _is_tile(op: Op, role: str) -> bool:
    return isinstance(op[role].type, TileType)


def _divides(role: str) -> Rule:
    tiles = f"{role} dst"
    return when(lambda op, target: _is_tile(op, role), in_space(tiles), same_element(tiles), same_valid(tiles))


def _divide_steps(op: Op, target: Target) -> list[Step]:
    source = over("src" if _is_tile(op, "src") else "scalar", "dst")
    return [Step("V", [source], ["dst"], SCALAR_LOOP if op.tile("dst").element.is_integer else ())]


# The operands keep their names in either order: to divide a scalar by a tile, `scalar` is the tile.
Decl(
    "pto.tdivs",
    "src:tile|scalar scalar:tile|scalar dst",
    attrs=precision_type("Div"),
    rules=[
        require(lambda op: _is_tile(op, "src") != _is_tile(op, "scalar"), "expects one tile and one scalar"),
        _divides("src"),
        _divides("scalar"),
        elements("dst", NUMBERS, BYTES_TOO),
    ],
    cpp=call("TDIVS", "dst src scalar", "Div"),
    steps=_divide_steps,
    cost="div",
    in_place="src",
)

_FILL_VEC, _FILL_MAT = [Step("V", writes=["dst"])], [Step("MTE2", writes=[whole("dst")])]
Decl(
    "pto.texpands",
    "scalar:scalar dst",
    rules=[
        in_space("dst", "vec mat"),
        same_element("scalar dst"),
        when(lambda op, target: target.is_a3 and op.tile("dst").space == "vec", row_major("dst")),
        elements("dst", "i16 i32 f16 bf16 f32", EVERY_NUMBER),
    ],
    cpp=isa("TEXPANDS", "dst scalar"),
    steps=lambda op, target: _FILL_MAT if op.tile("dst").space == "mat" else _FILL_VEC,
)
