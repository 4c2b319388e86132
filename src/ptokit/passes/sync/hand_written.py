"""Gives the functions that synchronise by hand what they lack, and leaves those that are right as they are.

The static check says what is lacking, since it follows any pattern of flags and the inserter knows only its own.
"""

from __future__ import annotations

from ptokit.check import Checker
from ptokit.ir.diagnostics import error
from ptokit.ops.builder import Builder
from ptokit.ops.structure import calls, enclosing_function

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.ir.nodes import Op
    from ptokit.ops.declaration import Sync
    from ptokit.passes.sync import Inserter
    from ptokit.passes.sync.history import Pairs

_OF_ORDER = ("race", "disputed")


def complete(functions: list[Op], inserter: Inserter) -> None:
    """`functions` are those with flags or buffer ids of their own. All the others are synchronised already."""
    module, target = inserter.compiled.module, inserter.target
    checker = Checker(module, target)
    mended: set[object] = set()
    while _mend_flags(functions, checker, mended, inserter):
        checker = Checker(module, target)
    for fault in checker.shown.values():
        if fault.is_callers:
            message = f"relies on its caller: with {fault.witness}, {fault.headline}"
            inserter.compiled.warnings.append(fault.parties[0].op.diagnostic(message, "warning"))
        elif fault.kind not in _OF_ORDER:
            raise error(fault.locations[0], f"automatic sync cannot mend this {fault.kind}: {fault.finding().message}")
    given_up = _with_callees(checker.unfinished, inserter)
    for function in filter(given_up.__contains__, functions):
        inserter.add_to(function, None)
    functions = [function for function in functions if function not in given_up]
    lacking, pairs = _lacking(functions, checker, inserter)
    for function in lacking:
        inserter.add_to(function, pairs)
    if lacking:  # the check may have passed over a pair that only a broken order had covered
        for function in _lacking(functions, Checker(module, target), inserter)[0]:
            inserter.add_to(function, None)


def _lacking(functions: list[Op], checker: Checker, inserter: Inserter) -> tuple[list[Op], Pairs]:
    """The functions that are not proved right, with their callees, and the pairs of ops that may be unordered."""
    faults = [fault for fault in (checker.doubts | checker.shown).values() if fault.kind in _OF_ORDER]
    pairs = {frozenset(party.op for party in fault.parties) for fault in faults if len(fault.parties) > 1}
    doubted = {enclosing_function(op) for pair in pairs for op in pair} | _with_callees(checker.unfinished, inserter)
    return [function for function in functions if doubted & _with_callees([function], inserter)], pairs


def _with_callees(functions: list[Op], inserter: Inserter) -> set[Op]:
    found, pending = set(functions), list(functions)
    while pending:
        callees = {inserter.by_name.get(call.attr("callee")) for call in calls(pending.pop())}
        pending += [callee for callee in callees - found if callee]
        found.update(pending)
    return found


def _mend_flags(functions: list[Op], checker: Checker, mended: set[object], inserter: Inserter) -> bool:
    """Turns each set and each wait of a flag that may not balance into a pair. True if there was such a flag.

    That orders all that the author can have meant, also where no bytes show it, as before a notify.
    """
    ops = [op for function in functions for op in function.walk()]
    syncs = [(op, sync) for op in ops if op.decl.sync for sync in op.decl.sync(op, inserter.target)]
    flags = {op: sync for op, sync in syncs if sync.kind in ("set", "wait")}
    computed = {sync.pipes for sync in flags.values() if not isinstance(sync.event, int)}  # may be any id of the pair
    identity = {op: (sync.pipes, None if sync.pipes in computed else sync.event) for op, sync in flags.items()}
    broken: set[object] = set()
    for fault in (checker.doubts | checker.shown).values():
        for op in () if fault.kind in _OF_ORDER else [party.op for party in fault.parties if party.op in flags]:
            if identity[op] not in broken | mended:
                broken.add(identity[op])
                message = f"may not balance: {fault.headline}. Each use of this flag becomes a set and its wait"
                inserter.compiled.warnings.append(op.diagnostic(message, "warning"))
    paired = {op: _paired(op, flags[op]) for op in flags if identity[op] in broken}
    for block in {block: None for op in paired if op.parent for block in op.parent.blocks}:
        block.set_ops([new for op in block.ops for new in paired.get(op, [op])])
    mended |= broken
    return bool(broken)


def _paired(op: Op, sync: Sync) -> list[Op]:
    builder, form = Builder(op.location), "" if isinstance(sync.event, int) else "_dyn"
    pipes, event = {name: op.attr(name) for name in ("src_pipe", "dst_pipe")}, op.get("event_id") or op.attr("event_id")
    for kind in "set", "wait":
        builder.op(f"pto.{kind}_flag{form}", (), **pipes, event_id=event)
    return builder.ops
