"""A slip in a case's keys or arrays is refused, and its author's own notes are not."""

import json
import zipfile

import numpy as np
import pytest
from suites import DOUBLE, RACY, X, f32, pto, validate, write_case

Y = {"buffer": "y"}
NOTES = {
    **dict.fromkeys(["cpusim", "upstream_synced", "manual_twin", "note", "notes", "comment", "//", "name"], "x"),
    **dict.fromkeys(["description", "tags", "author", "source", "file", "revision", "seed", "shape", "scale"], 1),
    **dict.fromkeys(["size", "flops", "id", "$schema", "created", "origin", "title", "model", "注释"], 1),
}


def step(**keys):
    return {"without": ["args"], "steps": [{"args": f32("x", "y")} | keys]}


@pytest.mark.parametrize(
    ("keys", "stray", "known"),
    [
        *[({word: [Y], "without": ["outputs"]}, word, "outputs") for word in ("output", "Outputs", "outptus", "out")],
        *[({word: 2}, word, "block_dim") for word in ("blocks", "blockDim", "block-dim", "num_blocks", "block_dim ")],
        ({"ＢＬＯＣＫ＿ＤＩＭ": 2}, "ＢＬＯＣＫ＿ＤＩＭ", "block_dim"),  # noqa: RUF001
        ({"launch": 2}, "launch", "launches"),
        ({"expected": None}, "expected", "expect"),
        ({"flag": []}, "flag", "flags"),
        ({"window": []}, "window", "windows"),
        ({"target": "a5", "without": ["arch"]}, "target", "arch"),
        ({"kernal": "double.pto", "without": ["kernel"]}, "kernal", "kernel"),
        ({"outputs": [Y | {"tolerance": 1}]}, "outputs[0].'tolerance", "atol"),
        ({"outputs": [Y | {"ulps": 1}]}, "outputs[0].'ulps", "max_ulp"),
        ({"outputs": [Y], "rtol": 1}, "rtol", "rtol"),
        ({"args": [*f32("x"), f32("y")[0] | {"ofset": 8}]}, "args[1].'ofset", "offset"),
        ({"without": ["args"], "ranks": [[{"Buffer": "x"}]]}, "ranks[0][0].'Buffer", "buffer"),
        (step(blocks=2), "steps[0].'blocks", "block_dim"),
        (step(Rank=1), "steps[0].'Rank", "rank"),
        (step(launches=2), "steps[0].'launches", "launches"),
        (step(args=[{"buffer": "x", "type": "f32"}]), "steps[0].args[0].'type", "dtype"),
        ({"without": ["args"], "steps": [{"fill": "y", "val": 1}]}, "steps[0].'val", "value"),
    ],
)
def test_a_key_that_resembles_an_absent_one_is_refused_naming_both(capfd, tmp_path, keys, stray, known):
    status, text = pto(capfd, "run", write_case(tmp_path, **keys))
    assert status == 2 and f"{stray}'" in text and f"write '{known}'" in text


def test_notes_are_allowed_at_every_level(capfd, tmp_path):
    launch = {"args": [argument | NOTES for argument in f32("x", "y")]} | NOTES
    keys = {"steps": [launch], "outputs": [Y | NOTES], "block_dim": 1, "blocks": "one is enough"}
    path = write_case(tmp_path, arrays={"spare": X, "attention_mask": X}, without=["args"], **keys)
    path.write_text(json.dumps(json.loads(path.read_text()) | NOTES).replace("{", '{"//": "again", ', 1))
    assert pto(capfd, "run", path)[1].startswith("y: all 512 elements match")


def test_a_key_with_two_values_is_refused(capfd, tmp_path):
    path = write_case(tmp_path, block_dim=1)
    path.write_text(path.read_text().replace("{", '{"block_dim": 2, ', 1))
    status, text = pto(capfd, "run", path)
    assert status == 2 and "block_dim: this key is given twice, as 2 and 1" in text


