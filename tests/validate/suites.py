"""Small cases for the tests, and the `pto` command called in this process."""

import csv
import json
import sys
from pathlib import Path

import numpy as np

EXAMPLES = Path(__file__).parents[2] / "examples"
RACY = (EXAMPLES / "missing_wait.pto").read_text()  # y = x + x, over 8x64 floats
FLAGS = "  pto.set_flag[<PIPE_V>, <PIPE_MTE3>, <EVENT_ID0>]\n  pto.wait_flag[<PIPE_V>, <PIPE_MTE3>, <EVENT_ID0>]\n"
DOUBLE = RACY.replace("  pto.tstore", FLAGS + "  pto.tstore")
UNSYNCED = "\n".join(line for line in RACY.splitlines() if "_flag[" not in line)
X = np.arange(1, 513, dtype=np.float32)
PTO = [sys.executable, "-c", "from ptokit.cli.pto import main; main()"]


def f32(*names):
    return [{"buffer": name, "dtype": "f32"} for name in names]


def write_case(folder, name="double", text=DOUBLE, arrays=None, without=(), **keys):
    path = Path(folder, f"{name}.json")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_suffix(".pto").write_text(text)
    np.savez(path.with_suffix(".npz"), **{"x": X, "y": np.zeros_like(X), "golden_y": 2 * X} | (arrays or {}))
    outputs = [{"buffer": "y", "atol": 0, "rtol": 0}]
    keys = {"kernel": f"{path.stem}.pto", "arch": "a3", "args": f32("x", "y"), "outputs": outputs} | keys
    path.write_text(json.dumps({key: value for key, value in keys.items() if key not in without}))
    return path


def pto(capfd, *words):
    """The exit status, and all that it printed."""
    from ptokit.cli.pto import run

    status = run([str(word) for word in words])
    out, err = capfd.readouterr()
    assert "Traceback" not in err and "a bug in ptokit" not in out + err
    return status, err + out


def rows(path):
    with open(path, newline="") as file:
        return {row["testcase"]: row for row in csv.DictReader(file, delimiter="\t")}


def validate(capfd, folder, *words):
    """The exit status, the text, and the TSV's rows."""
    results = Path(folder).parent / "results.tsv"
    status, text = pto(capfd, "validate", folder, "--results", results, *words)
    return status, text, rows(results) if results.exists() else {}


def script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path
