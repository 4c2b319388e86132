"""The HTTP side: the application, what every request must pass, and the server."""

from __future__ import annotations

import hmac
import logging
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

import uvicorn
from fastapi import FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response
from fastapi.staticfiles import StaticFiles
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ptokit import __version__
from ptokit.service import api, dashboard
from ptokit.service.commands import Refusal
from ptokit.service.service import Service
from ptokit.validate.files import InputError

MAX_BODY = 64 << 10
_HEADERS = {"content-security-policy": "default-src 'self'", "x-content-type-options": "nosniff"}
_SHUTDOWN_SECONDS = 5


class Guard:
    """Checks the token and the size before a body is read. A GET needs no token, but a wrong one is refused."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._token, self._max_upload = app, service.token.encode(), service.config.limits.upload_mib << 20

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers, received = Headers(scope=scope), 0
        limit = self._max_upload if scope["path"] == "/api/submissions" else MAX_BODY
        too_large = f"the body is larger than the limit of {limit:,} bytes"

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            if (received := received + len(message.get("body", b""))) > limit:
                raise HTTPException(413, too_large)
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in _HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        respond = self._app
        if not self._admits(scope["method"], headers.get("authorization", "")):
            respond = _problem(
                401, "this needs the service's token: Authorization: Bearer TOKEN", WWW_Authenticate="Bearer"
            )
        elif int(headers.get("content-length", 0)) > limit:
            respond = _problem(413, too_large)
        return await respond(scope, receive_within_limit, send_with_headers)

    def _admits(self, method: str, authorization: str) -> bool:
        scheme, _, token = authorization.partition(" ")
        if scheme.lower() != "bearer":
            return method in ("GET", "HEAD")
        return hmac.compare_digest(token.strip().encode("latin-1"), self._token)


def _problem(status: int, detail: str, **headers: str) -> Response:
    detail = detail.encode(errors="backslashreplace").decode()
    return JSONResponse({"detail": detail}, status, {name.replace("_", "-"): text for name, text in headers.items()})


def make_app(service: Service) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        service.start()
        yield
        service.stop()

    # FastAPI's own pages for the OpenAPI document would load scripts from other hosts.
    app = FastAPI(title="pto serve", version=__version__, docs_url=None, redoc_url=None, lifespan=lifespan)
    app.state.service = service
    app.add_middleware(Guard, service=service)
    app.include_router(api.router)
    app.include_router(dashboard.router, include_in_schema=False)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))

    @app.exception_handler(Refusal)
    def refuse(_: Request, refusal: Refusal) -> Response:
        text = service.queue.comments.refusal(refusal)
        return _problem(429, text, Retry_After="60") if refusal.phrase == "full" else _problem(400, text)

    @app.exception_handler(RequestValidationError)
    def explain(_: Request, problem: RequestValidationError) -> Response:
        return _problem(422, "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in problem.errors()))

    return app


def listen(host: str, port: int) -> tuple[socket.socket, str]:
    """The socket, and the address at which it is reached."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as problem:
        raise InputError(f"cannot listen on {host}, port {port}: {problem.strerror}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    name = socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    return listener, f"http://{name}:{listener.getsockname()[1]}"


def make_server(service: Service) -> uvicorn.Server:
    """There is no access log, since a mistaken client can put a token in a URL."""
    settings = uvicorn.Config(
        make_app(service),
        log_config=None,
        log_level="warning",
        access_log=False,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )
    return uvicorn.Server(settings)


def start_log(redact: Callable[[str], str]) -> None:
    class Redacting(logging.Formatter):
        def format(self, record: logging.LogRecord) -> str:
            return redact(super().format(record))

    handler = logging.StreamHandler()
    handler.setFormatter(Redacting("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(handlers=[handler])
