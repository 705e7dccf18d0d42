"""Deciding where a load starts, before any stage runs."""

import os
from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel

from mdm.model.errors import ConfigError, InputError, MdmError
from mdm.model.stages import Stage
from mdm.pipelines.fingerprints import rules_fingerprint, source_fingerprint
from mdm.pipelines.manifest import Manifest, digest
from mdm.services.hub import Hub
from mdm.services.load_state import read_state, stage_folder
from mdm.services.queue.moving import move_hub, refuse_if_writes_are_stranded
from mdm.store import schema
from mdm.store.bulk import IndexNotEmptyError, holds_data
from mdm.store.counters import Counters, read_counters
from mdm.store.database import Database
from mdm.store.rows import read_column


class LoadPlan(BaseModel):
    """All that a task needs to find its work. It passes through Prefect: no secrets."""

    hub: Path
    settings: str
    started_at: datetime
    sources: dict[str, str] = {}
    """Each source's fingerprint."""
    entity_types: list[str] = []
    issued: Counters = Counters()
    image: Manifest | None = None
    """Set when the image is settled already, by sign-off or by an earlier load."""
    notes: list[str] = []

    def open_hub(self) -> Hub:
        hub = Hub.open(self.hub)
        if _settings_digest(hub) != self.settings:
            raise ConfigError("mdm.yaml changed while the load ran. Run `mdm load` again.")
        return hub


def image_id(content: str) -> str:
    """What operators call the image with this digest."""
    return content[:12]


def choose_database(hub: Hub, url: str | None) -> Hub:
    """Checks that the database answers. A new URL is recorded only then, so a mistyped one changes nothing."""
    expanded = hub.database_url if url is None else os.path.expandvars(url)
    with Database(expanded) as database:
        return hub if url is None else move_hub(hub, database, expanded, url)


def plan_load(hub: Hub, until: Stage, since: datetime | None = None, only_image: str = "") -> LoadPlan:
    """`since` dates the extracts. No write that was queued for this load may count as older than they are.

    `only_image` is the id of the one image that may be loaded. An image that awaits sign-off stays the one to load,
    whatever else is run, until another is left in its place.
    """
    if not hub.config.sources:
        raise ConfigError("mdm.yaml names no sources, so there is nothing to load.")
    with Database(hub.database_url) as database, database.reading() as connection:
        full, issued = holds_data(connection), read_counters(connection)
        loaded = read_column(connection, schema.loads.c.image)
    if not full:
        refuse_if_writes_are_stranded(hub)
    plan = LoadPlan(
        hub=hub.folder,
        settings=_settings_digest(hub),
        started_at=since or datetime.now(UTC),
        entity_types=list(hub.config.entity_types),
        issued=issued,
    )
    to_the_end = until in (Stage.LOAD, Stage.REPORT)
    signed_off = read_state(hub).signed_off if to_the_end else None
    if to_the_end and only_image and only_image not in map(image_id, [signed_off or "", *loaded]):
        raise MdmError(f"This run is to load the image {only_image}, which no longer awaits sign-off. Start a new run.")
    if full or signed_off:
        image = Manifest.find(stage_folder(hub, Stage.IMAGE))
        if full and not (to_the_end and image and image.content in loaded):
            raise IndexNotEmptyError(database)
        if not signed_off:
            if image is None or not _same_rules(hub, image) or not _same_sources(hub, image):
                raise IndexNotEmptyError(database)
            return plan.model_copy(update={"image": image})
        return _from_sign_off(hub, plan, image, signed_off)
    return plan.model_copy(update={"sources": _sources(hub)})


def _from_sign_off(hub: Hub, plan: LoadPlan, image: Manifest | None, signed_off: str) -> LoadPlan:
    remedy = "Make a new one: run initial-load until image in Prefect, or `mdm load --until image`."
    if image is None or image.content != signed_off:
        raise MdmError(f"The image left for sign-off has been declined, changed or removed. {remedy}")
    if not _same_rules(hub, image):
        raise MdmError(f"The release or the rules in mdm.yaml have changed since the image was made. {remedy}")
    notes = [f"Loading the image {image_id(signed_off)}, which was left for sign-off."]
    if not _same_sources(hub, image):
        notes.append("The sources have changed since then, and those changes are not in it.")
    return plan.model_copy(update={"image": image, "notes": notes})


def _settings_digest(hub: Hub) -> str:
    return digest(hub.config.model_dump(mode="json", exclude={"database"}))


def _sources(hub: Hub) -> dict[str, str]:
    return {name: source_fingerprint(hub, name) for name in hub.config.sources}


def _same_rules(hub: Hub, image: Manifest) -> bool:
    return bool(image.summary["rules"] == rules_fingerprint(hub))


def _same_sources(hub: Hub, image: Manifest) -> bool:
    try:
        return bool(image.summary["fingerprints"] == _sources(hub))
    except InputError:
        return False