def test_a_misspelt_case_with_no_arrays_is_not_passed_over(capfd, tmp_path):
    write_case(tmp_path / "cases")
    (tmp_path / "cases/other.json").write_text(json.dumps({"Kernel": "double.pto", "Args": []}))
    assert validate(capfd, tmp_path / "cases")[2]["other"]["status"] == "FAIL"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"without": ["outputs"]}, "compared with 'golden_y', as 'outputs' does not list the buffer 'y'"),
        ({"outputs": [], "expect": None}, "nothing is compared with 'golden_y'"),
        ({"arrays": {"golden_x": X}}, "nothing is compared with 'golden_x'"),
        ({"arrays": {"X_Golden": X}}, "nothing is compared with 'X_Golden'"),
        ({"arrays": {"expected_x": X}}, "nothing is compared with 'expected_x'"),
        ({"arrays": {"golden_z": X}}, "no argument is the buffer 'z'"),
        ({"arrays": {"mask_x": X}}, "nothing is compared with 'mask_x'"),
        ({"arrays": {"y_mask": X}}, "nothing reads 'y_mask', and 'mask_y' is absent"),
    ],
)
def test_a_golden_or_a_mask_that_nothing_uses_is_refused(capfd, tmp_path, keys, message):
    status, text = pto(capfd, "run", write_case(tmp_path, **keys))
    assert status == 2 and message in text


def test_a_case_that_expects_a_finding_may_keep_its_golden(capfd, tmp_path):
    write_case(tmp_path / "cases", text=RACY, expect="race", without=["outputs"])
    assert validate(capfd, tmp_path / "cases")[0] == 0


def test_two_arrays_of_one_name_are_refused(capfd, tmp_path):
    path = write_case(tmp_path, arrays={"golden_y": X})
    with zipfile.ZipFile(path.with_suffix(".npz"), "a") as archive, archive.open("golden_y", "w") as member:
        np.save(member, 2 * X)
    status, text = pto(capfd, "run", path)
    assert status == 2 and "two arrays called 'golden_y'" in text


def test_an_output_that_is_masked_whole_makes_a_pass_vacuous(capfd, tmp_path):
    arrays = {"golden_x": 0 * X, "mask_x": np.zeros(512, bool)}
    path = write_case(tmp_path / "cases", arrays=arrays, outputs=[Y, {"buffer": "x"}])
    assert "vacuous: the mask of x leaves out" in validate(capfd, path.parent)[2]["double"]["info"]
    assert "x: no element is compared" in pto(capfd, "run", path)[1]


@pytest.mark.parametrize(("text", "blocks", "status"), [(DOUBLE, 1, "OK"), (DOUBLE, 2, "FAIL"), (RACY, 1, "FAIL")])
def test_an_expected_warning_excuses_no_error(capfd, tmp_path, text, blocks, status):
    arrays = {"x": np.full(512, 3e38, np.float32)}
    write_case(tmp_path / "cases", text=text, arrays=arrays, block_dim=blocks, expect="overflow")
    assert validate(capfd, tmp_path / "cases")[2]["double"]["status"] == status


def test_an_option_that_every_step_overrules_is_refused(capfd, tmp_path):
    status, text = pto(capfd, "run", write_case(tmp_path, **step(block_dim=1)), "--blocks", 2)
    assert status == 2 and "--blocks would change nothing" in text
    assert pto(capfd, "run", write_case(tmp_path, **step()), "--blocks", 2)[0] == 1


@pytest.mark.parametrize("keys", [{"flags": ["--pto-arch=a5"]}, step(flags=["--pto-arch", "A5"])])
def test_a_flag_that_contradicts_the_arch_is_refused(capfd, tmp_path, keys):
    status, text = pto(capfd, "run", write_case(tmp_path, **keys))
    assert status == 2 and "flags: --pto-arch=a5 contradicts the case's arch, a3" in text
    assert pto(capfd, "run", write_case(tmp_path, arch="A5", **keys))[0] == 0
    assert pto(capfd, "run", write_case(tmp_path, arch="a2", flags=["--pto-arch=a3"]))[0] == 0
