"""The recipes of everything.py for the commands."""

import json
import shutil
import subprocess
import time
from contextlib import ExitStack
from uuid import uuid4

import httpx
import polars as pl
from load import MDM
from pages import serving
from timing_rig import CHANGES, Rig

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
    for command in ("status", "view list", "view publish"):
        rig.mdm(*command.split())
    rig.mdm("export", "rejects", "--out", "rejects.csv", variant="rejects")
    rig.mdm("resubmit", "rejects.csv")
    rig.mdm("query", f"SELECT * FROM person WHERE euid = '{euid}'", variant="one entity")
    rig.mdm("subject", euid)
    pl.DataFrame([rig.stranger() for _ in range(CHANGES)]).write_csv(rig.folder / "rows.csv")
    rig.mdm("link", "rows.csv", "--out", "linked.csv", variant=f"{CHANGES} rows")
    with ExitStack() as stack, rig.timing("command", "mdm serve", "until it answers"):
        httpx.get(f"{stack.enter_context(serving(rig.hub))}/healthz", timeout=600).raise_for_status()


def reading_all(rig: Rig) -> None:
    rig.mdm("check")
    rig.mdm("view", "export")
    for what in ("xref", "golden", "groups"):
        rig.mdm("export", what, "--out", f"{what}.csv", variant=what)


def exporting(rig: Rig) -> None:
    for what in ("records", "suspects", "labels", "related"):
        rig.mdm("export", what, "--out", f"{what}.csv", variant=f"{what}, of people")
    rig.mdm("export", "updates", "--system", "lab", "--out", "updates.csv", variant="updates, of people")


def teaching(rig: Rig) -> None:
    rig.mdm("teach", "--count", 5, typed="s\n" * 5, variant="5 pairs")


def syncing(rig: Rig) -> None:
    rig.add_to_source()
    rig.mdm("sync", "lab")
    rig.mdm("backout", "--run", json.loads(rig.mdm("runs", "list", "--json"))[0]["run_id"], "--yes")
    rig.mdm("runs", "purge", "--older-than", "30d")
    rig.mdm("housekeeping")


def changing(rig: Rig) -> None:
    with rig.edited(matching=STRICTER):
        for command in ("plan", "apply", "rollback"):
            rig.mdm(command)


def queueing(rig: Rig) -> None:
    rig.mdm("queue", "hold")
    rig.queue_writes()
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
    name = uuid4().hex
    for command in (
        "token create {} --role writer", "token list", "token revoke {}", "user add {} --role reader", "user link {}",
        "user roles {} --role steward", "user disable {}", "user enable {}", "user unlock {}", "user list",
        "audit verify",
    ):  # fmt: skip
        rig.mdm(*command.format(name).split())


def erasing(rig: Rig) -> None:
    euid = rig.someone().euid
    rig.mdm("legal-hold", "release", rig.mdm("legal-hold", "place", euid, "--reason", "Case 1"))
    for command in ("legal-hold list", f"erase {euid} --yes", "erasure list", f"erasure show {euid}", "erasure finish"):
        rig.mdm(*command.split())
    rig.mdm("erasure", "lift", euid)


def starting_over(rig: Rig) -> None:
    rig.mdm("backup", "backup.zip")
    rig.mdm("reset", "--yes")
    rig.mdm("restore", "backup.zip", "--overwrite")
    (rig.folder / "backup.zip").unlink()


ON_A_LOADED_HUB = (
    reading, reading_all, exporting, teaching, syncing, changing, queueing, subscribing, admitting, erasing,
    starting_over,
)  # fmt: skip
