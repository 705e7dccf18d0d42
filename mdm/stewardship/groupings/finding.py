"""The groups of the live index: one entity's, found through the search index, or everyone's."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from pydantic import BaseModel

from mdm.model.config import HubConfig
from mdm.model.errors import ConfigError
from mdm.model.mistakes import Mistake
from mdm.services.matching.frozen_model import active_models
from mdm.stewardship.groupings.grouper import GROUPS, KEY, Grouper
from mdm.stewardship.search.clauses import Clause, Term
from mdm.stewardship.search.ranking import Mode, Ranking
from mdm.stewardship.search.searcher import MOST_DETAILS, Searcher
from mdm.stewardship.search.segment_files import Ids
from mdm.stewardship.search.segments import in_parts
from mdm.stewardship.search.terms import WORD, Vocabulary, facets_of
from mdm.store import schema
from mdm.store.database import Connection, Database
from mdm.store.entities import active_golden
from mdm.store.groups import former_golden
from mdm.store.rows import read_value, select_rows

_SLICE_ENTITIES = 100_000


class Member(BaseModel):
    euid: str
    golden: dict[str, Any]


class EntityGroup(BaseModel):
    grouping: str
    group_id: str
    """The EUID of its oldest entity. It changes when that one leaves, or an older one joins."""
    lasting_id: str | None = None
    """It stays with most of the members, whoever comes and goes."""
    crowded: bool
    """The entity stands alone, because too many share its details to be one group."""
    members: list[Member]
    """Oldest first, with the entity itself."""


def groups_of(searcher: Searcher, entity_type: str, euid: str, hidden: Collection[str]) -> list[EntityGroup]:
    """One for each grouping that rests on no `hidden` field, and none for an entity that is not active."""
    config, database = searcher.hub.config, searcher.database
    if not (index := searcher.ranking(entity_type)):
        return []
    vocabulary, ranking = index
    groupers = {}
    for name, grouping in config.groupings_of(entity_type).items():
        with suppress(Mistake):  # It names a field that the index gets only with `mdm apply`.
            if (grouper := Grouper(grouping, vocabulary)).fields.isdisjoint(hidden):
                groupers[name] = grouper
    with database.reading() as connection:
        number = read_value(connection, schema.entities.c.entity_id, euid=euid, status="active")
        if number is None:
            return []
        return [_group(name, grouper, database, connection, ranking, number) for name, grouper in groupers.items()]


def all_groups(
    config: HubConfig, database: Database, connection: Connection, entity_type: str, name: str
) -> pl.DataFrame:
    """`GROUPS` for every active entity, a group's together."""
    if not (models := active_models(connection, config.folder, entity_type)):
        return GROUPS.to_frame()
    grouper = _grouper(config, Vocabulary(models[0]), entity_type, name)
    ids = database.frame(connection, select_rows(schema.entities, "entity_id"))["entity_id"].sort().to_numpy()
    entities, rows = [], []
    for part in np.array_split(ids, len(ids) // _SLICE_ENTITIES + 1):
        golden, records = _stored(grouper, database, connection, part)
        entities.append(golden.select("entity_id", "euid"))
        rows.append(grouper.read(golden, records))
    return grouper.groups(pl.concat(entities), pl.concat(rows))


def groups_around(
    searcher: Searcher, entity_type: str, name: str, entity_ids: Collection[int], since: int | None
) -> pl.DataFrame:
    """`entity_id` and `GROUPS` for the active entities, and for all others in their blocks.

    With `since`, also for those in the blocks that they have left since that transaction."""
    index = searcher.ranking(entity_type) if entity_ids else None
    if not index:
        return GROUPS.to_frame().with_columns(entity_id=pl.lit(None, pl.Int64))
    grouper = _grouper(searcher.hub.config, index[0], entity_type, name)
    with searcher.database.reading() as connection:
        ids = np.array(sorted(entity_ids))
        return _around(grouper, searcher.database, connection, index[1], ids, since).drop("data")


def _grouper(config: HubConfig, vocabulary: Vocabulary, entity_type: str, name: str) -> Grouper:
    try:
        return Grouper(config.groupings_of(entity_type)[name], vocabulary)
    except Mistake:
        raise ConfigError(f"The grouping '{name}' needs a field that the index lacks. Run `mdm apply` first.") from None


def _group(
    name: str, grouper: Grouper, database: Database, connection: Connection, ranking: Ranking, number: int
) -> EntityGroup:
    groups = _around(grouper, database, connection, ranking, np.array([number]), None)
    group_id, crowded = groups.filter(entity_id=number).select("group_id", "crowded").row(0)
    members = groups.filter(group_id=group_id).select("euid", "data").rows()
    listed = [Member(euid=euid, golden=json.loads(data)) for euid, data in members]
    return EntityGroup(grouping=name, group_id=group_id, crowded=crowded, members=listed)


def _around(
    grouper: Grouper, database: Database, connection: Connection, ranking: Ranking, ids: Ids, since: int | None
) -> pl.DataFrame:
    golden, records = _stored(grouper, database, connection, ids)
    rows = blocks = grouper.read(golden, records)
    if since is not None and (former := database.frame(connection, former_golden(ids.tolist(), since))).height:
        blocks = pl.concat([rows, grouper.read(former.with_columns(entity_id=pl.int_range(pl.len())), records)])
    blocks = blocks.select(name for name in blocks.columns if name.startswith(KEY)).unique()
    searches = (list(_clauses(grouper, block))[:MOST_DETAILS] for block in blocks.iter_rows(named=True))
    holders = np.unique(np.concatenate([ids, *(ranking.rank(clauses, Mode.EXACT)[0] for clauses in searches)]))
    if len(holders) > len(ids):
        golden, records = _stored(grouper, database, connection, holders)
        # A search also finds parts of other blocks, whose groups it cannot tell.
        rows = grouper.read(golden, records).join(blocks, blocks.columns, "semi", nulls_equal=True)
        golden = golden.filter(pl.col("entity_id").is_in([*ids.tolist(), *rows["entity_id"]]))
    groups = grouper.groups(golden.select("entity_id", "euid"), rows)
    return groups.join(golden.select("euid", "entity_id", "data"), on="euid", maintain_order="left")


def _clauses(grouper: Grouper, row: Mapping[str, Any]) -> Iterator[Clause]:
    """Every entity of the row's block meets them."""
    for number, detail in enumerate(grouper.details):
        for facet in facets_of(detail.attribute):
            for text in filter(None, (row.get(f"{KEY}{number} {part}") for part in facet.parts)):
                yield from ([Term(facet, word)] for word in (re.findall(WORD, text) if facet.in_words else [text]))


def _stored(
    grouper: Grouper, database: Database, connection: Connection, ids: Ids
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The golden records of the active ones among the entities, and their records."""
    parts = in_parts(ids)
    golden = (active_golden(grouper.model.entity_type, part) for part in parts)
    records = (select_rows(schema.records, "record_id", "system", "updated_at", entity_id=part) for part in parts)
    frame = partial(database.frame, connection)
    return pl.concat(map(frame, golden)), pl.concat(map(frame, records))
