"""MX scales lie in global memory in boxes of 16 lines by 2 groups, even where a kernel views them as a matrix.

pto-isa loads them only through a view that spells the boxes out, so such a matrix is given one. Its partitions
are taken to start on a box.
"""

from __future__ import annotations

from ptokit.ir.types import INDEX, ViewType, intern
from ptokit.ops.layouts import MAX_RANK
from ptokit.ops.regrouping import BOX_COLS, BOX_ROWS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.ir.nodes import Value
    from ptokit.ops.builder import Builder


def boxed_view(builder: Builder, view: Value) -> Value | None:
    """The five-dimensional equal of a partition of a matrix of MX scales; None for any other view."""
    part = view.owner
    if part.decl.place != "partition" or len(part.all("sizes")) != 2:
        return None
    maker = part["source"].owner
    layout = maker.attr("layout") if maker.decl.place == "tensor" else None
    if layout not in ("mx_a_zz", "mx_b_nn"):
        return None

    def arith(name: str, value: Value, number: int) -> Value:
        return builder.value(f"arith.{name}", INDEX, lhs=value, rhs=builder.constant(number))

    def boxes(value: Value, size: int) -> Value:
        return arith("ceildivsi", value, size) if value.const is None else builder.constant(-(-value.const // size))

    def in_boxes(pair: list[Value]) -> list[Value]:
        lines, groups = pair if layout == "mx_a_zz" else pair[::-1]
        return [boxes(lines, BOX_ROWS), boxes(groups, BOX_COLS)]

    zero, one, lines, groups, box = map(builder.constant, (0, 1, BOX_ROWS, BOX_COLS, BOX_ROWS * BOX_COLS))
    down, across = in_boxes(maker.all("shape"))
    pitch = arith("muli", across, box.const) if across.const is None else builder.constant(across.const * box.const)
    whole_type, part_type = (
        intern(ViewType(op.view("result").name, (None,) * MAX_RANK, op.view("result").element)) for op in (maker, part)
    )
    whole = builder.value(
        "pto.make_tensor_view",
        whole_type,
        ptr=maker["ptr"],
        shape=[one, down, across, lines, groups],
        strides=[pitch, pitch, box, groups, one],
        layout=layout,
    )
    offsets, sizes = in_boxes(part.all("offsets")), in_boxes(part.all("sizes"))
    return builder.value(
        "pto.partition_view",
        part_type,
        source=whole,
        offsets=[zero, *offsets, zero, zero],
        sizes=[one, *sizes, lines, groups],
    )
