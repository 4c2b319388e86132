import json

import numpy as np
import pytest
from kit import kernel, tile
from suites import pto

TIMES = kernel(
    f"""%xv = view %x[%c0, %c0] 8x64 of 8x64
    %yv = view %y[%c0, %c0] 8x64 of 8x64
    %a = pto.alloc_tile : {tile(8, 64)}
    pto.tload ins(%xv) outs(%a)
    pto.tmuls ins(%a, %scale) outs(%a)
    pto.tstore ins(%a) outs(%yv)""",
    "%x: !pto.ptr<f32>, %y: !pto.ptr<f32>, %scale: f32",
)
X = np.arange(512, dtype=np.float32)


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "times"
    folder.mkdir()
    (folder / "times.pto").write_text(TIMES)
    (folder / "main.cpp").write_text("int main() {\r\n    size_t elemCount_v1 = 512;\r\n    float v3 = 1.5f;\r\n}")
    for name, array in ("v1", X), ("v2", 0 * X), ("golden_v2", 1.5 * X):
        array.tofile(folder / f"{name}.bin")
    return folder


def imported(capfd, folder):
    return pto(capfd, "case", "import", folder, "-o", folder.parent / "case.json")


def test_an_imported_case_has_upstreams_values_and_passes(capfd, folder):
    assert imported(capfd, folder)[0] == 0
    case = json.loads((folder.parent / "case.json").read_text())
    assert case["args"][2] == {"scalar": 1.5}
    assert case["outputs"] == [{"buffer": "v2", "atol": 1e-4, "rtol": 1e-4}]
    assert pto(capfd, "run", folder.parent / "case.json")[0] == 0


def test_a_guessed_scalar_is_said_and_the_case_then_fails(capfd, folder):
    (folder / "main.cpp").unlink()
    assert "assumed: 1 for %scale" in imported(capfd, folder)[1]
    assert pto(capfd, "run", folder.parent / "case.json")[0] == 1


def test_a_golden_of_no_buffer_is_refused(capfd, folder):
    X.tofile(folder / "golden_v4.bin")
    status, text = imported(capfd, folder)
    assert status == 2 and "nothing would be compared with" in text and "golden_v4.bin" in text


def test_outputs_left_by_an_earlier_run_make_it_vacuous(capfd, folder):
    (1.5 * X).tofile(folder / "v2.bin")
    status, text = imported(capfd, folder)
    assert status == 1 and "vacuous: the outputs match the golden before the run" in text


@pytest.mark.parametrize(
    ("file", "size", "message"),
    [("v1.bin", 7, "no whole number of f32"), ("golden_v2.bin", 8, "its buffer has 2048"), ("b.pto", 0, "--kernel")],
)
def test_a_broken_folder_is_named_and_writes_nothing(capfd, folder, file, size, message):
    (folder / file).write_bytes(bytes(size))
    status, text = imported(capfd, folder)
    assert status == 2 and message in text and not (folder.parent / "case.json").exists()
