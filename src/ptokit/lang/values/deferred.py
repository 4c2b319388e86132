"""Tiles whose memory is settled by their first use: the vector core's, or the cube's accumulator."""

from __future__ import annotations

from typing import Any

from ptokit.ir.types import ScalarType
from ptokit.lang.lower import buffers, cube_vector_fifo
from ptokit.lang.lower.buffers import Plane
from ptokit.lang.lower.cube import Accumulator, product_element
from ptokit.lang.symbolic.scalars import Size, same
from ptokit.lang.symbolic.shapes import Shape, as_matrix, broadcast, is_known_at, is_like, is_one, same_shape
from ptokit.lang.tracing import aliases
from ptokit.lang.tracing.source import Refusal
from ptokit.lang.tracing.trace import Cell, current
from ptokit.lang.values.arrays import common_element, plane_sizes
from ptokit.lang.values.tiles import Tile


class Deferred(Tile):
    """A tile whose ops go into its cell once its first use has shown which memory it is for."""

    def __init__(self, shape: Shape, element: ScalarType) -> None:
        super().__init__(shape, element)
        plane_sizes(shape)
        self._cell = current().reserve()
        self._loops: set[object] = set()  # those in which the cube has taken it as it was made

    def _make(self) -> Plane:
        raise NotImplementedError

    def _read(self) -> Plane:
        if not self._plane:
            with current().at(self._cell):
                self._plane = self._make()
            self._call("")
        return super()._read()

    def _take_as_made(self) -> None:
        aliases.note("read", self)
        self._loops |= {scope for scope in current().scope.chain if scope.is_loop} - set(self._cell.scope.chain)

    def _changing(self) -> Plane:
        if not self._loops.isdisjoint(current().scope.chain):
            raise Refusal("an earlier product in this loop takes the tile as it was at first; change a copy of it")
        return super()._changing()


class Summed(Deferred):
    """A tile that stays in an accumulator for as long as only products are added to it."""

    _accumulator: Accumulator | None = None
    _crossed: tuple[Cell, Plane] | None = None

    def _sum(self) -> Accumulator | None:
        aliases.note("read", self)
        return None if self._plane else self._accumulator

    def _read(self) -> Plane:
        if not (accumulator := self._sum()):
            return super()._read()
        trace = current()
        if not (self._crossed and _runs_once_after(self._crossed[0])):
            self._crossed = trace.cell, self._cross(accumulator)
        return self._crossed[1]

    def _cross(self, accumulator: Accumulator) -> Plane:
        plane = cube_vector_fifo.to_vector(accumulator.read())
        plane.value.name = self._name
        return buffers.transpose(plane) if is_one(plane.cols) and not is_one(plane.rows) else plane

    def _changing(self) -> Plane:
        if self._sum():
            if current().scope is not self._cell.scope:
                raise Refusal(
                    "this tile sums products on the cube, so a loop or a branch can only add products to it; "
                    "write `a = a + x @ y` to keep it on the vector core"
                )
            self._plane = self._read()
        return super()._changing()

    def _update(self, name: str, other: Any) -> None:
        if (
            name == "add"
            and isinstance(other, Product)
            and other._is_pending
            and other is not self
            and self._takes(other)
        ):
            assert self._accumulator
            aliases.note("changed", self)
            other._take_as_made()
            self._accumulator.add(*other._factors)
            self._accumulator.plane.value.name, self._crossed = self._name, None
        else:
            super()._update(name, other)

    def _takes(self, product: Product) -> bool:
        accumulator, shape = self._sum(), broadcast(self._shape, product._shape)
        fits = is_like(self._shape, product._shape) and same_shape(shape, self._shape)
        return fits and accumulator is not None and accumulator.factor is product._factor_element


def _runs_once_after(cell: Cell) -> bool:
    """Whether the present point is reached only after `cell`, and at most once for each time."""
    chain = current().scope.chain
    return cell.scope in chain and not any(scope.is_loop for scope in chain[len(cell.scope.chain) :])


class Filled(Summed):
    """`number` None leaves it as it was found."""

    def __init__(self, shape: Shape, element: ScalarType, number: Any) -> None:
        super().__init__(shape, element)
        self._number = number

    def _make(self) -> Plane:
        plane = buffers.new(*plane_sizes(self._shape), self._element)
        return buffers.unwritten(plane) if self._number is None else buffers.fill(plane, self._number)

    def _takes(self, product: Product) -> bool:
        """Zeros that have not been used yet become an accumulator, and take the product's ragged shape."""
        common_element(self, product)
        shape = broadcast(self._shape, product._shape)
        is_unused = not (self._plane or self._accumulator) and same(self._number, 0)
        if is_unused and self.ndim == 2 and is_like(self._shape, product._shape) and is_known_at(shape, self._cell):
            self._shape, self._accumulator = shape, Accumulator(self._cell, *as_matrix(shape), product._factor_element)
        return super()._takes(product)


class Product(Summed):
    def __init__(self, shape: Shape, a: Plane, b: Plane, depth: Size, factor: ScalarType) -> None:
        self._before = current().reserve()
        super().__init__(shape, product_element(factor))
        self._factors, self._factor_element = (a, b, depth), factor

    @property
    def _is_pending(self) -> bool:
        return not self._accumulator

    def _read(self) -> Plane:
        """If its first use is on the vector core, it goes there at once and stays."""
        if self._is_pending and (accumulator := self._sum()):
            with current().at(self._cell):
                self._plane = self._cross(accumulator)
        return super()._read()

    def _changing(self) -> Plane:
        if self._is_pending:
            self._read()
        return super()._changing()

    def _sum(self) -> Accumulator | None:
        if not self._accumulator:
            self._accumulator = Accumulator(self._before, *as_matrix(self._shape), self._factor_element)
            self._accumulator.plane.value.name = self._name
            with current().at(self._cell):
                self._accumulator.add(*self._factors)
        return super()._sum()
