"""From text to checked IR: every pass, in order."""

from __future__ import annotations

from ptokit.ir.diagnostics import Diagnostic, Source, error
from ptokit.ir.parser import Parser
from ptokit.ir.types import MultiTileType, TileType
from ptokit.ops.registry import lookup
from ptokit.ops.structure import callees_first, has_body, kernel_kind
from ptokit.passes.addresses import check_addresses
from ptokit.passes.contracts import check_contracts
from ptokit.passes.lower import lower
from ptokit.passes.simplify import simplify
from ptokit.passes.verify import verify
from ptokit.target import ARCH_NAMES, find_target

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.ir.nodes import Op
    from ptokit.passes.options import Options
    from ptokit.passes.sync.edges import Edge
    from ptokit.target import Target

MAX_SOURCE_CHARACTERS = 32 << 20


class Compiled:
    """Checked IR, and what the passes had to say on the way."""

    def __init__(self, module: Op, target: Target, level: str, sync: str) -> None:
        self.module = module
        self.target = target
        self.level = level
        self.sync = sync
        self.warnings: list[Diagnostic] = []
        self.edges: dict[Op, list[Edge]] = {}  # what was inserted into each function

    @property
    def remarks(self) -> list[Diagnostic]:
        """Why each flag and barrier is there."""
        from ptokit.passes.sync.explain import explain

        return [explain(edge) for edges in self.edges.values() for edge in edges]


def parse(text: str, name: str, options: Options) -> tuple[Op, Target]:
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    parser = Parser(Source(text, name), lookup)
    target = choose_target(parser.tokens, options)
    parser.type_parser.left_layout = target.left_layout
    return parser.module(), target


def choose_target(tokens: list[str], options: Options) -> Target:
    return find_target(options.arch or _declared_arch(tokens), options.strict)


def _declared_arch(tokens: list[str]) -> str:
    """The module's `pto.target_arch`, read before parsing because it decides the layout of left tiles."""
    for at, token in enumerate(tokens):
        if token in ("pto.target_arch", '"pto.target_arch"') and tokens[at + 1] == "=":
            return "a5" if tokens[at + 2].lower() == '"a5"' else "a3"
    return "a3"


def _check_declared_arch(op: Op, target: Target, options: Options) -> None:
    """An option may choose another target than the kernel names, but a name that is no target is a mistake."""
    if declared := op.attrs.get("pto.target_arch"):
        name = ARCH_NAMES.get(str(declared.value).lower())
        if name is None:
            raise op.error(f'has the unknown pto.target_arch {declared.text[:40]}; expected "a2a3", "a2", "a3" or "a5"')
        if name != target.name and not options.arch:
            raise op.error(f"is for {name}, but the file is compiled for {target.name}; choose one with --pto-arch")
    for inner in op.blocks[0].ops if op.decl.flow == "module" and op.blocks else ():
        _check_declared_arch(inner, target, options)


def compile_module(module: Op, target: Target, options: Options) -> Compiled:
    """A pass that most kernels have no use for is imported only for those that do."""
    _check_declared_arch(module, target, options)
    verify(module, target)
    if options.after_pass:
        options.after_pass("parse", module)
    if options.sync == "if-missing":
        options = _with_apparent_sync(options, module, target)
    compiled = Compiled(module, target, options.level or _apparent_level(module), options.sync)
    planned = compiled.level != "level3"
    functions = [function for function in callees_first(module) if has_body(function)]
    if not functions:
        compiled.warnings.append(Diagnostic(None, f"{module.location.file} defines no function", "warning"))

    def done(step: str) -> None:
        if options.verify_each:
            verify(module, target)
        if options.after_pass:
            options.after_pass(step, module)

    check_addresses(functions, target, planned)  # before unused tiles are dropped
    ops = module.walk()
    decls = {op.decl for op in ops}
    has_fifos = any(decl.fifo for decl in decls)
    if has_fifos:
        from ptokit.passes import fifos

        fifos.lower_fifos(module, target, adds_sync=options.sync != "none")
    done("lower-pipes")
    if not all(map(kernel_kind, functions)):
        from ptokit.passes.sections import assign_sections

        assign_sections(functions, target)
    for function in functions:
        simplify(function)
    done("simplify")
    if any(decl.place == "scales" for decl in decls):
        from ptokit.passes.scales import bind_scales_first

        bind_scales_first(module)
    for function in functions:
        lower(function, target, planned)
    if any(decl.names_pipes for decl in decls):
        from ptokit.passes.core_pipes import check_core_pipes

        check_core_pipes(functions, target)
    done("lower")
    if planned:
        from ptokit.passes.memory import plan_memory

        if any(isinstance(v.type, TileType | MultiTileType) for op in ops if op.decl.flow for v in op.results):
            from ptokit.passes.memory.lifetimes import check_lifetimes

            check_lifetimes(functions, target)
        plan_memory(functions, target)
    if has_fifos:
        fifos.resolve_fifos(module, target)
    done("plan-memory")
    compiled.warnings += check_contracts(functions, target)  # last, to see the scratch and addresses that we chose
    if options.sync != "none":
        from ptokit.passes.sync import insert_sync

        insert_sync(functions, compiled, options)
        done("insert-sync")
        if options.verify_each:
            _check_sync(module, target)
    return compiled


def _check_sync(module: Op, target: Target) -> None:
    from ptokit.check import Checker

    for fault in Checker(module, target).shown.values():
        if fault.kind in ("race", "deadlock", "flag-misuse") and not fault.is_callers:
            raise error(fault.locations[0], f"the inserted sync is wrong: {fault.kind}: {fault.finding().message}")


def _with_apparent_sync(options: Options, module: Op, target: Target) -> Options:
    from copy import copy

    from ptokit.ops.families.flags import has_own_sync

    options = copy(options)
    options.sync = "none" if has_own_sync(module, target) else "flags"
    return options


def _apparent_level(module: Op) -> str:
    addressed = {"addr" in op.roles for op in module.walk() if op.decl.place in ("alloc", "assign")}
    return "level3" if addressed == {True} else "level2"
