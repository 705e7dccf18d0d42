"""The match stage of a load, which resumes from the slices and partitions that an interrupted run finished."""

import os
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from mdm.model.errors import InputError
from mdm.model.stages import Stage
from mdm.pipelines.fingerprints import rules_fingerprint
from mdm.pipelines.intake.cleanse import records_path
from mdm.pipelines.load.match_stage import MatchStage
from mdm.pipelines.load.parts import Job
from mdm.pipelines.load.plan import LoadPlan
from mdm.pipelines.manifest import Manifest, digest, start_afresh
from mdm.services.load_state import stage_folder
from mdm.services.matching.aliases import find_aliases, organizations_named, targets_first


def types_to_match(plan: LoadPlan, cleansed: Manifest) -> list[str]:
    filled = {source["entity_type"] for source in cleansed.summary["sources"].values() if source["good"]}
    if not filled:
        raise InputError(
            "There is nothing to load: the sources have no rows, or every row was rejected. "
            f"See {plan.open_hub().reports / 'cleanse.html'}, or run `mdm export rejects --out rejects.csv`."
        )
    return targets_first(plan.open_hub().config, [name for name in plan.entity_types if name in filled])


@dataclass(frozen=True)
class MatchRun:
    """A match under way."""

    entity_type: str
    inputs: str
    started: float
    slices: Job

    @property
    def folder(self) -> Path:
        return self.slices.folder.parent


def split_records(plan: LoadPlan, cleansed: Manifest, entity_type: str) -> MatchRun | Manifest:
    """Gives the manifest instead, if this match has been finished before."""
    hub, started = plan.open_hub(), time.time()
    folder, records = stage_folder(hub, Stage.MATCH) / entity_type, records_path(cleansed.folder, entity_type)
    order = types_to_match(plan, cleansed)
    named = [name for name in order[: order.index(entity_type)] if name in organizations_named(hub.config, entity_type)]
    files = (os.path.relpath(records_path(cleansed.folder, name), cleansed.folder) for name in (entity_type, *named))
    inputs = digest(rules_fingerprint(hub, Stage.MATCH), *(cleansed.files[file] for file in files))
    if finished := Manifest.find(folder, inputs):
        return finished
    operations = hub.config.operations  # They decide no result, but they do decide what the parts are.
    parts = folder / f"parts-{digest(inputs, operations.memory, operations.workers == 'threads')[:32]}"
    if not parts.exists():
        start_afresh(folder)

    def matched(target: str, fields: list[str]) -> pl.DataFrame | None:
        if target not in named:
            return None
        rows = pl.read_parquet(
            records_path(cleansed.folder, target), columns=["system", "local_id", *fields], glob=False
        )
        return rows.hstack(
            pl.read_parquet(folder.with_name(target) / "membership.parquet", columns=["entity"], glob=False)
        )

    slices = (stage := MatchStage(hub.config, entity_type, parts)).split(records)
    stage.add_aliases(find_aliases(hub.config, entity_type, matched))
    return MatchRun(entity_type, inputs, started, slices)


def distribute_blocks(plan: LoadPlan, matching: MatchRun) -> list[Job]:
    return _stage(plan, matching).train()


def distribute_components(plan: LoadPlan, matching: MatchRun) -> list[Job]:
    return _stage(plan, matching).divide(matching.folder)


def gather_entities(plan: LoadPlan, matching: MatchRun) -> Manifest:
    summary = _stage(plan, matching).finish(matching.folder).model_dump(mode="json")
    # Renamed, so that no run resumes from half of it.
    shutil.rmtree(matching.slices.folder.rename(matching.folder / "spent"))
    return Manifest.seal(matching.folder, matching.inputs, summary, time.time() - matching.started)


def _stage(plan: LoadPlan, matching: MatchRun) -> MatchStage:
    return MatchStage(plan.open_hub().config, matching.entity_type, matching.slices.folder)
