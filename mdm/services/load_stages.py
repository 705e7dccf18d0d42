"""The stages of a load up to the match. Each is skipped when its manifest shows the same inputs."""

import os
import shutil
import time
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import BaseModel

from mdm.model.errors import InputError
from mdm.model.stages import Stage
from mdm.services.fingerprints import rules_fingerprint
from mdm.services.hub import Hub
from mdm.services.load_plan import Plan
from mdm.services.load_state import stage_folder
from mdm.services.manifest import Manifest, digest, once, start_afresh

Extracts = Mapping[str, Manifest]


def import_engines(hub: Hub) -> None:
    """Takes seconds, which a command can spend while its Prefect server starts."""
    import_module("mdm.services.match_stage")
    if any(entity.cleansing.rules for entity in hub.config.entity_types.values()):
        import_module("mdm.expectations.suite")


def extract_source(plan: Plan, source: str) -> Manifest:
    from mdm.services.extract import extract

    hub = plan.open_hub()

    def make(folder: Path) -> dict[str, Any]:
        done = extract(hub, source, folder)
        return {
            "file": done.path.name,
            "rows": done.rows,
            "notes": done.notes,
            "started_at": plan.started_at.isoformat(),
        }

    return once(stage_folder(hub, Stage.EXTRACT) / source, plan.sources[source], make)


def profile_sources(plan: Plan, extracts: Extracts) -> Manifest:
    hub = plan.open_hub()

    def make(folder: Path) -> dict[str, Any]:
        from mdm.services.profile import profile

        profiled = profile(hub, _paths(extracts), folder)
        return {"columns": sum(len(source.columns) for source in profiled.sources.values())}

    return _with_page(hub, once(stage_folder(hub, Stage.PROFILE), _inputs(hub, Stage.PROFILE, extracts), make))


def cleanse_sources(plan: Plan, extracts: Extracts) -> Manifest:
    hub = plan.open_hub()

    def make(folder: Path) -> dict[str, Any]:
        from mdm.services.cleanse import cleanse

        return cleanse(hub, _paths(extracts), folder).model_dump(mode="json")

    return _with_page(hub, once(stage_folder(hub, Stage.CLEANSE), _inputs(hub, Stage.CLEANSE, extracts), make))


def types_to_match(plan: Plan, cleansed: Manifest) -> list[str]:
    filled = {source["entity_type"] for source in cleansed.summary["sources"].values() if source["good"]}
    if not filled:
        raise InputError(
            "There is nothing to load: the sources have no rows, or every row was rejected. "
            f"See {plan.open_hub().reports / 'cleanse.html'}, or run `mdm export rejects --out rejects.csv`."
        )
    return [name for name in plan.entity_types if name in filled]


class Blocks(BaseModel):
    """A match that is ready to be scored."""

    folder: Path
    inputs: str
    partitions: int
    started: float


def distribute_blocks(plan: Plan, cleansed: Manifest, entity_type: str) -> Blocks | Manifest:
    """Gives the manifest instead, if this match has been finished before."""
    from mdm.services.cleanse import records_path
    from mdm.services.match_stage import prepare

    hub, started = plan.open_hub(), time.time()
    folder, records = stage_folder(hub, Stage.MATCH) / entity_type, records_path(cleansed.folder, entity_type)
    inputs = digest(rules_fingerprint(hub, Stage.MATCH), cleansed.files[os.path.relpath(records, cleansed.folder)])
    if finished := Manifest.find(folder, inputs):
        return finished
    start_afresh(folder)
    prepared = prepare(pl.read_parquet(records, glob=False), hub.config, entity_type, folder)
    return Blocks(folder=folder, inputs=inputs, partitions=prepared.partitions, started=started)


def score_partition(blocks: Blocks, partition: int) -> int:
    from mdm.services.match_stage import score

    return score(blocks.folder, partition)


def resolve_entities(blocks: Blocks) -> Manifest:
    from mdm.services.match_stage import resolve

    summary = resolve(blocks.folder).model_dump(mode="json")
    return Manifest.seal(blocks.folder, blocks.inputs, summary, time.time() - blocks.started)


def _paths(extracts: Extracts) -> dict[str, Path]:
    return {name: manifest.folder / manifest.summary["file"] for name, manifest in extracts.items()}


def _inputs(hub: Hub, stage: Stage, extracts: Extracts) -> str:
    return digest(rules_fingerprint(hub, stage), {name: manifest.content for name, manifest in extracts.items()})


def _with_page(hub: Hub, manifest: Manifest) -> Manifest:
    for page in manifest.folder.glob("*.html"):
        shutil.copy(page, hub.reports)
    return manifest
