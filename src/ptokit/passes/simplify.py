"""Before: verified. After: the same behaviour, with constants folded and gathered at the function's top,
constant branches and empty loops gone, equal pure ops merged, and unused values dropped.
"""

from __future__ import annotations

from ptokit.ir.types import ScalarType
from ptokit.ops.builder import Builder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.ir.nodes import Block, Op, Value

_HANDLES = ("alloc", "slot", "subview", "same", "declared")  # not merged, since each has its own valid shape


def simplify(function: Op) -> None:
    simplifier = Simplifier(function)
    body = function.blocks[0]
    ops = simplifier.run(body)
    body.set_ops(simplifier.builder.ops + ops)
    _sweep(body, set())


class Simplifier:
    """Folds and merges the ops of one function, in one walk."""

    def __init__(self, function: Op) -> None:
        self.builder = Builder(function.location)  # holds the constants
        self.constants: dict[object, Value] = {}
        self.available: dict[object, Value] = {}
        self.replaced: dict[Value, Value] = {}

    def run(self, block: Block) -> list[Op]:
        outer = len(self.available)
        kept: list[Op] = []
        self._visit(block.ops, kept)
        while len(self.available) > outer:
            self.available.popitem()
        return kept

    def _visit(self, ops: list[Op], kept: list[Op]) -> None:
        replaced = self.replaced
        for op in ops:
            decl = op.decl
            if op.operands:
                op.operands = [replaced.get(value, value) for value in op.operands]
            if op.blocks or decl.algebra == "select":  # what flows into these may be about to change
                for value in *op.results, *(argument for block in op.blocks for argument in block.arguments):
                    value.first_source = None
            if decl.pure and len(op.results) == 1:
                if better := self._equivalent(op):
                    replaced[op.result] = better
                    continue
            elif op.blocks:
                if self._resolve(op, kept):
                    continue
                for block in op.blocks:
                    block.set_ops(self.run(block))
            elif decl.redundant and decl.redundant(op):
                continue
            kept.append(op)

    def _resolve(self, op: Op, kept: list[Op]) -> bool:
        """Replace a branch or loop whose path is known by the ops on that path."""
        if op.decl.flow == "scope" or (op.decl.flow == "if" and op["condition"].const is not None):
            ops = op.blocks[0 if op.decl.flow == "scope" or op["condition"].const else 1].ops
            self._visit(ops[:-1], kept)
            outputs = [self.replaced.get(value, value) for value in ops[-1].operands] if ops else []
        elif op.decl.flow == "for" and _never_runs(op):
            outputs = op.all("inits")
        else:
            return False
        self.replaced.update(zip(op.results, outputs))
        return True

    def _equivalent(self, op: Op) -> Value | None:
        """A value that is already there, or a constant, that can stand for the op's result."""
        decl, result = op.decl, op.result
        if decl.is_constant:
            if not isinstance(result.type, ScalarType):
                return None
            key: object = result.type, result.const if result.type.is_integer else repr(result.const)
            if key not in self.constants:
                self.constants[key] = result
                self.builder.ops.append(op)
            return self.constants[key]
        numbers = [value.const for value in op.operands]
        if decl.fold and None not in numbers:
            try:
                return self._constant(decl.fold(op)(*numbers), result)
            except ArithmeticError:
                return None
        if decl.algebra and (same := _identity(op, numbers)):
            return same
        key = decl, result.type, *op.operands, *op.roles, repr(op.attrs)
        found = self.available.setdefault(key, result)
        return None if found is result else found

    def _constant(self, number: int, like: Value) -> Value:
        assert isinstance(like.type, ScalarType)
        key = like.type, number
        if key not in self.constants:
            self.constants[key] = self.builder.constant(number, like.type)
        return self.constants[key]


def _never_runs(loop: Op) -> bool:
    """One that may have been meant to count down is kept, for the board to report its step."""
    lower, upper = loop["lower"], loop["upper"]
    if lower is upper:
        return True
    return None not in (lower.const, upper.const) and lower.const >= upper.const and (loop["step"].const or 0) > 0


def _identity(op: Op, numbers: list[int | None]) -> Value | None:
    match op.decl.algebra, numbers:
        case (("add" | "sub" | "or" | "xor"), [_, 0]) | (("mul" | "div" | "udiv"), [_, 1]) | ("mul", [0, _]):
            return op.operands[0]
        case (("add" | "or" | "xor"), [0, _]) | ("mul", [1, _] | [_, 0]):
            return op.operands[1]
        case "select", [condition, _, _] if condition is not None:
            return op.operands[1 if condition else 2]
    return None


def has_effect(op: Op) -> bool:
    """Whether an op with no regions does more than give its results."""
    decl = op.decl
    return not (decl.pure or (decl.place in _HANDLES and not decl.has_steps) or decl.flow == "exit")


def _sweep(block: Block, used: set[Value]) -> bool:
    """Drop what nothing needs, last op first. Returns whether the block still has any effect."""
    kept, matters = [], False
    for op in reversed(block.ops):
        decl = op.decl
        if op.blocks:
            acts = [_sweep(inner, used) for inner in op.blocks]
            effect = any(acts) or decl.flow == "while"
        else:
            effect = has_effect(op)
        if effect or decl.flow == "exit" or not used.isdisjoint(op.results):
            used.update(op.operands)
            kept.append(op)
            matters |= effect
    block.ops = kept[::-1]
    return matters
