"""Matrix products: from the cube's large memory through its left and right memories to an accumulator."""

from __future__ import annotations

from functools import partial

from ptokit.ir.nodes import Value
from ptokit.ir.types import BLOCK_BYTES, F32, I32, ScalarType, ShapedType, TileType, intern
from ptokit.lang.lower import buffers, multi_buffers
from ptokit.lang.lower.buffers import BOX, TileBuffer, emit
from ptokit.lang.lower.transfers import boxed_type
from ptokit.lang.symbolic.flow import require, unless_empty, when
from ptokit.lang.symbolic.scalars import Size, bounds, from_value, greatest, least, same, to_value
from ptokit.lang.symbolic.shapes import most
from ptokit.lang.tracing.trace import Cell, current


def product_element(factor: ScalarType) -> ScalarType:
    return I32 if factor.is_integer else F32


class Accumulator:
    """A buffer in which the cube sums products. `cell` is for what has to come before them.

    No op clears an accumulator, so the first product overwrites it. Where the code does not show which that is,
    a flag does.
    """

    def __init__(self, cell: Cell, rows: Size, cols: Size, factor: ScalarType) -> None:
        self.cell, self.factor = cell, factor
        self.depth_unit = max(BOX, BLOCK_BYTES // factor.bytes)
        self.is_written = False  # on every path to the present point
        self.flag: Value | None = None
        type_ = boxed_type("acc", rows, cols, factor).replace(element=product_element(factor), fractal=1024)
        has_all_boxes = bounds(rows)[0] > type_.rows - BOX  # only the rows decide where an element lies
        with current().at(cell):
            self.buffer = buffers.allocate(type_.replace(compact=int(not has_all_boxes)), rows, cols)

    def add(self, a: TileBuffer, b: TileBuffer, depth: Size) -> None:
        """In slices of the depth that leave half of each factor's memory for the next slice."""
        trace, rows, cols = current(), self.buffer.rows, self.buffer.cols
        room = min(trace.target.plannable["left"] // a.type.rows, trace.target.plannable["right"] // b.type.cols)
        step = max(room // 2 // self.factor.bytes // self.depth_unit, 1) * self.depth_unit
        scopes = trace.scope.chain[len(self.cell.scope.chain) :]
        always = bounds(depth)[0] > 0 and all(scope.certain for scope in scopes)

        def add_slice(start: int, size: Size) -> None:
            factors = self._factors(a, b, start, size)
            if self.is_written or start:
                self._accumulate(factors)
            elif always and not (scopes or self.flag):
                emit("tmatmul", **factors)
            else:
                when(self._is_blank(), partial(self._overwrite, factors), partial(self._accumulate, factors))

        for start in range(0, most(depth), step):
            size = greatest(least(depth - start, step), 0)
            unless_empty(least(rows, cols), size, partial(add_slice, start, size))
        self.is_written |= always

    def read(self) -> TileBuffer:
        """The sum. If no product has been added by now, one of zeros is."""
        if not self.is_written:
            when(self._is_blank(), lambda: unless_empty(self.buffer.rows, self.buffer.cols, self._clear))
        return self.buffer

    def corner(self, rows: Size, cols: Size) -> TileBuffer:
        """For a store, which takes the distance between a compact tile's columns from the rows that it stores."""
        buffer = self.read()
        if buffer.type.compact and not same(rows, buffer.rows):
            reason = "a ragged product has more rows than its store takes; slice its left factor to fit"
            require((rows <= 0) | ((rows + BOX - 1) // BOX * BOX >= buffer.rows), reason, "cube")
        return buffer.resized(rows, cols)

    def _factors(self, a: TileBuffer, b: TileBuffer, start: int, depth: Size) -> dict[str, TileBuffer]:
        rows, cols = self.buffer.rows, self.buffer.cols
        left = boxed_type("left", rows, depth, a.element, "NZ" if current().target.is_a5 else "ZZ")
        right = boxed_type("right", depth, cols, b.element, "ZN")
        lhs = multi_buffers.for_factor(_packed(left, rows, depth), rows, depth)
        rhs = multi_buffers.for_factor(_packed(right, depth, cols), depth, cols)
        emit("textract", src=a, indexRow=to_value(0), indexCol=to_value(start), dst=lhs)
        emit("textract", src=b, indexRow=to_value(start), indexCol=to_value(0), dst=rhs)
        return {"lhs": lhs, "rhs": rhs, "dst": self.buffer}

    def _accumulate(self, factors: dict[str, TileBuffer]) -> None:
        emit("tmatmul.acc", acc_in=self.buffer, **factors)

    def _overwrite(self, factors: dict[str, TileBuffer]) -> None:
        emit("tmatmul", **factors)
        self._set_flag(1)

    def _clear(self) -> None:
        (rows, cols), depth = self.buffer.type.shape, self.depth_unit
        shapes = (rows, depth), (depth, cols)
        a, b = (buffers.fill(buffers.allocate(boxed_type("mat", *shape, self.factor), *shape), 0) for shape in shapes)
        self._overwrite(self._factors(a, b, 0, depth))

    def _set_flag(self, number: int) -> None:
        fields = {"array": self.flag, "indices": [to_value(0)], "value": to_value(number, I32)}
        current().op("pto.local_array_set", core="cube", **fields)

    def _is_blank(self) -> object:
        trace = current()
        if not self.flag:
            with trace.at(self.cell):
                type_ = intern(ShapedType("!pto.local_array", (1,), I32))
                self.flag = trace.value("pto.declare_local_array", type_, core="cube")
                self._set_flag(0)
        flag = trace.value("pto.local_array_get", I32, core="cube", array=self.flag, indices=[to_value(0)])
        return from_value(flag) == 0


def _packed(type_: TileType, rows: Size, cols: Size) -> TileType:
    """The cube lays a partly valid factor out as if it were smaller, which is what `compact` says."""
    return type_.replace(compact=int((bounds(rows)[0], bounds(cols)[0]) != type_.shape))
