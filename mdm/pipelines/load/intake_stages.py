"""The stages of a load before the match. Each is skipped when its manifest shows the same inputs."""

import shutil
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from pathlib import Path
from threading import Semaphore
from typing import Any

from mdm.model.stages import Stage
from mdm.pipelines.fingerprints import rules_fingerprint
from mdm.pipelines.intake.corrections import CORRECTIONS
from mdm.pipelines.load.plan import LoadPlan
from mdm.pipelines.manifest import Manifest, digest, file_digest, once
from mdm.services.hub import Hub
from mdm.services.load_state import stage_folder

Extracts = Mapping[str, Manifest]


def import_engines(hub: Hub) -> None:
    """Takes seconds, which a command can spend while its Prefect server starts."""
    import_module("mdm.pipelines.load.match_stage")
    import_module("mdm.pipelines.intake.cleanse").import_expectations(hub)


def extract_source(plan: LoadPlan, source: str) -> Manifest:
    from mdm.pipelines.intake.extract import extract

    hub = plan.open_hub()

    def make(folder: Path) -> dict[str, Any]:
        with _turns(hub.config.operations.budget.sources_at_once):
            done = extract(hub, source, folder)
        summary = done.model_dump(mode="json", exclude={"path"})
        return summary | {"file": done.path.name, "started_at": plan.started_at.isoformat()}

    # Only reading a database or a web service shows whether it has changed. If not, the later stages are skipped.
    declared = hub.config.sources[source]
    run = (
        None
        if all(place.kind == "files" for place in (declared, *declared.joins.values()))
        else plan.started_at.isoformat()
    )
    inputs = digest(plan.sources[source], run) if run else plan.sources[source]
    return once(stage_folder(hub, Stage.EXTRACT) / source, inputs, make)


def profile_sources(plan: LoadPlan, extracts: Extracts) -> Manifest:
    hub = plan.open_hub()

    def make(folder: Path) -> dict[str, Any]:
        from mdm.pipelines.intake.profile import profile

        profiled = profile(hub, _paths(extracts), folder)
        return {"columns": sum(len(source.columns) for source in profiled.sources.values())}

    return _with_page(hub, once(stage_folder(hub, Stage.PROFILE), _inputs(hub, Stage.PROFILE, extracts), make))


def cleanse_sources(plan: LoadPlan, extracts: Extracts) -> Manifest:
    hub = plan.open_hub()

    def make(folder: Path) -> dict[str, Any]:
        from mdm.pipelines.intake.cleanse import cleanse
        from mdm.pipelines.intake.profile import Profiled, add_cleansed

        cleansed = cleanse(hub, _paths(extracts), folder)
        if Manifest.find(before := stage_folder(hub, Stage.PROFILE), _inputs(hub, Stage.PROFILE, extracts)):
            add_cleansed(hub, Profiled.of(before), cleansed.sources, folder)
        return cleansed.model_dump(mode="json")

    corrections = hub.folder / CORRECTIONS
    keys = [entity.matching.model_dump(include={"keys", "max_block"}) for entity in hub.config.entity_types.values()]
    inputs = digest(_inputs(hub, Stage.CLEANSE, extracts), keys, corrections.exists() and file_digest(corrections))
    return _with_page(hub, once(stage_folder(hub, Stage.CLEANSE), inputs, make))


@cache
def _turns(count: int) -> Semaphore:
    """Each source has a task of its own, and all of them start at once."""
    return Semaphore(count)


def _paths(extracts: Extracts) -> dict[str, Path]:
    return {name: manifest.folder / manifest.summary["file"] for name, manifest in extracts.items()}


def _inputs(hub: Hub, stage: Stage, extracts: Extracts) -> str:
    return digest(rules_fingerprint(hub, stage), {name: manifest.content for name, manifest in extracts.items()})


def _with_page(hub: Hub, manifest: Manifest) -> Manifest:
    for page in manifest.folder.glob("*.html"):
        shutil.copy(page, hub.reports)
    return manifest
