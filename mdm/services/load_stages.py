"""The stages of a load before the match. Each is skipped when its manifest shows the same inputs."""

import shutil
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from mdm.model.stages import Stage
from mdm.services.fingerprints import rules_fingerprint
from mdm.services.hub import Hub
from mdm.services.load_plan import Plan
from mdm.services.load_state import stage_folder
from mdm.services.manifest import Manifest, digest, once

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
        summary = done.model_dump(mode="json", exclude={"path"})
        return summary | {"file": done.path.name, "started_at": plan.started_at.isoformat()}

    # Only reading a database or a web service shows whether it has changed. If not, the later stages are skipped.
    run = None if hub.config.sources[source].kind == "files" else plan.started_at.isoformat()
    inputs = digest(plan.sources[source], run) if run else plan.sources[source]
    return once(stage_folder(hub, Stage.EXTRACT) / source, inputs, make)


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


def _paths(extracts: Extracts) -> dict[str, Path]:
    return {name: manifest.folder / manifest.summary["file"] for name, manifest in extracts.items()}


def _inputs(hub: Hub, stage: Stage, extracts: Extracts) -> str:
    return digest(rules_fingerprint(hub, stage), {name: manifest.content for name, manifest in extracts.items()})


def _with_page(hub: Hub, manifest: Manifest) -> Manifest:
    for page in manifest.folder.glob("*.html"):
        shutil.copy(page, hub.reports)
    return manifest
