"""The case format, the comparison, and `pto run`, `check`, `plan` and `explain`."""

import io
import json
import zipfile

import ml_dtypes
import numpy as np
import pytest
from suites import DOUBLE, EXAMPLES, RACY, UNSYNCED, X, f32, pto, write_case

from ptokit.cases.compare import compare
from ptokit.cases.schema import Output
from ptokit.ir.types import SCALARS


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"without": ["kernel"]}, "kernel: this key is required"),
        ({"without": ["args"]}, "exactly one of the keys args, ranks, steps"),
        ({"kernel": "absent.pto"}, "kernel: cannot read"),
        ({"kernel": "a\0b"}, "kernel: cannot read"),
        ({"kernel": "a\ud800b"}, "kernel: cannot read"),
        ({"arch": "a4"}, "arch: 'a4' is unknown"),
        ({"version": 2}, "version: must be 1"),
        ({"block_dim": 2.5}, "block_dim: must be an integer or null, not a number"),
        ({"block_dim": 0}, "block_dim: must be an integer >= 1"),
        ({"golden": "board"}, "golden: 'board' is unknown; use independent, virtual"),
        ({"\ud800": 1}, "'\\ud800' holds half of a surrogate pair"),
        ({"args": [{"runtime": "blockidx"}]}, "args[0].runtime: 'blockidx' is unknown; did you mean 'block_idx'?"),
        ({"outputs": [{"atol": 1}]}, "outputs[0].buffer: this key is required"),
        ({"outputs": [{"buffer": "y", "rtol": float("inf")}]}, "outputs[0].rtol: must be a number <="),
        ({"block_dim": 100_000}, "block_dim: blocks must be an integer from 1 to 65535"),
        ({"launches": 10**9}, "launches: a case may have at most"),
        ({"args": None, "steps": [{"barrier": True}] * 100_001}, "steps: a case may have at most"),
        ({"entry": "other"}, "entry: there is no kernel 'other'"),
        ({"entry": [1]}, "entry: must be a function's name"),
        ({"flags": ["--enable-insert-synk"]}, "flags: unknown flag '--enable-insert-synk'; did you mean"),
        ({"expect": "rase"}, "expect: 'rase' is unknown; did you mean 'race'?"),
        ({"args": [{"buffer": "x"}, *f32("y")]}, "args[0]: a buffer needs a dtype"),
        ({"args": [{"scalar": "1"}, *f32("y")]}, "args[0].scalar: must be a number"),
        ({"args": [{"scalar": 1}, *f32("y")]}, "args: argument 0 (%x: !pto.ptr<f32>) needs a NumPy array"),
        ({"args": f32("y")}, "takes 2 arguments"),
        ({"args": f32("z", "y")}, "has no array 'z'"),
        ({"outputs": [{"buffer": "w"}]}, "outputs[0].buffer: no argument is the buffer 'w'"),
        ({"outputs": [{"buffer": "y", "atol": -1}]}, "outputs[0].atol: must be a number >= 0"),
        ({"windows": [["x", "x"]]}, "windows: a buffer can be in only one window"),
        ({"without": ["args"], "steps": [{"fill": "q"}, {"args": f32("x", "y")}]}, "steps[0].fill: no argument"),
        ({"arrays": {"x": X.astype("f8")}}, "x holds float64, but f32 needs float32"),
        ({"arrays": {"golden_y": X[:5]}}, "golden_y has 5 elements, but y has 512"),
        ({"arrays": {"x": np.array([print], object)}}, "pickled objects are never loaded"),
    ],
)
def test_a_broken_case_names_its_key(capfd, tmp_path, keys, message):
    status, text = pto(capfd, "run", write_case(tmp_path, **keys))
    assert status == 2 and message in text and text.count("\n") == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [(b'{"kernel":\n', ":2:1: this is not JSON"), (b"[]", "must be an object"), (b"[" * 10**5, "nests too deeply")],
    ids=["cut", "list", "deep"],
)
def test_a_file_that_is_no_case(capfd, tmp_path, content, message):
    (path := tmp_path / "a.json").write_bytes(content)
    status, text = pto(capfd, "run", path)
    assert status == 2 and message in text


