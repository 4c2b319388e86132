"""The dashboard in a real browser. With PTOKIT_SCREENSHOTS set to a folder, pictures of the pages go there."""

import os
import shutil

import pytest
from lab import PATIENCE, RACY, write_case

from ptokit.service.state.records import CaseResult, NewRun

CHROMIUM = shutil.which("chromium")
MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"


@pytest.fixture
def page():
    if not CHROMIUM:
        pytest.skip("Debian's chromium is not installed")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        page.set_default_timeout(1000 * PATIENCE)
        yield page
        browser.close()


def shoot(page, name):
    if folder := os.environ.get("PTOKIT_SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{name}.png", full_page=True)


def test_the_dashboard_follows_a_run_and_shows_a_cases_past(page, start, cases):
    write_case(cases, "racy", RACY, flags=[])
    write_case(cases, "spoiled", factor=3)
    write_case(cases, "empty", scale=0)
    lab = start(
        cases, paused=True, boards={"lab": {"arch": "a3", "backend": "npu", "devices": [0, 1], "daily": "19:00"}}
    )
    take = lab.take
    lab.store.note("devices:lab", {"0": "", "1": "507033: the device would not open"})
    with lab.store.transaction():
        for night, cycles in enumerate([900, 905, 1400, 1390, 980, 960]):
            lab.queue.add(NewRun(board="a3", trigger="daily", mainline=True, commit=f"{night}abcdef9" * 5))
            lab.store.update_run((run := take("a3")).id, total=1)
            status = "FAIL" if night == 2 else "OK"
            lab.queue.record(run, CaseResult(name="double", status=status, flaky=night == 2, cycles=cycles))
            lab.queue.finish(run.id, "done")
    asked, problems = [], []
    page.on("request", lambda request: asked.append(request.url))
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))

    page.goto(f"{lab.url}/#board-a5")
    page.focus("#board-a5 h2 a")
    board = page.locator("#board-lab")
    assert "idle" in board.inner_text() and "would not open" in board.locator(".devices").inner_text()
    for title in "Tile the softmax by rows", MARKUP:
        lab.queue.add(NewRun(board="lab", trigger="comment", pull=684, title=title))
    lab.store.update_run((run := take("lab")).id, stage="run", total=4)
    lab.queue.record(run, CaseResult(name=MARKUP, status="FAIL", info=MARKUP, diagnosis=MARKUP))
    board.get_by_text("1 of 4").wait_for()
    assert "Stage run" in board.inner_text() and MARKUP in board.locator(".queue").inner_text()
    assert page.locator("#board-a5:target a:focus").count() == 1

    lab.queue.take = lambda board: take(board) if board == "a3" else None
    number = lab.start("/run a3")
    page.locator(f"#run-{number}").get_by_text("2 / 2 / 0").wait_for()
    shoot(page, "boards")
    page.locator(f"#run-{number} a").click()
    assert "race" in page.locator("#case-racy pre").inner_text() and "vacuous" in page.inner_text("#cases")
    page.click("#case-spoiled summary")
    shoot(page, "run")
    page.get_by_role("link", name="timeline").first.click()
    page.locator("canvas").first.wait_for()
    shoot(page, "timeline")

    page.goto(f"{lab.url}/runs/{number}")
    page.get_by_role("link", name="double", exact=True).click()
    page.wait_for_selector("#cycles")
    assert page.locator("#cycles circle").count() == 7 and page.inner_text("#flaky b") == "1"
    shoot(page, "case")

    page.goto(f"{lab.url}/runs/{run.id}")
    assert page.inner_text("#cases pre") == MARKUP
    page.get_by_role("link", name=MARKUP).click()
    assert page.inner_text("h1").startswith(MARKUP) and not page.locator("main img").count()
    assert not problems and all(url.startswith((lab.url, "data:", "blob:")) for url in asked)
