"""`pto serve` and `pto submit`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ptokit.cli.streams import tell

Token = Annotated[
    str | None, Option(envvar="PTOKIT_TOKEN", metavar="T", help="The bearer token that starts and cancels runs.")
]
_EXIT_STATUSES = {"passed": 0, "failed": 1, "untested": 1}
_INFRASTRUCTURE = 3


def serve(
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 takes a free one.")] = 8080,
    host: Annotated[str, Option(metavar="ADDRESS", help="Whoever can reach it can read all results.")] = "127.0.0.1",
    data: Annotated[Path, Option(metavar="DIR", help="Where the database and the logs are kept.")] = Path("pto-data"),
    cases: Annotated[Path | None, Option(metavar="DIR", help="The cases of runs that are not of a commit.")] = None,
    token: Token = None,
    config: Annotated[str | None, Option(metavar="FILE", help="Boards, schedule and GitHub, in TOML.")] = None,
) -> None:
    """Start the board bot: a queue for each board, an API, a dashboard and, if configured, GitHub."""
    from ptokit.service.config import read_config
    from ptokit.service.redaction import start_log
    from ptokit.service.service import Service
    from ptokit.service.web.app import listen, make_server

    service = Service(read_config(config), data, cases, token)
    listener, address = listen(host, port)
    service.config.url = service.config.url or address
    start_log(service.redact)
    tell([f"serving on {address}"])
    if not token:
        tell([f"the token is in {service.folders.token}"])
    make_server(service).run([listener])


def submit(
    folder: Annotated[str, Argument(metavar="DIR", help="Cases and kernels.")],
    commit: Annotated[str, Option(metavar="SHA", help="The commit that they were built from, in full.")],
    server: Annotated[str, Option(envvar="PTOKIT_SERVER", metavar="URL")] = "http://127.0.0.1:8080",
    token: Token = None,
    board: Annotated[list[str] | None, Option(metavar="NAME", help="By default each case's own a3 or a5.")] = None,
    pull: Annotated[int | None, Option(min=1, metavar="N", help="By default the one with this head.")] = None,
    mainline: Annotated[bool, Option("--mainline", help="Its failures count as known in later runs.")] = False,
    wait: Annotated[bool, Option("--wait", help="Exit 0 if it passes, 1 if not, 3 if it could not run.")] = False,
) -> int:
    """Upload cases that your own CI has built, for a run on the service."""
    from ptokit.service.client import ServiceClient

    remote = ServiceClient(server, token)
    runs = remote.submit(folder, board or [], commit=commit, pull=pull, mainline=mainline)
    for run in runs:
        print(f"run {run.id} on {run.board}: {server.rstrip('/')}/runs/{run.id}", flush=True)
    statuses = {0}
    for run in map(remote.wait, runs if wait else ()):
        print(f"run {run.id} on {run.board}: {run.verdict}: {run.error or run.counts}", flush=True)
        statuses.add(_EXIT_STATUSES.get(str(run.verdict), _INFRASTRUCTURE))
    return 1 if 1 in statuses else max(statuses)