@pytest.mark.parametrize(
    ("descr", "count", "message"),
    [
        ("<f4", 1 << 40, "past the limit"),
        ("<f4", 1 << 20, "shorter than its header"),
        ("<f4", False, "x: this is not a sound NumPy file"),
        ((), 1, "x: this is not a sound NumPy file"),
    ],
)
def test_an_array_is_not_taken_at_its_headers_word(capfd, tmp_path, descr, count, message):
    path, header = write_case(tmp_path), io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": descr, "fortran_order": False, "shape": (count,)})
    with zipfile.ZipFile(path.with_suffix(".npz"), "w") as archive:
        archive.writestr("x.npy", header.getvalue())
    status, text = pto(capfd, "run", path)
    assert status == 2 and message in text


def test_a_case_as_other_tools_save_it(capfd, tmp_path):
    arrays = {"x": np.asfortranarray(X.reshape(8, 64)).astype(">f4"), "y": np.zeros(512, np.uint32)}
    path = write_case(tmp_path / "a b", arrays=arrays, kernel=".\\double.pto", note="注释", block_dim=1.0)
    path.write_text(
        json.dumps(json.loads(path.read_text()), indent="\t", ensure_ascii=False), "utf-8-sig", newline="\r\n"
    )
    assert pto(capfd, "run", path)[1].startswith("y: all 512 elements match")


@pytest.mark.parametrize(
    ("element", "dtype", "got", "want", "rule", "wrong"),
    [
        ("f32", "f4", [np.nan, np.nan, 0.0, np.inf, np.inf], [np.nan, 1, -0.0, np.inf, 1], {"rtol": 9.0}, [1, 4]),
        ("f32", "f4", [2, 1], [1, 2], {"rtol": 0.5}, [1]),  # the tolerance scales with what was got
        ("f16", "f2", [1, 1], [1.25, 1.5], {"atol": 0.25}, [1]),
        ("bf16", ml_dtypes.bfloat16, [1, 1], [1 + 2**-7, 1 + 2**-6], {"max_ulp": 1}, [1]),
        ("i64", "i8", [2**62, -1], [2**62 + 1, -1], {}, [0]),
    ],
)
def test_comparison(element, dtype, got, want, rule, wrong):
    found = compare(Output(buffer="y", **rule), SCALARS[element], np.array(got, dtype), np.array(want, dtype))
    assert found.wrong.tolist() == wrong
    json.dumps(found.summary(), allow_nan=False)


def test_a_mismatch_gives_the_count_the_worst_and_the_ulps(capfd, tmp_path):
    golden = 2 * X
    golden.view("u4")[[3, 7, 9]] += np.array([1, 5, 1000], "u4")
    path = write_case(tmp_path, arrays={"golden_y": golden, "mask_y": np.arange(512) != 9})
    status, text = pto(capfd, "run", path)
    assert status == 1 and "2 of 511 elements are wrong" in text and "[7] = 16.0" in text and "5 ulps of f32" in text
    assert json.loads(pto(capfd, "run", path, "--json")[1])["outputs"][0]["worst"]["ulps"] == 5


def test_steps_windows_and_fills(capfd, tmp_path):
    (tmp_path / "other.pto").write_text(UNSYNCED.replace("pto.tadd", "pto.tmul"))
    steps = [
        {"fill": "a", "value": 3, "rank": 1},
        {"args": f32("a", "b"), "rank": 1},
        {"barrier": True},
        {"args": f32("b", "y"), "kernel": "other.pto", "flags": ["--enable-insert-sync"]},
    ]
    arrays = {"a": X, "b": X, "golden_y": np.full(512, 36, "f4")}
    keys = {"arrays": arrays, "without": ["args"], "windows": [["y", "b"]]}
    assert pto(capfd, "run", write_case(tmp_path, steps=steps, **keys))[0] == 0
    status, text = pto(capfd, "run", write_case(tmp_path, steps=steps[:2] + steps[3:], **keys))
    assert status == 1 and "race" in text and "window 0 of rank 1" in text


