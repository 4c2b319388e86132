"""The text of one type to the type. Raises ValueError with a message for the kernel's author."""

from __future__ import annotations

from ptokit.ir.types import (
    HANDLES,
    SCALARS,
    TILE_SPACES,
    EventArrayType,
    MultiTileType,
    PointerType,
    ScalarType,
    Shape,
    ShapedType,
    StructType,
    TileType,
    Type,
    ViewType,
    intern,
)

MAX_TYPE_DEPTH = 16
MAX_TYPE_TEXT = 1 << 16
MAX_STRUCTS = 64
MAX_TILE_BYTES = 64 << 20
MAX_SLOTS = 16
MAX_DIMENSION = (1 << 63) - 1

_POINTER_SPACES = {"ub": "vec", "l1": "mat", "l0a": "left", "l0b": "right", "l0c": "acc", "bt": "bias"}
_POINTER_SPACES |= {"fb": "scaling", "gm": "gm"} | {space: space for space in TILE_SPACES}
_LONG_TILE_KEYS = ("loc", "dtype", "rows", "cols", "v_row", "v_col", "blayout", "slayout", "fractal", "pad")
_TILE_OPTIONS = {
    "blayout": ("row_major", "col_major"),
    "slayout": ("none_box", "row_major", "col_major"),
    "fractal": ("32", "512", "1024"),
    "pad": ("0", "1", "2", "3"),
    "compact": ("0", "1", "2"),
}


