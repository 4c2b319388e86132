"""How types and literals are spelled in C++. Clients read these spellings, so they use no aliases."""

from __future__ import annotations

from ptokit.caching import cache
from ptokit.ir.types import EventArrayType, MultiTileType, PointerType, ScalarType, ShapedType, TileType, Type
from ptokit.ops.layouts import counts_halves

_FLOATS = {
    "f16": "half",
    "bf16": "bfloat16_t",
    "f32": "float",
    "f64": "double",
    "f8E4M3": "float8_e4m3_t",
    "f8E5M2": "float8_e5m2_t",
    "f8E8M0": "float8_e8m0_t",
    "hif8": "hifloat8_t",
    "hif8x2": "hifloat8x2_t",
    "bf16x2": "bfloat16x2_t",
    "f4E1M2x2": "float4_e1m2x2_t",
    "f4E2M1x2": "float4_e2m1x2_t",
}
_QUALIFIERS = {
    "gm": "gm",
    "vec": "ubuf",
    "mat": "cbuf",
    "left": "ca",
    "right": "cb",
    "acc": "cc",
    "scaling": "fbuf",
}
_OTHERS = {
    "!pto.async_session": "pto::comm::AsyncSession",
    "!pto.async_event": "pto::comm::AsyncEvent",
    "!pto.prefetch_async_context": "pto::PrefetchAsyncContext",
    "vector<4xi16>": "pto::MrgSortExecutedNumList",
}
_LAYOUTS = {"row_major": "RowMajor", "col_major": "ColMajor", "none_box": "NoneBox"}
_SCALE_ROLES = {"ZZ": "ScaleLeft", "NN": "ScaleRight"}


@cache
def spell(type_: Type) -> str | None:
    """None for a type that has no spelling of its own."""
    if isinstance(type_, ScalarType):
        return scalar(type_)
    if isinstance(type_, TileType):
        return _tile(type_)
    if isinstance(type_, PointerType):
        return f"__{_QUALIFIERS.get(type_.space, 'ubuf')}__ {scalar(type_.element)}*"
    if isinstance(type_, ShapedType) and type_.name == "memref":
        return f"__gm__ {scalar(type_.element)}*"
    if isinstance(type_, MultiTileType):
        return "int64_t"  # the address of its first slot
    if isinstance(type_, EventArrayType):
        return f"PTOAS_EventIdArray<{type_.size}>"
    return _OTHERS.get(type_.text)


def scalar(type_: ScalarType, kind: str | None = None) -> str:
    """`kind` is "signed" or "unsigned", to override an integer's own."""
    if type_.is_float:
        return _FLOATS.get(type_.name) or _FLOATS[type_.name[:6]]
    if type_.bits < 8:
        return "bool" if type_.bits == 1 else "int4b_t"
    return f"uint{type_.bits}_t" if (kind or type_.kind) == "unsigned" else f"int{type_.bits}_t"


def packing(tile: TileType) -> tuple[int, int]:
    """pto-isa's rows and columns for each of the IR's, which counts the f4 numbers of a vec tile in pairs."""
    if tile.space != "vec" or not counts_halves(tile.element):
        return 1, 1
    return (1, 2) if tile.row_major else (2, 1)


def _tile(tile: TileType) -> str:
    """A valid size of 0 is left to run time, because a Tile that has it in its type cannot be asked for it."""
    rows, cols = (size * factor for size, factor in zip(tile.shape, packing(tile)))
    valid_rows, valid_cols = (size * factor if size else -1 for size, factor in zip(tile.valid, packing(tile)))
    role = _SCALE_ROLES[tile.layout] if tile.holds_scales else tile.space.capitalize()
    return (
        f"Tile<TileType::{role}, {scalar(tile.element)}, {rows}, {cols}, "
        f"BLayout::{_LAYOUTS[tile.blayout]}, {valid_rows}, {valid_cols}, SLayout::{_LAYOUTS[tile.slayout]}, "
        f"{tile.fractal}, PadValue::{('Null', 'Zero', 'Max', 'Min')[tile.pad]}, "
        f"CompactMode::{('Null', 'Normal', 'RowPlusOne')[tile.compact]}>"
    )


def literal(number: float, type_: ScalarType) -> str:
    if type_.bits == 1:
        return "true" if number else "false"
    if type_.is_integer:
        if number == -(1 << 63):
            return "(-9223372036854775807 - 1)"
        return f"{number}u" if number >= 1 << 63 else f"{number}"
    suffix = "" if type_.bits == 64 else "f"
    if number != number:
        return f'__builtin_nan{suffix}("")'
    if abs(number) > (1.7976931348623157e308 if type_.bits == 64 else 3.4028235677973366e38):
        return f"{'-' if number < 0 else ''}__builtin_inf{suffix}()"
    return f"{float(number)!r}{suffix}"


def string(text: str) -> str:
    """A string literal that nothing in `text` can break out of."""
    safe = (chr(byte) if 32 <= byte < 127 and byte not in b'"\\?' else f"\\{byte:03o}" for byte in text.encode())
    return f'"{"".join(safe)}"'
