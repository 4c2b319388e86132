"""Loads and stores between global memory and tiles."""

from __future__ import annotations

from ptokit.ir.attributes import Enum
from ptokit.ops.declaration import Decl, isa
from ptokit.ops.rules import element, in_space, on_a3, on_a5, require
from ptokit.ops.steps import Step, Use

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.emit.writer import Writer
    from ptokit.ir.nodes import Op
    from ptokit.ops.steps import Shapes
    from ptokit.target import Target

ATOMIC = Enum("#pto<atomic_type {}>", "atomic_none=AtomicNone atomic_add=AtomicAdd", "atomic_none")


def _moved(shapes: Shapes) -> tuple[int, int]:
    """The tile's valid region, as far as the view reaches."""
    (rows, cols), (other_rows, other_cols) = shapes["src"], shapes["dst"]
    return min(rows, other_rows), min(cols, other_cols)


_STORES = {
    (pipe, mode): [Step(pipe, [Use("src", _moved)], [Use("dst", _moved, mode=mode)])]
    for pipe in ("MTE3", "FIX")
    for mode in ("plain", "atomic")
}


def _store_steps(op: Op, target: Target) -> list[Step]:
    pipe = "FIX" if op.tile("src").space == "acc" else "MTE3"
    return _STORES[pipe, "atomic" if op.attr("atomicType") == "atomic_add" else "plain"]


def _store_template(op: Op, writer: Writer) -> list[str]:
    if op.attr("atomicType") == "atomic_none":
        return []
    return [writer.type(op["src"]), writer.type(op["dst"]), writer.enum(op, "atomicType", "AtomicType")]


Decl(
    "pto.tload",
    "src:part dst",
    rules=[
        in_space("dst", "vec mat"),
        require(lambda op: element(op["src"]).bytes == element(op["dst"]).bytes, "expects elements of one size"),
    ],
    cpp=isa("TLOAD", "dst src"),
    steps=[Step("MTE2", [Use("src", _moved)], [Use("dst", _moved)])],
)
Decl(
    "pto.tstore",
    "src dst:part",
    attrs={"atomicType": ATOMIC},
    rules=[on_a3(in_space("src", "vec mat acc")), on_a5(in_space("src", "vec acc"))],
    cpp=isa("TSTORE", "dst src", _store_template),
    steps=_store_steps,
)
