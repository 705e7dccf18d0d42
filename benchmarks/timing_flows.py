"""The recipes of everything.py for the flows."""

import shutil
from typing import Any

from timing_commands import STRICTER
from timing_rig import Rig

from mdm.pipelines.sync.runs import list_runs


def _flow(rig: Rig, name: str, **parameters: Any) -> None:
    from mdm.flows.catalogue import FLOWS  # Prefect reads its settings on import.
    from prefect.logging.handlers import APILogWorker

    with rig.timing("flow", name):
        next(flow for flow in FLOWS if flow.name == name)(hub=rig.hub, **parameters)
    APILogWorker.drain_all(timeout=10)


def load(rig: Rig) -> None:
    shutil.rmtree(rig.hub / "work", ignore_errors=True)
    _flow(rig, "initial-load")
    rig.mdm("reset", "--yes")


def tuning(rig: Rig) -> None:
    for name in ("profile", "cleanse", "analyze"):
        _flow(rig, name)


def changing(rig: Rig) -> None:
    rig.add_to_source()
    _flow(rig, "sync", sources=["lab"])
    _flow(rig, "backout", run=list_runs(rig.master.hub, "lab", 1)[0].run_id)
    with rig.edited(matching=STRICTER):
        for name in ("plan", "apply", "rollback"):
            _flow(rig, name)


def operating(rig: Rig) -> None:
    rig.master.hold()
    rig.queue_writes()
    for name in ("replay", "export-views", "housekeeping"):
        _flow(rig, name)


ON_A_LOADED_HUB = (changing, operating)
