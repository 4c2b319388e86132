"""`pto case new`, and the guesses behind it."""

import json

import numpy as np
import pytest
from suites import EXAMPLES, FLAGS, RACY, UNSYNCED, pto, validate

# Each block copies one row of x to the row of y that its entry of the table names.
SCATTER = """
!view = !pto.tensor_view<?x?xf32>
!row = !pto.partition_tensor_view<1x64xf32>
!tile = !pto.tile_buf<vec, 1x64xf32>
func.func @scatter(%x: !pto.ptr<f32>, %table: !pto.ptr<i32>, %y: !pto.ptr<f32>, %rows: index,
                   %__pypto_spmd_block_idx: i32, %__pypto_spmd_block_num: i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  %first = arith.constant 300 : index
  %block = arith.index_cast %__pypto_spmd_block_idx : i32 to index
  %from = arith.addi %first, %block : index
  %entry = pto.load_scalar %table[%block] : !pto.ptr<i32> -> i32
  %to = arith.index_cast %entry : i32 to index
  %xv = pto.make_tensor_view %x, shape = [%rows, %c64], strides = [%c64, %c1] : !view
  %yv = pto.make_tensor_view %y, shape = [%c64, %c64], strides = [%c64, %c1] : !view
  %xp = pto.partition_view %xv, offsets = [%from, %c0], sizes = [%c1, %c64] : !view -> !row
  %yp = pto.partition_view %yv, offsets = [%to, %c0], sizes = [%c1, %c64] : !view -> !row
  %t = pto.alloc_tile : !tile
  pto.tload ins(%xp : !row) outs(%t : !tile)
  pto.tstore ins(%t : !tile) outs(%yp : !row)
  return
}"""


@pytest.fixture
def new(capfd, tmp_path):
    def call(text, *words):
        (kernel := tmp_path / "k.pto").write_text(text)
        return pto(capfd, "case", "new", kernel, "-o", tmp_path / "cases", *words)

    return call


def test_sizes_blocks_and_indices_come_from_the_ir(new, capfd, tmp_path):
    assert new(SCATTER)[0] == 0
    case, arrays = json.loads((tmp_path / "cases/k.json").read_text()), dict(np.load(tmp_path / "cases/k.npz"))
    assert (case["kernel"], case["block_dim"], case["golden"]) == ("../k.pto", 2, "virtual")
    assert [a.get("runtime", a.get("scalar")) for a in case["args"][3:]] == [302, "block_idx", "block_num"]
    assert all(array.all() for array in arrays.values())
    assert np.array_equal(arrays["golden_y"].reshape(64, 64)[arrays["table"]], arrays["x"].reshape(302, 64)[300:])
    status, _, rows = validate(capfd, tmp_path / "cases")
    assert (status, rows["k"]["evidence"], rows["k"]["vacuous"]) == (0, "agrees-with-virtual-board", "")
    assert new(SCATTER)[0] == 2 and new(SCATTER, "--force")[0] == 0


def test_a_fault_that_comes_of_a_guess_is_the_harnesss(new, capfd, tmp_path):
    text = SCATTER.replace("%to = arith.index_cast", "%far = arith.index_cast")
    text = text.replace(
        "  %xv =", "  %back = arith.constant -100000 : index\n  %to = arith.addi %far, %back : index\n  %xv ="
    )
    status, out = new(text)
    assert status == 1 and "supply %table" in out
    assert validate(capfd, tmp_path / "cases")[2]["k"]["blame"] == "harness"
    np.save(tmp_path / "table.npy", np.array([100000, 100001], "i4"))
    assert new(text, f"table={tmp_path}/table.npy", "--force")[0] == 0


@pytest.mark.parametrize("text", [RACY, SCATTER.replace("[%to, %c0]", "[%first, %c0]")], ids=["race", "bounds"])
def test_a_fault_that_no_guess_explains_is_the_kernels(new, capfd, tmp_path, text):
    status, out = new(text)
    assert status == 1 and "supply" not in out
    assert validate(capfd, tmp_path / "cases")[2]["k"]["blame"] == "kernel"


@pytest.mark.parametrize(
    ("body", "status", "said"),
    [
        ("return 2 * x", 0, "from your function"),
        ("y[:8, :64] = x + x", 0, "from your function"),
        ("return {'y': 3 * x}", 1, "512 of 512 elements are wrong"),
        ("pass", 1, "vacuous"),
        ("return x[0]", 2, "returned 64 elements for y"),
        ("1 / 0", 2, "line 2: ZeroDivisionError"),
    ],
)
def test_the_users_golden(new, tmp_path, body, status, said):
    (reference := tmp_path / "reference.py").write_text(f"def golden(x, y):\n    {body}\n")
    found, out = new(UNSYNCED, "--golden", reference)
    assert found == status and said in out
    assert status == 2 or json.loads((tmp_path / "cases/k.json").read_text())["golden"] == "independent"


