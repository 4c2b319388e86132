"""Questions about functions and control flow that every later stage asks."""

from __future__ import annotations

from ptokit.ir.types import FunctionType, PointerType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.ir.nodes import Op, Value
    from ptokit.ops.declaration import Flow, Place
    from ptokit.target import Target

_ENTRY_MARKS = ("pto.entry", "hacc.entry", "pto.kernel", "pto.aicore")
LOOPS: tuple[Flow, ...] = ("for", "while")
ALIASES: tuple[Place, ...] = ("slot", "subview", "same")  # second names for bytes of their first operand
TAIL_HINT = "pto.auto_sync_tail_hint"
_TAIL_HINTS = {"default": False, "barrier-all": False, "mte3-to-s-event0": True, "setwait-mte3-to-s-event0": True}


def functions(module: Op) -> dict[str, Op]:
    found = {}
    for op in module.blocks[0].ops:
        if op.decl.flow == "function":
            found[op.attr("sym_name")] = op
        elif op.decl.flow == "module":
            found |= functions(op)
    return found


def callees_first(module: Op) -> list[Op]:
    """The functions that call nothing, in source order, then each other one as soon as its callees are done."""
    by_name = functions(module)
    waiting = {op: {call.attr("callee") for call in calls(op)} for op in by_name.values()}
    callers: dict[str, list[Op]] = {}
    for op, callees in waiting.items():
        for name in callees:
            callers.setdefault(name, []).append(op)
    ordered = [op for op, callees in waiting.items() if not callees]
    for done in ordered:
        for caller in callers.get(done.attr("sym_name"), ()):
            waiting[caller].remove(done.attr("sym_name"))
            if not waiting[caller]:
                ordered.append(caller)
    if stuck := [op for op, callees in waiting.items() if callees]:
        raise stuck[0].error("is recursive or calls a function that is; kernels cannot recurse")
    return ordered


def calls(function: Op) -> list[Op]:
    return [op for op in function.walk() if op.decl.flow == "call"]


def function_type(function: Op) -> FunctionType:
    type_ = function.attr("function_type")
    assert isinstance(type_, FunctionType)
    return type_


def has_body(function: Op) -> bool:
    return bool(function.blocks and function.blocks[0].ops)


def is_entry(function: Op) -> bool:
    return any(mark in function.attrs for mark in _ENTRY_MARKS)


def ends_on_stores(function: Op) -> bool | None:
    """Whether the function asks to end by waiting for its stores alone; None if its hint means nothing."""
    return _TAIL_HINTS.get(str(function.attr(TAIL_HINT) or "default").lower().replace("_", "-"))


def stores_a_scalar(op: Op, target: Target) -> bool:
    if not op.decl.has_steps:
        return False
    pointers = [role for role, value in zip(op.roles, op.operands) if isinstance(value.type, PointerType)]
    steps = op.decl.steps(op, target) if pointers else ()
    return any(step.pipe == "S" and use.role in pointers for step in steps for use in step.writes)


def enclosing_function(op: Op) -> Op:
    return next(outer for outer in op.ancestors() if outer.decl.flow == "function")


def kernel_kind(op: Op) -> str | None:
    """ "cube" or "vector", if this op or the nearest section, function or module around it says so."""
    for outer in (op, *op.ancestors()):
        if outer.decl.flow == "section":
            return outer.name.rpartition(".")[2]
        if kind := outer.attr("pto.kernel_kind"):
            return str(kind)
    return None


def is_for_first_vector_core(scope: Op, target: Target) -> bool:
    """Whether a vector function or section uses an unsplit A5 FIFO, and cannot know which vector core it is on.

    Such a FIFO never signals the second core, which would wait for ever. So that core must pass the scope by.
    """
    if not target.is_a5 or kernel_kind(scope) != "vector":
        return False
    ops, returns = scope.walk(), scope.decl.flow == "function" and function_type(scope).results
    if returns or not any("pipe_handle" in op.roles and op.attr("split") == 0 for op in ops):
        return False
    around = [op for outer in scope.ancestors() for block in outer.blocks for op in block.ops]
    return not any(op.decl.query in ("subblock_idx", "subblock_num") for op in ops + around)


def incoming(value: Value) -> list[Value]:
    """The values that control flow or a select may pass on as `value`; none if it is a value of its own."""
    op = value.owner
    if not op.blocks or op.decl.flow == "function":
        return op.operands[1:] if op.decl.algebra == "select" else []
    exits = [block.ops[-1].all("values") for block in op.blocks if block.ops]
    if op.decl.flow in ("if", "scope"):
        return [values[op.results.index(value)] for values in exits]
    if op.decl.flow == "for":
        i = op.blocks[0].arguments.index(value) - 1 if value.is_argument else op.results.index(value)
        return [op.all("inits")[i], exits[0][i]] if i >= 0 else []
    before, after = op.blocks
    if value in before.arguments:
        i = before.arguments.index(value)
        return [op.operands[i], exits[1][i]]
    return [exits[0][(after.arguments if value.is_argument else op.results).index(value)]]
