"""`pto serve` on loopback: 200 requests at once, and the pages of a database with 10,000 runs."""

import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Barrier

import httpx2

from ptokit.service.config import read_config
from ptokit.service.queue import RunQueue
from ptokit.service.state.records import CaseResult, NewRun
from ptokit.service.state.store import ServiceStore

KERNEL = Path(__file__).parent.parent / "examples" / "rms_norm.pto"
REQUESTS, RUNS, CASES, LARGEST_RUN = 200, 10_000, 20, 1000
PATIENCE = 900  # seconds


@contextmanager
def serving(folder):
    flags = "--port", "0", "--data", folder / "data", "--cases", folder / "cases", "--token", "benchmark"
    command = sys.executable, "-c", "from ptokit.cli.pto import main; main()", "serve", *flags
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            url, headers = server.stderr.readline().split()[-1], {"authorization": "Bearer benchmark"}
            limits = httpx2.Limits(max_connections=REQUESTS)
            with httpx2.Client(base_url=url, headers=headers, limits=limits, timeout=60, trust_env=False) as http:
                http.get("/").raise_for_status()
                yield http
        finally:
            server.terminate()


def burst(http):
    together = Barrier(REQUESTS)

    def ask(_):
        together.wait()
        return http.post("/api/runs", json={"command": "/run a3"}).raise_for_status().json()["id"]

    start = time.perf_counter()
    with ThreadPoolExecutor(REQUESTS) as pool:
        numbers = set(pool.map(ask, range(REQUESTS)))
    acknowledged = time.perf_counter() - start
    while not http.get(f"/api/runs/{max(numbers)}").json()["finished"] and time.perf_counter() - start < PATIENCE:
        time.sleep(0.5)
    passed = sum(run["verdict"] == "passed" for run in http.get("/api/runs", params={"limit": REQUESTS}).json())
    return (
        f"{len(numbers)} acknowledged in {acknowledged:.1f} s, {passed} passed in {time.perf_counter() - start:.0f} s"
    )


def fill(data):
    data.mkdir()
    queue = RunQueue(store := ServiceStore(data / "service.db"), read_config(None))
    with store.transaction():
        for n in range(1, RUNS + 1):
            run = store.add_run(NewRun(board=("a3", "a5")[n % 2], trigger="daily", mainline=True))
            store.update_run(run.id, total=(cases := LARGEST_RUN if n == RUNS else CASES))
            for case in range(cases):
                queue.record(run, CaseResult(name=f"case{case}", status="OK", cycles=1000 + n % 50))
            store.update_run(run.id, state="done", verdict="passed", started=run.created, finished=time.time())
    store.close()


def page_times(http):
    def milliseconds(path):
        """The median of five."""
        times = sorted(http.get(path).raise_for_status().elapsed.total_seconds() for _ in range(5))
        return 1000 * times[2]

    paths = "/", "/?board=a5&before=100", f"/runs/{RUNS}", "/boards/a3/case?name=case0", "/api/runs"
    return ", ".join(f"{path} {milliseconds(path):.0f} ms" for path in paths)


def measure():
    with TemporaryDirectory() as name:
        (folder := Path(name)).joinpath("cases").mkdir()
        shutil.copy(KERNEL, folder / "cases")
        fill(folder / "data")
        with serving(folder) as http:
            print(f"pages, with {RUNS:,} stored runs: {page_times(http)}", flush=True)
            print(f"{REQUESTS} requests at once: {burst(http)}", flush=True)


if __name__ == "__main__":
    measure()
