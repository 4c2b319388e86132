"""`pto validate` on the virtual board: selection, evidence, reports, limits and resuming."""

import json
import os
import shlex
import signal
import subprocess
import sys
import threading
import time
from xml.etree import ElementTree

import numpy as np
import pytest
from suites import PTO, RACY, UNSYNCED, X, pto, rows, script, validate, write_case

from ptokit.validate.run.jobs import find_jobs, select
from ptokit.validate.run.runner import run_jobs
from ptokit.validate.run.workers import CallLost, WorkerPool
from ptokit.validate.settings import Settings

PTOAS = shlex.join([sys.executable, "-c", "from ptokit.cli.ptoas import main; main()"])


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "cases"


def test_each_case_gets_its_own_verdict(capfd, folder):
    write_case(folder, "good")
    write_case(folder, "spoiled", arrays={"golden_y": np.where(X == 9, 0, 2 * X)})
    write_case(folder, "already", arrays={"y": 2 * X})
    write_case(folder, "masked", arrays={"mask_y": np.zeros(512, bool)})
    write_case(folder, "labelled", golden="virtual")
    write_case(folder, "racy", RACY)
    write_case(folder, "expected", RACY, expect="race")
    write_case(folder, "short", arrays={"x": X[:100]})
    write_case(folder, "syntax", "func.func @")
    write_case(folder, "broken", block_dim=0)
    write_case(folder, "excused", skip="waits for a fix")
    (folder / "bare.pto").write_text(UNSYNCED)
    (folder / "several.pto").write_text("func.func @a() { return }\nfunc.func @b() { return }")
    (folder / "package.json").write_text('{"name": "not a case"}')
    status, text, found = validate(capfd, folder)
    assert {n: (r["status"], r["stage"], r["blame"] or r["evidence"], r["vacuous"]) for n, r in found.items()} == {
        "good": ("OK", "compare", "independent-golden", ""),
        "spoiled": ("FAIL", "compare", "kernel", ""),
        "already": ("OK", "compare", "independent-golden", "yes"),
        "masked": ("OK", "run", "ran-clean", "yes"),
        "labelled": ("OK", "compare", "agrees-with-virtual-board", ""),
        "racy": ("FAIL", "check", "kernel", ""),
        "expected": ("OK", "run", "expected-finding", ""),
        "short": ("FAIL", "run", "kernel", ""),
        "syntax": ("FAIL", "compile", "kernel", ""),
        "broken": ("FAIL", "load", "harness", ""),
        "excused": ("SKIP", "select", "", ""),
        "several": ("SKIP", "select", "", ""),
        "bare": ("OK", "run", "ran-clean", "yes"),
    }
    assert "block_dim" in found["broken"]["info"] and found["excused"]["info"] == "waits for a fix"
    assert status == 1 and "3 vacuous" in text and text.endswith("OK 6 / FAIL 5 / SKIP 2\n")


@pytest.mark.parametrize(
    ("word", "chosen"),
    [("abs", "Abs/abs Abs/abs.a5"), ("Qwen3/a*", "Qwen3/add"), ("Abs/abs.a5", "Abs/abs.a5"), ("qwen", "Qwen3/add")],
)
def test_selection(folder, word, chosen):
    for name in "Abs/abs", "Abs/abs.a5", "Other/absolute", "Qwen3/add":
        write_case(folder, name)
    assert {job.name for job in select(find_jobs([str(folder)]), [word])} == set(chosen.split())


def test_skips_have_their_true_reasons(capfd, folder, monkeypatch):
    for name in "abcd":
        write_case(folder, name, arch="a5" if name == "c" else "a3")
    monkeypatch.setenv("RUN_ONLY_CASES", "a, b c")
    monkeypatch.setenv("SKIP_CASES", "a")
    status, _, found = validate(capfd, folder, "--skip", "b", "--arch", "a3")
    reasons = {"a": "listed in SKIP_CASES", "b": "listed in --skip", "c": "it is written for a5, not a3"}
    assert status == 0 and {name: row["info"] for name, row in found.items()} == reasons
    assert pto(capfd, "validate", folder, "--only", "z")[0] == pto(capfd, "validate", folder / "absent")[0] == 2


