"""The pages. They are whole without a script; static/live.js keeps them fresh."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

from fastapi import APIRouter, HTTPException
from fastapi.responses import FileResponse, HTMLResponse

from ptokit.insight.page import templates
from ptokit.service.config import BoardConfig
from ptokit.service.state.records import CaseResult, Review, Run
from ptokit.service.web.api import Number, TheRun, TheService
from ptokit.validate.result import tells_of_kernel

router = APIRouter(default_response_class=HTMLResponse)
_RUNS_SHOWN, _QUEUE_SHOWN, _HISTORY_SHOWN = 25, 5, 60
# A case's page has its styles and scripts inside it. The sandbox keeps it from acting as the dashboard.
_PAGE_POLICY = (
    "sandbox allow-scripts; default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:"
)


def _duration(seconds: float) -> str:
    for unit, size in ("d", 86_400), ("h", 3600), ("min", 60):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"


_templates = templates("ptokit.service.web")
_templates.filters |= {
    "duration": _duration,
    "since": lambda moment: _duration(max(0, time.time() - moment)),
    "stamp": lambda moment: time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(moment)),
}


def _render(name: str, /, **values: Any) -> bytes:
    return _templates.get_template(name).render(values).encode(errors="replace")


@router.get("/")
def overview(service: TheService, board: str | None = None, before: Number = None) -> bytes:
    store = service.store
    boards = [
        {
            "name": name,
            "settings": settings,
            "running": next(iter(store.runs(1, board=name, state="running")), None),
            "waiting": store.count_runs(name, "queued"),
            "queue": store.runs(_QUEUE_SHOWN, oldest_first=True, board=name, state="queued"),
            "latest": store.runs(_RUNS_SHOWN, board=name, state="done")[::-1],
            "devices": _health(settings, store.recall(f"devices:{name}", {})),
        }
        for name, settings in service.config.boards.items()
    ]
    runs = store.runs(_RUNS_SHOWN + 1, before, board=board)
    older = runs[-2].id if len(runs) > _RUNS_SHOWN else None
    troubles = [service.redact(f"{what}: {text}") for what, text in store.recall("troubles", {}).items()]
    posts = store.posts_given_up(time.time() - service.config.limits.keep_days * 86_400)
    notices = {"troubles": troubles, "given_up": [service.redact(f"{post.key}: {post.refusal}") for post in posts]}
    return _render("overview.html", boards=boards, runs=runs[:_RUNS_SHOWN], older=older, only=board, **notices)


def _health(board: BoardConfig, known: dict[str, str]) -> Mapping[str, str | None]:
    """Each device's trouble when it was last used: empty if it had none, and None if it has not been used."""
    if board.backend == "virtual":
        return {}
    return known if board.cluster else {str(device): known.get(str(device)) for device in board.devices}


@router.get("/runs/{id}")
def run_page(run: TheRun, service: TheService) -> bytes:
    review = Review(**service.store.recall(f"review:{run.id}", {}))
    return _render("run.html", run=run, results=service.store.results(run.id), review=review)


@router.get("/runs/{id}/pages/{number:int}.html")
def case_page(run: TheRun, number: int, service: TheService) -> FileResponse:
    if not (path := service.folders.pages(run.id) / f"{number % (1 << 64)}.html").exists():
        raise HTTPException(404, "there is no such page, or it has expired")
    return FileResponse(path, headers={"content-security-policy": _PAGE_POLICY})


@router.get("/boards/{board}/case")
def history_page(board: str, name: str, service: TheService) -> bytes:
    if not (history := service.store.history(board, name, _HISTORY_SHOWN)):
        raise HTTPException(404, "that case has never run on that board")
    ran = [(run, result) for run, result in history if tells_of_kernel(result.status, result.blame)]
    return _render(
        "case.html",
        board=board,
        name=name,
        history=history,
        counts=Counter(result.status for _, result in ran),
        flaky=sum(result.flaky for _, result in ran),
        flips=sum(a != b for a, b in pairwise(result.status for run, result in ran if run.mainline)),
        chart=_chart([(run, result) for run, result in reversed(history) if result.cycles]),
    )


def _chart(history: Sequence[tuple[Run, CaseResult]]) -> dict[str, Any]:
    """Points in percent of the plot, whose scale starts at zero."""
    top = max((result.cycles or 0 for _, result in history), default=0)
    points = [
        {"x": 100 * (i + 0.5) / len(history), "y": 100 - 100 * (result.cycles or 0) / top, "run": run, "result": result}
        for i, (run, result) in enumerate(history)
    ]
    return {"top": top, "points": points}
