"""Around every request: the check for TLS, a line in the log, its metrics, and a last resort for errors."""

import time
from http import HTTPMethod
from uuid import uuid4

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mdm.api import metrics
from mdm.api.logs import log
from mdm.api.problems import problem

_NO_TLS = "This server takes requests only through its proxy, which must send X-Forwarded-Proto: https."


class Observer:
    def __init__(self, app: ASGIApp, behind_proxy: bool) -> None:
        self._app, self._behind_proxy = app, behind_proxy

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, request_id, status = time.perf_counter(), uuid4().hex[:16], 0

        async def noting(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, headers = message["status"], list(message.get("headers", ()))
                usual = {b"x-request-id": request_id.encode(), b"cache-control": b"no-store"}
                usual[b"x-content-type-options"] = b"nosniff"
                message["headers"] = [*headers, *(header for header in usual.items() if header[0] not in dict(headers))]
            await send(message)

        try:
            if self._behind_proxy and scope["scheme"] != "https" and scope["path"] not in ("/healthz", "/readyz"):
                await problem(403, _NO_TLS)(scope, receive, noting)
            else:
                await self._app(scope, receive, noting)
        except ClientDisconnect:
            status = 499
        except Exception:
            log.exception("failed", extra={"fields": {"request_id": request_id}})
            if not status:
                detail = f"The server failed. Its log has the cause, under the request id {request_id}."
                await problem(500, detail)(scope, receive, noting)
        return _record(scope, request_id, status, time.perf_counter() - started)


def _record(scope: Scope, request_id: str, status: int, seconds: float) -> None:
    # The route's pattern, since the path itself holds ids.
    route = getattr(scope.get("route"), "path_format", "other")
    method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
    metrics.REQUESTS.labels(method, route, status).inc()
    metrics.SECONDS.labels(method, route).observe(seconds)
    caller = scope.get("state", {}).get("caller")
    fields = {"request_id": request_id, "method": method, "route": route, "status": status}
    fields |= {"ms": round(seconds * 1000, 1), "actor": caller and caller.name}
    log.info("request", extra={"fields": fields})
