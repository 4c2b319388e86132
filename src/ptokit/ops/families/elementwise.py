"""Vector ops that compute each element of `dst` from the same element of their sources."""

from __future__ import annotations

from ptokit.ops.declaration import Decl, isa
from ptokit.ops.rules import elements, in_space, row_major, same_element, same_valid
from ptokit.ops.steps import Step, over

FLOATS = "f16 f32"
NUMBERS = "i16 i32 f16 f32"
A5_NUMBERS = "i8 i16 i32 f16 bf16 f32"


def elementwise(name: str, sources: str, a3: str, a5: str, cost: str = "add") -> None:
    tiles = [source for source in sources.split() if ":" not in source]
    every = " ".join([*tiles, "dst"])
    Decl(
        f"pto.{name}",
        f"{sources} dst",
        rules=[
            in_space(every),
            row_major(every),
            same_element(every),
            same_valid(every),
            elements("dst", a3, a5),
        ],
        cpp=isa(name.upper(), " ".join(["dst", *(source.partition(":")[0] for source in sources.split())])),
        steps=[Step("V", [over(tile, "dst") for tile in tiles], ["dst"])],
        cost=cost,
        in_place=" ".join(tiles),
    )


elementwise("tabs", "src", FLOATS, FLOATS)
elementwise("texp", "src", FLOATS, FLOATS, "log")
elementwise("tadd", "src0 src1", NUMBERS, A5_NUMBERS)
elementwise("tmul", "src0 src1", NUMBERS, A5_NUMBERS, "mul")
elementwise("tadds", "src scalar:scalar", NUMBERS, A5_NUMBERS)
elementwise("tmuls", "src0 scalar:scalar", NUMBERS, A5_NUMBERS, "mul")
