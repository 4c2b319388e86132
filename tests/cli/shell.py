"""Runs the commands as their users do, each in a process of its own."""

import os
import subprocess
import sys
from pathlib import Path

SAMPLE = Path(__file__).parents[1] / "samples" / "scaled_rows.pto"
TEXT = SAMPLE.read_text()


def command_line(command, *words):
    return [sys.executable, "-c", f"from ptokit.cli.{command} import main; main()", *map(str, words)]


def call(command, *words, stdin="", env=None, **options):
    clean = {name: value for name, value in os.environ.items() if not name.startswith(("PTOKIT_PTOAS", "PTOBC_"))}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 60} | options
    return subprocess.run(command_line(command, *words), input=stdin, env=clean | (env or {}), text=True, **options)


def output(command, *words, **options):
    result = call(command, *words, **options)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def failure(command, *words, **options):
    result = call(command, *words, **options)
    assert result.returncode == 1 and not result.stdout
    assert "Traceback" not in result.stderr and "a bug in ptokit" not in result.stderr
    return result.stderr
