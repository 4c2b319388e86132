"""Types. Each is interned by its canonical text, so equal types are the same object."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any, Literal, TypeVar

    T = TypeVar("T", bound="Type")
    NumberKind = Literal["signless", "signed", "unsigned", "index", "float"]

Shape = tuple[int | None, ...]  # None is a size known only at run time

BLOCK_BYTES = 32
BOX_LINES = 16  # the rows of an NZ box, or the columns of a ZN one
TILE_SPACES = ("vec", "mat", "left", "right", "acc", "bias", "scaling")

_interned: dict[str, Any] = {}


class Type:
    """A type with no parameters, and the base of all the others."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __repr__(self) -> str:
        return self.text


def intern(type_: T) -> T:
    found: T = _interned.setdefault(type_.text, type_)
    return found


class ScalarType(Type):
    """An integer, an index or a float. A packed pair counts as one element."""

    def __init__(self, text: str, kind: NumberKind, bits: int) -> None:
        super().__init__(text)
        self.name = text.removeprefix("!pto.")
        self.kind = kind
        self.bits = bits
        self.bytes = (bits + 7) // 8
        self.is_float = kind == "float"
        self.is_integer = not self.is_float


def _scalars() -> dict[str, ScalarType]:
    rows: list[tuple[str, NumberKind, int]] = [("index", "index", 64), ("i1", "signless", 1)]
    for bits in 4, 8, 16, 32, 64:
        rows += [
            (f"i{bits}", "signless", bits),
            (f"si{bits}", "signed", bits),
            (f"ui{bits}", "unsigned", bits),
        ]
    floats = {
        8: "f8E4M3 f8E4M3FN f8E4M3FNUZ f8E4M3B11FNUZ f8E5M2 f8E5M2FNUZ "
        "!pto.hif8 !pto.f8E8M0 !pto.f4E1M2x2 !pto.f4E2M1x2",
        16: "f16 bf16 !pto.hif8x2",
        32: "f32 !pto.bf16x2",
        64: "f64",
    }
    rows += [(text, "float", bits) for bits, texts in floats.items() for text in texts.split()]
    return {row[0]: intern(ScalarType(*row)) for row in rows}


SCALARS = _scalars()
INDEX, I1, I32, I64, F32 = (SCALARS[name] for name in ("index", "i1", "i32", "i64", "f32"))
HANDLES = {
    text: intern(Type(text))
    for text in ("!pto.pipe", "!pto.async_session", "!pto.async_event", "!pto.prefetch_async_context")
}
FIFO = HANDLES["!pto.pipe"]


def dims(shape: Sequence[int | None]) -> str:
    return "x".join("?" if size is None else str(size) for size in shape)


class PointerType(Type):
    """A pointer into global memory, or into one of the chip's memories."""

    def __init__(self, element: ScalarType, space: str = "gm") -> None:
        super().__init__(f"!pto.ptr<{element}>" if space == "gm" else f"!pto.ptr<{element}, {space}>")
        self.element = element
        self.space = space


class ShapedType(Type):
    """A type with a shape, written `name<4x?xelement>`: a local array, a vector, or the base of a view."""

    def __init__(self, name: str, shape: Shape, element: ScalarType) -> None:
        super().__init__(f"{name}<{dims(shape)}{'x' if shape else ''}{element}>")
        self.name = name
        self.shape = shape
        self.element = element


class ViewType(ShapedType):
    """A strided tensor in global memory, or a partition of one."""

    def __init__(self, name: str, shape: Shape, element: ScalarType) -> None:
        super().__init__(name, shape, element)
        self.is_partition = name == "!pto.partition_tensor_view"


