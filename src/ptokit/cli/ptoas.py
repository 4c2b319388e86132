"""`ptoas`: a kernel in, C++ out."""

from __future__ import annotations

import sys

from ptokit.ir.diagnostics import CompileError
from ptokit.passes.options import Options
from ptokit.program import Program, read


def main() -> int:
    flags = dict(word.lstrip("-").partition("=")[::2] for word in sys.argv[1:] if word.startswith("-"))
    path = next(word for word in sys.argv[1:] if not word.startswith("-"))
    options = Options(
        flags.get("pto-arch"),
        flags.get("pto-level", "level2"),
        "flags" if "enable-insert-sync" in flags else "none",
    )
    try:
        program = Program(read(path), path, options)
        sys.stdout.write(program.ir if "emit-pto-ir" in flags else program.cpp)
    except CompileError as problem:
        print(problem, file=sys.stderr)
        return 1
    return 0
