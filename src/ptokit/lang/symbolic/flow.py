"""Loops and branches for the language's own use, around ops that carry no value out."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ptokit.ir.attributes import Attr, quote
from ptokit.ir.nodes import Op
from ptokit.ir.types import INDEX
from ptokit.lang.symbolic.checks import all_of
from ptokit.lang.symbolic.scalars import Scalar, Size, bounds, form, to_value, truth
from ptokit.lang.tracing.source import Refusal
from ptokit.lang.tracing.trace import Cell, Scope, current


def when(condition: Any, then: Callable[[], object], otherwise: Callable[[], object] = lambda: None) -> None:
    if not isinstance(condition := truth(condition), Scalar):
        (then if condition else otherwise)()
        return
    trace = current()
    op = trace.op("scf.if", condition=condition._value)
    for body in then, otherwise:
        with trace.inside(trace.open(op, trace.cell)):
            body()
            trace.op("scf.yield")


def require(holds: Any, reason: str, core: str = "") -> None:
    """An error if it is known not to hold, else a trap that gives the reason."""

    def trap() -> None:
        current().op("pto.trap", core=core).attrs["pto.reason"] = Attr(quote(reason), reason)

    if isinstance(holds, Scalar):
        when(~holds, trap)
    elif not holds:
        raise Refusal(reason)


def unless_empty(rows: Size, cols: Size, body: Callable[[], object]) -> None:
    """A3 cannot move or multiply nothing."""
    when(all_of(rows > 0, cols > 0), body)


def open_loop(start: Size, stop: Size, step: Size, outside: Cell) -> tuple[Op, Scope, Scalar]:
    trace = current()
    op = trace.op("scf.for", lower=to_value(start), upper=to_value(stop), step=to_value(step))
    scope = trace.open(op, outside, certain=bounds(stop - start)[0] > 0)
    index = Scalar(trace.add_argument(scope, INDEX))
    trace.positive.append((scope, form(stop).plus(form(index), -1)))
    return op, scope, index


def repeat(stop: Size, step: int, body: Callable[[Size], object]) -> None:
    if bounds(stop)[1] <= step:
        when(stop > 0, lambda: body(0))
        return
    trace = current()
    _, scope, index = open_loop(0, stop, step, trace.cell)
    with trace.inside(scope):
        body(index)
        trace.op("scf.yield")
