"""The rows that await correction: the index's, or before a load, those of the latest cleansing."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
from pydantic import BaseModel

from mdm.model.stages import Stage
from mdm.pipelines.intake.cleanse import Readings, records_path, rejects_path
from mdm.pipelines.intake.corrections import Correction, Corrections, cells_in, reject_key
from mdm.pipelines.intake.extract import scan
from mdm.pipelines.intake.tuning import kept_folder
from mdm.quality.mapping import SourceMapping
from mdm.services.hub import Hub
from mdm.services.live.turn import Turn
from mdm.services.load_state import stage_folder
from mdm.store.bulk import holds_data
from mdm.store.database import Database
from mdm.store.rejects import delete_rejects, insert_rejects, rejects_after


class Reject(BaseModel, frozen=True):
    reject_id: int | None = None
    """None before the load."""
    rejected_at: datetime | None = None
    entity_type: str
    source: str
    system: str
    local_id: str | None = None
    position: int | None = None
    reasons: list[str]
    original: str

    @property
    def key(self) -> str:
        return reject_key(self.source, self.original)

    @property
    def row(self) -> dict[str, str | None] | None:
        """None if the text could not be split into columns."""
        return cells_in(self.original)

    def correction(self, row: dict[str, str | None] | None, actor: str) -> Correction:
        """With no row, one that discards it."""
        about = self.model_dump(include={"source", "original", "position", "reasons"})
        return Correction(**about, row=row or {}, discarded=row is None, actor=actor, made_at=datetime.now(UTC))


def list_rejects(
    hub: Hub,
    entity_type: str | None = None,
    source: str | None = None,
    after: int = 0,
    limit: int | None = 50,
    database: Database | None = None,
) -> list[Reject]:
    """The index's rejects, in order of `reject_id`."""
    wanted = {name: value for name, value in (("entity_type", entity_type), ("source", source)) if value}
    with _opened(hub, database) as opened, opened.reading() as connection:
        rows = rejects_after(connection, after, limit, **wanted)
        return [Reject.model_validate({**row, **row["data"], "rejected_at": row["committed_at"]}) for row in rows]


def find_reject(hub: Hub, reject_id: int, database: Database | None = None) -> Reject | None:
    found = list_rejects(hub, after=reject_id - 1, limit=1, database=database)
    return next((reject for reject in found if reject.reject_id == reject_id), None)


def enter_rejects(turn: Turn, entity_type: str, rejects: pl.DataFrame, actor: str, reason: str | None) -> None:
    if rejects.is_empty():
        return
    rows = rejects.select(
        "source",
        transaction_id=pl.lit(turn.note("reject", actor, reason), pl.Int64),
        entity_type=pl.lit(entity_type),
        data=pl.struct(pl.exclude("source")).struct.json_encode(),
    )
    insert_rejects(turn.connection, turn.backend, rows)


def clear_rejects(database: Database, reject_ids: Collection[int]) -> None:
    with database.writing() as connection:
        delete_rejects(connection, reject_ids)


def open_rejects(hub: Hub) -> list[Reject]:
    """All of them, whether or not the hub is loaded."""
    with _opened(hub, None) as database:
        with database.reading() as connection:
            loaded = holds_data(connection)
        if loaded:
            return list_rejects(hub, limit=None, database=database)
    found = unloaded_rejects(hub, hub.config.entity_types)
    return [] if found is None else [Reject.model_validate(row) for row in found.iter_rows(named=True)]


def unloaded_rejects(hub: Hub, entity_types: Collection[str]) -> pl.DataFrame | None:
    """Those of the latest load or `mdm cleanse` that have not been corrected since. None if neither has run."""
    folder, corrections = latest_cleansing(hub), Corrections(hub)
    paths = {name: rejects_path(folder, name) for name in entity_types} if folder else {}
    frames = [scan(path).with_columns(entity_type=pl.lit(name)) for name, path in paths.items() if path.exists()]
    if not frames:
        return None
    rows = pl.concat(frames).collect()
    waiting = [reject_key(*row) not in corrections for row in rows["source", "original"].iter_rows()]
    return rows.filter(pl.Series(waiting, dtype=pl.Boolean))


def unloaded_ids(hub: Hub, entity_type: str, system: str, local_ids: Collection[str]) -> set[str]:
    """Which of these the good rows of the latest load or `mdm cleanse` have."""
    if not (folder := latest_cleansing(hub)) or not (path := records_path(folder, entity_type)).exists():
        return set()
    rows = scan(path).filter(pl.col("local_id").is_in(list(local_ids)), system=system)
    return set(rows.select("local_id").collect()["local_id"])


def latest_readings(hub: Hub) -> Readings:
    return Readings.of(folder) if (folder := latest_cleansing(hub)) else Readings()


def source_columns(hub: Hub, source: str) -> list[str]:
    """For filling in a row that could not be split: all of the source's columns if known, or else the mapped ones."""
    if columns := latest_readings(hub).columns.get(source):
        return columns
    return list(dict(SourceMapping(hub.config, source).uses())) if source in hub.config.sources else []


def latest_cleansing(hub: Hub) -> Path | None:
    folders = [
        stage for stage in (stage_folder(hub, Stage.CLEANSE), kept_folder(hub)) if (stage / Readings.FILE).exists()
    ]
    return max(folders, key=lambda folder: (folder / Readings.FILE).stat().st_mtime_ns, default=None)


@contextmanager
def _opened(hub: Hub, database: Database | None) -> Iterator[Database]:
    if database:
        yield database
    else:
        with Database(hub.database_url) as opened:
            yield opened
