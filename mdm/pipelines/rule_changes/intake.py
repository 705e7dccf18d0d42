"""What a change of rules reads from the sources: the values of new fields, and the records of new systems."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
from pydantic import BaseModel

from mdm.model.config import HubConfig
from mdm.model.errors import MdmError
from mdm.pipelines.rule_changes.differences import Difference
from mdm.pipelines.rule_changes.stored import StoredRecords
from mdm.pipelines.sync.digests import add_digests, by_id, digest_texts, read_digests
from mdm.pipelines.sync.position import Position, read_position
from mdm.pipelines.sync.reading import SourceRead, take_reading
from mdm.pipelines.sync.rows import Rows
from mdm.services.hub import Hub
from mdm.services.live.frames import Frames, decoded
from mdm.services.matching.frozen_model import FrozenModel
from mdm.services.matching.sliced import GrowingTables, SlicedTable

_NAME = ["system", "local_id"]


class Arrival(BaseModel):
    """The systems that the index has no record of, and what their sources would bring."""

    sources: list[str] = []
    systems: list[str] = []
    records: int = 0
    rejected: int = 0
    matched: int = 0
    """Records that join an entity of the index."""
    entities: int = 0
    reviews: int = 0


@dataclass(frozen=True)
class Filling:
    records: StoredRecords
    """With the new fields' values."""
    values: pl.DataFrame
    digests: pl.DataFrame
    left: int
    """Rows that have changed in other ways too, which the next sync brings whole."""


def under(hub: Hub, model: FrozenModel) -> Hub:
    """Today's sources, read for a model's fields."""
    return replace(hub, config=hub.config.fitted_to({model.entity_type: model.spec}))


@contextmanager
def _whole(hub: Hub, source: str) -> Iterator[SourceRead]:
    (scratch := hub.work / "plan" / "sources").mkdir(mode=0o700, parents=True, exist_ok=True)
    with TemporaryDirectory(dir=scratch) as folder:
        if not (reading := take_reading(hub, source, Position(), Path(folder), full=True)):
            raise MdmError(f"The source '{source}' has no file to read. Check its path in mdm.yaml.")
        yield reading


def _digests(hub: Hub, reading: SourceRead, old: FrozenModel) -> pl.DataFrame:
    before = by_id(Rows.of(under(hub, old), reading.source, reading.extracted.path).digests)
    both = before.join(by_id(reading.rows.digests), on="id")
    return both.select("id", before="digest", after="digest_right", source=pl.lit(reading.source))


def _feeding(config: HubConfig, frames: Frames, names: list[str]) -> list[str]:
    return [
        name
        for name, source in config.sources_of(frames.entity_type).items()
        if source.fields is None or any(name in source.fields or name in source.children for name in names)
        if read_position(frames.connection, name)
    ]


def fill(hub: Hub, frames: Frames, difference: Difference, records: StoredRecords) -> Filling | None:
    """Takes only the new fields, and only from rows that are otherwise as they were last synced."""
    names, found, digests, left = difference.gained, [], [], 0
    for source in _feeding(hub.config, frames, names) if names else ():
        with _whole(under(hub, difference.new), source) as reading:
            changed, rows = _digests(hub, reading, difference.old), reading.rows.cleansed(pl.lit(True)).records
        changed = changed.filter(pl.col("before") != pl.col("after"))
        known = read_digests(frames.connection, source)
        digests.append(changed.join(known, left_on=["id", "before"], right_on=["id", "digest"], how="semi"))
        left += changed.height - digests[-1].height
        for some in rows.select([*_NAME, *names]).regrouped(records.room.records):
            found.append(some.filter(digest_texts(some["local_id"]).is_in(digests[-1]["id"].implode())))
    if not found:
        return None
    # A value that one source of a system leaves empty may come from another.
    held = [
        pl.col(name).list.len() > 0 if name in difference.new.spec.children else pl.col(name) != "" for name in names
    ]
    new = pl.concat(found).with_columns(pl.when(column).then(name) for column, name in zip(held, names, strict=True))
    if len(found) > 1 and new.select(pl.struct(_NAME).is_duplicated().any()).item():
        new = new.group_by(_NAME).agg(pl.col(names).drop_nulls().last())
    columns = [*_NAME, "_record_id", *names]
    inactive = (decoded(rows, difference.new)[columns] for rows in frames.slices("inactive"))
    both = pl.concat(_gained(some, new, names) for some in chain(records.select(columns).slices(), inactive))
    values = both.select(record_id="_record_id", data=pl.struct(names).struct.json_encode())
    return Filling(records.updated(both), values, pl.concat(digests), left)


def _gained(present: pl.DataFrame, new: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """The records whose values of these fields change, with those values."""
    both = present.join(new, on=_NAME, suffix=" new")
    both = both.filter(
        pl.any_horizontal(
            (pl.col(f"{name} new") != pl.col(name)).fill_null(pl.col(f"{name} new").is_not_null()) for name in names
        )
    )
    return both.select("_record_id", *(pl.coalesce(f"{name} new", name).alias(name) for name in names))


def digests_back(hub: Hub, frames: Frames, difference: Difference) -> pl.DataFrame | None:
    """For a rollback, so that the next sync does not take every row that had a new field for a changed one."""
    names, digests = Difference(difference.new, difference.old).gained, []
    for source in _feeding(hub.config, frames, names) if names else ():
        with _whole(under(hub, difference.new), source) as reading:
            digests.append(_digests(hub, reading, difference.old))
    return pl.concat(digests).filter(pl.col("before") != pl.col("after")) if digests else None


def write_digests(frames: Frames, digests: pl.DataFrame) -> None:
    for (source,), source_digests in digests.group_by("source"):
        known = read_digests(frames.connection, source)
        source_digests = source_digests.join(known, left_on=["id", "before"], right_on=["id", "digest"], how="semi")
        add_digests(frames.connection, source, source_digests.select("id", digest="after"))


def new_records(hub: Hub, frames: Frames) -> tuple[Arrival, SlicedTable | None]:
    arrival, found = Arrival(), GrowingTables(hub.config.operations.budget, hub.work)
    for name, source in hub.config.sources_of(frames.entity_type).items():
        if frames.holds(source.system):
            continue
        with _whole(hub, name) as reading:
            cleansed = reading.rows.cleansed(pl.lit(True))
        if len(cleansed.records):
            arrival.sources.append(name)
            arrival.rejected += len(cleansed.rejects)
            for some in cleansed.records:
                found.add("records", some)
    if not (records := found.tables.get("records")):
        return arrival, None
    names = records.select(_NAME).whole
    records = records.filter(names.select(pl.struct(_NAME).is_last_distinct()).to_series())
    arrival.systems, arrival.records = sorted(names["system"].unique()), len(records)
    return arrival, records
