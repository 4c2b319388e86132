"""The two kinds of C++ object that ops work on: pto-isa's Tile and GlobalTensor."""

from __future__ import annotations

from ptokit.emit import spelling
from ptokit.ir.types import ViewType, vec_tile
from ptokit.ops.layouts import MAX_RANK, counts_halves, passed_views, storage, view_layout
from ptokit.ops.structure import enclosing_function

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from ptokit.emit.writer import Writer
    from ptokit.ir.nodes import Value
    from ptokit.ir.types import ScalarType

_TENSOR_DATA = """\
template <typename View>
static AICORE inline auto PTOAS__GLOBAL_TENSOR_DATA(View &view) -> decltype(view.data()) {
  return view.data();
}"""


class Tiles:
    """Writes the C++ that makes, places and resizes tiles."""

    def __init__(self, writer: Writer) -> None:
        self.writer = writer
        self.addresses: dict[Value, str] = {}

    def construct(self, value: Value, valid: Sequence[str | None], address: str | None = None) -> None:
        """`valid` gives the run-time valid sizes; None stands for the whole of that side."""
        tile, cpp, name = storage(value), self.writer.type(value), self.writer.name(value)
        sizes = [
            "0" if fixed == 0 else _times(given or str(size), factor)
            for given, size, fixed, factor in zip(valid, tile.shape, tile.valid, spelling.packing(tile))
            if not fixed
        ]
        self.writer.line(f"{cpp} {name} = {cpp}({', '.join(sizes)});" if sizes else f"{cpp} {name};")
        if address is not None:
            self.addresses[value] = self.place(value, address)

    def valid(self, value: Value) -> list[str]:
        """Expressions for the valid rows and columns, as the IR counts them."""
        return [
            f"{self.writer.name(value)}.GetValid{side}()" + (f" / {factor}" if factor > 1 else "")
            for side, factor in zip(("Row", "Col"), spelling.packing(storage(value)))
        ]

    def resize(self, value: Value, valid: Sequence[str]) -> None:
        sizes = list(map(_times, valid, spelling.packing(storage(value))))
        self.writer.call(f"{self.writer.name(value)}.SetValidShape", sizes)

    def place(self, value: Value, address: str) -> str:
        self.addresses.pop(value, None)
        where = self.writer.temporary("uint64_t", f"(uint64_t) {address if address.isalnum() else f'({address})'}")
        self.writer.call("TASSIGN", [self.writer.name(value), where])
        return where

    def plain_alias(self, value: Value, valid: Sequence[str] = (), element: ScalarType | None = None) -> str:
        """The name of a new row-major tile on the same bytes, with its valid shape or another, set at run time.

        Its rows are the columns of a column-major tile.
        """
        tile, name = storage(value), self.writer.fresh()
        order = 1 if tile.row_major else -1
        rows, cols = tile.shape[::order]
        element = element or tile.element
        plain = vec_tile(rows, cols * tile.element.bytes // element.bytes, element).replace(
            valid_rows=None, valid_cols=None
        )
        cpp = spelling.spell(plain)
        self.writer.line(f"{cpp} {name} = {cpp}({', '.join((valid or self.valid(value))[::order])});")
        self.writer.call("TASSIGN", [name, self.address(value)])
        return name

    def share_address(self, value: Value, other: Value) -> None:
        if other in self.addresses:
            self.addresses[value] = self.addresses[other]

    def address(self, value: Value) -> str:
        return self.addresses.get(value) or f"reinterpret_cast<uint64_t>({self.writer.name(value)}.data())"


