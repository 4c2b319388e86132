"""What import-linter does not see of the board's layers: imports for types, and attributes that are read."""

import ast
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]
BOARD = ROOT / "src/ptokit/board"
STRUCTURE = {"blocks", "parent", "ancestors", "owner", "walk"}
# An access and a token remember the pipe that made them.
UPWARD = {("ptokit.board.machine.core", "Pipe")}


def nodes(kind):
    """Each with its part of the board, and its place."""
    for path in BOARD.rglob("*.py"):
        file = path.relative_to(BOARD)
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, kind):
                yield file.parts[0].removesuffix(".py"), f"{file}:{node.lineno}", node


def depths(contract_name):
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["importlinter"][
        "contracts"
    ]
    (layers,) = (contract["layers"] for contract in contracts if contract["name"] == contract_name)
    return {part.strip("() "): depth for depth, layer in enumerate(layers) for part in layer.split("|")}


def test_only_the_ir_front_end_reads_functions_and_blocks():
    reads = [(part, place) for part, place, node in nodes(ast.Attribute) if node.attr in STRUCTURE]
    assert {part for part, _ in reads} == {"from_ir"}, [place for part, place in reads if part != "from_ir"]


def test_imports_for_types_go_downward_too():
    outer, inner = depths("Imports go only downward"), depths("The layers of the board")
    upward = set()
    for part, _, node in nodes(ast.ImportFrom):
        match node.module.split("."):
            case ["ptokit", "board", other, *_]:
                is_upward = other != part and inner[other] <= inner[part]
            case ["ptokit", other, *_]:
                is_upward = outer[other] <= outer["board"] and other != "board"
            case _:
                is_upward = False
        if is_upward:
            upward.update((node.module, alias.name) for alias in node.names)
    assert upward == UPWARD