class TileType(Type):
    """A 2-D buffer on the chip, of which `valid_rows` x `valid_cols` (None: set at run time) hold data."""

    def __init__(
        self,
        space: str,
        rows: int,
        cols: int,
        element: ScalarType,
        valid_rows: int | None,
        valid_cols: int | None,
        blayout: str = "row_major",
        slayout: str = "none_box",
        fractal: int = 512,
        pad: int = 0,
        compact: int = 0,
    ) -> None:
        self.space, self.element = space, element
        self.rows, self.cols, self.shape = rows, cols, (rows, cols)
        self.valid_rows, self.valid_cols, self.valid = valid_rows, valid_cols, (valid_rows, valid_cols)
        self.blayout, self.slayout, self.fractal = blayout, slayout, fractal
        self.pad, self.compact = pad, compact
        self.row_major = blayout == "row_major"
        self.boxed = slayout != "none_box"
        self.layout = _LAYOUT_NAMES[blayout, slayout]
        self.box = self._box()
        self.holds_scales = space == "scaling" and element.name == "f8E8M0" and self.layout in _SCALE_MEMORIES
        self.memory = _SCALE_MEMORIES[self.layout] if self.holds_scales else space
        # A row_plus_one tile takes one more element for each line, though the library's pitch is still the type's.
        padding = 0 if compact != 2 else rows if self.row_major else cols
        self.bytes = (rows * cols + padding) * element.bytes
        options = [
            f", valid={dims(self.valid)}" if self.valid != self.shape else "",
            f", blayout={blayout}" if not self.row_major else "",
            f", slayout={slayout}" if self.boxed else "",
            f", fractal={fractal}" if fractal != 512 else "",
            f", pad={pad}" if pad != 0 else "",
            f", compact={compact}" if compact != 0 else "",
        ]
        super().__init__(f"!pto.tile_buf<{space}, {rows}x{cols}x{element}{''.join(options)}>")

    def _box(self) -> tuple[int, int]:
        """Rows and columns of the boxes that the tile is cut into."""
        if not self.boxed:
            return 1, 1
        if self.fractal == 1024:
            return 16, 16
        narrow = 2 if self.fractal == 32 else BLOCK_BYTES // self.element.bytes
        return (16, narrow) if self.slayout == "row_major" else (narrow, 16)

    def replace(self, **changes: Any) -> TileType:
        """The same tile type but for the named constructor arguments."""
        return intern(TileType(**{name: getattr(self, name) for name in _TILE_FIELDS} | changes))


_TILE_FIELDS = "space rows cols element valid_rows valid_cols blayout slayout fractal pad compact".split()
_SCALE_MEMORIES = {"ZZ": "left-scale", "NN": "right-scale"}  # A5 keeps each factor's MX scales beside it
_LAYOUT_NAMES = {
    ("row_major", "none_box"): "ND",
    ("col_major", "none_box"): "DN",
    ("col_major", "row_major"): "NZ",
    ("row_major", "col_major"): "ZN",
    ("row_major", "row_major"): "ZZ",
    ("col_major", "col_major"): "NN",
}


def vec_tile(rows: int, cols: int, element: ScalarType) -> TileType:
    """A plain row-major tile in the unified buffer, valid throughout."""
    return intern(TileType("vec", rows, cols, element, rows, cols))


class MultiTileType(Type):
    """`count` slots of one tile type, side by side."""

    def __init__(self, tile: TileType, count: int) -> None:
        super().__init__(f"!pto.multi_tile_buf<{tile}, count={count}>")
        self.tile = tile
        self.count = count
        self.stride = -(-tile.bytes // BLOCK_BYTES) * BLOCK_BYTES
        self.space, self.memory = tile.space, tile.memory
        self.bytes = self.stride * count


class EventArrayType(Type):
    """An array of event ids."""

    def __init__(self, size: int) -> None:
        super().__init__(f"!pto.eventid_array<{size}>")
        self.size = size


class StructType(Type):
    """A struct of scalars and other structs."""

    def __init__(self, fields: tuple[Type, ...]) -> None:
        super().__init__(f"!pto.struct<{', '.join(field.text for field in fields)}>")
        self.fields = fields


class FunctionType(Type):
    """The types of a function's parameters and results."""

    def __init__(self, inputs: Sequence[Type], results: Sequence[Type]) -> None:
        super().__init__(f"({', '.join(t.text for t in inputs)}) -> {result_list(results)}")
        self.inputs = tuple(inputs)
        self.results = tuple(results)


def result_list(types: Sequence[Type]) -> str:
    return types[0].text if len(types) == 1 else f"({', '.join(t.text for t in types)})"
