"""Which of a function's variables a statement assigns, and which are still needed after it."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

_FUNCTIONS = ast.FunctionDef, ast.Lambda
_COMPREHENSIONS = ast.ListComp, ast.GeneratorExp, ast.DictComp, ast.SetComp
_LOOPS = ast.For, ast.While


def _own_nodes(nodes: Iterable[ast.AST], skipped: tuple[type[ast.AST], ...]) -> Iterator[ast.AST]:
    for node in nodes:
        yield node
        if not isinstance(node, skipped):
            yield from _own_nodes(ast.iter_child_nodes(node), skipped)


def assigned(nodes: Iterable[ast.AST], updates: bool = True) -> set[str]:
    """`updates` says whether `x += y` counts."""
    found = _own_nodes(nodes, _FUNCTIONS + _COMPREHENSIONS + (() if updates else (ast.AugAssign,)))
    return {node.id for node in found if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}


def has_break(body: Sequence[ast.stmt]) -> bool:
    return any(isinstance(node, ast.Break) for node in _own_nodes(body, _FUNCTIONS + _LOOPS))


def may_leave(statement: ast.If) -> bool:
    """Whether a branch may end early the function or the loop around it."""
    if any(isinstance(node, ast.Break | ast.Continue) for node in _own_nodes([statement], _FUNCTIONS + _LOOPS)):
        return True
    return any(isinstance(node, ast.Return) for node in _own_nodes([statement], _FUNCTIONS))


def _read(*nodes: ast.AST) -> set[str]:
    everything = [inner for node in nodes for inner in ast.walk(node)]
    updated = {node.target for node in everything if isinstance(node, ast.AugAssign)}
    return {n.id for n in everything if isinstance(n, ast.Name) and (isinstance(n.ctx, ast.Load) or n in updated)}


@lru_cache(maxsize=512)
def needed(function: ast.FunctionDef) -> dict[ast.stmt, set[str]]:
    """The variables that may yet be read: after each branch and simple statement, and at the top of each loop."""
    found: dict[ast.stmt, set[str]] = {}
    nested = [node for node in _own_nodes(function.body, _FUNCTIONS) if isinstance(node, _FUNCTIONS)]
    values = [node.value for node in _own_nodes(function.body, _FUNCTIONS) if isinstance(node, ast.Assign)]
    captured = _read(*nested, *(node for node in values if isinstance(node, ast.GeneratorExp)))  # these run later

    def before(body: Sequence[ast.stmt], live: set[str], at_top: set[str]) -> set[str]:
        for statement in reversed(body):
            if isinstance(statement, ast.If):
                found[statement] = live | captured
                live = (
                    _read(statement.test)
                    | before(statement.body, live, at_top)
                    | before(statement.orelse, live, at_top)
                )
            elif isinstance(statement, _LOOPS):
                head, target = (
                    (statement.iter, [statement.target]) if isinstance(statement, ast.For) else (statement.test, [])
                )
                live = live | _read(head) if isinstance(statement, ast.While) else live
                live = live | before(statement.body, set(), set()) - assigned(target)
                before(statement.body, live, live)
                found[statement], live = live | captured, live | _read(head)
            elif isinstance(statement, ast.Break | ast.Continue):
                live = at_top
            elif not (isinstance(statement, ast.AnnAssign) and statement.value is None):
                found[statement] = live | captured
                live = live - assigned([statement]) | _read(statement)
        return live

    before(function.body, set(), set())
    return found
