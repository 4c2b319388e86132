"""Turns a module into Python generators, once, so that a run pays for its ops and not for an interpreter.

The generated text holds only names made here. Numbers, ops and meanings reach it through its globals, so
nothing from a kernel is ever part of the Python source.
"""

from __future__ import annotations

from inspect import isgeneratorfunction
from typing import TYPE_CHECKING, Any

from ptokit.board.detectors.contracts import keeps_contract
from ptokit.board.fault import Fault
from ptokit.board.issue.computation import Computation
from ptokit.board.issue.registry import meaning_of
from ptokit.board.machine.journal import report_fault
from ptokit.board.memory.spaces import TileVariable
from ptokit.ir.types import EventArrayType, TileType
from ptokit.ops.families.arith import UndefinedResult
from ptokit.ops.shared.rules import element
from ptokit.ops.structure import functions, has_body, is_for_first_vector_core, kernel_kind
from ptokit.target import PIPES

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from ptokit.board.machine.core import Core, Waiting
    from ptokit.ir.nodes import Block, Op, Value
    from ptokit.target import Target

_MAX_DEPTH = 12  # Python allows 20 nested loops; a deeper region becomes a function of its own
_COPIES: dict[type, str] = {TileType: "TileVariable({}.at), ", EventArrayType: "dict({}), "}
_TRIP = " if core.trip({0}, {1}, {2}): yield core.backlog({0})"


class Translation:
    def __init__(self, module: Op, target: Target) -> None:
        self.functions = functions(module)
        self.target = target
        self.globals: dict[str, Any] = {"Fault": Fault, "TileVariable": TileVariable, "failed": _failed}
        self.translated: dict[Op, str] = {}

    def function(self, op: Op) -> Callable[..., Waiting]:
        """A generator function of the core and the kernel's arguments."""
        found: Callable[..., Waiting] = self.globals[self.name_of(op)]
        return found

    def name_of(self, function: Op) -> str:
        if function not in self.translated:
            if not has_body(function):
                raise function.error("has no body, so the board cannot run it")
            body, coder = function.blocks[0], PythonWriter(self)
            if kernel_kind(function) and not body.ops[-1].operands:
                coder.line(f"if not ({coder.runs_here(function)}): return")
            coder.ops(body.ops[:-1])
            if any(op.name == "pto.store_scalar" for op in function.walk()):
                coder.line(f"yield from {self.bind(_flush)}(core, {self.bind(body.ops[-1])})")
            self.translated[function] = coder.finish(body.arguments, body.ops[-1].operands)
        return self.translated[function]

    def bind(self, thing: object) -> str:
        name = f"g{len(self.globals)}"
        self.globals[name] = thing
        return name


def _flush(core: Core, op: Op) -> Waiting:
    """As the C++ does, at the end of a function that stores scalars."""
    core.cache.write_back_all()
    yield from core.drain(op, PIPES)


def _failed(core: Core, op: Op, fault: Exception) -> None:
    """An op that cannot even produce its result ends the run."""
    if isinstance(fault, UndefinedResult):
        fault = Fault("undefined", f"{op.name} {fault.problem}, which C++ leaves undefined", fault.fix)
    elif isinstance(fault, ZeroDivisionError):
        fault = Fault("trap", "an integer is divided by zero")
    if not isinstance(fault, Fault):
        raise fault
    report_fault(core, op, fault)
    core.machine.halted |= bool(op.results)


