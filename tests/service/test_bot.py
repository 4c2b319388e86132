"""From what people do on GitHub to what the bot posts there."""

import re
from collections import Counter

import pytest
from lab import DOUBLE, RACY, until, write_case

from ptokit.service.state.records import CaseResult

TWICE = DOUBLE.replace("  pto.tstore", "  pto.tmax ins(%sum, %sum : !tile, !tile) outs(%sum : !tile)\n  pto.tstore")
ROWS = """\
case_name,n,x,incx,expect_result
small,9,INDEX,1,SUCCESS
large,101,INDEX,1,SUCCESS
typo,nine,INDEX,1,SUCCESS
"""


def test_comment_to_result_through_pages_rate_limits_and_bad_gateways(forge, start_bot):
    write_case(forge.folder, "spoiled", factor=3)
    head = forge.push(1)
    script = {
        "GET /issues/comments": ["502", "limit"],
        "GET /collaborators/maintainer/permission": ["502"],
        "POST /issues/1/comments": ["lost", "502", "slow down", "lost"],
        f"POST /statuses/{head}": ["502", "lost"],
    }
    lab = start_bot()
    with forge.lock:
        forge.mischief = lambda method, path: (script.get(f"{method} {path}") or [None]).pop(0)
        asked = forge.comment(1, "/run a3\nplease")
        for n in range(6):
            forge.comment(1, f"chat {n}")
    until(lambda: forge.replies("board test"))
    lab.settle()

    received, result = forge.replies()
    assert "Received `/run a3`" in received and "idle" in received and f"{lab.url}/#board-a3" in received
    for part in "A3 board test failed", asked["html_url"], head[:12], "OK 1 / FAIL 1 / SKIP 0", "stage: `compare`":
        assert part in result
    assert re.search(r"New failures \(1\)\*\* `spoiled`\s+<details><summary><code>spoiled", result)
    log, tsv = (re.search(rf"\[{name}\]\((.*?)\)", result)[1] for name in ("log", "TSV"))
    assert "FAIL spoiled" in lab.http.get(log).text
    assert lab.http.get(tsv).text.startswith("testcase\tstatus\tstage\tinfo\t")
    assert forge.states(head, "ptokit/a3") in (["pending", "failure"], ["failure"])
    assert len(lab.get("")) == 1 and not any(script.values()) and not forge.too_early
    assert any("page=4" in path for _, path, _ in forge.served)

    until(lambda: Counter(status for *_, status in forge.served[-8:]) == {304: 8})


def test_a_restart_neither_loses_nor_repeats(forge, start_bot):
    forge.push(1)
    lab = start_bot(paused=True)
    forge.mischief = lambda method, path: "lost" if method == "POST" else None
    forge.comment(1, "/run a3")
    until(forge.replies)
    lab.close()
    forge.mischief = lambda method, path: None
    forge.comment(1, "/run a3 double")

    lab = start_bot(paused=True)
    until(lambda: forge.replies("queued behind 1") and not lab.store.posts_due(1e12))
    assert len(forge.replies()) == len(lab.get("")) == 2


def test_a_merge_runs_and_makes_its_failures_known(forge, start_bot):
    lab = start_bot(boards={"a5": {"on_merge": False}})
    write_case(forge.folder, "old", factor=3)
    forge.push(1)
    merged = forge.merge(1)
    (result,) = until(forge.replies)
    assert "[merge]" in result and merged[:12] in result and "New failures (1)" in result

    write_case(forge.folder, "young", factor=5)
    forge.push(2)
    forge.comment(2, "/run a3 old,young")
    (result,) = until(lambda: forge.replies("Known"))
    assert re.search(r"(?s)New failures \(1\)\*\* `young`.*Known failures.* \(1\)\*\* `old`", result)
    lab.settle()
    assert forge.states(merged, "ptokit/a3")[-1] == "failure" and len(lab.get("")) == 2


@pytest.mark.parametrize(("changed", "state"), [("double.pto", "success"), ("generator.py", "error")])
def test_green_only_if_the_change_was_tested(forge, start_bot, changed, state):
    (forge.folder / changed).write_text(TWICE)
    head, lab = forge.push(1), start_bot()
    forge.comment(1, "/run a3")
    (result,) = until(lambda: forge.replies("OK 1 / FAIL 0"))
    lab.settle()
    assert ("No case that ran was submitted" in result) == (state != "success")
    assert forge.states(head, "ptokit/a3")[-1] == state


