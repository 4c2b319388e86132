"""Element-wise arithmetic, broadcasts, comparisons and reductions on planes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from ptokit.ir.types import F32, I32, SCALARS, ScalarType
from ptokit.lang import planes
from ptokit.lang.planes import Plane, emit, like, new
from ptokit.lang.scalars import Size, kind_of, to_value
from ptokit.lang.source import Refusal
from ptokit.lang.trace import current
from ptokit.ops.registry import lookup

_COMMUTING = ("add", "mul", "max", "min", "and", "or", "xor")
_BROADCASTING = ("add", "sub", "mul", "div", "max", "min")
_MIRRORED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le", "eq": "eq", "ne": "ne"}
_F16 = SCALARS["f16"]


class Spread(NamedTuple):
    """A single row that stands for every `row` or every `col` of a larger operand."""

    line: Plane
    repeats: str


Side = Any  # a plane, a spread or a number
Choice = Callable[[Plane, Plane], Plane]  # takes from the first where a condition holds, else from the second


def run(name: str, dst: Plane, *sources: Side, **attributes: Any) -> Plane:
    """An op whose inputs are the first of its operands."""
    element = next((source.element for source in sources if isinstance(source, Plane)), dst.element)
    inputs = [source if isinstance(source, Plane) else number_for(source, element) for source in sources]
    emit(name, **dict(zip(lookup(f"pto.{name}").operands, inputs)), dst=dst, **attributes)
    return dst


def number_for(number: Any, element: ScalarType) -> Any:
    if element.is_integer and kind_of(number) is F32:
        raise Refusal(f"a tile of {element.name} cannot be combined with a float; convert it with astype")
    return to_value(number, element)


def expand(side: Side, dst: Plane) -> Plane:
    if isinstance(side, Plane):
        return planes.copy(side, dst)
    if not isinstance(side, Spread):
        return planes.fill(dst, side)
    return run("tcolexpand", dst, side.line) if side.repeats == "row" else run("trowexpand", dst, side.line.upright())


def in_full(side: Side, rows: Size, cols: Size, element: ScalarType) -> Plane:
    return side if isinstance(side, Plane) else expand(side, new(rows, cols, element))


def binary(name: str, a: Side, b: Side, dst: Plane) -> Plane:
    """`dst` may be `a`."""
    if name == "div" and dst.element.is_integer:  # the op would drop the fraction, which NumPy keeps
        raise Refusal(f"'/' needs floats, not {dst.element.name}; convert with astype, or use pl.op('tdiv', ...)")
    if name in _COMMUTING and not isinstance(a, Plane):
        a, b = b, a
    if name == "div" and isinstance(b, Plane) and not isinstance(a, Plane | Spread):
        return run("tdivs", dst, a, b)
    a = in_full(a, dst.rows, dst.cols, dst.element)
    if not isinstance(b, Plane | Spread):
        return run(f"t{name}s", dst, a, b)
    if isinstance(b, Plane) or name not in _BROADCASTING:
        return run(f"t{name}", dst, a, in_full(b, dst.rows, dst.cols, dst.element))
    if b.repeats == "row":
        return run(f"tcolexpand{name}", dst, a, b.line)
    return run(f"trowexpand{name}", dst, a, b.line.upright())


def convert(source: Plane, element: ScalarType) -> Plane:
    """As NumPy: a float is cut towards zero to make an integer, and otherwise rounded to the nearest."""
    if element is source.element:
        return source
    ends = source.element, element
    if _F16 not in ends and any(type_.is_integer and type_.bits == 8 for type_ in ends):
        source = convert(source, _F16)
    elif F32 not in ends and not any(type_.is_integer and type_.bits == 8 for type_ in ends):
        source = source if all(type_.is_integer for type_ in ends) and I32 is ends[0] else convert(source, F32)
    cuts = source.element.is_float and element.is_integer
    return run("tcvt", like(source, element), source, **({"rmode": "TRUNC", "sat_mode": "ON"} if cuts else {}))


def compare(relation: str, a: Side, b: Side, rows: Size, cols: Size, element: ScalarType) -> Choice:
    if not isinstance(a, Plane | Spread):
        a, b, relation = b, a, _MIRRORED[relation]
    a = in_full(a, rows, cols, element)
    inverted = False
    if element.is_integer and current().target.is_a3:  # which tests integers only for equality
        if relation not in ("eq", "ne"):
            b = binary("max" if relation in ("ge", "lt") else "min", a, b, like(a))
        inverted, relation = relation in ("ne", "lt", "gt"), "eq"
    b = in_full(b, rows, cols, element) if isinstance(b, Spread) else b
    mask = planes.allocate(planes.vec_type(a.rows, a.cols, SCALARS["ui8"]), a.rows, (a.cols + 7) // 8)  # a bit each
    run("tcmp" if isinstance(b, Plane) else "tcmps", mask, a, b, cmpMode=relation)

    def choose(yes: Plane, no: Plane) -> Plane:
        return run("tsel", like(yes), mask, *((no, yes) if inverted else (yes, no)))

    return choose


def reduce(name: str, source: Plane, axis: int) -> Plane:
    """The results, as one row."""
    element = I32 if name.startswith("arg") else source.element
    if axis == 0:
        return run(f"tcol{name}", new(1, source.cols, element), source)
    result = new(1, source.rows, element)
    run(f"trow{name}", result.upright(), source)
    return result