def test_a_race_on_a_path_that_the_run_does_not_take_is_told(new):
    store = next(line for line in RACY.splitlines() if "pto.tstore" in line)
    guarded = f"scf.if %safe {{\n{FLAGS}}}\n{store}"
    status, out = new(RACY.replace("%y: !pto.ptr<f32>", "%y: !pto.ptr<f32>, %safe: i1").replace(store, guarded))
    assert status == 1 and "race" in out


def test_a_golden_made_of_unwritten_memory_is_warned_of(new):
    status, out = new("\n".join(line for line in UNSYNCED.splitlines() if "pto.tload" not in line))
    assert status == 0 and "warning: uninitialized" in out


def test_a_case_too_large_to_load_is_not_written(new, tmp_path, monkeypatch):
    monkeypatch.setenv("PTOKIT_MAX_CASE_MIB", "1")
    np.save(tmp_path / "y.npy", np.ones(200_000, "f4"))
    status, out = new(UNSYNCED, f"y={tmp_path}/y.npy")
    assert status == 2 and "y, with the other arrays and the goldens," in out and not (tmp_path / "cases").exists()


def test_a_python_kernels_case_runs_without_python(capfd, tmp_path):
    assert pto(capfd, "case", "new", f"{EXAMPLES}/softmax.py::softmax", "-o", tmp_path / "cases")[0] == 0
    assert validate(capfd, tmp_path / "cases")[1].endswith("0 vacuous\nOK 1 / FAIL 0 / SKIP 0\n")


def test_a_kernel_whose_name_has_a_lone_surrogate(capfd, tmp_path):
    (kernel := tmp_path / "k\udcff.pto").write_text(UNSYNCED)
    assert pto(capfd, "case", "new", kernel, "-o", tmp_path / "cases")[0] == 0
    assert validate(capfd, tmp_path / "cases", "--junit", tmp_path / "junit")[2]["k "]["status"] == "OK"


def test_a_case_is_written_whole_and_over_nothing(new, tmp_path):
    (folder := tmp_path / "cases").mkdir()
    (arrays := folder / "k.npz").write_text("mine")
    assert "k.npz is there already" in new(UNSYNCED)[1]
    (full := folder / "k.json").symlink_to("/dev/full")
    status, out = new(UNSYNCED, "--force")
    assert status == 2 and "k.json: No space left" in out
    assert sorted(folder.iterdir()) == [full, arrays] and arrays.read_text() == "mine"


def test_a_case_is_written_through_a_link_and_keeps_its_mode(new, tmp_path):
    (folder := tmp_path / "cases").mkdir()
    (stored := tmp_path / "stored.npz").touch(0o600)
    (folder / "k.npz").symlink_to(stored)
    assert new(UNSYNCED, "--force")[0] == 0
    assert (folder / "k.npz").is_symlink() and stored.stat().st_size and stored.stat().st_mode & 0o777 == 0o600


def test_a_kernel_with_peers_gets_ranks_and_windows(new, tmp_path):
    assert new((EXAMPLES / "all_reduce.pto").read_text(), "--blocks", 1, "--max-steps", 1000)[0] in (0, 1)
    case = json.loads((tmp_path / "cases/k.json").read_text())
    assert {"runtime": "comm_context"} in case["ranks"][1]
    assert ["arrived_rank0", "arrived_rank1"] in [window[:2] for window in case["windows"]]


STEPPED = """
func.func @k(%y: !pto.ptr<f32>, %step: index) {
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  %one = arith.constant 1.0 : f32
  pto.store_scalar %one, %y[%step] : !pto.ptr<f32>, f32
  %c3 = arith.constant 3 : index
  %less = arith.subi %step, %c3 : index
  %from = arith.addi %step, %c8 : index
  scf.for %i = %from to %c0 step %less {
    pto.store_scalar %one, %y[%i] : !pto.ptr<f32>, f32
  }
  return
}"""
# The library takes the elements of a row to lie side by side.
STRIDED = SCATTER.replace("%rows: index,", "%rows: index, %apart: index,").replace(
    "[%rows, %c64], strides = [%c64, %c1]", "[%rows, %c64], strides = [%c64, %apart]"
)


@pytest.mark.parametrize(
    ("text", "name", "bad", "kind"), [(STEPPED, "step", 0, "undefined"), (STRIDED, "apart", 2, "library-limit")]
)
def test_a_guess_that_leaves_an_op_undefined_is_bettered(new, capfd, tmp_path, text, name, bad, kind):
    assert new(text)[0] == 0
    status, said = pto(capfd, "run", tmp_path / "k.pto")
    assert status == 1 and kind in said and f"%{name}" in said.partition("may come of the guess for")[2]
    status, said = new(text, f"{name}={bad}", "--force")
    assert status == 1 and kind in said
