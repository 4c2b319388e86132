"""`ptoas`: kernels in, C++ out, with upstream's command line."""

from __future__ import annotations

import os

from ptokit import __version__
from ptokit.cli.streams import describe, read_input, run_and_exit, tell
from ptokit.output import write_output
from ptokit.passes.ptoas_flags import SYNC_FLAGS, UsageError, help_text, options_from, parse_flags, refuse_out_of_scope

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

    from ptokit.ir.nodes import Op
    from ptokit.passes.ptoas_flags import Settings
    from ptokit.target import Target

    Outcome = tuple[list[str], list[str]]  # the errors, and everything else for standard error

DIALECT_VERSION = "0.77"


def main() -> NoReturn:
    run_and_exit("ptoas", run)


def run(words: list[str]) -> int:
    inputs, settings = parse_flags(words)
    settings |= _flags_from_environment()
    if settings.get("help") or settings.get("help-hidden"):
        write_output("-", help_text(hidden=bool(settings.get("help-hidden"))))
        return 0
    if settings.get("version"):
        write_output("-", f"ptoas {_reported_version()} (ptokit {__version__})\n")
        return 0
    refuse_out_of_scope(settings)
    if len(modes := [f"--{flag}" for flag in SYNC_FLAGS if settings.get(flag)]) > 1:
        raise UsageError(f"{' and '.join(modes)} exclude each other; choose one sync mode")
    outcomes = _compile_many(inputs, settings) if "output-dir" in settings else [_compile_one(inputs, settings)]
    errors = [message for messages, _ in outcomes for message in messages]
    if errors and len(outcomes) > 1:
        errors.append(f"ptoas: {sum(bool(messages) for messages, _ in outcomes)} of {len(outcomes)} kernels failed")
    # Errors come first: clients show the first line that holds `error:`, which a quoted source line might.
    tell(errors + [message for _, messages in outcomes for message in messages])
    return 1 if errors else 0


def _flags_from_environment() -> Settings:
    if not (text := os.environ.get("PTOKIT_PTOAS_FLAGS")):
        return {}
    import shlex

    try:
        inputs, settings = parse_flags(shlex.split(text))
        if inputs:
            raise UsageError(f"{inputs[0]!r} is not a flag")
    except (UsageError, ValueError) as problem:
        raise UsageError(f"in PTOKIT_PTOAS_FLAGS: {problem}") from None
    return settings


def _reported_version() -> str:
    version = os.environ.get("PTOKIT_PTOAS_VERSION") or DIALECT_VERSION
    if "." not in version or not all(part.isascii() and part.isdigit() for part in version.split(".")):
        raise UsageError(f"PTOKIT_PTOAS_VERSION must be a number such as 0.77, not {version!r}")
    return version


def _compile_one(inputs: list[str], settings: Settings) -> Outcome:
    if len(inputs) > 1:
        raise UsageError(f"{inputs[1]!r} is a second input; several inputs need --output-dir")
    return _compile(inputs[0] if inputs else "-", settings.get("o", "-"), settings)


def _compile_many(inputs: list[str], settings: Settings) -> list[Outcome]:
    from ptokit.cli.batch import mirror, spread

    if "o" in settings:
        raise UsageError("-o and --output-dir exclude each other")
    folder = settings["output-dir"]
    outputs = mirror(inputs, folder, ".pto" if settings.get("emit-pto-ir") else ".cpp")
    os.makedirs(folder, exist_ok=True)

    def job(path: str) -> Outcome:
        return _compile(path, outputs[path], settings, os.path.splitext(os.path.relpath(outputs[path], folder))[0])

    return spread(job, list(outputs))


def _compile(path: str, output: str, settings: Settings, place: str = "") -> Outcome:
    """`place` is the kernel's path within a batch, which keeps its dumps apart from the others'."""
    from ptokit.emit.module import emit_module
    from ptokit.passes.pipeline import compile_module
    from ptokit.program import parse_source

    remarks: list[str] = []
    dumps = None
    if any(flag.startswith("mlir-print-ir-") for flag in settings):
        from ptokit.cli.dumps import Dumps

        dumps = Dumps(settings, place, remarks)

    try:
        try:
            source = read_input(path)
            options = options_from(settings, dumps.after_pass if dumps else None)
            module, target = parse_source(*source, options)
            _prepare(module, target, settings)
            compiled = compile_module(module, target, options)
        except Exception:
            if dumps:
                dumps.after_failure()
            raise
        if dumps:
            dumps.after_success()
        remarks += map(str, compiled.warnings + (compiled.remarks if settings.get("explain-sync") else []))
        if settings.get("emit-pto-ir"):
            text = _ir(module, settings)
        else:
            text = emit_module(module, compiled.target, options.readable_names)
        if place:
            os.makedirs(os.path.dirname(output), exist_ok=True)
        write_output(output, text)
    except Exception as problem:  # whatever goes wrong with one kernel, the rest of a batch goes on
        message = describe("ptoas", problem)
        return [f"{message}\n{path}: note: while compiling this" if place and path not in message else message], remarks
    return [], remarks


def _prepare(module: Op, target: Target, settings: Settings) -> None:
    """Apply the flags that bear on the module's own attributes. It is not verified yet."""
    from ptokit.ir.attributes import UNIT
    from ptokit.ops.structure import function_type, functions, has_body
    from ptokit.passes.verify import verify

    outer = [module, *(op for block in module.blocks for op in block.ops)]
    for op in () if "pto-backend" in settings else outer:
        backend = str(op.attr("pto.backend") or "emitc").lower()
        if op.decl.flow == "module" and backend != "emitc":
            what = "the VPTO back end is not supported" if backend == "vpto" else "expected emitc or vpto"
            raise UsageError(f"{op.location}: pto.backend = {op.attrs['pto.backend'].text[:80]}: {what}")
    if settings.get("infer-entry"):
        verify(module, target)
        defined = [function for function in functions(module).values() if has_body(function)]
        if len(defined) == 1 and not function_type(defined[0]).results:
            defined[0].attrs.setdefault("pto.entry", UNIT)


def _ir(module: Op, settings: Settings) -> str:
    from ptokit.ir.printer import print_module

    return print_module(module, generic=settings.get("mlir-print-op-generic", False))
