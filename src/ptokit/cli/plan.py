"""`pto plan`: the memory map."""

from __future__ import annotations

import json
from itertools import accumulate
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

from ptokit.cli.options import Arch, Json, Level, Strict
from ptokit.cli.streams import tell

if TYPE_CHECKING:
    from ptokit.analysis.liveness import Buffer, Liveness


def plan(
    path: Annotated[str, Argument(metavar="KERNEL|CASE", help="A .pto or .ptobc kernel, or a .json case.")],
    arch: Arch = None,
    level: Level = None,
    strict: Strict = False,
    as_json: Json = False,
) -> None:
    """Show where each on-chip buffer lies, from which line to which it is live, and each memory's peak."""
    from ptokit.analysis.liveness import Liveness
    from ptokit.ops.structure import functions, has_body
    from ptokit.validate.inputs import open_kernels
    from ptokit.validate.kernels import Choices

    memories = []
    for kernel in open_kernels(path, Choices(arch, level, insert_sync=False, strict=strict)):
        tell([f"assumed: {phrase}" for phrase in kernel.assumed if not as_json])
        for name, function in functions(kernel.module).items():
            if has_body(function):
                live = Liveness(function, kernel.target)
                for space in kernel.target.capacity:
                    if buffers := [b for b in live.buffers.values() if b.space == space and b.size]:
                        memories.append(
                            {"kernel": kernel.name, "function": name, "memory": space} | _map(buffers, live)
                        )
    text = "\n\n".join(map(_table, memories)) or "no on-chip buffers"
    print(json.dumps({"memories": memories}, indent=2) if as_json else text)


def _map(buffers: list[Buffer], live: Liveness) -> dict[str, Any]:
    # A loop's unwritten yield has the loop's own line.
    furthest = list(accumulate((op.location.line if op.decl.has_steps else 0 for op in live.ops), max))
    rows = []
    for buffer in sorted(buffers, key=lambda buffer: (buffer.address is None, buffer.address, buffer.first)):
        first = live.ops[buffer.first].location.line
        lines = [first, max(first, furthest[buffer.last])]
        rows.append({"name": buffer.name, "address": buffer.address, "size": buffer.size, "lines": lines})
    peak, position = _peak(buffers)
    return {
        "capacity": live.target.capacity[buffers[0].space],
        "top": max((buffer.address or 0) + buffer.size for buffer in buffers),
        "peak": peak,
        "peak_line": live.ops[position].location.line,
        "buffers": rows,
    }


def _peak(buffers: list[Buffer]) -> tuple[int, int]:
    """The most bytes that are live at once, and where. Bytes that two buffers share count once."""
    peak, at = 0, 0
    alive: list[Buffer] = []
    for newest in sorted(buffers, key=lambda buffer: buffer.first):
        alive = [buffer for buffer in alive if buffer.last >= newest.first] + [newest]
        total, end = sum(buffer.size for buffer in alive if buffer.address is None), 0
        for address, size in sorted((b.address, b.size) for b in alive if b.address is not None):
            total, end = total + max(0, address + size - max(address, end)), max(end, address + size)
        if total > peak:
            peak, at = total, newest.first
    return peak, at


def _table(memory: dict[str, Any]) -> str:
    lines = [
        f"@{memory['function']}, {memory['memory']}: peak {memory['peak']} bytes live at line {memory['peak_line']}; "
        f"laid out in {memory['top']} of {memory['capacity']}",
        f"  {'address':>8} {'size':>8}  {'lines':12} buffer",
    ]
    for row in memory["buffers"]:
        address = "run time" if row["address"] is None else row["address"]
        lines.append(f"  {address:>8} {row['size']:>8}  {'{}-{}'.format(*row['lines']):12} {row['name']}")
    return "\n".join(lines)
