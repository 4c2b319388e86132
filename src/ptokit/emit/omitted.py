"""The ops that are there only for the board, and so are left out of the C++."""

from __future__ import annotations

from ptokit.passes.simplify import has_effect

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.ir.nodes import Block, Op, Value


def omitted(function: Op) -> set[Op]:
    """Each op that is `board_only`, and all that only such ops need."""
    found: set[Op] = set()
    _visit(function.blocks[0], set(), found)
    return found


def _visit(block: Block, used: set[Value], found: set[Op]) -> bool:
    """Last op first. Returns whether the block has any effect on a device."""
    acts = False
    for op in reversed(block.ops):
        inner = [_visit(region, used, found) for region in op.blocks]
        effect = any(inner) or op.decl.flow == "while" if inner else has_effect(op) and not op.decl.board_only
        if effect or op.decl.flow == "exit" or not used.isdisjoint(op.results):
            used.update(op.operands)
            acts |= effect
        else:
            found.add(op)
    return acts
