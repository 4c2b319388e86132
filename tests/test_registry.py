import ast
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from kit import op_kernel, tile

from ptokit.board.issue.registry import meaning_of
from ptokit.ops.registry import every_op

STRUCTURE = ("module", "function", "exit")
RESOLVED = ("frontend", "reserve")  # by the passes for FIFOs
SOURCE = Path(__file__).parents[1] / "src/ptokit"
KNOW_OPS_BY_NAME = ("ops/", "board/meanings/")


def surviving_ops():
    """Those that can reach the emitter and the board. The rest are structure, or are always lowered."""
    decls = every_op().values()
    return [d for d in decls if d.flow not in STRUCTURE and d.place not in RESOLVED and not (d.lower and d.cpp is None)]


def test_every_op_has_a_cpp_spelling():
    assert len(surviving_ops()) > 230
    assert [decl.name for decl in surviving_ops() if decl.cpp is None] == []


def test_every_op_has_a_meaning_on_the_board():
    assert [decl.name for decl in surviving_ops() if not (decl.flow or decl.fold or meaning_of(decl))] == []


def test_every_op_that_works_on_a_tile_has_a_contract():
    working = [d for d in surviving_ops() if d.has_steps and any("tile" in slot.kinds for slot in d.operands.values())]
    assert len(working) > 100
    assert [decl.name for decl in working if decl.contract is None] == []


def name_comparisons(text):
    """The lines that compare an op's name, a part of it or its family, or that keep a list of op names to do so."""
    names = set(every_op())

    def is_name(node):
        if not isinstance(node, ast.Attribute):
            return False
        owner = ast.unparse(node.value).rpartition(".")[2]
        if node.attr == "family":
            return owner == "decl"
        return node.attr in ("name", "short_name") and owner.rpartition("_")[2] in ("op", "decl", "owner", "parent")

    def spells_name(node):
        items = getattr(node, "elts", None) or getattr(node, "keys", None) or [node]
        return any(isinstance(item, ast.Constant) and item.value in names for item in items)

    def is_part_of_name(node):
        """The name itself, or what a slice or a string's methods make of it."""
        while isinstance(node, ast.Call | ast.Subscript | ast.Attribute) and not is_name(node):
            node = node.func if isinstance(node, ast.Call) else node.value
        return is_name(node)

    def compares(node):
        match node:
            case ast.Compare(left=left, comparators=others):
                return any(is_part_of_name(side) or spells_name(side) for side in (left, *others))
            case ast.Match(subject=subject):
                return is_part_of_name(subject)
            case ast.Call(func=ast.Attribute(value=subject, attr="startswith" | "endswith")):
                return is_part_of_name(subject)
            case ast.Assign(value=ast.Tuple() | ast.List() | ast.Set() | ast.Dict() as listed):
                return spells_name(listed)
        return False

    return sorted({node.lineno for node in ast.walk(ast.parse(text)) if compares(node)})


@pytest.mark.parametrize(
    "line",
    [
        'x = op.name == "pto.tadd"',
        'x = user.name in ("pto.tadd", "pto.tsub")',
        'x = "notify" in stall.op.name',
        'x = value.owner.name.endswith("cols")',
        'x = op.name.rpartition(".")[2] != kind',
        "x = op.decl.family == other.decl.family",
        'LOADS = {"pto.tload": 1}',
        "match op.name:\n case _: pass",
    ],
)
def test_a_comparison_of_names_is_found(line):
    assert name_comparisons(line) == [1]


def test_making_or_printing_an_op_by_name_is_no_comparison():
    assert not name_comparisons('builder.op("pto.tadd"); print(op.name); x = element.name == "f16"')


def test_only_declarations_and_meanings_compare_op_names():
    """Anything else asks a trait of the declaration, so that a new op is declared in one place."""
    paths = {path.relative_to(SOURCE).as_posix(): path for path in SOURCE.rglob("*.py")}
    others = {name: path for name, path in paths.items() if not name.startswith(KNOW_OPS_BY_NAME)}
    del others["bytecode/format.py"]  # the frozen table of opcodes
    found = [f"{name}:{line}" for name, path in others.items() for line in name_comparisons(path.read_text("utf-8"))]
    assert found == []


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
    assert not {"numpy", "typing", "dataclasses", "argparse", "operator"} & set(loaded)
    families = {name.rpartition(".")[2] for name in loaded if ".families." in name}
    assert families <= {"_pointwise", "builtin", "arith", "tiles", "elementwise", "flags"}
