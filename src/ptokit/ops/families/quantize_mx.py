"""`tquant.mx`: A5's quantisation to f8 or f4, with one power-of-two scale for each group of 32 numbers.

Groups run along the rows (axis1) or down the columns (axis0). For each one the op writes a biased exponent to
`exp`, the largest magnitude to `max`, and the factor that it applied to `scaling`.
"""

from __future__ import annotations

from ptokit.ir.attributes import Bool, Enum
from ptokit.ir.types import BLOCK_BYTES, dims
from ptokit.ops.declaration import Decl, ins_outs
from ptokit.ops.rules import each, element, elements, in_space, layout, only, require, same_element, when
from ptokit.ops.steps import HUGE, Step, Use, whole
from ptokit.target import REPEAT_BYTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.emit.writer import Writer
    from ptokit.ir.nodes import Op
    from ptokit.ir.types import Shape
    from ptokit.target import Target

GROUP = 32
_OUTPUTS = "dst exp max scaling exp_zz"
_TILES = f"src {_OUTPUTS}"
_OPERANDS = f"{_TILES}?"
_HALF_LANES = REPEAT_BYTES // 2


def _by_columns(op: Op, target: Target | None = None) -> bool:
    return bool(op.attr("grpAxis") == "axis0")


def _is_fp4(op: Op, target: Target | None = None) -> bool:
    return bool(op.attr("quant_type") == "MXFP4_E2M1")


def _is_flat(op: Op) -> bool:
    """The older form along the rows, with all the exponents in one row."""
    return not _by_columns(op) and op.tile("exp").rows == 1


def _size(op: Op, role: str = "src") -> tuple[int, int]:
    tile = op.tile(role)
    return tile.valid_rows or 0, tile.valid_cols or 0


def _group_count(op: Op) -> int:
    rows, cols = _size(op)
    return rows * cols // GROUP


def _pads_source(op: Op) -> bool:
    """pto-isa zeroes the columns past the valid ones of a 16-bit source."""
    src = op.tile("src")
    return src.element.bytes == 2 and _size(op)[1] < src.cols


def _valid_is(op: Op, role: str, *allowed: Shape) -> str | None:
    valid = op.tile(role).valid
    if valid in allowed:
        return None
    return f"expects {role} to have the valid shape {' or '.join(map(dims, allowed))}, not {dims(valid)}"


def _width_is(op: Op, role: str, cols: int) -> str | None:
    actual = op.tile(role).cols
    return None if actual == cols else f"expects {role} to have {cols} columns, to suit those of src, not {actual}"


