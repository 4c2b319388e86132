"""Before: planned. After: every tile has a type that pto-isa takes, and no op breaks its contract with the sizes,
strides and addresses that are constant.
"""

from __future__ import annotations

from ptokit.ir.diagnostics import CompileError
from ptokit.ir.types import TileType, ViewType, dims
from ptokit.ops.contract import Call, Unknown
from ptokit.ops.layouts import constant, folded_shape, illegal_layout, storage, view_layout
from ptokit.ops.structure import incoming

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from ptokit.ir.diagnostics import Diagnostic
    from ptokit.ir.nodes import Op, Value
    from ptokit.target import Target

_CHANGES = ("resize", "assign", "pop")


def check_contracts(functions: list[Op], target: Target) -> list[Diagnostic]:
    """Returns a warning for each breach that is not certain, which the board reports as an error."""
    problems = []
    for function in functions:
        ops = function.walk()
        constants = _Constants({op.operands[0] for op in ops if op.decl.place in _CHANGES})
        problems += _illegal_tiles(function, function.blocks[0].arguments)
        constants.changed.update(op["dst"] for op in ops if op.decl.place == "scales")
        for op in ops:
            if op.results and isinstance(op.result.type, TileType) and not op.decl.flow:
                problems += _illegal_tiles(op, op.results)
            if (op.decl.flow or op.decl.algebra == "select") and (problem := _mixed_types(op, functions)):
                problems.append(op.diagnostic(problem))
            contract = op.decl.contract
            if not (contract and contract.limits(target)):
                continue
            operands: dict[str, list[object]] = {}
            for role, value in zip(op.roles, op.operands):
                operands.setdefault(role, []).append(constants[value])
            if breach := contract.breach(Call(op, target, operands)):
                problems.append(op.diagnostic(breach.describe(target), "error" if breach.is_certain else "warning"))
                problems[-1].note(None, f"fix: {breach.fix}")
    if errors := [problem for problem in problems if problem.severity == "error"]:
        raise CompileError(*errors)
    return problems


def _illegal_tiles(op: Op, values: Sequence[Value]) -> list[Diagnostic]:
    """Only here, and not by a rule, since a tile that nothing uses is never written as C++."""
    return [
        op.diagnostic(f"{problem}: it has {storage(value)}")
        for value in values
        if isinstance(value.type, TileType) and (problem := illegal_layout(storage(value)))
    ]


def _mixed_types(op: Op, functions: list[Op]) -> str | None:
    """A view's layout and a subview's pitch are part of its C++ type, though not of the IR's."""
    if op.decl.flow == "call":
        callees = [function for function in functions if function.attr("sym_name") == op.attr("callee")]
        pairs = [pair for callee in callees for pair in zip(op.operands, callee.blocks[0].arguments)]
    else:
        joined = [*op.results, *(argument for block in op.blocks for argument in block.arguments)]
        pairs = [(source, value) for value in joined if isinstance(value.type, ViewType) for source in incoming(value)]
    for given, taken in pairs:
        if isinstance(given.type, ViewType) and view_layout(given) != view_layout(taken):
            return f"joins views of the layouts {view_layout(taken)} and {view_layout(given)}: give them one"
        if isinstance(given.type, TileType) and storage(given).shape != storage(taken).shape:
            return f"passes a subview that lies in memory as {dims(storage(given).shape)}: pass its parent instead"
    return None


def _number(value: Value | None) -> Any:
    known = constant(value) if value else None
    return Unknown() if known is None else known


class _ConstantTile:
    """What is constant about a tile.

    `is_fixed` says that it keeps the valid shape and the address that it was made with.
    """

    def __init__(self, value: Value, is_fixed: bool) -> None:
        self.type = storage(value)
        maker = value.owner["source"].owner if value.owner.decl.place == "slot" else value.owner
        given = dict(zip(maker.roles, maker.operands)) if is_fixed and maker.decl.place in ("alloc", "subview") else {}
        rows, cols = self.type.valid
        self.valid = (
            _number(given.get("valid_row")) if rows is None else rows,
            _number(given.get("valid_col")) if cols is None else cols,
        )
        self.address = _number(given.get("addr") if maker is value.owner else None)


class _ConstantView:
    """What is constant about a view."""

    def __init__(self, value: Value, type_: ViewType) -> None:
        self.element, self.layout = type_.element, view_layout(value)
        maker = value.owner
        sizes = maker.all("sizes") or maker.all("shape")
        while maker.decl.place == "partition":
            maker = maker["source"].owner
        self.shape = tuple(map(_number, sizes)) or tuple([Unknown() if n is None else n for n in type_.shape])
        self.strides = tuple(map(_number, maker.all("strides"))) or tuple([Unknown() for _ in self.shape])

    @property
    def valid(self) -> tuple[int, int]:
        return folded_shape(self.layout, self.shape)


class _Constants(dict["Value", object]):
    """What is constant about each value. The tiles in `changed` are resized or moved somewhere."""

    def __init__(self, changed: set[Value]) -> None:
        self.changed = changed

    def __missing__(self, value: Value) -> object:
        if isinstance(value.type, TileType):
            self[value] = _ConstantTile(value, value not in self.changed)
        elif isinstance(value.type, ViewType):
            self[value] = _ConstantView(value, value.type)
        else:
            self[value] = _number(value)
        return self[value]
