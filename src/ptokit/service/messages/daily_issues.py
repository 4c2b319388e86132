"""The daily run's issues: one for each failing case, and one for all that is wrong with a board."""

from __future__ import annotations

from collections.abc import Sequence

from ptokit.service.config import Config
from ptokit.service.messages.comments import Comments
from ptokit.service.state.records import CaseResult, Run
from ptokit.service.state.store import ServiceStore
from ptokit.text import one_line

MAX_NEW_ISSUES = 10  # a night; the other failures get theirs on the next nights
_BOARD = ""  # in place of a case's name


def track_failures(store: ServiceStore, config: Config, run: Run, results: Sequence[CaseResult]) -> None:
    comments = Comments(config)
    issues = store.recall(f"issues:{run.board}", {})

    def publish(name: str, action: str, lead: str) -> None:
        issue = issues[name]
        title = comments.say("board_title" if name == _BOARD else "case_title", run.board, one_line(name, 150))
        key, body = issue["key"], f"{lead}\n\n{issue['evidence']}"
        if config.github:
            store.post(key, "issue", title=title, body=body, state="closed" if action == "close" else "open")
        if config.report_command:
            store.post(f"{key}:{run.id}", "report", issue=key, action=action, title=title, body=body)

    failing = {}
    if run.error or run.incident or run.verdict in ("infrastructure", "untested"):
        failing[_BOARD] = comments.board_issue(run, results)
    failing |= {r.name: comments.case_issue(run, r) for r in results if r.novelty in ("new", "known")}
    new = [name for name in failing if name not in issues][:MAX_NEW_ISSUES]
    for n, name in enumerate(new):
        issues[name] = {"key": f"issue:{run.origin}:{n}", "first": run.id, "link": comments.link(run), "nights": 0}

    # A case that was skipped, or not reached, has shown nothing. One that has left the suite no longer fails.
    passed = {result.name: result.status == "OK" for result in results}
    for name, issue in list(issues.items()):
        if name in failing:
            issue |= {"nights": issue["nights"] + 1, "evidence": failing[name]}
            lead = comments.say("failing", issue["nights"], issue["first"], issue["link"])
            publish(name, "open" if name in new else "update", lead)
        elif passed.get(name, run.verdict in ("passed", "failed")):
            publish(name, "close", comments.say("fixed", run.id, comments.link(run)))
            del issues[name]
    store.note(f"issues:{run.board}", issues)
