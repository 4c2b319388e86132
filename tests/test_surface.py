"""What a release promises: its public surface stays, and what it stored still opens.

`surface.txt` may only gain lines, or arguments with defaults. `python tests/test_surface.py` rewrites it.
"""

import inspect
import json
import subprocess
import sys
from enum import Enum
from pathlib import Path

import typer

import ptokit
from ptokit import blas, lang
from ptokit.check.report import CheckReport, Claim
from ptokit.cli import pto
from ptokit.findings.finding import ERRORS, WARNINGS, Finding, Report
from ptokit.passes import ptoas_flags
from ptokit.service.web import api, dashboard

HERE = Path(__file__).parent
PINNED = HERE / "surface.txt"
# Users get these from a function, so how one is made is not public.
HANDED_OUT = (
    ptokit.Program,
    ptokit.Task,
    ptokit.CompileError,
    ptokit.KernelError,
    lang.Kernel,
    lang.Pointer,
    lang.Tensor,
    lang.Tile,
)


def signature(function):
    found = inspect.signature(function)
    bare = [parameter.replace(annotation=parameter.empty) for parameter in found.parameters.values()]
    return str(found.replace(parameters=bare, return_annotation=found.empty))


def members(name, thing):
    inherited = dir(thing.__base__) if isinstance(thing, type) and issubclass(thing, tuple | Exception) else ()
    for key in dir(thing):
        if not key.startswith("_") and key not in inherited:
            member = getattr(thing, key)
            yield f"{name}.{key}{signature(member) if callable(member) else ''}"


def python():
    for module in ptokit, lang, blas:
        for key in module.__all__:
            name, thing = f"{module.__name__}.{key}", getattr(module, key)
            if isinstance(thing, type) and issubclass(thing, Enum):
                yield from (f"{name}.{member} = {value.value}" for member, value in thing.__members__.items())
                continue
            yield name + (signature(thing) if callable(thing) and thing not in HANDED_OUT else "")
            if isinstance(thing, type):
                yield from members(name, thing)
    for thing in Report([]), CheckReport(), Claim("", []), Finding("race", "", []), blas.Handle():
        yield from members(type(thing).__name__, thing)
    yield from (f"finding {kind}" for kind in (*ERRORS, *WARNINGS))


def options(name, command):
    for parameter in command.params:
        yield from (f"{name} {word}" for word in (*parameter.opts, *parameter.secondary_opts))
    for word, inner in getattr(command, "commands", {}).items():
        yield from options(f"{name} {word}", inner)


def surface():
    yield from python()
    yield from options("pto", typer.main.get_command(pto._application(list(pto._COMMANDS))))
    yield from (f"ptoas --{flag} {value}".strip() for flag, value in ptoas_flags._VALUE_OF.items())
    for route in *api.router.routes, *dashboard.router.routes:
        taken = ", ".join(parameter.alias for parameter in route.dependant.query_params)
        yield f"{', '.join(sorted(route.methods))} {route.path}({taken})"


def test_the_surface_is_as_pinned():
    assert set(surface()) == set(PINNED.read_text().splitlines())


def test_the_stored_case_and_its_bytecode_still_pass():
    case = HERE / "samples" / "scaled_rows.json"
    done = subprocess.run([Path(sys.executable).with_name("pto"), "run", case, "--json"], capture_output=True)
    assert done.returncode == 0
    assert [(output["buffer"], output["wrong"]) for output in json.loads(done.stdout)["outputs"]] == [("out", 0)]


if __name__ == "__main__":
    PINNED.write_text("".join(f"{line}\n" for line in sorted(set(surface()))))
