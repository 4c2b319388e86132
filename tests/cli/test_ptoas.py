import os
import re
import resource
import signal
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import pytest
from shell import SAMPLE, TEXT, call, command_line, failure, output

import ptokit
from ptokit.cli import batch
from ptokit.passes.ptoas_flags import UsageError, parse_flags, refuse_out_of_scope

CPP = ptokit.compile(TEXT).cpp
BAD = TEXT.replace("pto.tadd ", "pto.tadt ")


def ptoas(*words, **options):
    return output("ptoas", *words, **options)


def refusal(*words, **options):
    return failure("ptoas", *words, **options)


def tree(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def write(path, text=TEXT):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


# Flags


@pytest.mark.parametrize(
    ("line", "inputs", "settings"),
    [
        ("k.pto -o k.cpp --pto-arch a5", ["k.pto"], {"o": "k.cpp", "pto-arch": "a5"}),
        ("-pto-arch=A5 --o=- -", ["-"], {"pto-arch": "a5", "o": "-"}),
        ("--pto-level=3", [], {"pto-level": "level3"}),
        ("--pto-level LEVEL1 --pto-level level2", [], {"pto-level": "level2"}),
        ("-emit-pto-ir k.pto", ["k.pto"], {"emit-pto-ir": True}),
        ("--strict=false --verify-each=1", [], {"strict": False, "verify-each": True}),
        ("--graph-sync-solver-event-id-max 64", [], {"graph-sync-solver-event-id-max": 64}),
        ("--mlir-print-ir-after=a,b --mlir-print-ir-after c", [], {"mlir-print-ir-after": ["a", "b", "c"]}),
        ("--cann-output-version=9.0.0-beta.1", [], {"cann-output-version": "9.0.0-beta.1"}),
        ("-- -odd.pto", ["-odd.pto"], {}),
    ],
)
def test_spellings(line, inputs, settings):
    assert parse_flags(line.split()) == (inputs, settings)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--enable-bufid-sync", "did you mean '--enable-bufid_sync'?"),
        ("--zzz", "unknown flag '--zzz'; see ptoas --help"),
        ("-o", "-o needs a value"),
        ("--pto-arch=a2a3", "must be a2, a3 or a5, not 'a2a3'"),
        ("--pto-level=4", "must be level1, level2 or level3"),
        ("--plan-memory-impl=typo", "must be legacy or modern"),
        ("--strict=maybe", "must be true or false"),
        ("--pto-insert-sync-debug=x", "must be a whole number"),
        ("--cann-output-version=new", "must be a version"),
        ("--pto-backend=vpto", "--pto-backend=vpto: the VPTO back end is not supported"),
        ("--vpto-scheduler=on", "--vpto-scheduler=on: the VPTO back end is not supported"),
        ("--vpto-scheduler-trace", "--vpto-scheduler-trace: the VPTO back end is not supported"),
        ("--check-sync-ids", "--check-sync-ids: upstream's audit of its sync"),
        ("--enable-op-fusion", "--enable-op-fusion: tile fusion is not supported"),
    ],
)
def test_bad_flags(line, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        refuse_out_of_scope(parse_flags(line.split())[1])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--emit-vpto", "not supported"),
        ("--enable-insert-sync --enable-graph-sync-solver", "exclude each other"),
        ("a.pto b.pto", "need --output-dir"),
        ("missing.pto", "cannot read missing.pto: No such file"),
        ("a.pto -o a.cpp --output-dir out", "exclude each other"),
    ],
)
def test_a_refusal_is_one_line(line, message, tmp_path):
    [text] = refusal(*line.split(), cwd=tmp_path).splitlines()
    assert text.startswith("ptoas: error: ") and message in text


def test_flags_with_no_effect():
    flags = "--plan-memory-impl=modern --pto-backend=emitc --enable-op-fusion=false --vpto-scheduler=off"
    assert ptoas(SAMPLE, *flags.split(), "--enable-tile-op-expand", "--verify-each") == CPP


def test_help():
    assert "--output-dir" in ptoas("--help") and "--plan-memory-impl" in ptoas("--help-hidden")


def test_version():
    assert ptoas("--version") == f"ptoas 0.77 (ptokit {ptokit.__version__})\n"
    assert ptoas("-version", env={"PTOKIT_PTOAS_VERSION": "0.78"}).startswith("ptoas 0.78 (ptokit ")
    assert "PTOKIT_PTOAS_VERSION" in refusal("--version", env={"PTOKIT_PTOAS_VERSION": "new"})


