"""The stages of a load that make the master image and put it into the database."""

from collections.abc import Callable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import BaseModel
from sqlalchemy import select

from mdm.model.errors import MdmError
from mdm.model.stages import Stage
from mdm.services.fingerprints import rules_fingerprint
from mdm.services.frozen_model import FrozenModel
from mdm.services.image import ImageWriter, scan_table
from mdm.services.load_plan import Plan
from mdm.services.load_state import read_state, stage_folder, update_state
from mdm.services.manifest import Manifest, digest, once
from mdm.store import schema
from mdm.store.bulk import bulk_load
from mdm.store.counters import Counters
from mdm.store.database import Database

Progress = Callable[[str], None]


class Staged(BaseModel):
    """The manifests of the stages before the image."""

    extracts: Mapping[str, Manifest]
    profiled: Manifest
    cleansed: Manifest
    matches: Mapping[str, Manifest]


def generate_image(plan: Plan, staged: Staged, progress: Progress) -> Manifest:
    from mdm.services.cleanse import records_path, rejects_path

    hub = plan.open_hub()
    folder, rules = stage_folder(hub, Stage.IMAGE), rules_fingerprint(hub)
    inputs = digest(rules, plan.sources, staged.cleansed.content, [match.content for match in staged.matches.values()])
    if (image := Manifest.find(folder, inputs)) and Counters(**image.summary["before"]).covers(plan.issued):
        return image
    before = plan.issued.highest(read_state(hub).issued)

    def make(folder: Path) -> dict[str, Any]:
        extracted = min(datetime.fromisoformat(extract.summary["started_at"]) for extract in staged.extracts.values())
        writer = ImageWriter(folder, before, extracted, progress)
        for entity_type in plan.entity_types:
            writer.add_rejects(
                entity_type, pl.read_parquet(rejects_path(staged.cleansed.folder, entity_type), glob=False)
            )
        for number, (entity_type, match) in enumerate(staged.matches.items(), 1):
            model = FrozenModel(number, entity_type, hub.config, (match.folder / "model.json").read_text("utf-8"))
            writer.add_entities(model, records_path(staged.cleansed.folder, entity_type), match.folder)
        writer.finish()
        _balance(staged, writer)
        return {
            "rules": rules,
            "fingerprints": plan.sources,
            "before": before.model_dump(),
            "after": writer.counters.model_dump(),
            "rows": {table.name: count for table, count in writer.rows.items()},
            "sources": staged.cleansed.summary["sources"],
            "matches": {entity_type: match.summary for entity_type, match in staged.matches.items()},
            "notes": [note for m in (*staged.extracts.values(), staged.cleansed) for note in m.summary["notes"]],
            "seconds": {
                Stage.EXTRACT: max(extract.seconds for extract in staged.extracts.values()),
                Stage.PROFILE: staged.profiled.seconds,
                Stage.CLEANSE: staged.cleansed.seconds,
                Stage.MATCH: sum(match.seconds for match in staged.matches.values()),
            },
        }

    if image:  # Its EUIDs have been issued since.
        (folder / "manifest.json").unlink()
    return once(folder, inputs, make)


def _balance(staged: Staged, writer: ImageWriter) -> None:
    """Counts from three stages must agree before anything is loaded."""
    read = sum(extract.summary["rows"] for extract in staged.extracts.values())
    collapsed = sum(source["collapsed"] for source in staged.cleansed.summary["sources"].values())
    records, rejects = (writer.rows.get(table, 0) for table in (schema.records, schema.rejects))
    if read != records + rejects + collapsed:
        raise MdmError(
            f"The image does not account for every row: {read:,} were read, but it has {records:,} records and "
            f"{rejects:,} rejects, with {collapsed:,} repeats collapsed. Nothing was loaded."
        )


def leave_for_sign_off(plan: Plan, image: Manifest) -> None:
    update_state(plan.open_hub(), signed_off=image.content)


def load_image(plan: Plan, image: Manifest, progress: Progress) -> bool:
    """False if the index holds this image already, as it does after a crash that followed the commit."""
    hub = plan.open_hub()
    before, after = Counters(**image.summary["before"]), Counters(**image.summary["after"])
    with Database(hub.database_url) as database:
        with database.reading() as connection:
            wanted = image.content not in connection.scalars(select(schema.loads.c.image)).all()
        if wanted:
            rows = {
                table: frame for table in schema.INDEX_TABLES if (frame := scan_table(image.folder, table)) is not None
            }
            rows[schema.loads] = pl.LazyFrame({"image": [image.content], "inputs": [image.inputs]})
            bulk_load(database, rows, before, after, progress)
    update_state(hub, signed_off=None, issued=read_state(hub).issued.highest(after))
    return wanted