def test_a_duplicate_or_a_missing_case_fails_the_run(capfd, tmp_path, folder):
    write_case(folder, "S/a")
    write_case(tmp_path / "more", "S/a")
    (manifest := tmp_path / "manifest").write_text("S/a  # here\r\nS/gone\r\n")
    status, _, found = validate(capfd, folder, tmp_path / "more", "--manifest", manifest)
    assert status == 1 and [row["status"] for row in found.values()] == ["OK", "FAIL", "FAIL"]
    assert "duplicate" in found["S/a (2)"]["info"] and "missing" in found["S/gone"]["info"]


def test_baseline_and_alike_failures(capfd, tmp_path, folder):
    write_case(folder, "fixed")
    write_case(folder, "known", RACY)
    (baseline := tmp_path / "old.tsv").write_text("testcase\tstatus\tstage\tinfo\nfixed\tFAIL\t\t\nknown\tFAIL\t\t\n")
    assert validate(capfd, folder, "--baseline", baseline)[0] == 0
    for name in "new1", "new2":
        write_case(folder, name, kernel="known.pto").with_suffix(".pto").unlink()
    status, text, _ = validate(capfd, folder, "--baseline", baseline)
    assert status == 1 and "2 new, 1 known, 1 fixed" in text and "FAIL new1, new2 (check, kernel, new, 2 alike)" in text


def test_a_baseline_excuses_only_the_kernels_that_it_knows(capfd, tmp_path, folder):
    for name in "a", "S/a", "S/b", "S/c":
        write_case(folder, name, RACY)
    table = 'Nightly\n\nTestcase\tStatus\tinfo\tblame\na\tfail \t"odd\n\t\nb\tFAIL\nS/c\tFAIL\t\tinfrastructure\n'
    (baseline := tmp_path / "old.tsv").write_text(table, "utf-8-sig", newline="\r\n")
    marks = {name: row["baseline"] for name, row in validate(capfd, folder, "--baseline", baseline)[2].items()}
    assert marks == {"a": "known", "S/a": "new", "S/b": "known", "S/c": "new"}


@pytest.mark.parametrize(
    ("option", "content", "message"),
    [
        ("--baseline", b"testcase,status\na,FAIL", "tab-separated"),
        ("--baseline", b"testcase\tstatus\na\tbroken", ":2: the status must be OK, FAIL or SKIP"),
        ("--manifest", "double".encode("utf-16"), "not UTF-8"),
        ("--manifest", b"# none yet", "lists no case"),
    ],
)
def test_an_unusable_list_is_refused(capfd, tmp_path, folder, option, content, message):
    write_case(folder)
    (tmp_path / "list").write_bytes(content)
    status, text, found = validate(capfd, folder, option, tmp_path / "list")
    assert (status, found) == (2, {}) and message in text


def test_a_missed_expectation_is_told_even_if_a_report_cannot_be_written(folder):
    write_case(folder, "a", RACY, expect="deadlock")
    run = subprocess.run([*PTO, "validate", folder, "--markdown", "/dev/full"], capture_output=True, text=True)
    assert run.returncode == 2 and "No space left" in run.stderr
    assert "expected a finding of the kind deadlock" in run.stdout


def test_text_stays_text_in_every_report(capfd, tmp_path, folder):
    name = '=1\t<img src=x>\n"```\x1b@all'
    write_case(folder, name, RACY.replace("outs(%sum : !tile)", "outs(%sum : !tile) // ``` <img>"))
    write_case(folder, "good")
    options = [word for form in ("junit", "html", "markdown", "json-report") for word in (f"--{form}", tmp_path / form)]
    _, text, found = validate(capfd, folder, *options)
    assert "\x1b" not in text and len(found) == 2 and next(iter(found)).startswith("'=1 <img")
    suite = ElementTree.parse(tmp_path / "junit").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("2", "1") and "fix:" in suite.find("*/failure").text
    page = (tmp_path / "html").read_text()
    assert "<img" not in page and "&lt;img" in page and "set a flag from PIPE_V" in page
    assert "\n````\n" in (tmp_path / "markdown").read_text()
    assert json.loads((tmp_path / "json-report").read_text())["results"][0]["name"] == name