class PythonWriter:
    """Writes one Python function."""

    def __init__(self, translation: Translation) -> None:
        self.translation = translation
        self.bind = translation.bind
        self.lines: list[str] = []
        self.depth = 1
        self.names: dict[Value, str] = {}

    def finish(self, parameters: Sequence[Value], results: Sequence[Value]) -> str:
        name = self.bind(None)
        self.line(f"return {self.copies(results)}")
        self.line("yield")
        source = "\n".join([f"def {name}(core, {self.listed(parameters)}):", *self.lines])
        exec(source, self.translation.globals)
        return name

    def line(self, text: str) -> None:
        self.lines.append(" " * self.depth + text)

    def name(self, value: Value) -> str:
        return self.names.setdefault(value, f"v{len(self.names)}")

    def listed(self, values: Sequence[Value]) -> str:
        return "".join(f"{self.name(value)}, " for value in values)

    def copies(self, values: Sequence[Value]) -> str:
        """A tuple. A tile or an array of event ids is copied when it is passed on, as in C++."""
        items = (_COPIES.get(type(value.type), "{}, ").format(self.name(value)) for value in values)
        return f"({''.join(items)})"

    def snapshots(self, values: Sequence[Value]) -> str:
        """The items of a tuple, with each tile as it is placed now."""
        return "".join(self.name(value) + (".at, " if isinstance(value.type, TileType) else ", ") for value in values)

    def runs_here(self, scope: Op) -> str:
        """The condition under which the C++ lets a core into a function or section."""
        alone = is_for_first_vector_core(scope, self.translation.target)
        return f"core.kind == {self.bind(kernel_kind(scope))}" + " and not core.subblock" * alone

    def assign(self, targets: Sequence[Value], sources: Sequence[Value]) -> None:
        self.line(f"{self.listed(targets)}= {self.copies(sources)}" if targets else "pass")

    def ops(self, ops: Sequence[Op]) -> None:
        for op in ops:
            if op.blocks and self.depth > _MAX_DEPTH:
                self._outline(op)
            elif op.decl.flow:
                getattr(self, f"_{op.decl.flow}")(op)
            else:
                self._leaf(op)

    def block(self, block: Block, outputs: Sequence[Value]) -> None:
        self.ops(block.ops[:-1])
        self.assign(outputs, block.ops[-1].all("values") if block.ops else [])

    def nested(self, head: str, block: Block, outputs: Sequence[Value]) -> None:
        self.line(head)
        self.depth += 1
        self.block(block, outputs)
        self.depth -= 1

    def _outline(self, op: Op) -> None:
        inside = {op, *op.walk()}
        free = list({value: None for inner in inside for value in inner.operands if value.owner not in inside})
        coder = PythonWriter(self.translation)
        coder.ops([op])
        self._invoke(op, coder.finish(free, op.results), f"({self.listed(free)})")

    def _invoke(self, op: Op, function: str, arguments: str) -> None:
        self.line(f"{self.listed(op.results) or '_ '}= yield from {function}(core, *{arguments})")

    def _call(self, op: Op) -> None:
        callee = self.translation.functions[op.attr("callee")]
        self.line("core.steps += 1")  # calls can multiply without any loop
        self.line("if core.steps > core.machine.max_steps: yield")
        self._invoke(op, self.translation.name_of(callee), self.copies(op.operands))

    def _section(self, op: Op) -> None:
        self.line(f"if {self.runs_here(op)}:")
        self.depth += 1
        self.ops(op.blocks[0].ops)
        self.line("pass")
        self.depth -= 1

    def _if(self, op: Op) -> None:
        self.nested(f"if {self.name(op['condition'])}:", op.blocks[0], op.results)
        self.nested("else:", op.blocks[1], op.results)

    def _for(self, op: Op) -> None:
        index, *carried = op.blocks[0].arguments
        lower, upper, step = (self.name(op[role]) for role in ("lower", "upper", "step"))
        loop, outer = self.bind(op), f"outer{self.depth}"
        self.assign(carried, op.all("inits"))
        self.line(f"{outer} = core.scalar.trips")
        indices = f"range({lower}, {upper}, {step})"
        if (op["step"].const or 0) <= 0 or element(index).bits < 64:
            indices = f"{self.bind(_indices)}(core, {loop}, {lower}, {upper}, {step})"
        self.line(f"for {self.name(index)} in {indices}:")
        self.nested(_TRIP.format(loop, self.name(index), outer), op.blocks[0], carried)
        self.line(f"core.scalar.trips = {outer}")
        self.assign(op.results, carried)

    def _while(self, op: Op) -> None:
        before, after = op.blocks
        loop, outer, count = self.bind(op), f"outer{self.depth}", f"count{self.depth}"
        self.assign(before.arguments, op.operands)
        self.line(f"{outer} = core.scalar.trips")
        self.line(f"for {count} in range(1 << 62):")
        self.nested(_TRIP.format(loop, count, outer), before, after.arguments)
        self.nested(f" if not {self.name(before.ops[-1]['condition'])}: break", after, before.arguments)
        self.line(f"core.scalar.trips = {outer}")
        self.assign(op.results, after.arguments)

    def _leaf(self, op: Op) -> None:
        decl, target = op.decl, self.translation.target
        results = f"{', '.join(map(self.name, op.results))} = " if op.results else ""
        meaning = meaning_of(decl)
        function = None
        if meaning:
            function = (
                Computation(op, target, meaning.function, True) if meaning.computes else meaning.function(op, target)
            )
        if isinstance(site := function, Computation):
            key = self.snapshots([value for _, value in site.keyed])
            scalars = "".join(f", {role}={self.name(op[role])}" for role in site.scalars)
            if site.waits:
                self.line(f"core.op = {self.bind(op)}")
            runner = f"yield from {self.bind(site.run_steps)}" if site.waits else self.bind(site.run)
            self.line(f"{results}{runner}(core, ({key}){scalars})")
            return
        if function:
            if decl.contract and decl.contract.limits(target):
                asked = f"{self.bind(op)}, {self.bind(op.roles)}, ({self.snapshots(op.operands)})"
                self.line(f"{self.bind(keeps_contract)}(core, {asked})")
            if not decl.pure:
                self.line(f"core.op = {self.bind(op)}")
            operands = [
                f"({self.listed(op.all(role))})"
                if slot.variadic
                else self.name(op[role])
                if role in op.roles
                else "None"
                for role, slot in decl.operands.items()
            ]
            call = f"{'yield from ' * isgeneratorfunction(function)}{self.bind(function)}(core, {', '.join(operands)})"
        elif decl.fold:
            call = f"{self.bind(decl.fold(op))}({self.listed(op.operands)})"
        else:
            raise op.error("has no meaning on the virtual board")
        if decl.is_constant or (decl.pure and decl.algebra in ("add", "sub", "mul", "min", "max", "cast", "compare")):
            self.line(results + call)  # these cannot fail, and most scalar ops are these
        else:
            self.line(f"try: {results}{call}")
            self.line(f"except (Fault, ArithmeticError) as e: failed(core, {self.bind(op)}, e); yield")


def _indices(core: Core, loop: Op, lower: int, upper: int, step: int) -> range:
    """A loop that the C++ would never end, or would skip although it counts down, is reported and not run."""
    indices, type_ = range(lower, upper, step) if step > 0 else range(0), element(loop["step"])
    if step <= 0:
        problem, fix = f"has the step {step}", "keep the step positive, and count down by subtracting the index"
    elif indices and indices[-1] + step >= 1 << type_.bits - 1:
        problem, fix = f"steps past the largest {type_} after {indices[-1]}", "count in a wider type"
    else:
        return indices
    if lower < upper:
        report_fault(core, loop, Fault("deadlock", f"a loop from {lower} to {upper} {problem}, so it never ends", fix))
    else:
        report_fault(core, loop, Fault("undefined", f"a loop from {lower} to {upper} {problem}, so it is skipped", fix))
    return range(0)
