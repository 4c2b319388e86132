"""`--resume` reuses a result only while all that it rests on has the same content."""

import os
import shlex
import sys

import pytest
from suites import DOUBLE, EXAMPLES, X, pto, script, validate, write_case

import ptokit

PTOAS = shlex.join([sys.executable, "-c", "from ptokit.cli.ptoas import main; main()"])
PASS = "cp golden_v2.bin v2.bin"


def rewrite(path, content):
    """Keeps the size and the time."""
    before = path.stat()
    path.write_bytes(content)
    assert path.stat().st_size == before.st_size
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def edit(path, old, new):
    assert old.encode() in path.read_bytes()
    rewrite(path, path.read_bytes().replace(old.encode(), new.encode()))


@pytest.fixture
def folder(tmp_path):
    return write_case(tmp_path / "cases", block_dim=1).parent


@pytest.fixture
def counted(capfd, tmp_path, folder):
    """Resumes with a runner, and returns how often that has been called in all."""
    runner = script(tmp_path / "runner", f"echo >> {tmp_path}/calls; {PASS}")

    def resume(*words):
        assert validate(capfd, folder, "--backend", "command", "--runner", runner, "--resume", *words)[0] == 0
        return len((tmp_path / "calls").read_text())

    return resume


@pytest.mark.parametrize("part", ["kernel", "case", "arrays"])
def test_an_edit_that_keeps_size_and_time_is_seen(capfd, tmp_path, folder, part):
    assert validate(capfd, folder)[0] == 0
    if part == "kernel":
        edit(folder / "double.pto", "pto.tadd", "pto.tsub")
    elif part == "case":
        edit(folder / "double.json", '"block_dim": 1', '"block_dim": 2')
    else:
        rewrite(folder / "double.npz", write_case(tmp_path, arrays={"golden_y": X}).with_suffix(".npz").read_bytes())
    assert validate(capfd, folder, "--resume")[0] == 1


@pytest.mark.parametrize("how", ["{real}", "sh {real}", "{wrapper}"])
def test_a_replaced_compiler_is_seen(capfd, tmp_path, folder, how):
    real = script(tmp_path / "real", f'{PTOAS} "$@"; exit 0')
    wrapper = script(tmp_path / "wrapper", 'exec "$(dirname "$0")/real" "$@"')
    words = "--ptoas", how.format(real=real, wrapper=wrapper), "--resume"
    assert validate(capfd, folder, *words)[0] == 0
    edit(real, "exit 0", "exit 1")
    assert validate(capfd, folder, *words)[0] == 1


def test_only_what_bears_on_a_result_makes_it_run_again(counted, tmp_path, folder, monkeypatch):
    assert counted() == 1
    (folder / "double.pto").write_text(DOUBLE)
    assert counted("-j", 1, "--timeout", 200) == 1
    assert counted("--strict") == 2
    monkeypatch.setattr(ptokit, "__version__", "99")
    assert counted("--strict") == 3
    edit(tmp_path / "runner", "echo >>", "echo  >")
    assert counted("--strict") == 1


def test_a_case_that_changes_while_it_runs_is_not_kept(capfd, tmp_path, folder):
    runner = script(tmp_path / "runner", f"echo >> {tmp_path}/calls; echo >> {folder}/double.pto; {PASS}")
    for _ in range(2):
        assert validate(capfd, folder, "--backend", "command", "--runner", runner, "--resume")[0] == 0
        (folder / "double.pto").write_text(DOUBLE)
    assert (tmp_path / "calls").read_text() == "\n\n"


def test_a_python_kernel_always_runs_again(capfd, tmp_path):
    (tmp_path / "k.py").write_text(f"exec(open({str(tmp_path / 'first')!r}).read())\n")
    (tmp_path / "first").write_text(f"import runpy; k = runpy.run_path({str(EXAMPLES / 'softmax.py')!r})['softmax']")
    words = "validate", f"{tmp_path}/k.py::k", "--results", tmp_path / "results.tsv", "--resume"
    assert pto(capfd, *words)[0] == 0
    (tmp_path / "first").write_text("k = None")
    assert pto(capfd, *words)[0] == 1
