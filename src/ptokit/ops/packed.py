"""Views that a load hands to pto-isa in another form than the kernel's, with the same elements in the same order."""

from __future__ import annotations

from ptokit.ir.types import INDEX, ViewType, intern
from ptokit.ops.layouts import MAX_RANK
from ptokit.ops.regrouping import BOX_COLS, BOX_ROWS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.ir.nodes import Value
    from ptokit.ops.builder import Builder


def one_column(builder: Builder, view: Value) -> Value | None:
    """A contiguous partition such as 8x8x1 as the 1x64x1 that it is; None for any other view.

    pto-isa would copy the whole column once for each of the outer indices, and overrun the tile.
    """
    part = view.owner
    maker = part["source"].owner if part.decl.place == "partition" else part
    if maker.decl.place != "tensor" or maker is part or maker.view("result").shape[-2] is not None:
        return None
    *sizes, width = (size.const for size in part.all("sizes"))
    count = 1
    for size, stride in reversed(list(zip(sizes, maker.all("strides")))):
        if size is None or (stride.const != count and (size > 1 or count == 1)):
            return None
        count *= size
    if width != 1 or count == sizes[-1]:
        return None
    shape = (*[1] * (len(sizes) - 1), count, 1)
    type_ = intern(ViewType(part.view("result").name, shape, part.view("result").element))
    constants = [builder.constant(size) for size in shape]
    return builder.value(
        "pto.partition_view", type_, source=part["source"], offsets=part.all("offsets"), sizes=constants
    )


def boxed_view(builder: Builder, view: Value) -> Value | None:
    """The five-dimensional equal of a partition of a matrix of MX scales; None for any other view.

    The scales lie in boxes of 16 lines by 2 groups, which pto-isa wants spelled out. A partition starts on a box.
    """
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