@pytest.mark.parametrize(
    ("text", "expect", "met"), [(RACY, "race", True), (RACY, "deadlock", False), (DOUBLE, "race", False)], ids="abc"
)
def test_expect(capfd, tmp_path, text, expect, met):
    status, out = pto(capfd, "run", write_case(tmp_path, text=text, expect=expect), "--json")
    assert (status, json.loads(out)["as_expected"]) == (1, met)


def test_expect_null_forbids_a_warning(capfd, tmp_path):
    arrays = {"x": np.full(512, 3e38, "f4"), "golden_y": np.full(512, np.inf, "f4")}
    assert pto(capfd, "run", write_case(tmp_path, arrays=arrays))[0] == 0
    assert pto(capfd, "run", write_case(tmp_path, arrays=arrays, expect=None))[0] == 1


def test_a_bare_kernel(capfd, tmp_path):
    (kernel := tmp_path / "k.pto").write_text(UNSYNCED)
    np.save(tmp_path / "in.npy", X)
    status, text = pto(capfd, "run", kernel, tmp_path / "in.npy", "--save", tmp_path / "out")
    assert status == 0 and "level2, as its tiles have no addresses" in text and "inserted sync" in text
    assert np.array_equal(np.load(tmp_path / "out/y.npy"), 2 * X.reshape(8, 64))
    status, text = pto(capfd, "run", kernel, "--no-insert-sync")
    assert status == 1 and "race" in text and "guess" not in text
    assert "has no parameter 'z'" in pto(capfd, "run", kernel, "z=1")[1]
    assert "%n: index needs an integer" in pto(capfd, "run", EXAMPLES / "rms_norm.pto", "n=many")[1]


def test_check(capfd, tmp_path):
    write_case(tmp_path, "good")
    assert pto(capfd, "check", tmp_path, "--require-proof") == (0, "0 errors, 1 proved, 0 not proved, 0 not checked\n")
    (tmp_path / "a,b%.pto").write_text(RACY)
    status, text = pto(capfd, "check", tmp_path, "--format", "github")
    annotation, summary = text.splitlines()
    assert status == 1 and summary.startswith("1 error, 1 proved")
    assert annotation.startswith(f"::error file={tmp_path}/a%2Cb%25.pto,line=21,col=3,title=race::") and "%0A" in text
    (tmp_path / "bad.pto").write_text("func.func @")
    status, text = pto(capfd, "check", tmp_path, "--json")
    assert status == 2 and [finding["kind"] for finding in json.loads(text)["findings"]] == ["race"]


def test_a_wait_on_another_core_is_no_proof(capfd):
    kernel = EXAMPLES / "all_reduce.pto"
    assert [pto(capfd, "check", kernel, *flag)[0] for flag in ([], ["--require-proof"])] == [0, 1]


def test_plan(capfd, tmp_path):
    (memory,) = json.loads(pto(capfd, "plan", write_case(tmp_path, text=RACY), "--json")[1])["memories"]
    assert (memory["memory"], memory["peak"], memory["peak_line"]) == ("vec", 4096, 20)
    assert {b["name"]: (b["size"], b["lines"]) for b in memory["buffers"]} == {
        "%a": (2048, [17, 20]),
        "%sum": (2048, [20, 21]),
    }


def test_explain_and_version(capfd):
    assert "vector core exception" in pto(capfd, "explain", "507035")[1]
    assert pto(capfd, "explain", "rase")[0] == 2
    assert pto(capfd, "--version")[1].startswith("pto (ptokit) ")
