"""The stages of a load that make the master image and put it into the database."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime

import polars as pl
from pydantic import BaseModel

from mdm.model.errors import MdmError
from mdm.model.stages import Stage
from mdm.pipelines.fingerprints import rules_fingerprint
from mdm.pipelines.load.image import ImageWriter, scan_parts
from mdm.pipelines.load.plan import LoadPlan, image_id
from mdm.pipelines.load.statements import carry_out_statements, save_statements
from mdm.pipelines.manifest import Manifest, digest, start_afresh
from mdm.services.hub import Hub
from mdm.services.issued_mark import issued_anywhere, note_issued
from mdm.services.load_state import read_state, stage_folder, update_state
from mdm.services.matching.frozen_model import FrozenModel
from mdm.services.views.publishing import publish_in
from mdm.store import schema
from mdm.store.bulk import bulk_load
from mdm.store.counters import Counters
from mdm.store.database import Database
from mdm.store.rows import has_rows

Progress = Callable[[str], None]


class Staged(BaseModel):
    """The manifests of the stages before the image."""

    extracts: Mapping[str, Manifest]
    profiled: Manifest
    cleansed: Manifest
    matches: Mapping[str, Manifest]


@dataclass(frozen=True)
class ImageDraft:
    """An image whose slices are yet to be made."""

    writer: ImageWriter
    rules: str
    inputs: str
    before: Counters
    started: float


def draft_image(plan: LoadPlan, staged: Staged) -> ImageDraft | Manifest:
    """Gives the manifest instead, if this image has been finished before and its EUIDs are still free."""
    from mdm.pipelines.intake.cleanse import records_path, rejects_path, sliced
    from mdm.pipelines.intake.extract import Extracted
    from mdm.pipelines.sync.baseline import baseline_rows

    hub, started = plan.open_hub(), time.time()
    folder, rules = stage_folder(hub, Stage.IMAGE), rules_fingerprint(hub)
    inputs = digest(rules, plan.sources, staged.cleansed.content, [match.content for match in staged.matches.values()])
    if (image := Manifest.find(folder, inputs)) and Counters(**image.summary["before"]).covers(plan.issued):
        return image
    start_afresh(folder)
    before = plan.issued.highest(issued_anywhere(hub))
    extracted = min(datetime.fromisoformat(extract.summary["started_at"]) for extract in staged.extracts.values())
    writer = ImageWriter(folder, before, extracted)
    writer.begin()
    for manifest in staged.extracts.values():
        table_file = manifest.folder / manifest.summary["file"]
        for table, rows in baseline_rows(hub, Extracted(**manifest.summary, path=table_file)).items():
            writer.write(table, rows)
    save_statements(hub, {name: m.folder / m.summary["file"] for name, m in staged.extracts.items()}, folder)
    for entity_type in plan.entity_types:
        for rejects in sliced(rejects_path(staged.cleansed.folder, entity_type), hub.config.operations.budget):
            writer.add_rejects(entity_type, rejects)
    for number, (entity_type, match) in enumerate(staged.matches.items(), 1):
        model = FrozenModel(number, entity_type, hub.config, (match.folder / "model.json").read_text("utf-8"))
        writer.add_entities(model, records_path(staged.cleansed.folder, entity_type), match.folder)
    return ImageDraft(writer, rules, inputs, before, started)


def finish_image(plan: LoadPlan, staged: Staged, draft: ImageDraft) -> Manifest:
    writer = draft.writer
    writer.finish()
    _balance(staged, writer)
    summary = {
        "rules": draft.rules,
        "fingerprints": plan.sources,
        "before": draft.before.model_dump(),
        "after": writer.counters.model_dump(),
        "rows": writer.rows,
        "sources": staged.cleansed.summary["sources"],
        "matches": {
            # Only the image knows the EUIDs.
            name: match.summary | {"check": match.summary["check"] | {"named": writer.named[name]}}
            for name, match in staged.matches.items()
        },
        "notes": [note for m in (*staged.extracts.values(), staged.cleansed) for note in m.summary["notes"]],
        "seconds": {
            Stage.EXTRACT: max(extract.seconds for extract in staged.extracts.values()),
            Stage.PROFILE: staged.profiled.seconds,
            Stage.CLEANSE: staged.cleansed.seconds,
            Stage.MATCH: sum(match.seconds for match in staged.matches.values()),
        },
    }
    return Manifest.seal(writer.folder, draft.inputs, summary, time.time() - draft.started)


def _balance(staged: Staged, writer: ImageWriter) -> None:
    """Counts from three stages must agree before anything is loaded."""
    read = sum(extract.summary["rows"] for extract in staged.extracts.values())
    collapsed = sum(source["collapsed"] + source["filtered"] for source in staged.cleansed.summary["sources"].values())
    records, rejects = (writer.rows.get(table.name, 0) for table in (schema.records, schema.rejects))
    if read != records + rejects + collapsed:
        raise MdmError(
            f"The image does not account for every row: {read:,} were read, but it has {records:,} records and "
            f"{rejects:,} rejects, with {collapsed:,} collapsed or filtered. Nothing was loaded."
        )


def leave_for_sign_off(plan: LoadPlan, image: Manifest) -> None:
    update_state(plan.open_hub(), signed_off=image.content)


def decline_image(hub: Hub, declined: str) -> None:
    """Deletes the image with this id. The next load is then refused, until a new one has been left for sign-off."""
    if image_id(read_state(hub).signed_off or "") == declined:
        start_afresh(stage_folder(hub, Stage.IMAGE))


def load_image(plan: LoadPlan, image: Manifest, progress: Progress, say: Progress | None = None) -> bool:
    """False if the index holds this image already, as it does after a crash that followed the commit.

    `say` takes the notes that should stay in view.
    """
    hub = plan.open_hub()
    before, after = Counters(**image.summary["before"]), Counters(**image.summary["after"])
    with Database(hub.database_url) as database:
        with database.reading() as connection:
            wanted = not has_rows(connection, schema.loads, image=image.content)
        if wanted:
            rows = {table: parts for table in schema.INDEX_TABLES if (parts := scan_parts(image.folder, table))}
            rows[schema.loads] = [pl.LazyFrame({"image": [image.content], "inputs": [image.inputs]})]
            bulk_load(database, rows, before, after, progress)
        note_issued(hub, database.name, after)
        for note in carry_out_statements(hub, database, image.folder):
            (say or progress)(note)
        try:
            publish_in(database, hub.config)
        except MdmError as error:  # The load has succeeded, and the queue must still be replayed.
            progress(f"the SQL views do not agree with mdm.yaml. {error}")
    update_state(hub, signed_off=None)
    return wanted