def test_another_compilers_sync_is_what_runs(capfd, tmp_path, folder):
    write_case(folder, "a", UNSYNCED, flags=["--enable-insert-sync"])
    assert validate(capfd, folder, "--ptoas", PTOAS)[0] == 0
    lossy = script(tmp_path / "lossy", f'{PTOAS} "$@"; for out; do :; done; sed -i /_flag/d "$out"')
    assert validate(capfd, folder, "--ptoas", lossy)[2]["a"]["info"].startswith("race")
    row = validate(capfd, folder, "--ptoas", script(tmp_path / "no", "echo error: never; exit 1"))[2]["a"]
    assert (row["stage"], row["blame"]) == ("compile", "kernel") and "never" in row["info"]
    assert pto(capfd, "validate", folder, "--ptoas", tmp_path / "absent")[0] == 2


@pytest.mark.parametrize(("pages", "wanted"), [("none", ""), ("failures", "wrong"), ("all", "right wrong")])
def test_pages_and_the_cause_of_a_mismatch(folder, pages, wanted):
    write_case(folder, "right")
    write_case(folder, "wrong", arrays={"golden_y": X})
    results = {result.name: result for result in run_jobs(find_jobs([str(folder)]), Settings(pages=pages, jobs=1))}
    assert [name for name, result in results.items() if "<html" in result.html] == wanted.split()
    assert results["right"].status == "OK" and "cause:" in results["wrong"].diagnosis


def test_the_time_limit_fails_one_case(capfd, folder):
    write_case(folder, "a_slow", launches=50_000)
    write_case(folder, "b")
    _, _, found = validate(capfd, folder, "--timeout", 2, "-j", 1)
    assert found["a_slow"]["info"].startswith("timeout") and found["b"]["status"] == "OK"
    assert "limit of 0.1 s" in validate(capfd, folder, "--timeout", 0.1, "--resume")[2]["a_slow"]["info"]


def test_a_worker_is_bounded_and_replaced():
    pool = WorkerPool()
    try:
        with pytest.raises(MemoryError):
            pool.call(bytearray, 1 << 30, timeout=60, memory=512)
        with pytest.raises(CallLost, match="exit=137"):
            pool.call(signal.raise_signal, signal.SIGKILL, timeout=60)
        assert pool.call(os.getenv, "OPENBLAS_NUM_THREADS", timeout=60) == "1"
    finally:
        pool.close()


def test_cancelling_ends_the_cases_in_progress(folder):
    write_case(folder, "a")
    write_case(folder, "b_slow", launches=100_000)
    cancel, found = threading.Event(), []
    for result in run_jobs(find_jobs([str(folder)]), Settings(jobs=2), cancel):
        found.append(result.info)
        cancel.set()
    assert found == ["independent-golden", "not run: the run was cancelled"]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_run_is_partial_and_resumes(capfd, tmp_path, folder, number):
    for name in "abc":
        write_case(folder, name)
    wait = f"[ -e {tmp_path}/go ] || sleep 60"
    body = f'echo "$1" >> {tmp_path}/calls; [ "$1" = a.pto ] || {wait}; exec {PTOAS} "$@"'
    words, results = ["--ptoas", script(tmp_path / "ptoas", body), "-j", "1"], tmp_path / "results.tsv"
    with subprocess.Popen([*PTO, "validate", folder, "--results", results, *words], stdout=subprocess.DEVNULL) as run:
        deadline = time.monotonic() + 60
        while not (results.exists() and rows(results)["a"]["status"] == "OK") and time.monotonic() < deadline:
            time.sleep(0.05)
        run.send_signal(number)
    assert run.returncode in (-9, 130) and rows(results)["c"]["stage"] == "not-run"
    (tmp_path / "go").touch()
    status, text, _ = validate(capfd, folder, "--resume", *words)
    assert status == 0 and "OK 3 /" in text and (tmp_path / "calls").read_text().count("a.pto") == 1
    write_case(folder, "a", arrays={"golden_y": X})
    assert validate(capfd, folder, "--resume", *words)[0] == 1


def test_the_pytest_plugin(folder):
    write_case(folder, "good")
    write_case(folder, "racy", RACY)
    write_case(folder, "excused", skip="later")
    (folder / "other.json").write_text('{"kernel": "linux"}')
    command = [sys.executable, "-m", "pytest", "-p", "ptokit.validate.plugin", "-p", "no:cacheprovider"]
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    out = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=60).stdout
    assert "1 failed, 1 passed, 1 skipped" in out and "set a flag from PIPE_V" in out
