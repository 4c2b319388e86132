"""The npu back end against stand-ins for CANN. The host program and the launchers are really compiled and run."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from kit import kernel, tile
from suites import f32, validate, write_case

pytestmark = pytest.mark.skipif(not shutil.which("g++"), reason="there is no g++")

# Each block adds scale * x to the first float of its own line of y.
SCALE = kernel(
    """%block = arith.index_cast %block32 : i32 to index
    %at = arith.muli %block, %c16 : index
    %a = pto.load_scalar %x[%at] : !pto.ptr<f32> -> f32
    %b = pto.load_scalar %y[%at] : !pto.ptr<f32> -> f32
    %product = arith.mulf %a, %scale : f32
    %sum = arith.addf %product, %b : f32
    pto.store_scalar %sum, %y[%at] : !pto.ptr<f32>, f32""",
    "%x: !pto.ptr<f32>, %y: !pto.ptr<f32>, %scale: f32, %block32: i32",
)
X = np.arange(1, 49, dtype=np.float32)
FIRSTS = np.where(np.arange(48) % 16, 0, X)


def arguments(scale):
    return [*f32("x", "y"), {"scalar": scale}, {"runtime": "block_idx"}]


def scale_case(folder, golden=2.5 * FIRSTS, text=SCALE, **keys):
    arrays = {"x": X, "y": np.zeros_like(X), "golden_y": golden.astype(np.float32)}
    write_case(folder, "scale", text, arrays, **{"args": arguments(2.5), "block_dim": 3} | keys)
    return folder


@pytest.fixture(scope="module")
def cann(tmp_path_factory):
    home = tmp_path_factory.mktemp("stand-in") / "cann"
    shutil.copytree(Path(__file__).with_name("cann"), home)
    (home / "lib64").mkdir()
    subprocess.run("g++ -shared -fPIC -Iinclude acl.cpp -o lib64/libascendcl.so".split(), cwd=home, check=True)
    # As CANN's do, this one needs the driver's library, which is nowhere for the linker to find.
    (home / "runtime.cpp").write_text("void driver(); void unused() { driver(); }")
    subprocess.run("g++ -shared -fPIC runtime.cpp -o lib64/libruntime.so".split(), cwd=home, check=True)
    return home


@pytest.fixture
def npu(cann, tmp_path, monkeypatch, capfd):
    """Validates a folder, and returns the exit status, the text, the one row and the stand-ins' log."""
    log = tmp_path / "calls"
    log.touch()
    monkeypatch.setenv("ASCEND_HOME_PATH", str(cann))
    monkeypatch.setenv("STAND_IN_LOG", str(log))
    monkeypatch.delenv("PTO_ISA_ROOT", raising=False)
    monkeypatch.delenv("CXX", raising=False)

    def run(folder, *words):
        status, text, rows = validate(capfd, folder, "--backend", "npu", *words)
        return status, text, next(iter(rows.values()), None), log.read_text()

    return run


def test_a_case_runs_through_the_host_program(npu, tmp_path):
    status, _, row, log = npu(scale_case(tmp_path / "cases"))
    assert (status, row["status"], row["evidence"]) == (0, "OK", "independent-golden")
    assert "--cce-aicore-arch=dav-c220-vec -DMEMORY_BASE" in log
    calls = "aclInit aclrtSetDevice aclrtCreateStream aclrtSynchronizeStream"
    calls += " aclrtDestroyStream aclrtResetDevice aclFinalize"
    assert log.split()[-7:] == calls.split()


def test_a_wrong_value_from_the_device_fails(npu, tmp_path):
    status, _, row, _ = npu(scale_case(tmp_path / "cases", golden=2 * FIRSTS))
    assert (status, row["status"], row["stage"]) == (1, "FAIL", "compare")


def test_steps_run_in_order_with_their_fills(npu, tmp_path):
    steps = [{"fill": "y", "value": 7}, {"args": arguments(1)}, {"args": arguments(-3)}]
    status, text, _, _ = npu(scale_case(tmp_path / "cases", 7 - 2 * FIRSTS, steps=steps, without=["args"]))
    assert status == 0, text


def test_a_pointer_starts_at_its_offset(npu, tmp_path):
    x, *rest = arguments(1)
    status, text, _, _ = npu(scale_case(tmp_path / "cases", FIRSTS + (FIRSTS > 0), args=[x | {"offset": 1}, *rest]))
    assert status == 0, text


