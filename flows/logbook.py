"""Records a command's run in Prefect without importing Prefect, which takes as long as a small sync does.

A server that is running is told through its REST API, while the work goes on. With none, the entries go to a file,
which the hub's own server takes in when it next runs (`mdm.flows.late_entries`).
"""

import fcntl
import json
import os
import time
from base64 import b64encode
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from http.client import HTTPException
from pathlib import Path
from typing import IO, Any, Literal, Protocol
from urllib.request import ProxyHandler, Request, build_opener
from uuid import uuid4

from mdm.flows.hosting import standing_address

Kind = Literal["flow_run", "task_run", "state", "log", "artifact"]
Body = dict[str, Any]
"""As Prefect's API takes it, less the flow run's id. A state with a `task_run_id` is that task's."""

UNRECORDED = "unrecorded"
MOST_UNRECORDED = 100
"""Then a command starts the server, so that no start has many to take in."""
_PATIENCE = 120
_PAUSES = (0.1, 1, 3)


class Logbook(Protocol):
    ui_url: str | None
    """None for the hub's own server."""

    def add(self, kind: Kind, body: Body) -> None:
        """The flow run comes first."""

    def is_open(self) -> bool:
        """False if the run needs Prefect's own client: to start a server, or to reach one by further settings."""

    def run_id(self) -> str | None:
        """None if the server has not taken the run."""

    def is_whole(self) -> bool:
        """Waits until the entries have been taken, and says whether all were."""


class _File:
    """Locked for as long as it is written, so one that is unlocked and has no end is that of a killed command."""

    ui_url: str | None = None

    def __init__(self, folder: Path) -> None:
        self._folder, self._id = folder, str(uuid4())
        self.file: IO[str] | None = None

    def add(self, kind: Kind, body: Body) -> None:
        if not self.file:
            self._folder.parent.mkdir(mode=0o700, exist_ok=True)
            self._folder.mkdir(exist_ok=True)
            self.file = (self._folder / f"{self._id}.jsonl").open("w")
            fcntl.flock(self.file, fcntl.LOCK_EX)
        with suppress(OSError):  # A full disk is for the sync itself to report.
            os.write(self.file.fileno(), f"{json.dumps([kind, datetime.now(UTC).isoformat(), body])}\n".encode())

    def is_open(self) -> bool:
        return len(list(self._folder.glob("*.jsonl"))) < MOST_UNRECORDED

    def run_id(self) -> str:
        return self._id

    def is_whole(self) -> bool:
        return True


class _Server:
    def __init__(self, url: str, password: str | None, ui_url: str | None, sender: ThreadPoolExecutor) -> None:
        self.ui_url, self._url, self._password, self._sender = ui_url, url.rstrip("/"), password, sender
        self._opener = build_opener(ProxyHandler(None if ui_url else {}))
        self._flow = sender.submit(self._post, "flows/", {"name": "sync"})
        self._run: Future[Any] = Future()
        self._logs: list[Body] = []
        self._is_lost = False

    def add(self, kind: Kind, body: Body) -> None:
        if kind == "flow_run":
            run = body | {"flow_id": self._flow.result()["id"], "idempotency_key": str(uuid4())}
            self._run = self._sender.submit(self._insist, "flow_runs/", run)
            return
        if kind == "log":
            self._logs.append(body | {"timestamp": datetime.now(UTC).isoformat()})
        self._sender.submit(self._send, kind, body)

    def is_open(self) -> bool:
        return not self._flow.exception()

    def run_id(self) -> str | None:
        return (self._run.result() or {}).get("id")

    def is_whole(self) -> bool:
        self._sender.shutdown()
        return not self._is_lost

    def _send(self, kind: Kind, body: Body) -> None:
        of_run = {"flow_run_id": self.run_id()}
        if kind == "log":
            if logs := [self._logs.pop(0) | of_run for _ in range(len(self._logs))]:
                self._insist("logs/", logs)
        elif kind == "state":
            run = f"task_runs/{task}" if (task := body.get("task_run_id")) else f"flow_runs/{self.run_id()}"
            self._insist(f"{run}/set_state", {"state": body["state"], "force": True})
        else:
            self._insist(f"{kind}s/", body | of_run)

    def _insist(self, path: str, body: object) -> Any:
        """Gives up on the server for good after a few tries. The work matters more than its record."""
        for pause in () if self._is_lost else (0, *_PAUSES):
            time.sleep(pause)
            with suppress(OSError, HTTPException, ValueError):
                return self._post(path, body)
        self._is_lost = True
        return None

    def _post(self, path: str, body: object) -> Any:
        request = Request(f"{self._url}/{path}", json.dumps(body).encode(), {"Content-Type": "application/json"})
        if self._password:
            request.add_unredirected_header("Authorization", f"Basic {b64encode(self._password.encode()).decode()}")
        with self._opener.open(request, timeout=_PATIENCE) as answer:
            return json.loads(answer.read() or "null")


@contextmanager
def sync_logbook(hub: Path) -> Iterator[Logbook]:
    """Returns while the server is being asked, so that the caller's imports overlap with that."""
    home, sender = hub / "prefect", ThreadPoolExecutor(1)
    if url := os.environ.get("PREFECT_API_URL"):
        ui_url = os.environ.get("PREFECT_UI_URL") or url.rstrip("/").removesuffix("/api")
        with sender:
            yield _Server(url, os.environ.get("PREFECT_API_AUTH_STRING"), ui_url, sender)
    elif address := standing_address(home):
        with sender:
            yield _Server(f"{address.url}/api", address.password, None, sender)
    else:
        logbook = _File(home / UNRECORDED)
        try:
            yield logbook
        finally:
            if logbook.file:
                logbook.file.close()
