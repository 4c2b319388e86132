"""What every request must pass, and the form of a refusal."""

from __future__ import annotations

import hmac

from fastapi import HTTPException
from fastapi.responses import JSONResponse, Response
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY = 64 << 10
_HEADERS = {"content-security-policy": "default-src 'self'", "x-content-type-options": "nosniff"}


class RequestGuard:
    """The middleware that every request passes.

    Checks the token and the size before a body is read. A GET needs no token, but a wrong one is refused.
    """

    def __init__(self, app: ASGIApp, token: str, upload_mib: int) -> None:
        self._app, self._token, self._max_upload = app, token.encode(), upload_mib << 20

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
            respond = refusal(
                401, "this needs the service's token: Authorization: Bearer TOKEN", WWW_Authenticate="Bearer"
            )
        elif int(headers.get("content-length", 0)) > limit:
            respond = refusal(413, too_large)
        return await respond(scope, receive_within_limit, send_with_headers)

    def _admits(self, method: str, authorization: str) -> bool:
        scheme, _, token = authorization.partition(" ")
        if scheme.lower() != "bearer":
            return method in ("GET", "HEAD")
        return hmac.compare_digest(token.strip().encode("latin-1"), self._token)


def refusal(status: int, detail: str, **headers: str) -> Response:
    detail = detail.encode(errors="backslashreplace").decode()
    return JSONResponse({"detail": detail}, status, {name.replace("_", "-"): text for name, text in headers.items()})
