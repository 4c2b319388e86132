"""What a kernel prints goes to the standard output."""

from __future__ import annotations

import re
from math import isfinite
from typing import TYPE_CHECKING

from ptokit.board.issue.computation import Computation
from ptokit.board.issue.instruction import Instruction
from ptokit.board.issue.registry import Function, acts
from ptokit.board.machine.core import Core, Waiting
from ptokit.numbers.dtypes import Array, widened
from ptokit.ops.families.debug import format_of
from ptokit.ops.shared.rules import element

if TYPE_CHECKING:
    from ptokit.ir.nodes import Op
    from ptokit.target import Target

_CONVERSION = re.compile(r"%%|%([-+ #0]{0,5}\d{0,3}(?:\.\d{0,3})?)[hlzjt]{0,2}([diuoxXcfFeEgG])")
_TILE_FORMATS = {"width8_precision4": (8, 4), "width8_precision2": (8, 2), "width10_precision6": (10, 6)}


def printf(text: str, value: float, bits: int) -> str:
    """As C prints one number. A width or precision of more than three digits is left as it is written."""

    def convert(match: re.Match[str]) -> str:
        options, letter = match.groups()
        if letter is None:
            return "%"
        if letter in "fFeEgG" or not isfinite(value):
            return f"%{options}{letter if letter in 'FeEgG' else 'f'}" % value
        whole = int(value) if letter in "di" else int(value) % (1 << (7 if letter == "c" else max(bits, 32)))
        return f"%{options}{letter}" % whole

    return _CONVERSION.sub(convert, text)


@acts("pto.print")
def print_scalar(op: Op, target: Target) -> Function:
    text, bits = format_of(op), element(op["scalar"]).bits
    return lambda core, scalar: print(printf(text, scalar, bits), end="")


def _print_elements(op: Op, src: Array, printFormat: str) -> None:
    width, digits = _TILE_FORMATS[printFormat]
    type_ = element(op["src"])
    cell = f"{{:{width}.{digits}f}}" if type_.is_float else f"{{:{width}d}}"
    print(f"{op['src']} at line {op.location.line}: {src.shape[0]}x{src.shape[1]}x{type_}")
    for row in widened(src).tolist():
        print(*map(cell.format, row))


@acts("pto.tprint")
def print_tile(op: Op, target: Target) -> Function:
    printing = Computation(op, target, _print_elements)
    instruction = Instruction(op, target, printing)

    def run(core: Core, *operands: object) -> Waiting:
        yield from core.drain(op, printing.steps[0].awaits)
        yield from instruction.issue(core, *operands[: len(op.operands)])

    return run


def _stop(core: Core, op: Op, what: str) -> Waiting:
    core.journal.add("trap", [core.scalar.party(op)], what, "see what led it to this line")
    core.machine.halted = True
    yield None


@acts("pto.trap")
def trap(op: Op, target: Target) -> Function:
    what = "the kernel stops itself"
    if "pto.reason" in op.attrs:
        what += f": {op.attr('pto.reason')}"

    def run(core: Core) -> Waiting:
        yield from _stop(core, op, what)

    return run


@acts("pto.assert")
def check(op: Op, target: Target) -> Function:
    what = f"an assertion fails: {op.attr('message')}" if op.attr("message") else "an assertion fails"

    def run(core: Core, condition: int) -> Waiting:
        if not condition:
            yield from _stop(core, op, what)

    return run


acts("emitc.verbatim")(lambda op, target: lambda core: None)
acts("pto.tsync")(lambda op, target: lambda core, events: None)  # a tile or a view carries no event to wait for