def test_the_address_of_the_flag_table_comes_from_the_runtime(npu, tmp_path):
    text = SCALE.replace("%block32: i32", "%block32: i32, %ffts: !pto.ptr<i64>")
    text = text.replace("return", "pto.set_ffts %ffts : !pto.ptr<i64>\nreturn")
    status, _, _, log = npu(
        scale_case(tmp_path / "cases", text=text, args=[*arguments(2.5), {"runtime": "null_pointer"}])
    )
    assert status == 0 and "rtGetC2cCtrlAddr" in log


@pytest.mark.parametrize(
    ("line", "flags"),
    [
        ("", []),
        ('pto.print ins("%f", %scale : f32)', ["--cce-enable-print"]),
        (
            f"%t = pto.alloc_tile : {tile(1, 8)}\npto.tprint ins(%t : {tile(1, 8)})",
            ["--cce-enable-print", "-D_DEBUG"],
        ),
    ],
    ids=["silent", "print", "tprint"],
)
@pytest.mark.parametrize("is_reached", [True, False])
def test_a_kernel_that_prints_builds(npu, tmp_path, line, flags, is_reached):
    other = kernel(line, "%scale: f32", name="other")
    text = SCALE.replace("return", f"{line}\nreturn") if is_reached else SCALE + other
    status, out, _, log = npu(scale_case(tmp_path / "cases", text=text, entry="kernel"))
    assert status == 0, out
    assert [word for word in log.split() if word in ("--cce-enable-print", "-D_DEBUG")] == flags


def test_the_vendors_compiler_builds_the_host_program_unless_another_is_named(npu, tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", "g++")
    status, _, _, log = npu(scale_case(tmp_path / "cases"))
    assert status == 0 and "main.cpp" not in log
    monkeypatch.delenv("CXX")
    assert "main.cpp" in npu(tmp_path / "cases")[3]


def test_resuming_builds_again_with_other_headers(npu, cann, tmp_path, monkeypatch):
    shutil.copytree(cann / "include/pto", tmp_path / "isa/include/pto")
    monkeypatch.setenv("PTO_ISA_ROOT", str(tmp_path / "isa"))
    assert npu(scale_case(tmp_path / "cases"), "--stage", "build")[0] == 0
    (tmp_path / "isa/include/pto/pto-inst.hpp").write_text("#error broken")
    assert npu(tmp_path / "cases", "--stage", "build", "--resume")[0] == 1


def test_building_needs_no_device(npu, tmp_path):
    status, _, row, log = npu(scale_case(tmp_path / "cases", arch="a5"), "--stage", "build")
    assert (status, row["evidence"]) == (0, "only-built")
    assert "dav-c310-vec -DREGISTER_BASE" in log and "aclInit" not in log


@pytest.mark.parametrize(("devices", "status", "outcome"), [("0,1", 0, "OK"), ("0", 3, "SKIP")])
def test_a_device_that_will_not_open_is_set_aside(npu, tmp_path, monkeypatch, devices, status, outcome):
    monkeypatch.setenv("STAND_IN_DEAD", "0")
    found, text, row, _ = npu(scale_case(tmp_path / "cases"), "--devices", devices)
    assert (found, row["status"]) == (status, outcome)
    assert "device 0 was set aside" in text and "507033" in text


def test_a_timeout_on_the_device_is_the_kernels(npu, tmp_path, monkeypatch):
    monkeypatch.setenv("STAND_IN_FAULT", "507014")
    status, text, row, _ = npu(scale_case(tmp_path / "cases"))
    assert (status, row["blame"], row["code"]) == (1, "kernel", "507014")
    assert "On the virtual board it passes" in text


def test_several_ranks_are_skipped_with_that_reason(npu, tmp_path):
    _, _, row, log = npu(scale_case(tmp_path / "cases", ranks=[arguments(1)] * 2, without=["args"]))
    assert row["status"] == "SKIP" and "needs 2 ranks" in row["info"] and not log


def test_without_cann_the_variable_is_named(npu, tmp_path, monkeypatch):
    monkeypatch.delenv("ASCEND_HOME_PATH")
    status, text, _, _ = npu(scale_case(tmp_path / "cases"))
    assert status == 2 and "ASCEND_HOME_PATH" in text
