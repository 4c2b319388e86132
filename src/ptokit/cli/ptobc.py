"""`ptobc`: between a module's text and its bytecode."""

from __future__ import annotations

import math
import os
import re

from ptokit import __version__
from ptokit.bytecode.reader import read_module
from ptokit.bytecode.writer import write_module
from ptokit.cli.streams import read_input, run_and_exit, tell
from ptokit.ir.diagnostics import CompileError, suggestion
from ptokit.ir.printer import print_module
from ptokit.output import write_output
from ptokit.passes.options import Options
from ptokit.passes.ptoas_flags import UsageError
from ptokit.passes.verify import verify
from ptokit.program import parse_source

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

    from ptokit.ir.nodes import Op

_HELP = """\
Convert a PTO module between text and PTO-BC v0 bytecode.

usage: ptobc encode IN.pto -o OUT.ptobc       - is standard input or output
       ptobc decode IN.ptobc -o OUT.pto

environment (set to anything):
  PTOBC_EMIT_DEBUGINFO   encode the values' names and the ops' locations too
  PTOBC_PRINT_LOC        decode with loc(...) on each op that has one
  PTOBC_PRINT_GENERIC    decode to the generic form
  PTOBC_PRINT_PRETTY     decode floats to decimals, not to their bits
  PTOBC_DEBUG            say on standard error what was converted
  PTOBC_ALLOW_GENERIC    no effect: an op with no opcode always gets a generic record
"""


def main() -> NoReturn:
    run_and_exit("ptobc", run)


def run(words: list[str]) -> int:
    if {"-h", "-help", "--help"} & set(words):
        write_output("-", _HELP)
    elif words in (["--version"], ["-version"]):
        write_output("-", f"ptobc v0 (ptokit {__version__})\n")
    else:
        command, path, output = _arguments(words)
        data, name = read_input(path)
        module, result = _encode(data, name) if command == "encode" else _decode(data, name)
        write_output(output, result)
        if "PTOBC_DEBUG" in os.environ:
            tell([f"ptobc: {command}d {len(module.walk())} ops, from {len(data)} bytes to {len(result)}"])
    return 0


def _arguments(words: list[str]) -> tuple[str, str, str]:
    match [part for word in words for part in (word.split("=", 1) if word.startswith("-o=") else [word])]:
        case [command, *_] if command not in ("encode", "decode"):
            hint = suggestion(command, ["encode", "decode"]) or "; expected encode or decode"
            raise UsageError(f"unknown command {command[:80]!r}{hint}")
        case [command, path, "-o", output] | [command, "-o", output, path]:
            return command, path, output
    raise UsageError("expected `ptobc encode IN -o OUT` or `ptobc decode IN -o OUT`")


def _as_written(data: bytes) -> Options:
    """The target decides the layout of left tiles, and none is given: take the one that keeps it as written."""
    return Options("a5" if re.search(rb"left,[^<>]{0,200}blayout=col_major", data) else None)


def _encode(data: bytes, name: str) -> tuple[Op, bytes]:
    module, _ = parse_source(data, name, _as_written(data))
    return module, write_module(module, debug_info="PTOBC_EMIT_DEBUGINFO" in os.environ)


def _decode(data: bytes, name: str) -> tuple[Op, bytes]:
    module, valid = _read(data, name)
    for op in module.walk():
        if "PTOBC_PRINT_LOC" not in os.environ:
            op.location.attribute = None
        if "PTOBC_PRINT_PRETTY" in os.environ and op.decl.is_constant:
            _spell_in_decimal(op)
    return module, print_module(module, generic=not valid or "PTOBC_PRINT_GENERIC" in os.environ).encode()


def _read(data: bytes, name: str) -> tuple[Op, bool]:
    """The module, and whether some target takes it. Only the generic form can show one that is not valid."""
    for options in _as_written(data), Options("a3"), Options("a5"):
        module, target = read_module(data, name, options)
        try:
            verify(module, target)
        except CompileError:
            continue
        return module, True
    return read_module(data, name, _as_written(data))[0], False


def _spell_in_decimal(constant: Op) -> None:
    attr = constant.attrs.get("value")
    if attr and isinstance(attr.value, float) and math.isfinite(attr.value):
        digits, e, exponent = repr(attr.value).partition("e")
        if "." not in digits:
            digits += ".0"
        attr.text = f"{digits}{e}{exponent} : {attr.type}"
