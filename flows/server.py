"""The process of a hub's own Prefect server. See `mdm.flows.hosting`."""

import asyncio
import fcntl
import gc
import os
import socket
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import uvicorn
from mdm.flows.logbook import UNRECORDED
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_BUSY_TRIES = 40


class _BusyError(Exception):
    pass


def retrying_while_busy(app: ASGIApp) -> ASGIApp:
    """On SQLite, Prefect answers 503 to a request that another write overtakes. Its UI does not ask again."""

    async def handle(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await app(scope, receive, send)
            return
        request: Message = {"type": "http.request", "body": await Request(scope, receive).body()}
        unread: list[Message] = []

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        async def send_unless_busy(message: Message) -> None:
            if message.get("status") == 503:
                raise _BusyError
            await send(message)

        for tries in range(1, _BUSY_TRIES + 1):
            unread[:] = [request]
            with suppress(_BusyError):
                await app(dict(scope), replay, send_unless_busy if tries < _BUSY_TRIES else send)
                return
            await asyncio.sleep(0.01 * tries)

    return handle


def serve(listener: socket.socket, home: Path) -> None:
    from mdm.flows.blank_history import create_history
    from mdm.flows.late_entries import taking_in
    from prefect.server.api.server import create_app

    with (home / "server.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # The server of a killed command may still be closing.
        if not (home / "ready").exists():
            create_history(home / "prefect.db")
        app = create_app(final=True)
        running = app.router.lifespan_context

        @asynccontextmanager
        async def lifespan(app: ASGIApp) -> AsyncIterator[None]:
            async with running(app):
                (home / "ready").touch()
                async with taking_in(home / UNRECORDED):
                    yield

        app.router.lifespan_context = lifespan
        app.add_middleware(retrying_while_busy)
        server = uvicorn.Server(uvicorn.Config(app, log_level="error", lifespan="on", timeout_graceful_shutdown=2))

        def stop_with_the_command() -> None:
            os.read(sys.stdin.fileno(), 1)  # Returns when the command ends, however it ends.
            server.should_exit = True

        threading.Thread(target=stop_with_the_command, daemon=True).start()
        server.run([listener])


if __name__ == "__main__":
    gc.set_threshold(50_000)  # A command waits for the start, which makes many objects and no garbage.
    serve(socket.socket(fileno=int(sys.argv[1])), Path(os.environ["PREFECT_HOME"]))
    os._exit(0)  # All is on disk, and the command is waiting.
