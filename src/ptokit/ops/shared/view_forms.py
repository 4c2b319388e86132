"""Views that a load or store hands to pto-isa in another form than the kernel's, with the same elements."""

from __future__ import annotations

from ptokit.ir.types import INDEX, TileType, ViewType, intern
from ptokit.ops.layouts import MAX_RANK, constant, paired_axis, storage, view_layout
from ptokit.ops.shared.regrouping import BOX_COLS, BOX_ROWS
from ptokit.ops.shared.rules import element
from ptokit.ops.structure import enclosing_function

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.ir.nodes import Op, Value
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


def _resizes(ops: list[Op]) -> dict[Value, list[Op]]:
    found: dict[Value, list[Op]] = {}
    for op in (inner for outer in ops for inner in (outer, *outer.walk())):
        if op.decl.place == "resize":
            found.setdefault(op.operands[0], []).append(op)
    return found


def _valid_sizes(tile: Value, axis: int, function: Op) -> list[Value | int]:
    """Each valid size that a tile is given along an axis."""
    assert isinstance(tile.type, TileType)
    if (fixed := tile.type.valid[axis]) is not None:
        return [fixed]
    maker = tile.owner["source"].owner if tile.owner.decl.place == "slot" else tile.owner
    resizes = function.blocks[0].derived(_resizes).get(tile, [])
    role = ("valid_row", "valid_col")[axis]
    return [op[role] for op in (maker, *resizes) if role in op.roles]


def _multiple(size: Value | int) -> tuple[int, Value | None]:
    """A size as a constant times a run-time value, if it has one."""
    if isinstance(size, int):
        return size, None
    if (known := constant(size)) is not None:
        return known, None
    if size.owner.decl.algebra == "mul":
        for factor, other in size.owner.operands, size.owner.operands[::-1]:
            if factor.const is not None:
                inner, base = _multiple(other)
                return factor.const * inner, base
    return 1, size


def _counts_pairs(width: Value, tile: Value, axis: int, function: Op) -> bool:
    """Whether a view's width is a valid size of the tile if it counts pairs, and none if it counts numbers."""
    numbers_in_one = 2 if storage(tile).space == "vec" else 1
    sizes = map(_multiple, _valid_sizes(tile, axis, function))
    numbers = {(factor * numbers_in_one, base) for factor, base in sizes}
    factor, base = _multiple(width)
    return (2 * factor, base) in numbers and (factor, base) not in numbers


def in_numbers(builder: Builder, view: Value, tile: Value) -> Value | None:
    """The equal of an f4 partition that counts pairs; None for one that counts numbers, as pto-isa does.

    Views count numbers up to PTOAS v0.66 and pairs after it, and only the tile's valid shape tells which is meant.
    """
    part, layout = view.owner, view_layout(view)
    maker = part["source"].owner if part.decl.place == "partition" else part
    if maker.decl.place != "tensor" or maker is part:
        return None
    rank, type_ = len(part.all("sizes")), storage(tile)
    paired = paired_axis(layout, rank)
    is_along_rows = type_.row_major if type_.space == "vec" else layout != "dn"
    if not _counts_pairs(part.all("sizes")[paired], tile, int(is_along_rows), enclosing_function(part)):
        return None

    def twice(value: Value) -> Value:
        if value.const is None:
            return builder.value("arith.addi", INDEX, lhs=value, rhs=value)
        return builder.constant(2 * value.const)

    def doubled(op: Op, role: str) -> list[Value]:
        return [twice(v) if (i == paired) != (role == "strides") else v for i, v in enumerate(op.all(role))]

    whole_type, part_type = (
        intern(ViewType(op.view("result").name, (None,) * rank, element(view))) for op in (maker, part)
    )
    fields = {role: doubled(maker, role) for role in ("shape", "strides")}
    whole = builder.value("pto.make_tensor_view", whole_type, ptr=maker["ptr"], layout=layout, **fields)
    fields = {role: doubled(part, role) for role in ("offsets", "sizes")}
    return builder.value("pto.partition_view", part_type, source=whole, **fields)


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