def test_a_blas_suite_and_a_kernel_outside_the_suites_cover_their_changes(forge, start_bot):
    (forge.folder / "csv").mkdir()
    (forge.folder / "csv" / "sasum_test.csv").write_text(ROWS)
    (forge.folder / "loose.pto").write_text(DOUBLE)
    forge.push(1)
    lab = start_bot(boards={"a3": {"suites": [{"kind": "blas", "path": "csv"}]}}, limits={"blas_elements": 100})
    forge.comment(1, "/run a3 csv ./loose.pto")
    until(forge.replies)
    results = {name.removeprefix("csv/sasum_test/"): result for name, result in lab.results(1).items()}
    statuses = {name: result["status"] for name, result in results.items() if result["covers_change"]}
    assert statuses == {"loose.pto": "OK", "small": "OK", "large": "SKIP", "typo": "FAIL"}


def test_only_data_is_taken_from_a_pull_request(forge, start_bot, tmp_path):
    outside, ran = tmp_path / "outside.pto", tmp_path / "ran"
    outside.write_text(DOUBLE)
    for script in "conftest.py", "sitecustomize.py", "numpy.py", "double_golden.py":
        (forge.folder / script).write_text(f"open({str(ran)!r}, 'w')")
    (forge.folder / "link.pto").symlink_to(outside)
    paths = {"absolute": str(outside), "climbing": "../../../../outside.pto", "linked": "link.pto"}
    paths["code"] = "numpy.py::k.pto"
    for name, path in paths.items():
        write_case(forge.folder, name, path)
    steps = [{"kernel": "double.pto", "args": [{"buffer": buffer, "dtype": "f32"} for buffer in "xy"]}]
    write_case(forge.folder, "unused", str(outside), args=None, steps=steps)
    forge.push(1)
    lab = start_bot()
    forge.comment(1, "/run a3")
    until(forge.replies)
    results = lab.results(1)
    assert {name for name, result in results.items() if result["status"] == "FAIL"} == {*paths, "unused"}
    assert all("outside" in results[name]["info"] for name in ("absolute", "climbing", "code", "unused"))
    assert str(lab.service.folders.scratch) not in str(results) and not ran.exists()


def test_a_renamed_repository_is_followed(forge, start_bot):
    forge.push(1)
    start_bot(paused=True, repo="team/old-name")
    forge.comment(1, "/run a3")
    assert "Received" in until(forge.replies)[0]


def test_cancel(forge, start_bot):
    head, lab = forge.push(1), start_bot(paused=True)
    forge.push(2)
    for number, text in (1, "/run a3"), (1, "/run a5"), (2, "/run a3 double"), (1, "/cancel 3"), (1, "/cancel"):
        forge.comment(number, text)
    until(lambda: len(forge.replies("was cancelled")) == 2 and not lab.store.posts_due(1e12))
    assert [run["state"] for run in lab.get("")] == ["queued", "cancelled", "cancelled"]
    assert len(forge.replies("nothing here to cancel")) == 1 and forge.states(head, "ptokit/a3")[-1] == "error"


def test_refusals_are_helpful_and_start_nothing(forge, start_bot):
    forge.push(1)
    lab = start_bot(paused=True, limits={"queue": 1})
    asked = [
        (1, "/run a3", "maintainer", "Received"),
        (1, "/run a3", "maintainer", "The queue of `a3` is full"),
        (1, "/run a5", "visitor", "`visitor` does not have"),
        (1, "/cancel", "stranger", "`stranger` does not have"),
        (9, "/run a5", "maintainer", "only on pull requests"),
        (1, "/run a9", "maintainer", "Boards: `a3`, `a5`"),
        (1, "/run a5 --llvm=21", "maintainer", "`--llvm=21` is not allowed"),
    ]
    forge.comment(1, "You could\n/run a5")
    for number, text, login, _ in asked:
        forge.comment(number, text, login)
    until(lambda: len(forge.replies()) == len(asked))
    for reply, (*_, expected) in zip(forge.replies(), asked):
        assert expected in reply
    assert [run["state"] for run in lab.get("")] == ["queued"]


