"""A program's folder as one case: the stored format, its verdicts, and the commands that take it."""

import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from folders import X, call, pto, scale, tensor, write_program

from ptokit.validate.run.case_run import run_case
from ptokit.validate.run.jobs import find_jobs
from ptokit.validate.settings import Settings

SAMPLE = Path(__file__).parents[1] / "samples" / "scale_twice"
DOUBLE, RACY = scale("x", "y"), scale("x", "y") + scale("z", "x")
DOUBLED = np.concatenate([2 * X[:8], 0 * X[8:]])


def validate(capfd, tmp_path, *words):
    pto(capfd, "validate", *words, "--results", tmp_path / "results.tsv")
    with open(tmp_path / "results.tsv", newline="") as file:
        return {row["testcase"]: row for row in csv.DictReader(file, delimiter="\t")}


def test_the_stored_sample_runs(tmp_path, capfd):
    status, text = pto(capfd, "run", SAMPLE, "--save", tmp_path)
    assert status == 0 and "t1: all 1024 elements match" in text and "no findings" in text
    assert np.array_equal(np.load(tmp_path / "t1.npy"), 6 * X)
    assert pto(capfd, "run", SAMPLE / "program.json")[0] == pto(capfd, "check", SAMPLE)[0] == 0


def test_verdicts(tmp_path, capfd):
    holed, off = DOUBLED.copy(), DOUBLED + np.float32(0.01)
    holed[0, 0] = np.nan
    programs = {
        "right": (DOUBLE, {"golden_y": DOUBLED}, {}, "OK", "independent-golden"),
        "as_before": (DOUBLE, {"board_y": DOUBLED}, {}, "OK", "agrees-with-virtual-board"),
        "golden_first": (DOUBLE, {"board_y": DOUBLED, "golden_y": off}, {}, "FAIL", "mismatch: y"),
        "close": (DOUBLE, {"golden_y": off}, {"atol": 0.02}, "OK", "independent-golden"),
        "holed": (DOUBLE, {"golden_y": holed}, {}, "OK", "independent-golden"),
        "integers": (DOUBLE, {"golden_n": np.ones(64, np.int32)}, {"atol": 2}, "FAIL", "mismatch: n"),
        "no_golden": (DOUBLE, {}, {}, "OK", "vacuous"),
        "racy": (RACY, {"golden_y": DOUBLED}, {}, "FAIL", "(model.py:13:9)"),
        "planted": (RACY, {}, {"expect": "race"}, "OK", "expected-finding"),
        "missed": (DOUBLE, {}, {"expect": "race"}, "FAIL", "expected a finding of the kind race"),
        "unknown": ("rt_new();", {}, {}, "FAIL", "main.cpp:7:1: error: ptokit knows no function rt_new"),
    }
    for name, (body, arrays, keys, *_) in programs.items():
        write_program(tmp_path / "all" / "nested" / name, body, arrays, **keys)
    rows = validate(capfd, tmp_path, tmp_path / "all")
    assert sorted(rows) == sorted(f"nested/{name}" for name in programs)
    for name, (*_, status, info) in programs.items():
        assert rows[f"nested/{name}"]["status"] == status and info in rows[f"nested/{name}"]["info"], name


def test_its_id_is_its_folder_s_name_and_a_lost_manifest_fails(tmp_path, capfd):
    (write_program(tmp_path / "lost", DOUBLE) / "program.json").unlink()
    rows = validate(capfd, tmp_path, SAMPLE, tmp_path / "lost")
    assert {name: row["status"] for name, row in rows.items()} == {"scale_twice": "OK", "lost": "FAIL"}
    assert "program.json: No such file" in rows["lost"]["info"]


def test_a_plain_case_may_be_called_program(tmp_path, capfd):
    for suffix in ".json", ".npz":
        shutil.copy(SAMPLE.with_name("scaled_rows" + suffix), tmp_path / f"program{suffix}")
    for name in "scaled_rows.pto", "scaled_rows.ptobc":
        shutil.copy(SAMPLE.with_name(name), tmp_path)
    assert validate(capfd, tmp_path, tmp_path)["program"]["status"] == "OK"


def test_it_runs_from_the_files_that_travel_with_it(tmp_path):
    (job,) = find_jobs([str(shutil.copytree(SAMPLE, tmp_path / "copy"))])
    contents = {path: Path(path).read_bytes() for path in job.files}
    shutil.rmtree(tmp_path / "copy")
    assert run_case(job, Settings(), "", contents).evidence == "independent-golden"


