"""A command runs only the commit that its author could have seen."""

import pytest
from lab import until


@pytest.fixture
def seen(forge, start_bot, monkeypatch):
    """The bot, and a head that has been there since long before its first start."""
    forge.comments_move_pulls = True
    head = forge.push(1)
    forge.pulls[1]["updated_at"] = "2020-01-01T00:00:00Z"
    lab = start_bot(paused=True)
    until(lambda: any("/issues/comments" in path for _, path, _ in forge.served))
    for variable in "GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE":  # as any fork may
        monkeypatch.setenv(variable, "2001-01-01T00:00:00Z")
    return lab, head


def answer(forge, lab, count=1):
    """The last reply, and the commits of all runs."""
    until(lambda: len(forge.replies()) == count)
    return forge.replies()[-1], [run["commit"] for run in lab.get("")]


def test_a_head_that_was_there_runs(forge, seen):
    lab, head = seen
    forge.comment(1, "/run a3")
    assert answer(forge, lab)[1] == [head]


@pytest.mark.parametrize("when", ["after", "in the same second", "before, but unseen"])
def test_a_head_that_may_have_come_later_is_asked_about(forge, seen, when):
    lab, _ = seen
    with forge.lock:
        if when == "before, but unseen":
            pushed, _ = forge.push(1), forge.comment(1, "/run a3")
        else:
            comment, pushed = forge.comment(1, "/run a3"), forge.push(1)
        if when == "in the same second":
            forge.pulls[1]["updated_at"] = comment["created_at"]
    reply, commits = answer(forge, lab)
    assert commits == [] and pushed in reply and "ask again" in reply
    forge.comment(1, "/run a3")
    assert answer(forge, lab, 2)[1] == [pushed]


def test_a_push_while_the_bot_is_down_is_asked_about(forge, seen, start_bot):
    seen[0].close()
    forge.comment(1, "/run a3")
    forge.push(1)
    assert answer(forge, start_bot(paused=True))[1] == []


@pytest.mark.parametrize("forced", ["away", "back"])
def test_a_head_that_was_away_during_the_comment_is_asked_about(forge, seen, forced):
    lab, head = seen
    with forge.lock:
        forge.push(1, forced=forced == "away")
        forge.comment(1, "/run a3")
        forge.push(1, head=head, forced=forced == "back")
    assert answer(forge, lab)[1] == []
    forge.comment(1, "/run a3")
    assert answer(forge, lab, 2)[1] == [head]


@pytest.mark.parametrize("lag", [None, 0, 2], ids=["plain", "forced", "forced, with a late event"])
def test_a_push_that_was_seen_is_no_obstacle(forge, seen, lag):
    lab, _ = seen
    with forge.lock:
        pushed = forge.push(1, forced=lag is not None)
        if lag:
            forge.events[-1]["created_at"] = forge.now(after=lag)
    until(lambda: lab.store.recall("head:1") == pushed)
    forge.comment(1, "/run a3")
    assert answer(forge, lab)[1] == [pushed]


def test_a_comment_that_is_edited_into_a_command_runs_nothing(forge, seen):
    comment = forge.comment(1, "looks fine")
    with forge.lock:
        comment |= {"body": "/run a3", "updated_at": forge.now(after=5)}
    reply, commits = answer(forge, seen[0])
    assert commits == [] and "edited" in reply


def test_a_command_that_names_its_commit_runs_only_that(forge, seen):
    lab, old = seen
    with forge.lock:
        new = forge.push(1)
        for words in f"--commit={old}", f"--commit={new[:12]}", f"--commit {new.upper()} double":
            forge.comment(1, f"/run a3 {words}")
    assert answer(forge, lab, 3)[1] == [new] and lab.get("/1")["cases"] == ["double"]
    assert "another commit" in forge.replies()[0] and "whole hash" in forge.replies()[1]
    assert lab.ask(f"/run a3 --commit={new}").status_code == 400