class TypeParser:
    """Reads types from their text.

    `left_layout` is the block layout that the target gives every left tile, whatever its text says.
    """

    def __init__(self, left_layout: str | None = None) -> None:
        self.left_layout = left_layout
        self.known: dict[str, Type] = {**SCALARS, **HANDLES}  # also holds aliases and every text seen
        self.depth = 0

    def parse(self, text: str) -> Type:
        if found := self.known.get(text):
            return found
        name, bracket, body = "".join(text.split()).partition("<")
        if not bracket or not body.endswith(">"):
            raise ValueError(f"unknown type '{name[:80]}'" if name else "expected a type")
        if self.depth >= MAX_TYPE_DEPTH:
            raise ValueError(f"types nest deeper than the limit of {MAX_TYPE_DEPTH}")
        self.depth += 1
        try:
            type_ = self._build(name, _split(body[:-1]))
        finally:
            self.depth -= 1
        type_ = self.known[text] = intern(type_)
        return type_

    def _build(self, name: str, fields: list[str]) -> Type:
        match name, fields:
            case "!pto.tile_buf", _:
                return self._tile(fields)
            case "!pto.ptr", [element]:
                return PointerType(self._element(element))
            case "!pto.ptr", [element, space] if space in _POINTER_SPACES:
                return PointerType(self._element(element), _POINTER_SPACES[space])
            case "!pto.tensor_view" | "!pto.partition_tensor_view", [shaped]:
                return ViewType(name, *self._shaped(shaped))
            case "!pto.local_array" | "!pto.tile" | "vector" | "tensor" | "memref", [shaped, *_]:
                return ShapedType(name, *self._shaped(shaped))
            case "!pto.multi_tile_buf", [*slot, count] if slot and count.startswith("count="):
                return self._multi_tile(slot, _number(count.removeprefix("count="), "count"))
            case "!pto.eventid_array", [size]:
                return EventArrayType(_number(size, "size"))
            case "!pto.struct", _:
                members = tuple(map(self.parse, fields))
                if sum(len(member.text) for member in members) > MAX_TYPE_TEXT:
                    raise ValueError(f"the struct's text is longer than the limit of {MAX_TYPE_TEXT} characters")
                if max(member.text.count("!pto.struct") for member in members) >= MAX_STRUCTS:
                    raise ValueError(f"the struct holds more than the limit of {MAX_STRUCTS} others")
                return StructType(members)
        raise ValueError(f"unknown or malformed type '{name[:80]}<...>'")

    def _element(self, text: str) -> ScalarType:
        element = self.parse(text)
        if not isinstance(element, ScalarType):
            raise ValueError(f"{element} is not an element type")
        return element

    def _shaped(self, text: str) -> tuple[Shape, ScalarType]:
        parts = text.split("x")
        rank = next((i for i, part in enumerate(parts) if part != "?" and not part.isdigit()), len(parts))
        return tuple(_size(part, "a dimension") for part in parts[:rank]), self._element("x".join(parts[rank:]))

    def _multi_tile(self, slot: list[str], count: int) -> MultiTileType:
        tile = self.parse(slot[0]) if slot[0].startswith("!") else intern(self._tile(slot))
        if not isinstance(tile, TileType):
            raise ValueError(f"the slots of a multi_tile_buf must be tiles, not {tile}")
        if not 2 <= count <= MAX_SLOTS:
            raise ValueError(f"a multi_tile_buf has 2 to {MAX_SLOTS} slots, not {count}")
        return MultiTileType(tile, count)

    def _tile(self, fields: list[str]) -> TileType:
        if fields[0].startswith("loc="):
            given = _keyed(fields, (*_LONG_TILE_KEYS, "compact"))
            for key, expected in zip([*given, ""], _LONG_TILE_KEYS):
                if key != expected:
                    raise ValueError(f"expected '{expected}' in this tile_buf, found '{key or '>'}'")
            space, element = given["loc"], self._element(given["dtype"])
            shape: Shape = _size(given["rows"], "rows"), _size(given["cols"], "cols")
            valid: Shape = _size(given["v_row"], "v_row"), _size(given["v_col"], "v_col")
        elif len(fields) >= 2:
            given = _keyed(fields[2:], ("valid", *_TILE_OPTIONS))
            space, (shape, element) = fields[0], self._shaped(fields[1])
            valid = tuple(_size(size, "valid") for size in given["valid"].split("x")) if "valid" in given else shape
        else:
            raise ValueError("a tile_buf needs a memory space and a shape, as in <vec, 16x64xf32>")
        return self._checked_tile(space.strip('"'), shape, element, valid, given)

    def _checked_tile(
        self, space: str, shape: Shape, element: ScalarType, valid: Shape, given: dict[str, str]
    ) -> TileType:
        if space not in TILE_SPACES:
            raise ValueError(f"unknown tile memory '{space[:80]}'; expected one of {', '.join(TILE_SPACES)}")
        if len(shape) != 2 or len(valid) != 2:
            raise ValueError("a tile_buf has two dimensions")
        rows, cols = shape
        if not rows or not cols:
            raise ValueError("a tile_buf's rows and cols must be positive constants")
        if rows * cols * element.bytes > MAX_TILE_BYTES:
            raise ValueError(f"a tile_buf of {rows}x{cols}x{element} is past the limit of {MAX_TILE_BYTES >> 20} MiB")
        for what, used, size in ("rows", valid[0], rows), ("cols", valid[1], cols):
            if used is not None and used > size:
                raise ValueError(f"a tile_buf of {size} {what} cannot have {used} valid {what}")
        for key, choices in _TILE_OPTIONS.items():
            if given.get(key, choices[0]) not in choices:
                raise ValueError(f"{key} must be one of {', '.join(choices)}, not '{given[key][:80]}'")
        blayout = (space == "left" and self.left_layout) or given.get("blayout", "row_major")
        fractal, pad, compact = (int(given.get(*pair)) for pair in (("fractal", 512), ("pad", 0), ("compact", 0)))
        slayout = given.get("slayout", "none_box")
        return TileType(space, rows, cols, element, valid[0], valid[1], blayout, slayout, fractal, pad, compact)


def _split(body: str) -> list[str]:
    """Cut at the commas that are outside any angle brackets."""
    fields: list[str] = []
    depth = 0
    for part in body.split(","):
        if depth:
            fields[-1] += "," + part
        else:
            fields.append(part)
        depth += part.count("<") - part.count(">")
    return fields


def _keyed(fields: list[str], allowed: tuple[str, ...]) -> dict[str, str]:
    given = {}
    for field in fields:
        key, _, value = field.partition("=")
        if key not in allowed or key in given:
            raise ValueError(f"unexpected '{key[:80]}' in this tile_buf")
        given[key] = value
    return given


def _number(text: str, what: str) -> int:
    if not (text.isascii() and text.isdigit()) or len(text) > 20 or int(text) > MAX_DIMENSION:
        raise ValueError(f"{what} must be a whole number below 2^63, not '{text[:80]}'")
    return int(text)


def _size(text: str, what: str) -> int | None:
    return None if text in ("?", "-1") else _number(text, what)
