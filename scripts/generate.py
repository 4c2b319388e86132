"""Writes the op index and docs/ops.md from the declarations. Run it with `make generate`."""

import runpy
import sys
import textwrap
from pathlib import Path
from unittest.mock import patch

from ptokit.ir.attributes import Enum
from ptokit.ops.declaration import DECLARED
from ptokit.ops.registry import every_op

ROOT = Path(__file__).resolve().parents[1]
INDEX_HEAD = '''\
"""Which family holds which op, so that a kernel loads only what it uses. Written by `make generate`."""

FAMILIES = {
'''
DOC_HEAD = """\
# Ops

Generated from the declarations by `make generate`. Operands are in the order of the generic form, and are tiles
unless a kind follows the colon; `?` marks an optional one and `*` a list. An attribute's default is in bold.
"Pipe" is blank where it depends on the operands or the target, or where the op moves no data.
"""


def families():
    """Each family's declarations. Its file is run once more by itself, since families import one another."""
    decls, found = every_op(), {}
    for path in sorted(ROOT.glob("src/ptokit/ops/families/[!_]*.py")):
        with patch.dict(DECLARED, clear=True):
            runpy.run_path(str(path))
            found[path.stem] = [decls[name] for name in sorted(DECLARED)]
    return found


def index():
    entries = []
    for family, decls in families().items():
        lines = textwrap.wrap(" ".join(decl.name for decl in decls), 96)
        entries.append(f'    "{family}": "' + ' "\n    "'.join(lines) + '",\n')
    return INDEX_HEAD + "".join(entries) + "}\n"


def slots(declared):
    def spelled(slot):
        kinds = "" if slot.kinds == ["tile"] else ": " + " or ".join(kind.removeprefix("!pto.") for kind in slot.kinds)
        mark = "?" if slot.optional else "*" if slot.variadic else ""
        return f"`{slot.name}{mark}`{kinds}"

    return ", ".join(map(spelled, declared.values()))


def attributes(decl):
    def spelled(name, spec):
        if isinstance(spec, Enum) and len(spec.cpp) <= 8 and not name.endswith(("pipe", "event_id")):
            return f"`{name}` ({', '.join(f'**{case}**' if case == spec.default else case for case in spec.cpp)})"
        return f"`{name}`"

    return ", ".join(spelled(name, spec) for name, spec in decl.attrs.items())


def doc():
    parts = [DOC_HEAD]
    for family, decls in families().items():
        about = sys.modules[f"ptokit.ops.families.{family}"].__doc__.split("\n\n")[0]
        parts += [
            f"## {family}\n",
            f"{about}\n",
            "| Op | Operands | Results | Attributes | Pipe |",
            "|---|---|---|---|---|",
        ]
        for decl in decls:
            pipes = "" if callable(decl._steps) else ", ".join(step.pipe for step in decl._steps)
            parts.append(
                f"| `{decl.name}` | {slots(decl.operands)} | {slots(decl.results)} | {attributes(decl)} | {pipes} |"
            )
        parts.append("")
    return "\n".join(parts)


OUTPUTS = {ROOT / "src/ptokit/ops/index.py": index, ROOT / "docs/ops.md": doc}

if __name__ == "__main__":
    for path, make in OUTPUTS.items():
        path.write_text(make(), encoding="utf-8")
