"""The part of the index that a mass of new records may bear on, as frames."""

from dataclasses import dataclass

import polars as pl
from sqlalchemy import select

from mdm.pipelines.sync.stored import Stored, values_of
from mdm.services.live.rules import Rules
from mdm.store import schema

_MOST_BY_KEY = 20_000
"""With more new records than this, reading the whole index is quicker than looking up their keys."""


@dataclass(frozen=True)
class Surroundings:
    records: pl.DataFrame
    """The active records of whole entities, as `FrozenModel` takes them."""
    reviews: pl.DataFrame
    """The open potential duplicates between those entities."""
    apart: pl.DataFrame
    """`record_a` and `record_b`, one pair for each two entities that a steward judged different."""


def read_surroundings(stored: Stored, rules: Rules, new: pl.DataFrame) -> Surroundings:
    c, d = schema.records.c, schema.potential_duplicates.c
    reviews = stored.read(select(*d).where(d.status == "open", d.entity_type == stored.entity_type))
    query = select(*c["record_id", "entity_id", "received_at", "system", "local_id", "updated_at", "data"])
    query = query.where(c.status == "active", c.entity_type == stored.entity_type)
    if new.height > _MOST_BY_KEY:
        rows = stored.read(query)
    else:
        near = _sharing_a_key(stored, rules, new)
        reviews = reviews.filter(pl.any_horizontal(pl.col("entity_a", "entity_b").is_in(near.implode())))
        rows = stored.read(query, c.entity_id, pl.concat([near, reviews["entity_a"], reviews["entity_b"]]).to_list())
    records = rows.drop("data").rename({name: f"_{name}" for name in ("record_id", "entity_id", "received_at")})
    return Surroundings(records.hstack(values_of(rows, rules.model.spec)), reviews, _apart(stored, rows))


def _sharing_a_key(stored: Stored, rules: Rules, new: pl.DataFrame) -> pl.Series:
    keys = rules.comparing(rules.model.key_rows(new.with_columns(_record_id=0))["key"].unique())
    holders = stored.database.backend.key_holders(stored.connection, keys, rules.model.keyed_as, rules.max_block)
    c = schema.records.c
    found = stored.read(select(c.record_id, c.entity_id), c.record_id, list({number for _, number in holders}))
    return found["entity_id"].unique()


def _apart(stored: Stored, records: pl.DataFrame) -> pl.DataFrame:
    j = schema.judgements.c
    query = select(*schema.judged_records.c).join(schema.judgements).where(j.verdict == "different")
    sides = stored.read(query.where(j.ended_by.is_(None))).join(records["record_id", "entity_id"], on="record_id")
    sides = sides.unique(["judgement_id", "side", "entity_id"])
    pairs = sides.filter(side=0).join(sides.filter(side=1), on="judgement_id")
    return pairs.select(record_a="record_id", record_b="record_id_right")