def test_flags_from_the_environment_override():
    env = {"PTOKIT_PTOAS_FLAGS": "--enable-insert-sync=false --readable-names"}
    cpp = ptoas(SAMPLE, "--enable-insert-sync", env=env)
    assert "rows" in cpp.partition("scaled_rows(")[2] and "pipe_barrier" not in cpp.partition("scaled_rows(")[2]
    assert "in PTOKIT_PTOAS_FLAGS: unknown flag" in refusal(SAMPLE, env={"PTOKIT_PTOAS_FLAGS": "--nope"})


@pytest.mark.parametrize(
    "flag",
    ["--enable-insert-sync", "--enable-graph-sync-solver", "--enable-inject-barrier-all-sync", "--enable-bufid_sync"],
)
def test_each_sync_mode_orders_the_pipes(flag):
    body = ptoas(SAMPLE, "--pto-arch=a5", flag).partition("TLOAD(")[2].partition("TADD(")[0]
    assert re.search(r"wait_flag|pipe_barrier|get_buf", body)


def test_backend_attribute():
    text = TEXT.replace("pto.target_arch", 'pto.backend = "vpto", pto.target_arch')
    assert "the VPTO back end is not supported" in refusal(stdin=text)
    assert ptoas("--pto-backend=emitc", stdin=text) == CPP


def test_a_target_that_is_unknown_or_not_the_files_is_refused():
    def named(*names):
        return "module {" + "".join(f'module attributes {{pto.target_arch = "{name}"}} {{}}' for name in names) + "}"

    assert "pto-inst" in ptokit.compile(named("a2a3", "A3")).cpp
    for arch in None, "a5":
        with pytest.raises(ptokit.CompileError, match=r'1:\d+: error: .* unknown pto.target_arch "a55"'):
            ptokit.compile(named("a55"), arch)
    with pytest.raises(ptokit.CompileError, match="is for a5, but the file is compiled for a3"):
        ptokit.compile(named("a3", "a5"))


def test_infer_entry():
    text = TEXT.replace("pto.entry, ", "")
    assert "__global__" not in ptoas(stdin=text)
    assert ptoas("--infer-entry", stdin=text) == CPP
    two = text.replace("  func.func", "func.func @other() { return }\nfunc.func")
    assert "__global__" not in ptoas("--infer-entry", stdin=two)


def test_ir_compiles_at_level3():
    ir = ptoas(SAMPLE, "--emit-pto-ir", "--mlir-print-op-generic")
    assert '"pto.tadd"(' in ir and "TADD(" in ptoas("--pto-level=level3", stdin=ir)


def test_start_up_loads_nothing_heavy():
    line = command_line("ptoas", SAMPLE, "--enable-insert-sync")
    log = subprocess.run([sys.executable, "-X", "importtime", *line[1:]], capture_output=True, text=True).stderr
    loaded = set(re.findall(r"\| +([\w.]+)$", log.partition("| site\n")[2], re.MULTILINE))
    assert "ptokit.program" in loaded
    assert not loaded & {"argparse", "dataclasses", "functools", "numpy", "pathlib", "re"}
    assert not loaded & {"ptokit.bytecode", "ptokit.cli.batch", "ptokit.passes.fifos"}


# Dumps


def test_dumps_as_pypto_asks_for_them(tmp_path):
    flags = ["--mlir-print-ir-after-all", "--mlir-print-ir-module-scope", f"--mlir-print-ir-tree-dir={tmp_path}/d"]
    assert ptoas(SAMPLE, *flags) == CPP
    assert "addr" not in (tmp_path / "d/0_parse.mlir").read_text()
    assert "addr" in next(tmp_path.glob("d/*_plan-memory.mlir")).read_text()


def test_dumps_of_chosen_passes():
    result = call("ptoas", SAMPLE, "--mlir-print-ir-before=plan-memory", "--mlir-print-ir-after=plan-memory,nope")
    assert result.stdout == CPP and "warning: no pass 'nope'" in result.stderr
    assert re.findall(r"IR Dump (.*) //-", result.stderr) == ["Before plan-memory", "After plan-memory"]


def test_dumps_only_after_a_change_or_a_failure():
    changed = call("ptoas", SAMPLE, "--mlir-print-ir-after-all", "--mlir-print-ir-after-change").stderr
    assert "After plan-memory" in changed and "After lower-pipes" not in changed
    failed = refusal(SAMPLE, "--pto-level=level3", "--mlir-print-ir-after-all", "--mlir-print-ir-after-failure")
    assert "error:" in failed.splitlines()[0] and re.findall(r"IR Dump (.*) //-", failed) == ["After Failure"]