def test_a_long_result_in_chinese_fits_one_comment(forge, start_bot):
    forge.push(1)
    lab = start_bot(paused=True, language="zh")
    forge.comment(1, "/run a3")
    run = until(lambda: lab.take("a3"))
    for n in range(40):
        blame = "infrastructure" if n == 39 else "kernel"
        lab.queue.record(
            run, CaseResult(name=f"c{n}", status="FAIL", blame=blame, flaky=n == 38, diagnosis="错" * 9000)
        )
    lab.queue.finish(run.id, "done")
    lab.settle()
    received, result = forge.replies()
    assert "已接收" in received and "A3 板测失败" in result and "未显示" in result
    assert all(heading in result for heading in ("新增失败（38）", "不稳定用例（1）", "基础设施故障（1）"))  # noqa: RUF001
    assert result.count("<details>") == result.count("</details>") > 5


def test_the_review_is_one_comment_that_follows_each_push(forge, start_bot, monkeypatch):
    monkeypatch.setattr("ptokit.service.work.mirror._FETCH_PAUSES", (0, 0.01))
    lab = start_bot(review=True)
    (forge.folder / "double.pto").write_text(TWICE)
    (forge.folder / "racy.pto").write_text(RACY)
    write_case(forge.folder, "empty", scale=0)
    head = forge.push(1)
    (review,) = until(forge.replies)
    assert head[:12] in review
    assert re.findall(r"\d\. \*\*(.*)\*\* `(\S*)`", review) == [
        ("error", "racy.pto:21"),
        ("no case runs this kernel", "racy.pto:6"),
        ("its only cases could not fail", "empty.pto:6"),
    ]
    assert re.search(r"\| `double.pto` \| cycles of `double` \| [\d,]+ \| [\d,]+ \| \+\d", review)
    assert re.search(r"\| `racy.pto` \| bytes of `vec` \|  \| [24],0\d\d \|", review)

    forge.git("rm", "-q", "racy.pto", "empty.*")
    forge.git("checkout", "main", "double.pto")
    head = forge.push(1)
    assert "nothing was checked" in until(lambda: forge.replies(head[:12]))[0]

    lab.settle()
    forge.comments.clear()  # somebody deletes it, and GitHub's reply to the next one is lost
    forge.mischief = lambda method, path: "lost" if method == "POST" else None
    lost = forge.push(1, head="f" * 40)
    assert "could not run" in until(lambda: forge.replies(lost[:12]))[0]
    lab.settle()
    assert len(forge.replies()) == 1


def test_a_post_that_github_refuses_is_shown_and_holds_up_no_other(forge, start_bot):
    lab = start_bot(paused=True)
    lab.queue.comment("too-long", 1, "x" * 70_000)
    lab.queue.comment("fine", 1, "hello")
    until(lambda: forge.replies("hello"))
    assert "Given up, as GitHub refuses it: too-long: 422" in lab.http.get("/").text
    lab.queue.comment("too-long", 1, "short")
    until(lambda: len(forge.replies()) == 2)
    assert "too-long" not in lab.http.get("/").text


@pytest.mark.parametrize(
    ("reply", "attempts"),
    [
        ((422, {"message": "Validation Failed", "errors": "This SHA has reached the maximum number of statuses"}), 1),
        ((410, {"message": "Issues are disabled for this repo"}), 1),
        ((403, {"message": "Unable to create comment because issue is locked."}), 6),
        ((404, {"message": "Not Found"}), 6),
    ],
)
def test_a_post_that_is_refused_for_good_is_given_up_for_good(forge, start_bot, reply, attempts):
    forge.mischief = lambda method, path: reply if (method, path) == ("POST", "/issues/1/comments") else None
    lab = start_bot(paused=True)
    lab.queue.comment("doomed", 1, "hello")
    lab.settle()
    lab.close()
    lab = start_bot(paused=True)
    lab.queue.comment("fine", 2, "again")
    lab.settle()
    page = lab.http.get("/").text
    assert f"Given up, as GitHub refuses it: doomed: {reply[0]}" in page and "Waiting to try again" not in page
    assert [status for method, _, status in forge.served if method == "POST"] == [reply[0]] * attempts + [201]


@pytest.mark.parametrize(
    "reply",
    [
        (422, {"message": "Validation Failed", "errors": [{"resource": "IssueComment", "code": "abuse"}]}),
        (401, {"message": "Bad credentials"}),
        (404, {"message": "Not Found"}),
    ],
)
def test_a_refusal_that_passes_is_outlasted(forge, start_bot, reply):
    replies = [reply] * 3
    forge.mischief = lambda method, path: replies.pop() if method == "POST" and replies else None
    lab = start_bot(paused=True)
    lab.queue.comment("late", 1, "hello")
    lab.settle()
    assert forge.replies("hello") and "Given up" not in lab.http.get("/").text
