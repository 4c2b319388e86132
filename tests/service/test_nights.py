"""The daily run on the `command` back end, and the issues that it keeps."""

import sys

import pytest
from lab import TOKEN, until, write_case

from ptokit.service.messages.daily_issues import MAX_NEW_ISSUES
from ptokit.service.state.records import CaseResult

# The device does what the file beside the runner says. It also shows its environment, and a token that it has found.
RUNNER = """
import array, os, pathlib, sys
mood = pathlib.Path(__file__).with_name("mood").read_text()
if mood == "dead":
    sys.exit("[ERROR] aclrtSetDevice failed: 507033")
if mood == "hang":
    sys.exit(f"[ERROR] aclrtSynchronizeStream failed: 507014 {os.environ.get('GITHUB_TOKEN')} %s")
x = array.array("f", pathlib.Path("v1.bin").read_bytes())
pathlib.Path("v2.bin").write_bytes(array.array("f", [2 * item for item in x]))
"""


@pytest.fixture
def board(tmp_path, monkeypatch):
    monkeypatch.setenv("PTOKIT_LOCK_DIR", str(tmp_path / "locks"))
    (tmp_path / "runner.py").write_text(RUNNER % TOKEN)
    runner = f"{sys.executable} -S {tmp_path / 'runner.py'}"
    return {"lab": {"arch": "a3", "backend": "command", "runner": runner, "daily": "19:00"}}


def test_four_nights_open_update_and_close_one_issue(forge, start_bot, board, tmp_path):
    lab, seen = start_bot(boards=board), []
    lost = ["lost"]
    forge.mischief = lambda method, path: lost.pop() if lost and (method, path) == ("POST", "/issues") else None
    for mood in "well", "hang", "hang", "well":
        (tmp_path / "mood").write_text(mood)
        commit = forge.commit()
        assert lab.night()["commit"] == commit
        seen.append([dict(issue) for issue in forge.issues])
        if mood == "hang":
            for part in (
                commit[:12],
                "command back end",
                "/run lab double",
                "507014 None ***",
                "virtual board it passes",
            ):
                assert part in forge.issues[0]["body"]
    assert [[issue["state"] for issue in issues] for issues in seen] == [[], ["open"], ["open"], ["closed"]]
    assert "double fails" in seen[1][0]["title"] and "in 2 daily run" in seen[2][0]["body"] and not lost
    assert "507014" in (log := lab.http.get("/api/runs/2/log").text) and TOKEN not in log


def test_a_dead_device_is_one_issue(forge, start_bot, board, tmp_path):
    for n in range(44):
        write_case(forge.folder, f"case{n}", "double.pto")
    forge.commit()
    (tmp_path / "mood").write_text("dead")
    lab = start_bot(boards=board)
    run = lab.night()
    assert [run[key] for key in ("verdict", "ok", "fail", "skip")] == ["infrastructure", 0, 0, 45]
    (issue,) = forge.issues
    assert "infrastructure" in issue["title"] and "507033" in issue["body"]
    assert "would not open" in lab.http.get("/").text


def night_of(lab, **statuses):
    lab.start_night()
    run = lab.take("a3")
    for name, status in statuses.items():
        lab.queue.record(run, CaseResult(name=name, status=status, flaky=name == "flaky", diagnosis=f"about {name}"))
    lab.queue.finish(run.id, "done")


def test_another_forge_gets_the_reports_as_text(start, tmp_path):
    script = f'{{ echo "$PTOKIT_ACTION $PTOKIT_TITLE"; grep about; }} >> {tmp_path}/reports'
    lab = start(paused=True, boards={"a3": {"daily": "19:00"}}, report_command=["sh", "-c", script])
    name = "$(echo x); y"
    for status in "FAIL", "SKIP", "FAIL", "OK":
        night_of(lab, fine="OK", flaky="FAIL", **{name: status})
    lab.settle()
    expected = [f"{action} Daily run on a3: {name} fails\nabout {name}\n" for action in ("open", "update", "close")]
    assert (tmp_path / "reports").read_text() == "".join(expected)


def test_a_bad_night_does_not_flood_the_tracker(forge, start_bot):
    lab = start_bot(paused=True, boards={"a3": {"daily": "03:00+08:00"}})
    for count in MAX_NEW_ISSUES, 12:
        night_of(lab, **{f"case{n}": "FAIL" for n in range(12)})
        until(lambda: not lab.store.posts_due(1e12))
        assert len(forge.issues) == count
    assert all(f"about {issue['title'].split()[-2]}\n" in issue["body"] for issue in forge.issues)
