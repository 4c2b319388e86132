"""Masks, which comparisons of tiles give, and `where`."""

from __future__ import annotations

from typing import Any

from ptokit.ir.types import F32, I32
from ptokit.lang.lower.vector import Choice
from ptokit.lang.symbolic import scalars
from ptokit.lang.symbolic.arithmetic import common_type, with_type
from ptokit.lang.symbolic.checks import expect_within
from ptokit.lang.symbolic.scalars import Scalar, kind_of, truth
from ptokit.lang.symbolic.shapes import Shape, broadcast, is_like, same_shape, show
from ptokit.lang.tracing.source import Refusal
from ptokit.lang.tracing.trace import current
from ptokit.lang.values import arrays, deferred, tiles

_EXACT_IN_F32 = -(1 << 24), 1 << 24


class Mask:
    """The result of comparing tiles, for `where`."""

    def __init__(self, shape: Shape, choose: Choice) -> None:
        self._shape, self._choose, self._scope = shape, choose, current().scope

    def _choices(self, other: Any) -> tuple[Choice, Choice]:
        if not (isinstance(other, Mask) and is_like(self._shape, other._shape) and self._has_sizes_of(other)):
            raise Refusal(f"{self!r} can only be combined with a mask of its shape, not {other!r}")
        return self._choose, other._choose

    def _has_sizes_of(self, other: Mask) -> bool:
        return same_shape(arrays.buffer_sizes(self._shape), arrays.buffer_sizes(other._shape))

    def __and__(self, other: Mask) -> Mask:
        first, second = self._choices(other)
        return Mask(broadcast(self._shape, other._shape), lambda yes, no: first(second(yes, no), no))

    def __or__(self, other: Mask) -> Mask:
        first, second = self._choices(other)
        return Mask(broadcast(self._shape, other._shape), lambda yes, no: first(yes, second(yes, no)))

    def __xor__(self, other: Mask) -> Mask:
        first, second = self._choices(other)
        return Mask(broadcast(self._shape, other._shape), lambda yes, no: first(second(no, yes), second(yes, no)))

    def __invert__(self) -> Mask:
        choose = self._choose
        return Mask(self._shape, lambda yes, no: choose(no, yes))

    def __ne__(self, other: Any) -> Any:
        return self ^ other

    def __eq__(self, other: Any) -> Any:
        return ~(self ^ other)

    def __iand__(self, other: Mask) -> Mask:
        return self._become(self & other)

    def __ior__(self, other: Mask) -> Mask:
        return self._become(self | other)

    def __ixor__(self, other: Mask) -> Mask:
        return self._become(self ^ other)

    def _become(self, other: Mask) -> Mask:
        if current().scope is not self._scope:
            raise Refusal("a run-time loop or branch cannot change a mask from before it; write m = m & ...")
        self._choose = other._choose
        return self

    def __bool__(self) -> bool:
        raise Refusal("a comparison of tiles is neither true nor false; pass it to where(), and combine with & | ~")

    def __repr__(self) -> str:
        return f"a mask with the shape {show(self._shape)}"


def where(condition: Any, a: Any, b: Any) -> Any:
    """`a` where a comparison holds, and `b` elsewhere."""
    has_array = isinstance(a, arrays.Array) or isinstance(b, arrays.Array)
    if not (has_array or isinstance(condition, Mask)):
        chosen = scalars.select(condition, a, b)
        return with_type(chosen, common_type(a, b)) if isinstance(chosen, Scalar) else chosen
    shape = arrays.common_shape(a, b)
    if not isinstance(condition, Mask):
        condition = deferred.FilledTile(shape, F32, scalars.select(truth(condition), 1.0, 0.0)) == 1
    shape = broadcast(condition._shape, shape, (True, any(getattr(x, "_is_tile", False) for x in (a, b))))
    if has_array:
        a, b = _promoted(a, b), _promoted(b, a)
        element = arrays.common_element(a, b)
    else:
        element = F32 if kind_of(a, b) is F32 else I32
    if not is_like(shape, condition._shape):  # bits cannot be broadcast, but numbers can
        condition = tiles.Tile(shape, F32, arrays.buffer_of(where(condition, 1.0, 0.0), shape, F32)) == 1
    yes, no = (arrays.buffer_of(x, shape, element) for x in (a, b))
    has_float = any(scalars.is_number(x) and kind_of(x) is F32 for x in (a, b))
    is_wide = arrays.is_wider(element, a, b) or (element.is_integer and (has_float or not has_array))
    return tiles.Tile(shape, element, condition._choose(yes, no))._widened(is_wide)


def _promoted(x: Any, other: Any) -> Any:
    """Integers become floats to meet a float, unless that is a whole constant."""
    if not (isinstance(x, arrays.Array) and x._element.is_integer and scalars.is_number(other)):
        return x
    if kind_of(other) is not F32 or (not isinstance(other, Scalar) and float(other).is_integer()):
        return x
    x = x._loaded()
    if x._element.bits > 16:
        message = "where() makes float32 of these integers to meet a float, and that would round {}"
        expect_within(_EXACT_IN_F32, message, "same", x._read().value)
    return x.astype(F32)
