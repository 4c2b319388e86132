import json

import pytest
from suites import pto

STAMP = "[2026-08-21 10:00:00] "
SUMMARY = f"{STAMP}=== SUMMARY ===\n"
WOULD_NOT_OPEN = "[ERROR] aclrtSetDevice(deviceId) failed: 507033 (main.cpp:80)"


def case(name, output="", status=0):
    verdict = f"ERROR: testcase failed (exit {status}): {name}" if status else f"OK: {name}"
    return f"{STAMP}=== CASE: /cases/{name}-pto.cpp ===\n{output}\n{STAMP}{verdict}\n"


def triaged(capfd, tmp_path, log, *words):
    (tmp_path / "run.log").write_text(log, newline="\r\n")
    return pto(capfd, "triage", tmp_path / "run.log", *words)


@pytest.mark.parametrize(
    ("output", "status", "stage", "blame", "words"),
    [
        (WOULD_NOT_OPEN, 1, "run", "infrastructure", "would not open"),
        ("[ERROR] aclrtSynchronizeStream(stream) failed: 507014", 1, "run", "kernel", "AI core timeout"),
        ("[ERROR] Mismatch: golden_v2.bin vs v2.bin, max diff=3", 2, "compare", "kernel", "wrong values"),
        ("", 139, "run", "infrastructure", "crashed"),
        (
            "k.hpp:3:2: error: #error MEMORY_BASE or REGISTER_BASE is not defined",
            2,
            "build",
            "harness",
            "define MEMORY_BASE",
        ),
        (
            "k_kernel.cpp:9:8: error: no member named 'comm' in namespace 'pto'",
            2,
            "build",
            "harness",
            "communication ops",
        ),
        (
            "k_kernel.cpp:9:8: error: \u2018__gm__\u2019 was not declared in this scope",
            2,
            "build",
            "harness",
            "bisheng -xcce",
        ),
        ("main.cpp:(.text+0x1a): undefined reference to `rtGetC2cCtrlAddr'", 2, "build", "harness", "-lruntime"),
        (
            "k_kernel.cpp:9:8: error: no matching function\ngmake: *** [all] Error 2",
            2,
            "build",
            "kernel",
            "does not compile",
        ),
    ],
)
def test_each_signature_has_its_stage_and_blame(capfd, tmp_path, output, status, stage, blame, words):
    found, text = triaged(capfd, tmp_path, case("Abs/abs") + case("K/k", output, status) + SUMMARY, "--json")
    passed, failed = json.loads(text)["results"]
    assert (passed["status"], failed["name"], failed["stage"], failed["blame"]) == ("OK", "K/k", stage, blame)
    assert words in failed["info"] and found == (3 if blame == "infrastructure" else 1)


def test_a_dead_device_is_shown_once(capfd, tmp_path):
    status, text = triaged(capfd, tmp_path, "".join(case(f"c{i}", WOULD_NOT_OPEN, 1) for i in range(45)) + SUMMARY)
    assert status == 3 and text.count("the device would not open") == 1 and "45 infrastructure" in text


def test_a_kernels_failure_is_explained_and_can_be_known(capfd, tmp_path):
    log = case("k", "[ERROR] aclrtSynchronizeStream(stream) failed: 507014", 1) + SUMMARY
    (tmp_path / "old.tsv").write_text("testcase\tstatus\nk\tFAIL\n")
    status, text = triaged(capfd, tmp_path, log, "--baseline", tmp_path / "old.tsv")
    assert status == 0 and "1 known" in text and "a wait that nothing signals" in text


@pytest.mark.parametrize(
    ("log", "status", "words"),
    [
        (case("a") + f"{SUMMARY}{STAMP}MISSING: S/b\n{STAMP}MISSING: ... (+2 more)\n", 1, "FAIL S/b (select"),
        (case("a") + f"{SUMMARY}{STAMP}ERROR: duplicate testcase results detected: 1\n", 1, "duplicate"),
        (f"{STAMP}ERROR: /dev/davinci0 not found\n", 3, "there is no device"),
    ],
    ids=["missing", "duplicate", "no device"],
)
def test_a_failure_of_the_job_itself(capfd, tmp_path, log, status, words):
    found, text = triaged(capfd, tmp_path, log)
    assert found == status and words in text and "FAIL 1 /" in text


def test_a_killed_job_is_partial(capfd, tmp_path):
    status, text = triaged(capfd, tmp_path, case("a") + f"{STAMP}=== CASE: /cases/b-pto.cpp ===\nexit=137\n")
    assert status == 3 and "FAIL b" in text and "killed" in text and "PARTIAL" in text


def test_a_clean_log_exits_0_and_other_text_is_refused(capfd, tmp_path):
    assert triaged(capfd, tmp_path, case("a") + f"{STAMP}SKIP: b (SKIP_CASES)\n" + SUMMARY)[0] == 0
    assert triaged(capfd, tmp_path, "a shopping list")[0] == 2
