"""Starts a hub's own Prefect server, and lets other commands find the one that `mdm up` keeps standing."""

import fcntl
import os
import secrets
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

from mdm.model.errors import MdmError
from mdm.model.file_locks import try_lock

QUIET = {
    "DO_NOT_TRACK": "1",
    "GX_ANALYTICS_ENABLED": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
}
"""No telemetry."""
_SERVICES = (
    "SCHEDULER",
    "TRIGGERS",
    "LATE_RUNS",
    "FOREMAN",
    "REPOSSESSOR",
    "PAUSE_EXPIRATIONS",
    "CANCELLATION_CLEANUP",
)
HISTORY_ONLY = {"PREFECT_SERVER_UI_ENABLED": "false"} | {
    f"PREFECT_SERVER_SERVICES_{service}_ENABLED": "false" for service in _SERVICES
}
"""A server that records runs, and starts none."""
_LEAST_KEPT = timedelta(hours=2)  # Prefect takes nothing up to an hour.


class ServerAddress(NamedTuple):
    home: Path
    url: str
    password: str


def listen(port: int, option: str) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise MdmError(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. Choose another with {option}."
        ) from None


def standing_address(home: Path) -> ServerAddress | None:
    """The file counts only while its writer holds the lock on it."""
    with suppress(FileNotFoundError), (home / "address").open() as file:
        if not try_lock(file, fcntl.LOCK_SH) and (text := file.read()):
            return ServerAddress(home, *text.split("\n", 1))
    return None


@contextmanager
def pointed_at(address: ServerAddress) -> Iterator[None]:
    os.environ.update(
        PREFECT_HOME=str(address.home),
        PREFECT_API_URL=f"{address.url}/api",
        PREFECT_API_AUTH_STRING=address.password,
        no_proxy=",".join(filter(None, [os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), "127.0.0.1"])),
    )
    try:
        yield
    finally:
        del os.environ["PREFECT_API_URL"]


@contextmanager
def hosted_server(
    home: Path, keep_runs: timedelta, standing_port: int | None = None
) -> Iterator[tuple[ServerAddress, subprocess.Popen[bytes]]]:
    """Returns while the server is still starting. With a port, it has the UI, schedules and a lasting password."""
    home.mkdir(mode=0o700, exist_ok=True)
    standing = standing_port is not None
    password = _lasting_password(home) if standing else f"mdm:{secrets.token_urlsafe()}"
    listener = listen(standing_port or 0, "--prefect-port")
    address = ServerAddress(home, f"http://127.0.0.1:{listener.getsockname()[1]}", password)
    settings = {
        "PREFECT_SERVER_API_AUTH_STRING": password,
        "PREFECT_SERVER_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{home / 'prefect.db'}",
        "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
        "PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED": "events,flow_runs",
        "PREFECT_SERVER_SERVICES_DB_VACUUM_RETENTION_PERIOD": str(int(max(keep_runs, _LEAST_KEPT).total_seconds())),
        "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": address.url,
        "PREFECT_SERVER_UI_API_URL": "/api",  # Also right through a tunnel.
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home / "ui"),
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "WARNING",
    } | ({} if standing else HISTORY_ONLY)
    with pointed_at(address):
        with listener, (home / "server.log").open("w") as log:
            server = subprocess.Popen(
                [sys.executable, "-P", "-m", "mdm.flows.server", str(listener.fileno())],
                env=os.environ | settings,
                pass_fds=[listener.fileno()],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,  # It must outlast Ctrl-C, to record it.
            )
        with server:
            try:
                yield address, server
            finally:
                with suppress(subprocess.TimeoutExpired):
                    server.communicate(timeout=10 if (home / "ready").exists() else 0)  # Else it has nothing to lose.
                server.kill()


@contextmanager
def announced(address: ServerAddress) -> Iterator[None]:
    path = address.home / "address"
    with path.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        print(address.url, address.password, sep="\n", end="", file=file, flush=True)
        try:
            yield
        finally:
            path.unlink()


def _lasting_password(home: Path) -> str:
    if chosen := os.environ.get("PREFECT_API_AUTH_STRING"):
        return chosen
    path = home / "password"
    if not (path.exists() and path.read_text().strip()):
        path.write_text(f"mdm:{secrets.token_urlsafe()}\n")
    return path.read_text().strip()
