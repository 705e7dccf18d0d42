"""An erasure's changes to the database, inside one transaction of the index that holds the writers' lock."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from mdm.admin.erasure import finding
from mdm.admin.erasure.mentions import forget_mentions
from mdm.admin.erasure.places import PLACES
from mdm.admin.erasure.subject import Subject, members
from mdm.model.stewardship import Stewardship
from mdm.services.erasure_ledger.ledger import Erasure, now
from mdm.services.erasure_ledger.marks import Marks
from mdm.services.hub import Hub
from mdm.services.live.commands import BaseCommand, Delete
from mdm.services.live.index import LiveIndex
from mdm.services.live.revision import Revision
from mdm.services.live.turn import Turn
from mdm.store import schema
from mdm.store.database import Connection, Database
from mdm.store.entities import family_of
from mdm.store.erasures import erasures
from mdm.store.live_queries import ENTITIES_BY_EUID, ENTITIES_BY_ID, RECORDS_BY_ID, fetch
from mdm.store.placement import WITH_THE_QUEUE, all_tables, beside
from mdm.store.queue import read_queue_state
from mdm.store.rows import add_rows, select_rows, stream_rows
from mdm.store.subject_rows import found_rows


def unvetoed(hub: Hub, database: Database) -> LiveIndex:
    """The index with no transaction plug-ins: only a legal hold stops an erasure."""
    types = {
        name: entity_type.model_copy(update={"stewardship": Stewardship()})
        for name, entity_type in hub.config.entity_types.items()
    }
    return LiveIndex(replace(hub, config=hub.config.model_copy(update={"entity_types": types})), database)


def marked_records(
    database: Database, connection: Connection, entity_type: str, marks: Marks, among: Sequence[int] | None = None
) -> list[int]:
    """Reads every local id, since the marks give none away."""
    wanted: dict[str, Any] = {"entity_type": entity_type} | ({} if among is None else {"record_id": among})
    rows = database.frame(connection, select_rows(schema.records, "record_id", "system", "local_id", **wanted))
    doubted = [number for number, system, local_id in rows.iter_rows() if marks.judge(system, local_id) is not False]
    found = stream_rows(connection, schema.records, record_id=doubted)
    return [record.record_id for record in found if marks.cover(record.system, record.local_id, record.data)]


def find_again(live: LiveIndex, connection: Connection, erasure: Erasure, record_ids: Sequence[int]) -> Subject:
    """In an older state of the index, its records may share an entity with others. They are parted from those."""
    records = fetch(connection, RECORDS_BY_ID, record_ids)
    places = {row.entity_id for row in (*records, *fetch(connection, ENTITIES_BY_EUID, erasure.euids)) if row.entity_id}
    found = (family_of(connection, entity) for entity in sorted(fetch(connection, ENTITIES_BY_ID, places)))
    families = {record[0].entity_id: record for record in found}
    whole = [family for family in families.values() if members(connection, family) <= set(record_ids)]
    entities: list[Any] = [entity for entity_id in whole for entity in entity_id]
    kept = {None, *(entity.entity_id for entity in entities)}
    common = {"entity_type": erasure.entity_type, "actor": erasure.actor}
    latest = max([now(), *(record.confirmed_at or record.received_at for record in records)])
    parted = [record for record in records if record.entity_id not in kept]
    live.apply([Delete(**common, system=r.system, local_id=r.local_id, received_at=latest) for r in parted], connection)
    rules, marks = live.rules(erasure.entity_type, connection), Marks(live.hub, erasure.entity_type, erasure.marks)
    return Subject(live.hub, connection, rules, marks, entities, record_ids)


def remove(subject: Subject, index: Database, queue: Database | Connection, erasure: Erasure) -> Counter[str]:
    """The rows changed in each table. `queue` is its database, or a transaction there that the caller commits."""
    connection, tables = subject.connection, {table.name: table for table in all_tables()}
    asked = BaseCommand(entity_type=erasure.entity_type, actor=erasure.actor, reason=f"Erasure {erasure.id}")
    number, changed = _retire(subject, index, asked), Counter[str]()
    changed["references in other records"] = forget_mentions(subject, unvetoed(subject.hub, index), asked)
    for name, steps in PLACES.items():
        if name not in WITH_THE_QUEUE:
            changed[name] = sum(step(subject, connection, tables[name]) for step in steps)

    def aside(queue_connection: Connection) -> None:
        read_queue_state(queue_connection, lock=True)  # Waits for a write that was being queued meanwhile.
        for name in filter(WITH_THE_QUEUE.__contains__, PLACES):
            changed[name] = sum(step(subject, queue_connection, tables[name]) for step in PLACES[name])

    if isinstance(queue, Connection):
        aside(queue)
    else:
        with beside(connection, queue, writes=True) as queue_connection:
            aside(queue_connection)
    add_rows(connection, erasures, {"erasure_id": erasure.id, "transaction_id": number})
    return +changed


def _retire(subject: Subject, index: Database, asked: BaseCommand) -> int:
    """Deletes its records as one transaction, which ends their keys, links and reviews, and tells the feed."""
    connection, table = subject.connection, schema.held_updates
    holds = [row["hold_id"] for row in found_rows(connection, table, finding.held_updates(subject, connection, table))]
    if not (subject.entity_ids or subject.record_ids or holds):
        return 0
    revision = Revision(Turn(subject.hub, index, connection), subject.rules, "erase", asked)
    return revision.erase(subject.entity_ids, subject.record_ids, holds)
