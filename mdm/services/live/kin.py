"""The twins and sister companies of some entities. They are found among their candidates, as a write finds those."""

from collections import defaultdict
from collections.abc import Collection

import numpy as np

from mdm.match.bars import Bar
from mdm.match.kinship import kinship
from mdm.services.live.candidates import holders_of, keys_of, neighbours_of
from mdm.services.live.garbage import collector_paused
from mdm.services.live.reader import Reader
from mdm.services.live.rules import Rules
from mdm.store import schema
from mdm.store.database import Connection, Database
from mdm.store.rows import read_column


@collector_paused()
def kin_of(
    database: Database, connection: Connection, rules: Rules, entity_ids: Collection[int]
) -> dict[tuple[int, int], Bar]:
    """By pair of entities, the older first."""
    if {"birth_date", "business_name"}.isdisjoint(attribute.kind for attribute in rules.matcher.attributes):
        return {}
    reader = Reader(connection, database.backend, rules)
    records = reader.numbered(
        read_column(connection, schema.records.c.record_id, entity_id=entity_ids, status="active")
    )
    rules.find_keys([record.version for record in records])
    holders = holders_of(reader, {key for record in records for key in keys_of(record.version)})
    met = {record: neighbours_of(keys_of(record.version), holders, rules.max_block) for record in records}
    reader.numbered({number for numbers in met.values() for number in numbers})
    places: dict[int, int] = defaultdict(lambda: len(places))
    pairs = {
        (places[min(record.record_id, number)], places[max(record.record_id, number)]): (a.entity_id, b.entity_id)
        for record, numbers in met.items()
        for number in numbers
        if (a := record.entity) and (b := reader.records[number].entity) and a is not b
    }
    if not pairs:
        return {}
    scorer = rules.pool([reader.records[number].version for number in places]).scorer
    bars = kinship(scorer, *np.array(list(pairs), np.intp).T).tolist()
    return {(min(ends), max(ends)): Bar(bar) for ends, bar in zip(pairs.values(), bars, strict=True) if bar}
