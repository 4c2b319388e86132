"""Sums, products and extremes of a buffer, also of an empty one."""

from __future__ import annotations

from ptokit.ir.types import F32, I32
from ptokit.lang.lower import buffers
from ptokit.lang.lower.buffers import TileBuffer, new, run
from ptokit.lang.lower.conversions import convert, with_other_sign
from ptokit.lang.symbolic.checks import all_of, expect, expect_within, range_of
from ptokit.lang.symbolic.flow import when
from ptokit.lang.symbolic.scalars import Size
from ptokit.lang.symbolic.shapes import Shape, is_one, most
from ptokit.lang.tracing.source import Refusal
from ptokit.lang.tracing.trace import current

_IDENTITIES = {"sum": 0, "prod": 1}


def reduce(name: str, buffer: TileBuffer, shape: Shape, axes: list[int]) -> TileBuffer:
    """Along some axes of the array that a buffer holds. The results are one row, of int32 where NumPy's are int64."""
    long = [i for i in axes if not is_one(shape[i])]
    along = [1 if is_one(buffer.rows) else i for i in long]
    element = buffer.element
    if name not in _IDENTITIES:
        holds = all_of(*(shape[i] > 0 for i in long))
        expect(holds, "invalid_shape", f"there is no {name} of nothing, and this is empty; test its len() first")
    elif element.is_integer:
        buffer = _widened(name, buffer, along)
    if name.startswith("arg"):
        if len(long) > 1:
            raise Refusal(f"{name} needs an axis if two are longer than 1")
        if not long:
            return buffers.fill(new(buffer.rows, buffer.cols, I32), 0)
        if element.is_integer and element.bits < 32:
            buffer = convert(buffer, F32)
        elif element.is_integer and current().target.is_a3:  # which searches only rows of signed integers exactly
            buffer = with_other_sign(buffer) if element.kind == "unsigned" else buffer
            buffer, along = buffers.transpose(buffer) if along == [0] else buffer, [1]
    elif not long:
        return buffers.copy(buffer, buffers.like(buffer))
    elif element.is_integer and name not in _IDENTITIES and (element.bits < 16 or element.name == "ui16"):
        return convert(reduce(name, convert(buffer, F32), shape, axes), element)
    elif element.name == "ui32" and name not in _IDENTITIES:
        return with_other_sign(reduce(name, with_other_sign(buffer), shape, axes))
    for axis in along:  # the columns first, which is the cheaper way
        buffer = _along(name, buffer, axis)
    return buffer


def _widened(name: str, buffer: TileBuffer, along: list[int]) -> TileBuffer:
    """As int32, which the result must fit."""
    if buffer.element.bits > 32:
        raise Refusal(f"the chips have no {name} of {buffer.element.name}")
    message = f"this {name} is {{}}; NumPy takes it in 64 bits, but the chips have 32, so convert to float32 first"
    largest = max(map(abs, range_of(buffer.element))) * most(buffer.rows) * most(buffer.cols)
    if name == "prod" or largest > range_of(I32)[1]:
        function = name if along else "same"
        expect_within(range_of(I32), message, function, buffer.value, axis=along[0] if len(along) == 1 else None)
    return convert(buffer, I32)


def _along(name: str, source: TileBuffer, axis: int) -> TileBuffer:
    sizes: tuple[Size, Size] = source.rows, source.cols
    result = new(1, sizes[1 - axis], I32 if name.startswith("arg") else source.element)

    def fold() -> None:
        if axis:
            run(f"trow{name}", result.upright(), source)
        else:
            run(f"tcol{name}", result, source)

    if name in _IDENTITIES:
        when(sizes[axis] > 0, fold, lambda: buffers.fill(result, _IDENTITIES[name]))
    else:
        fold()
    return result
