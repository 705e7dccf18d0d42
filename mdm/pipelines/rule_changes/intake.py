"""What a change of rules reads from the sources: the values of new fields, and the records of new systems."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
from pydantic import BaseModel

from mdm.model.config import HubConfig
from mdm.model.errors import MdmError
from mdm.pipelines.rule_changes.differences import Difference
from mdm.pipelines.rule_changes.reconciling import paired
from mdm.pipelines.rule_changes.stored import StoredRecords
from mdm.pipelines.sync.digests import add_digests, by_id, digest_texts, read_digests
from mdm.pipelines.sync.new_system import conventions_with
from mdm.pipelines.sync.position import Position, read_position
from mdm.pipelines.sync.reading import SourceRead, take_reading
from mdm.pipelines.sync.rows import Rows
from mdm.quality.cleanser import CleansedRows, cleanse_rows
from mdm.services.hub import Hub
from mdm.services.live.bulk_linking import link_in_bulk
from mdm.services.live.frames import Frames
from mdm.services.live.rules import Rules
from mdm.services.matching.frozen_model import FrozenModel
from mdm.store.counters import Counters
from mdm.store.index_frames import SCORE
from mdm.store.live_rows import DuplicateRow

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


def _cleansed(reading: SourceRead) -> CleansedRows:
    config, source = reading.hub.config, reading.source
    return cleanse_rows(config, config.sources[source].entity_type, {source: reading.rows.where(pl.lit(True))})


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
            changed, rows = _digests(hub, reading, difference.old), _cleansed(reading).records
        changed = changed.filter(pl.col("before") != pl.col("after"))
        known = read_digests(frames.connection, source)
        digests.append(changed.join(known, left_on=["id", "before"], right_on=["id", "digest"], how="semi"))
        left += changed.height - digests[-1].height
        found.append(rows.filter(digest_texts(rows["local_id"]).is_in(digests[-1]["id"].implode()))[*_NAME, *names])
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
    present = pl.concat([*records.table.select(columns), frames.records(difference.new, "inactive")[columns]])
    both = present.join(new, on=_NAME, suffix=" new")
    both = both.filter(
        pl.any_horizontal(
            (pl.col(f"{name} new") != pl.col(name)).fill_null(pl.col(f"{name} new").is_not_null()) for name in names
        )
    )
    both = both.select("_record_id", *(pl.coalesce(f"{name} new", name).alias(name) for name in names))
    values = both.select(record_id="_record_id", data=pl.struct(names).struct.json_encode())
    return Filling(records.updated(both), values, pl.concat(digests), left)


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


def new_records(hub: Hub, frames: Frames) -> tuple[Arrival, pl.DataFrame | None]:
    arrival, found = Arrival(), []
    for name, source in hub.config.sources_of(frames.entity_type).items():
        if frames.holds(source.system):
            continue
        with _whole(hub, name) as reading:
            cleansed = _cleansed(reading)
        if cleansed.records.height:
            arrival.sources.append(name)
            arrival.rejected += cleansed.rejects.height
            found.append(cleansed.records)
    if not found:
        return arrival, None
    records = pl.concat(found).unique(_NAME, keep="last", maintain_order=True)
    arrival.systems, arrival.records = sorted(records["system"].unique()), records.height
    return arrival, records


def rehearse(
    arrival: Arrival,
    hub: Hub,
    frames: Frames,
    model: FrozenModel,
    records: pl.DataFrame,
    reviews: pl.DataFrame,
    new: pl.DataFrame,
) -> None:
    """Matches the new records as their sync will, against the entities and reviews as the plan leaves them."""
    rules = Rules(hub, model)
    body = rules.matcher.model.model_copy(update={"conventions": conventions_with(rules, hub.config, new)})
    rules = Rules(hub, replace(model, body=body.model_dump_json()))
    # The parts that the plan splits off have negative numbers.
    records = records.with_columns(pl.col("_entity_id").rank("dense").cast(pl.Int64))
    last = Counters(
        last_entity=records["_entity_id"].n_unique(), last_record=max(records["_record_id"].to_list(), default=0)
    )
    pairs = paired(reviews, records["_record_id", "_entity_id"])["a", "b", "record_a", "record_b", *SCORE]
    rows = [
        DuplicateRow(duplicate_id=number, transaction_id=0, entity_type=model.entity_type, **row)
        for number, row in enumerate(pairs.rename({"a": "entity_a", "b": "entity_b"}).iter_rows(named=True), 1)
    ]
    linked = link_in_bulk(rules, records, new, rows, frames.judged, last)
    entities = linked.records["_entity_id"].tail(new.height)
    arrival.matched = int((entities <= last.last_entity).sum())
    arrival.entities = entities.filter(entities > last.last_entity).n_unique()
    arrival.reviews = sum(not row.duplicate_id for row in linked.reviews)