def _data_sizes(op: Op, target: Target) -> str | None:
    (rows, cols), src = _size(op), op.tile("src")
    side, grouped = ("rows", rows) if _by_columns(op) else ("columns", cols)
    if grouped % GROUP:
        return f"expects the valid {side} of src to be a multiple of {GROUP}, not {grouped}"
    if _is_fp4(op) and (cols % 2 or src.cols % 2):
        return f"packs f4 in pairs, so expects an even number of columns in src, which is {src}"
    per_byte = 1 + _is_fp4(op)
    if _pads_source(op) and _HALF_LANES % src.cols == 0 and rows * src.cols % _HALF_LANES:
        return f"pads src {_HALF_LANES} elements at a time, but its valid rows hold {rows * src.cols}"
    own_stride = _by_columns(op) and not _is_fp4(op)
    stride = None if own_stride else _width_is(op, "dst", src.cols // per_byte)
    return _valid_is(op, "dst", (rows, cols // per_byte)) or stride


def _column_groups(op: Op, target: Target) -> str | None:
    (rows, cols), src = _size(op), op.tile("src")
    for role in ("max", "scaling") if op.attr("interleave") else ("max", "scaling", "exp"):
        if problem := _valid_is(op, role, (rows // GROUP, cols)) or _width_is(op, role, src.cols):
            return problem
    if _is_fp4(op) and src.element.name == "f16" and src.cols % (2 * BLOCK_BYTES):
        return f"from f16 to f4 expects src to have a multiple of {2 * BLOCK_BYTES} columns, not {src.cols}"
    return None


def _interleaved(op: Op, target: Target) -> str | None:
    (rows, cols), src, exp = _size(op), op.tile("src"), op.tile("exp")
    pair = 2 * GROUP
    if rows % pair or src.rows % pair:
        return f"interleaves pairs of groups, so expects a multiple of {pair} rows in src, which is {src}"
    shape = src.rows // pair, -(-2 * src.cols // BLOCK_BYTES) * BLOCK_BYTES
    if exp.shape != shape:
        return f"expects an interleaved exp to have the shape {dims(shape)}, not {dims(exp.shape)}"
    return _valid_is(op, "exp", (rows // pair, 2 * cols))


def _row_groups(op: Op, target: Target) -> str | None:
    (rows, cols), groups = _size(op), _group_count(op)
    grid, flat = (rows, cols // GROUP), (1, groups)
    for role in "max", "scaling":
        tile = op.tile(role)
        if problem := _valid_is(op, role, grid, flat):
            return problem
        if tile.valid_rows != 1 and tile.valid_cols != tile.cols:
            return f"expects no gaps between the valid rows of {role}, but it is {tile}"
    if "exp_zz" in op.roles and (count := _size(op, "exp_zz"))[0] * count[1] != groups:
        return f"expects exp_zz to have {groups} valid elements, one for each group, not {dims(count)}"
    if _is_flat(op):
        return _valid_is(op, "exp", flat) or _flat_form(op)
    if op.tile("exp").valid_rows == 1:
        return f"expects an exp with one valid row to have only that row, but it is {op.tile('exp')}"
    if element(op["src"]).bytes == 2:
        return f"from {element(op['src'])} along the rows expects exp to be one flat row of {groups}"
    return _valid_is(op, "exp", grid)


def _flat_form(op: Op) -> str | None:
    src, scaling = op.tile("src"), op.tile("scaling")
    if src.valid_cols != src.cols:
        return f"with a flat exp expects every column of src to be valid, but it is {src}"
    if src.element.bytes == 2 and op.attr("quantScaleAlg") == "nv":
        return f"has no nv algorithm for {src.element} with a flat exp"
    if scaling.bytes < _flat_scaling_bytes(op):
        return f"expects scaling to have at least {_flat_scaling_bytes(op)} bytes, not {scaling.bytes}"
    return None


def _flat_scaling_bytes(op: Op) -> int:
    """The flat form stores whole registers, and for a large f32 tile it stores each factor twice."""
    src, groups = op.tile("src"), _group_count(op)
    size = src.rows * src.cols
    doubled = src.element.bytes == 4 and size > 1024 and size % 256 == 0 and groups * GROUP % 256 == 0
    return -(-groups * (1 + doubled) * src.element.bytes // REPEAT_BYTES) * REPEAT_BYTES


def _steps(op: Op, target: Target) -> list[Step]:
    spoiled = [whole("scaling", "scratch")] * _is_flat(op)
    if _pads_source(op):
        spoiled.append(Use("src", lambda shapes: (shapes["src"][0], HUGE), mode="scratch"))
    return [Step("V", ["src"], [*_OUTPUTS.split(), *spoiled])]


def _cpp(op: Op, writer: Writer) -> None:
    pointers = [f"&{writer.name(op[role])}" for role in _OUTPUTS.split()[1:] if role in op.roles]
    if "exp_zz" in op.roles:
        template = [writer.enum(op, "quant_type", "pto::QuantType"), writer.enum(op, "storeMode", "pto::VecStoreMode")]
        template += [writer.type(op[role]) for role in ("dst", "src", "exp", "max", "scaling")]
    else:
        algorithm = op.attr("quantScaleAlg").capitalize() + ("MxFp4E2M1" if _is_fp4(op) else "MxFp8E4M3")
        template = [op.attr("grpAxis")[-1], f"pto::MxQuantAlg::{algorithm}", *["true"] * op.attr("interleave")]
    writer.call("TQUANT", [writer.name(op["dst"]), writer.name(op["src"]), *pointers], template)


Decl(
    "pto.tquant.mx",
    _OPERANDS,
    attrs={
        "quant_type": Enum("#pto<quant_type {}>", "MXFP8 MXFP4_E2M1", required=True),
        "quantScaleAlg": Enum("#pto<quant_scale_alg {}>", "ocp nv", "ocp"),
        "storeMode": Enum("#pto<vec_store_mode {}>", "nd=ND nz=NZ"),
        "grpAxis": Enum("#pto<mx_group_axis {}>", "axis0 axis1", "axis1"),
        "interleave": Bool(False),
    },
    syntax=ins_outs(_OPERANDS, _OUTPUTS),
    apart=lambda op: True,
    rules=[
        only("a5"),
        in_space(_TILES),
        layout(_TILES, "ND"),
        require(lambda op: _by_columns(op) or not op.attr("interleave"), "can interleave only with grpAxis axis0"),
        require(lambda op: ("exp_zz" in op.roles) == ("storeMode" in op.attrs), "takes exp_zz and storeMode together"),
        when(
            lambda op, target: "exp_zz" in op.roles,
            require(lambda op: not _by_columns(op), "takes exp_zz only with grpAxis axis1; reorder with a tmov"),
            require(lambda op: op.attr("quantScaleAlg") == "ocp", "takes exp_zz only with the ocp algorithm"),
        ),
        elements("src", "f16 bf16 f32"),
        elements("exp exp_zz", "i8"),
        same_element("src max scaling"),
        when(_is_fp4, elements("dst", "f4E2M1x2"), elements("src", "f16 bf16")),
        when(lambda op, target: not _is_fp4(op), elements("dst", "i8")),
        each(_TILES, lambda tile: all(tile.valid), "to have a constant valid shape that is not empty"),
        _data_sizes,
        when(_by_columns, _column_groups),
        when(lambda op, target: op.attr("interleave"), _interleaved, elements("src", "f16 bf16")),
        when(lambda op, target: not _by_columns(op), _row_groups),
    ],
    cpp=_cpp,
    steps=_steps,
    cost="reduce",
)
