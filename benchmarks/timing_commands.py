"""The recipes of everything.py for the commands and the flows."""

import json
import shutil
import subprocess
import time
from contextlib import ExitStack
from typing import Any
from uuid import uuid4

import polars as pl
from load import MDM
from pages import serving
from timing_rig import CHANGES, Rig

from mdm.services.sync.runs import list_runs

STRICTER = {"match_threshold": 0.99}


def without_data(rig: Rig) -> None:
    """No hub's records bear on these."""
    for _ in range(3):
        rig.mdm("--help")
    rig.mdm("standardize", "address", "12 Main Street, Dayton OH 45402")
    rig.mdm("subscribers", "secret")
    rig.mdm("demo", rig.folder / "demo", "--records", 1000, variant="1,000 records")
    pool = f"timing-{uuid4().hex[:8]}"
    rig.mdm("deploy", "--pool", pool)
    _up(rig, pool)


def _up(rig: Rig, pool: str) -> None:
    from prefect.deployments import run_deployment

    command = [MDM, "--hub", rig.hub, "up", "--port", "0", "--pool", pool]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as up:
        try:
            with rig.timing("command", "mdm up", "until it is ready"):
                if not any(line.startswith("Ready") for line in up.stderr or ()):
                    raise RuntimeError("mdm up did not start.")
            with rig.timing("flow", "housekeeping", "as a deployment, on a worker that has just started"):
                if not run_deployment(f"housekeeping/{pool}", poll_interval=0.5, timeout=40).state.is_completed():
                    raise RuntimeError("The deployment did not complete.")
        finally:
            up.terminate()


def without_database(rig: Rig) -> None:
    rig.mdm("match", *rig.files, "--out", "matched.csv")
    for command in ("preview", "profile", "cleanse", "analyze"):
        rig.mdm(command)


def load(rig: Rig) -> None:
    for folder in ("work", "reports"):  # Or it would take up the stages that other commands left.
        shutil.rmtree(rig.hub / folder, ignore_errors=True)
    rig.mdm("load")


def reading(rig: Rig) -> None:
    euid = rig.someone().euid
    for command in ("status", "check", "view list", "view publish", "view export"):
        rig.mdm(*command.split())
    for what in ("xref", "golden", "groups", "rejects"):
        rig.mdm("export", what, "--out", f"{what}.csv", variant=what)
    rig.mdm("resubmit", "rejects.csv")
    rig.mdm("query", f"SELECT * FROM person WHERE euid = '{euid}'", variant="one entity")
    rig.mdm("subject", euid)
    pl.DataFrame([rig.stranger() for _ in range(CHANGES)]).write_csv(rig.folder / "rows.csv")
    rig.mdm("link", "rows.csv", "--out", "linked.csv", variant=f"{CHANGES} rows")
    with ExitStack() as stack, rig.timing("command", "mdm serve", "until it listens"):
        stack.enter_context(serving(rig.hub))


def changing(rig: Rig) -> None:
    rig.add_to_source()
    rig.mdm("sync", "lab")
    rig.mdm("backout", "--run", json.loads(rig.mdm("runs", "list", "--json"))[0]["run_id"], "--yes")
    rig.mdm("runs", "purge", "--older-than", "30d")
    with rig.edited(matching=STRICTER):
        for command in ("plan", "apply", "rollback"):
            rig.mdm(command)
    rig.mdm("housekeeping")


def _queue_writes(rig: Rig) -> None:
    rows = [rig.stranger() for _ in range(CHANGES)]
    rig.master["person"].batch({"system": "lab", "local_id": row["id"], "values": row} for row in rows)


def queueing(rig: Rig) -> None:
    rig.mdm("queue", "hold")
    _queue_writes(rig)
    rig.mdm("queue", "status")
    rig.mdm("queue", "replay")
    first, second = rig.dead_letters()
    rig.mdm("queue", "dead")
    rig.mdm("queue", "resend", first)
    rig.mdm("queue", "discard", second)


def subscribing(rig: Rig) -> None:
    rig.mdm("subscribers", "snapshot", "files", "--skip-backlog")
    rig.mdm("deliver", "files", "--once", variant="a snapshot")
    rig.mdm("subscribers", "status")
    rig.mdm("subscribers", "sent", rig.someone().euid)
    rig.mdm("subscribers", "rewind", "paused", "--to", time.strftime("%F"))
    rig.mdm("subscribers", "retry", "paused")


def admitting(rig: Rig) -> None:
    for command in (
        "token create feed --role writer", "token list", "token revoke feed", "user add ada --role reader",
        "user link ada", "user roles ada --role steward", "user disable ada", "user enable ada", "user list",
        "audit verify",
    ):  # fmt: skip
        rig.mdm(*command.split())


def erasing(rig: Rig) -> None:
    euid = rig.someone().euid
    rig.mdm("legal-hold", "release", rig.mdm("legal-hold", "place", euid, "--reason", "Case 1"))
    for command in ("legal-hold list", f"erase {euid} --yes", "erasure list", f"erasure show {euid}", "erasure finish"):
        rig.mdm(*command.split())
    rig.mdm("erasure", "lift", euid)


def starting_over(rig: Rig) -> None:
    rig.mdm("backup", "backup.zip")
    rig.mdm("restore", "backup.zip", "--overwrite")
    rig.mdm("reset", "--yes")


def _flow(rig: Rig, name: str, **parameters: Any) -> None:
    from mdm.flows.catalogue import FLOWS  # Prefect reads its settings on import.

    with rig.timing("flow", name):
        next(flow for flow in FLOWS if flow.name == name)(hub=rig.hub, **parameters)


def load_flow(rig: Rig) -> None:
    shutil.rmtree(rig.hub / "work", ignore_errors=True)
    _flow(rig, "initial-load")


def tuning_flows(rig: Rig) -> None:
    for name in ("profile", "cleanse", "analyze"):
        _flow(rig, name)


def other_flows(rig: Rig) -> None:
    rig.add_to_source()
    _flow(rig, "sync", sources=["lab"])
    _flow(rig, "backout", run=list_runs(rig.master.hub, "lab", 1)[0].run_id)
    with rig.edited(matching=STRICTER):
        for name in ("plan", "apply", "rollback"):
            _flow(rig, name)
    rig.master.hold()
    _queue_writes(rig)
    for name in ("replay", "export-views", "housekeeping"):
        _flow(rig, name)


ON_A_LOADED_HUB = (reading, changing, queueing, subscribing, admitting, erasing, starting_over)