# Output


def test_an_error_is_located_and_leaves_the_output(tmp_path):
    out = write(tmp_path / "k.cpp", "old")
    assert re.match(r"<stdin>:32:7: error: unknown op 'pto.tadt'", refusal("-o", out, stdin=BAD))
    assert out.read_text() == "old" and tree(tmp_path) == ["k.cpp"]


def test_output_follows_a_link_and_keeps_the_mode(tmp_path):
    real, link = write(tmp_path / "a b/real.cpp", "old"), tmp_path / "link.cpp"
    real.chmod(0o640)
    link.symlink_to(real)
    ptoas(SAMPLE, "-o", link)
    assert link.is_symlink() and real.read_text() == CPP and real.stat().st_mode & 0o777 == 0o640


def test_output_to_a_fifo_and_to_devices(tmp_path):
    os.mkfifo(fifo := tmp_path / "fifo")
    with subprocess.Popen(command_line("ptoas", SAMPLE, "-o", fifo)) as process:
        assert fifo.read_text() == CPP
    assert process.returncode == 0 and fifo.is_fifo()
    assert ptoas(SAMPLE, "-o", os.devnull) == "" and ptoas(SAMPLE, "-o", "/dev/stdout") == CPP


def test_a_write_that_runs_out_of_room(tmp_path):
    out = write(tmp_path / "k.cpp", "old")
    message = refusal(
        SAMPLE,
        *("-o", out),
        env={"PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
    )
    assert message == f"ptoas: error: cannot write {out}: File too large\n"
    assert out.read_text() == "old" and tree(tmp_path) == ["k.cpp"]


def test_a_closed_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing) as pipe:
        assert refusal(SAMPLE, stdout=pipe) == "ptoas: error: cannot write to standard output: Broken pipe\n"


# Batches


def test_batch_mirrors_folders_and_goes_on_after_an_error(tmp_path):
    for name, text in ("a/k.pto", TEXT), ("b/bad.pto", BAD), ("b/c/k.pto", TEXT):
        write(tmp_path / "in" / name, text)
    message = refusal("in/a/k.pto", "in/b", "in/gone.pto", "--output-dir", "out", cwd=tmp_path)
    assert "in/b/bad.pto:32:7: error:" in message and "in/gone.pto" in message and "2 of 4 kernels failed" in message
    assert tree(tmp_path / "out") == ["a/k.cpp", "b/c/k.cpp"] and (tmp_path / "out/b/c/k.cpp").read_text() == CPP


def test_batch_refuses_clashes(tmp_path):
    inputs = [write(tmp_path / "k.pto"), write(tmp_path / "k.mlir")]
    assert "would both be written" in refusal(*inputs, "--output-dir", tmp_path)
    assert "would overwrite the input" in refusal(inputs[0], "--emit-pto-ir", "--output-dir", tmp_path)
    assert tree(tmp_path) == ["k.mlir", "k.pto"]


def large_kernels(folder, count, text):
    padding = "// " + "." * batch.BYTES_PER_PROCESS
    return [write(folder / f"k{i}.pto", text + padding) for i in range(count)]


def test_batch_in_several_processes_reports_in_order(tmp_path):
    bad, good = large_kernels(tmp_path / "bad", 4, BAD), large_kernels(tmp_path / "good", 4, TEXT)
    message = refusal(*bad, *good, "--output-dir", tmp_path / "out")
    assert re.findall(r"(k\d)\.pto:32:7: error", message) == ["k0", "k1", "k2", "k3"]
    assert [path.read_text() for path in (tmp_path / "out").rglob("*.cpp")] == [CPP] * 4


def test_ctrl_c_in_a_batch(tmp_path):
    os.mkfifo(never := tmp_path / "never.pto")  # reading it blocks, so the batch cannot end first
    line = command_line("ptoas", *large_kernels(tmp_path, 5, TEXT), never, "--output-dir", tmp_path / "out")

    def interruptible():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True, preexec_fn=interruptible) as process:
        while process.poll() is None and len(list(tmp_path.glob("out/*.cpp"))) < 5:
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=30)[1] == "ptoas: error: interrupted\n"
    assert process.returncode == 1 and tree(tmp_path / "out") == [f"k{i}.cpp" for i in range(5)]


def test_the_installed_command_compiles():
    installed = Path(sysconfig.get_path("scripts"), "ptoas")
    python = [sys.executable] * (" " in sys.executable)  # which a #! line cannot name
    assert subprocess.check_output([*python, installed, SAMPLE], text=True) == CPP
