import runpy
import subprocess
import sys
from pathlib import Path

from kit import op_kernel, tile

from ptokit.board.issue.registry import meaning_of
from ptokit.ops.registry import every_op

STRUCTURE = ("module", "function", "exit")
RESOLVED = ("frontend", "reserve")  # by the passes for pipes


def surviving_ops():
    """Those that can reach the emitter and the board. The rest are structure, or are always lowered."""
    decls = every_op().values()
    return [d for d in decls if d.flow not in STRUCTURE and d.place not in RESOLVED and not (d.lower and d.cpp is None)]


def test_every_op_has_a_cpp_spelling():
    assert len(surviving_ops()) > 230
    assert [decl.name for decl in surviving_ops() if decl.cpp is None] == []


def test_every_op_has_a_meaning_on_the_board():
    assert [decl.name for decl in surviving_ops() if not (decl.flow or decl.fold or meaning_of(decl))] == []


def test_every_syntax_names_only_what_its_op_declares():
    for decl in every_op().values():
        words = " ".join(getattr(decl.syntax, "texts", ())).split()
        named = {word[1:] for word in words if word[0] in "$^"}
        assert named <= {*decl.operands, *decl.results, *decl.attrs}, decl.name


def test_the_generated_files_are_current():
    outputs = runpy.run_path(str(Path(__file__).parents[1] / "scripts/generate.py"))["OUTPUTS"]
    assert [path.name for path, make in outputs.items() if path.read_text(encoding="utf-8") != make()] == []


def test_compiling_loads_no_numpy_and_only_the_families_in_use():
    text = op_kernel("pto.tadd ins(%a, %a) outs(%a)", a=tile(8, 8))
    code = f"import sys, ptokit; ptokit.compile({text!r}, insert_sync=True).cpp; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "typing", "dataclasses", "argparse"} & set(loaded)
    families = {name.rpartition(".")[2] for name in loaded if ".families." in name}
    assert families <= {"_pointwise", "builtin", "arith", "tiles", "elementwise", "flags"}
