"""Sums, products and extremes of a plane, also of an empty one."""

from __future__ import annotations

from ptokit.ir.types import F32, I32
from ptokit.lang.lower import buffers
from ptokit.lang.lower.buffers import Plane, new, run
from ptokit.lang.lower.conversions import convert, with_other_sign
from ptokit.lang.symbolic.checks import all_of, expect, expect_within, range_of
from ptokit.lang.symbolic.flow import when
from ptokit.lang.symbolic.scalars import Size
from ptokit.lang.symbolic.shapes import Shape, is_one, most
from ptokit.lang.tracing.source import Refusal
from ptokit.lang.tracing.trace import current

_IDENTITIES = {"sum": 0, "prod": 1}


def reduce(name: str, plane: Plane, shape: Shape, axes: list[int]) -> Plane:
    """Along some axes of the array that a plane holds. The results are one row, of int32 where NumPy's are int64."""
    long = [i for i in axes if not is_one(shape[i])]
    along = [1 if is_one(plane.rows) else i for i in long]
    element = plane.element
    if name not in _IDENTITIES:
        holds = all_of(*(shape[i] > 0 for i in long))
        expect(holds, "invalid_shape", f"there is no {name} of nothing, and this is empty; test its len() first")
    elif element.is_integer:
        plane = _widened(name, plane, along)
    if name.startswith("arg"):
        if len(long) > 1:
            raise Refusal(f"{name} needs an axis if two are longer than 1")
        if not long:
            return buffers.fill(new(plane.rows, plane.cols, I32), 0)
        if element.is_integer and element.bits < 32:
            plane = convert(plane, F32)
        elif element.is_integer and current().target.is_a3:  # which searches only rows of signed integers exactly
            plane = with_other_sign(plane) if element.kind == "unsigned" else plane
            plane, along = buffers.transpose(plane) if along == [0] else plane, [1]
    elif not long:
        return buffers.copy(plane, buffers.like(plane))
    elif element.is_integer and name not in _IDENTITIES and (element.bits < 16 or element.name == "ui16"):
        return convert(reduce(name, convert(plane, F32), shape, axes), element)
    elif element.name == "ui32" and name not in _IDENTITIES:
        return with_other_sign(reduce(name, with_other_sign(plane), shape, axes))
    for axis in along:  # the columns first, which is the cheaper way
        plane = _along(name, plane, axis)
    return plane


def _widened(name: str, plane: Plane, along: list[int]) -> Plane:
    """As int32, which the result must fit."""
    if plane.element.bits > 32:
        raise Refusal(f"the chips have no {name} of {plane.element.name}")
    message = f"this {name} is {{}}; NumPy takes it in 64 bits, but the chips have 32, so convert to float32 first"
    largest = max(map(abs, range_of(plane.element))) * most(plane.rows) * most(plane.cols)
    if name == "prod" or largest > range_of(I32)[1]:
        function = name if along else "same"
        expect_within(range_of(I32), message, function, plane.value, axis=along[0] if len(along) == 1 else None)
    return convert(plane, I32)


def _along(name: str, source: Plane, axis: int) -> Plane:
    sizes: tuple[Size, Size] = source.rows, source.cols
    result = new(1, sizes[1 - axis], I32 if name.startswith("arg") else source.element)

    def fold() -> None:
        run(f"trow{name}", result.upright(), source) if axis else run(f"tcol{name}", result, source)

    if name in _IDENTITIES:
        when(sizes[axis] > 0, fold, lambda: buffers.fill(result, _IDENTITIES[name]))
    else:
        fold()
    return result
