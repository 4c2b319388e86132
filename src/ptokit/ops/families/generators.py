"""Ops that fill a tile from scalars alone: a count, a triangle of ones, random bits."""

from __future__ import annotations

from ptokit.ir.attributes import Bool, Int
from ptokit.ir.types import F32, vec_tile
from ptokit.ops.declaration import Decl, Scratch, ins_outs, isa
from ptokit.ops.extents import among, tmp_holds
from ptokit.ops.pointwise import EVERY_NUMBER, NUMBERS
from ptokit.ops.rules import each, elements, in_space, layout, on_a3, only, row_major, same_element
from ptokit.ops.steps import TMP, Step

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.emit.writer import Writer
    from ptokit.ir.nodes import Op
    from ptokit.ir.types import TileType
    from ptokit.target import Target


def _count_tmp(op: Op) -> TileType:
    return vec_tile(1, 448 if op.tile("dst").element.bits == 16 else 192, F32)


def _count_scratch(op: Op, target: Target) -> Scratch | None:
    """A3's vector code counts down by negating a count up, which is right only from zero."""
    if target.is_a5 or (op.attr("descending") and op["S"].const != 0):
        return None
    return Scratch(_count_tmp(op))


def _count_steps(op: Op, target: Target) -> list[Step]:
    """Passing tmp selects the library's vector code, although A5's does not touch it."""
    if "tmp" not in op.roles:
        return [Step("S", [], ["dst"])]
    return [Step("V", [], ["dst"] if target.is_a5 else ["dst", TMP])]


def _count_template(op: Op, writer: Writer) -> list[str]:
    types = [writer.type(op[role]) for role in ("dst", "tmp", "S") if role in op.roles]
    return [*types, str(int(op.attr("descending")))]


Decl(
    "pto.tci",
    "S:int tmp? dst",
    attrs={"descending": Bool(False)},
    rules=[
        in_space("dst"),
        elements("dst", "i16 i32"),
        same_element("S dst"),
        each("dst", lambda tile: tile.rows == 1 < tile.cols, "to be one row of several columns"),
        on_a3(
            in_space("tmp"),
            elements("tmp", "f32"),
            layout("tmp", "ND"),
            each("tmp", lambda tile: tile.fractal == 512, "to have fractal=512"),
            tmp_holds(lambda op: _count_tmp(op).bytes),
        ),
    ],
    cpp=isa("TCI", "dst S tmp", _count_template),
    steps=_count_steps,
    scratch=_count_scratch,
)

_TRIANGLE = "diagonal:int dst"
Decl(
    "pto.ttri",
    _TRIANGLE,
    attrs={"upperOrLower": Int(default=0)},
    syntax=ins_outs(_TRIANGLE, attrs_inside=True),
    rules=[
        in_space("dst"),
        row_major("dst"),
        among("upperOrLower", 0, 1),
        elements("dst", NUMBERS, EVERY_NUMBER),
    ],
    cpp=isa("TTRI", "dst diagonal", lambda op, writer: [writer.type(op["dst"]), str(op.attr("upperOrLower"))]),
    steps=[Step("V", [], ["dst"])],
)


def _random(op: Op, writer: Writer) -> None:
    def words(type_: str, stem: str, count: int) -> str:
        items = ", ".join(f"(uint32_t){writer.name(op[f'{stem}{i}'])}" for i in range(count))
        return writer.temporary(type_, f"{{{items}}}")

    key, counter = words("TRandomKey", "key", 2), words("TRandomCounter", "counter", 4)
    writer.call("TRANDOM", [writer.name(op["dst"]), key, counter], [str(op.attr("rounds"))])


_RANDOM = "key0:i32 key1:i32 counter0:i32 counter1:i32 counter2:i32 counter3:i32 dst"
Decl(
    "pto.trandom",
    _RANDOM,
    attrs={"rounds": Int(default=10)},
    syntax=ins_outs(_RANDOM, attrs_inside=True),
    rules=[only("a5"), in_space("dst"), row_major("dst"), elements("dst", "i32"), among("rounds", 7, 10)],
    cpp=_random,
    steps=[Step("V", [], ["dst"])],
    cost="div",
)
