"""`tcvt`: from one element type to another, with a rounding mode and with or without saturation."""

from __future__ import annotations

from ptokit.ir.attributes import Enum
from ptokit.ir.types import BLOCK_BYTES, SCALARS, dims, vec_tile
from ptokit.ops.declaration import Decl, Scratch, ins_outs
from ptokit.ops.rules import element, in_space
from ptokit.ops.steps import TMP, Step, Use

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.emit.writer import Writer
    from ptokit.ir.nodes import Op, Value
    from ptokit.ir.types import ScalarType, Shape, TileType
    from ptokit.ops.steps import Shapes
    from ptokit.target import Target

ROUNDING = Enum(
    "#pto<round_mode {}>",
    "NONE=CAST_NONE RINT=CAST_RINT ROUND=CAST_ROUND FLOOR=CAST_FLOOR CEIL=CAST_CEIL TRUNC=CAST_TRUNC ODD=CAST_ODD "
    "CAST_RINT",
    "CAST_RINT",
)
SATURATION = Enum("#pto<saturation_mode {}>", "ON OFF", "OFF", spelled="satmode")

# A source type, then what it converts to on both targets, only on A3, and only on A5.
_CONVERSIONS = {
    "f32": ("f32 f16 bf16 i16 i32 i64", "", "f8E4M3 f8E5M2 hif8"),
    "f16": ("f32 i8 ui8 i16 i32", "i4", "hif8"),
    "bf16": ("f32 i32", "", "f16 f4E1M2x2 f4E2M1x2"),
    "i4": ("", "f16", ""),
    "i8": ("f16", "", "i16 i32"),
    "ui8": ("f16", "", "ui16"),
    "i16": ("f16 f32", "", "ui8 i32 ui32"),
    "i32": ("f32 i16 i64", "f16", "ui8 ui16"),
    "ui32": ("", "", "ui8 i16 ui16"),
    "i64": ("f32 i32", "", ""),
    "f8E4M3": ("", "", "f32"),
    "f8E5M2": ("", "", "f32"),
    "hif8": ("", "", "f32"),
    "f4E1M2x2": ("", "", "bf16"),
    "f4E2M1x2": ("", "", "bf16"),
}
_LANES = 64  # 32-bit elements in one repeat
_MAX_REPEATS = 255


def _kind(type_: ScalarType) -> str:
    """Its name in `_CONVERSIONS`: C++ has one type for the variants of an f8, and one for iN and siN."""
    return type_.name[:6] if type_.name.startswith(("f8E4M3", "f8E5M2")) else type_.name.removeprefix("s")


def _pair_exists(op: Op, target: Target) -> str | None:
    source, result = element(op["src"]), element(op["dst"])
    common, a3, a5 = _CONVERSIONS.get(_kind(source), ("", "", ""))
    results = f"{common} {a5 if target.is_a5 else a3}".split()
    if _kind(result) in results:
        return None
    return f"on {target} cannot convert {source} to {result}" + f", only to {', '.join(results)}" * bool(results)


def _packing(tile: TileType) -> tuple[int, int]:
    """How many numbers an element holds, down and across: 4-bit types come in pairs."""
    if tile.element.bits != 4 and not tile.element.name.startswith("f4"):
        return 1, 1
    return (1, 2) if tile.row_major else (2, 1)


def _unpacked(tile: TileType, shape: Shape) -> Shape:
    return tuple(size and size * count for size, count in zip(shape, _packing(tile)))


def _has_parents_shape(value: Value) -> bool:
    semantics = value.owner.attrs.get("pto.view_semantics")
    return bool(semantics and semantics.value == "subview")


def _extents_agree(op: Op, target: Target) -> str | None:
    src, dst = op.tile("src"), op.tile("dst")
    compared = {"valid shape": (src.valid, dst.valid)}
    if not (_has_parents_shape(op["src"]) or _has_parents_shape(op["dst"])):
        compared = {"shape": (src.shape, dst.shape)} | compared
    for what, shapes in compared.items():
        first, second = map(_unpacked, (src, dst), shapes)
        if any(a != b and None not in (a, b) for a, b in zip(first, second)):
            pairs = " (a 4-bit pair counts as two)" * ((first, second) != shapes)
            return f"expects src and dst to have the same {what}, not {dims(first)} and {dims(second)}{pairs}"
    return None


def _scratch_bytes(op: Op, target: Target) -> int:
    """A3 wraps a float into a narrow integer by way of an i32, which it keeps in `tmp`."""
    src, dst = op.tile("src"), op.tile("dst")
    narrow = {"f32": (16,), "f16": (8, 16)}.get(src.element.name, ())
    if target.is_a5 or op.attr("sat_mode") == "ON" or dst.element.is_float or dst.element.bits not in narrow:
        return 0

    def size(rows: int, cols: int) -> int:
        if src.element.name == "f16":
            chunk = min(cols, _LANES)
            return max(4 * chunk, 2 * _LANES + 2 * chunk if dst.element.bits == 8 else 0)
        repeats, tail = divmod(cols, _LANES)
        strided = (min(rows, _MAX_REPEATS) - 1) * src.cols + tail if tail else 0
        return 4 * max(_LANES * min(repeats, _MAX_REPEATS), strided)

    rows = dst.rows if dst.valid_rows is None else dst.valid_rows
    widths = (dst.cols, min(dst.cols, _LANES - 1)) if dst.valid_cols is None else (dst.valid_cols,)
    return -(-max(1, *(size(rows, cols) for cols in widths)) // BLOCK_BYTES) * BLOCK_BYTES


def _scratch(op: Op, target: Target) -> Scratch | None:
    size = _scratch_bytes(op, target)
    return Scratch(vec_tile(1, size, SCALARS["i8"])) if size else None


def _scratch_suffices(op: Op, target: Target) -> str | None:
    if "tmp" in op.roles and op.tile("tmp").bytes < (size := _scratch_bytes(op, target)):
        return f"expects tmp to have at least {size} bytes, not {op.tile('tmp').bytes}"
    return None


def _steps(op: Op, target: Target) -> list[Step]:
    src, dst = _packing(op.tile("src")), _packing(op.tile("dst"))

    def converted(shapes: Shapes) -> tuple[int, int]:
        rows, cols = shapes["dst"]
        return -(-rows * dst[0] // src[0]), -(-cols * dst[1] // src[1])

    return [Step("V", [Use("src", converted)], ["dst", TMP] if _scratch_bytes(op, target) else ["dst"])]


def _cpp(op: Op, writer: Writer) -> None:
    tiles = [writer.name(op[role]) for role in ("dst", "src", "tmp") if role in op.roles]
    writer.call("TCVT", [*tiles, writer.enum(op, "rmode", "RoundMode"), writer.enum(op, "sat_mode", "SaturationMode")])


Decl(
    "pto.tcvt",
    "src tmp? dst",
    attrs={"rmode": ROUNDING, "sat_mode": SATURATION},
    syntax=ins_outs("src tmp? dst", attrs_inside=True),
    segmented=True,
    rules=[_extents_agree, _pair_exists, in_space("tmp"), _scratch_suffices],
    cpp=_cpp,
    steps=_steps,
    scratch=_scratch,
)
