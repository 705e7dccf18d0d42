"""A hub's latest flow runs. Each notes its own state in a file, so the dashboard knows them while Prefect is down."""

import os
import socket
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel, ValidationError

from mdm.services.hub import CONFIG_NAME
from mdm.services.replacing import write_text

_KEPT = 50


class FlowRun(BaseModel):
    run_id: str
    flow: str
    name: str
    state: str
    started_at: datetime
    ended_at: datetime | None = None
    prefect_url: str | None = None
    """None for the hub's own server, whose port may be another tomorrow."""
    host: str = ""
    process: int = 0


def note_run(hub: Path, run: FlowRun) -> None:
    """Failing to is no reason to fail the run."""
    if not (hub / CONFIG_NAME).is_file():
        return
    folder = hub / "prefect" / "runs"
    with suppress(OSError):
        folder.parent.mkdir(mode=0o700, exist_ok=True)
        noted = run.model_copy(update={"host": socket.gethostname(), "process": os.getpid()})
        write_text(folder / f"{run.run_id}.json", noted.model_dump_json())
        for old in sorted(folder.glob("*.json"), key=lambda path: path.stat().st_mtime)[:-_KEPT]:
            old.unlink()


def recent_runs(hub: Path, limit: int = _KEPT) -> list[tuple[FlowRun, str | None]]:
    """Newest first, each with its page in Prefect if that can be reached."""
    runs, hosted_address = [], None
    for path in (hub / "prefect" / "runs").glob("*.json"):
        with suppress(OSError, ValidationError):
            runs.append(_as_it_is(FlowRun.model_validate_json(path.read_bytes())))
    with suppress(OSError), (hub / "prefect" / "address").open() as file:  # There while `mdm up` runs.
        hosted_address = file.readline().strip()
    latest = sorted(runs, key=lambda run: run.started_at.astimezone(UTC), reverse=True)[:limit]
    return [
        (run, (base := run.prefect_url or hosted_address) and f"{base}/runs/flow-run/{run.run_id}") for run in latest
    ]


def _as_it_is(run: FlowRun) -> FlowRun:
    if run.ended_at is None and run.host == socket.gethostname():
        try:
            os.kill(run.process, 0)
        except ProcessLookupError:
            run.state = "Crashed"
        except PermissionError:
            pass
    return run