class Tensors:
    """Writes the C++ that makes views.

    A GlobalTensor always has five dimensions; a smaller view gets leading ones of size 1.
    """

    def __init__(self, writer: Writer) -> None:
        self.writer = writer
        self.used_whole: set[Value] = set()  # the views that get a GlobalTensor of their own
        self.passed: set[Value] | None = None  # views that meet others in a variable or a parameter

    def type(self, value: Value) -> str:
        return self._type(value, *self._static(value))

    def data(self, value: Value) -> str:
        """A pointer to the view's first element."""
        self.writer.helpers["PTOAS__GLOBAL_TENSOR_DATA"] = _TENSOR_DATA
        return f"PTOAS__GLOBAL_TENSOR_DATA({self.writer.name(value)})"

    def moved(self, value: Value, offset: Value) -> str:
        """The name of a copy of the view that starts `offset` bytes further on."""
        assert isinstance(value.type, ViewType)
        name = self.writer.temporary(self.writer.type(value), self.writer.name(value))
        start = f"(__gm__ uint8_t*) {self.data(value)} + {self.writer.name(offset)}"
        self.writer.call("TASSIGN", [name, f"(__gm__ {spelling.scalar(value.type.element)}*) ({start})"])
        return name

    def make(self, value: Value, pointer: str, shape: Sequence[Value], strides: Sequence[Value]) -> None:
        if value in self.used_whole:
            self.construct(value, pointer, self._names(shape), self._names(strides))

    def partition(self, value: Value, source: Value, offsets: Sequence[Value], sizes: Sequence[Value]) -> None:
        if source.owner.decl.place == "tensor":
            pointer, strides = self.writer.name(source.owner["ptr"]), self._names(source.owner.all("strides"))
        else:
            pointer, name = self.data(source), self.writer.name(source)
            strides = [f"{name}.GetStride({axis})" for axis in range(MAX_RANK - len(sizes), MAX_RANK)]
        terms = [
            self.writer.name(offset) if stride == "1" else f"{self.writer.name(offset)} * {stride}"
            for offset, stride in zip(offsets, strides)
            if offset.const != 0
        ]
        if terms:
            assert isinstance(value.type, ViewType)
            pointer = f"{pointer} + ({' + '.join(terms)}){' / 2' if counts_halves(value.type.element) else ''}"
        self.construct(value, pointer, self._names(sizes), strides)

    def construct(self, value: Value, pointer: str, shape: list[str], strides: list[str]) -> None:
        static_shape, static_strides = self._static(value)
        padding = MAX_RANK - len(shape)
        parts = []
        for kind, static, given in (
            ("Shape", static_shape, ["1"] * padding + shape),
            ("Stride", static_strides, [f"{shape[0]} * {strides[0]}"] * padding + strides),
        ):
            cpp = f"pto::{kind}<{_listed(static)}>"
            parts.append(self.writer.temporary(cpp, f"{cpp}({', '.join(given) if None in static else ''})"))
        cpp = self._type(value, static_shape, static_strides)
        self.writer.line(f"{cpp} {self.writer.name(value)} = {cpp}({pointer}, {', '.join(parts)});")

    def _names(self, values: Sequence[Value]) -> list[str]:
        return [self.writer.name(value) if value.const is None else str(value.const) for value in values]

    def _type(self, value: Value, shape: list[int | None], strides: list[int | None]) -> str:
        assert isinstance(value.type, ViewType)
        return (
            f"GlobalTensor<{spelling.scalar(value.type.element)}, pto::Shape<{_listed(shape)}>, "
            f"pto::Stride<{_listed(strides)}>, pto::Layout::{view_layout(value).upper()}>"
        )

    def _is_passed(self, value: Value) -> bool:
        if value.owner.decl.flow == "function":
            return True
        if self.passed is None:
            self.passed = passed_views(enclosing_function(value.owner))
        return value in self.passed

    def _static(self, value: Value) -> tuple[list[int | None], list[int | None]]:
        """The five sizes and strides, with None for those known only at run time.

        A view that is passed on keeps no more than its IR type says, so that all of that type have one C++ type.
        """
        assert isinstance(value.type, ViewType)
        if self._is_passed(value):
            return [*[1] * (MAX_RANK - len(value.type.shape)), *value.type.shape], [None] * MAX_RANK
        op = value.owner
        maker = op["source"].owner if op.decl.place == "partition" else op
        shape = [size.const for size in op.all("sizes") or op.all("shape")] or list(value.type.shape)
        strides = [stride.const for stride in maker.all("strides")] or [None] * len(shape)
        outer = None if shape[0] is None or strides[0] is None else shape[0] * strides[0]
        padding = MAX_RANK - len(shape)
        return [1] * padding + shape, [outer] * padding + strides


def _times(size: str, factor: int) -> str:
    return size if factor == 1 else f"{size} * {factor}"


def _listed(sizes: list[int | None]) -> str:
    return ", ".join(["-1" if size is None else str(size) for size in sizes])