def test_the_pytest_plugin_takes_it_as_one_test(tmp_path):
    write_program(tmp_path / "good", DOUBLE, {"golden_y": DOUBLED})
    write_program(tmp_path / "racy", RACY)
    (tmp_path / "program.json").write_text('{"calls": "of some other project"}')
    command = [sys.executable, "-m", "pytest", "-p", "ptokit.validate.plugin", "-p", "no:cacheprovider"]
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    out = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=60).stdout
    assert "1 failed, 1 passed" in out and "program.json::racy" in out and "deps=[...]" in out


def test_files_saved_on_windows_give_the_same_result(tmp_path, capfd):
    folder = shutil.copytree(SAMPLE, tmp_path / "a folder [1]")
    for path in [*folder.rglob("*.cpp"), folder / "program.json"]:
        text = path.read_text().replace("kernels/aiv/", "kernels\\\\aiv\\\\")
        path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert pto(capfd, "run", folder) == pto(capfd, "run", SAMPLE)


WINDOW = {"shape": [64], "dtype": "INT32", "tag": "INOUT", "window": "d of rank 0", "offset": 0}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"version": 2, "calls": None}, "version: must be 1"),
        ({"arch": "a9"}, "arch: 'a9' is unknown"),
        ({"ranks": 65}, "ranks: must be an integer <= 64"),
        ({"rtol": ...}, "rtol: this key is required"),
        ({"expected": "race"}, "'expected' is no key, and 'expect' is absent"),
        ({"expect": "rase"}, "did you mean 'race'?"),
        ({"calls": []}, "calls: must be a list of length >= 1"),
        ({"chips": {"..": {}}}, "chips: '..' must be the name of a folder"),
        ({"chips": {"main": {"0": "../../secret.cpp"}}}, "chips.main.0: '../../secret.cpp' must be a path such as"),
        ({"chips": {"main": {"0": "/kernels/aiv/scale.cpp"}}}, "must be a path such as"),
        ({"chips": {"main": {"0": "kernels/aiv/gone.cpp"}}}, "gone.cpp: No such file"),
        ({"calls": [call() | {"chip": "other"}]}, "calls[0].chip: there is no chip program 'other'; there are: main"),
        ({"calls": [call(1)]}, "calls[0].rank: must be below 1"),
        ({"calls": [call(scalars=[1 << 64])]}, "calls[0].scalars[0]: must be an integer of 64 bits"),
        ({"calls": [call(scalars=[{"context": "d"}])]}, "calls[0].scalars[0].context: there is no domain 'd'"),
        ({"calls": [call(x=tensor("x") | {"dtype": "FLOAT"})]}, "calls[0].tensors[0].dtype: 'FLOAT' is unknown"),
        ({"calls": [call(x=tensor("x") | {"shape": [1 << 31, 64]})]}, "x has 4096 bytes, but FLOAT32 of the shape"),
        ({"calls": [call(x=tensor("w", "x"))]}, "arrays.npz has no array 'w'"),
        ({"calls": [call(x=tensor("y"))]}, "arrays.npz: nothing reads 'x'"),
        ({"calls": [call(n=WINDOW)], "domains": {"d": {"workers": [0], "bytes": 255}}}, "past the 255 bytes"),
        ({"domains": {"d": {"workers": [0, 0], "bytes": 8}}}, "domains.d.workers: must be distinct ranks"),
        ({"domains": {"d": {"workers": [0], "bytes": 1 << 35}}}, "past the limit of 4096 MiB"),
    ],
)
def test_a_broken_manifest_gets_one_message(tmp_path, capfd, keys, message):
    path = write_program(tmp_path, DOUBLE) / "program.json"
    path.write_text(json.dumps({k: v for k, v in (json.loads(path.read_text()) | keys).items() if v is not ...}))
    status, text = pto(capfd, "run", tmp_path)
    assert status == 2 and message in text and len(text.splitlines()) == 1


FILES = (
    "program.json",
    "arrays.npz",
    "main/orchestration/main.cpp",
    "main/kernels/aiv/scale.cpp",
    "main/ptoas/scale.pto",
)


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("damage", ["missing", "empty", "cut", "binary", "link"])
def test_a_broken_file_is_named(tmp_path, capfd, name, damage):
    path = write_program(tmp_path / "model", DOUBLE) / name
    data = path.rename(tmp_path / "outside").read_bytes()
    if damage == "link":
        path.symlink_to(tmp_path / "outside")
    elif damage != "missing":
        path.write_bytes({"empty": b"", "cut": data[: len(data) // 2], "binary": b"\x80\xff" * 9}[damage])
    status, text = pto(capfd, "run", tmp_path / "model")
    assert status == 2 and (path.stem in text or path.parent.name in text)
    assert damage != "link" or "leaves the program's folder" in text
