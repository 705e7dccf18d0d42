"""The one way into the index: records, membership, golden records, history and events change together."""

from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import nullcontext
from datetime import UTC, datetime
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from pydantic_core import to_json

from mdm.resolve.euids import list_euids
from mdm.services.live.golden import start_golden
from mdm.services.live.key_rows import key_changes
from mdm.services.live.reviews import refresh_reviews
from mdm.services.live.state import Entity, Record
from mdm.services.live.workspace import Workspace
from mdm.store import schema
from mdm.store.counters import Counters, write_counters
from mdm.store.live_rows import JudgementRow
from mdm.store.live_writes import Writes

_FEW_ROWS = 2000


class Prepared(NamedTuple):
    writes: Writes
    golden: Future[Writes]
    counters: Counters


def prepare(space: Workspace, reviews: bool = True) -> Prepared:
    """Every row that the changes come to. Nothing is written yet. Without `reviews`, the caller sees to those."""
    _number_entities(space)
    golden = start_golden(space)
    if reviews:
        refresh_reviews(space)
    writes = Writes()
    if space.found_generic:
        writes.later_generic[space.rules.model.model_id] = space.rules.model.row()["later_generic"]
    last_event = _add_history(space, writes)
    _add_entities(space, writes)
    _add_records(space, writes)
    for rows, tables in ((space.added, writes.added), (space.replaced, writes.replaced)):
        for row in rows:
            tables[row.table].append(attrgetter(*row.table.columns.keys())(row))
    for row in space.added:
        if isinstance(row, JudgementRow):
            writes.added[schema.judged_records] += [(row.judgement_id, *own) for own in row.sides.items()]
    counters = Counters(
        last_entity=space.counters.last_entity + len(space.new_entities),
        last_record=space.counters.last_record + len(space.new_records),
        last_transaction=space.counters.last_transaction + len(space.changes),
        last_event=last_event,
    )
    return Prepared(writes, golden, counters)


def commit(space: Workspace, prepared: Prepared) -> Counters:
    """Inside the caller's database transaction, which holds the lock on the counters."""
    connection, backend = space.connection, space.backend
    with backend.in_one_trip(connection) if prepared.writes.count() < _FEW_ROWS else nullcontext():
        prepared.writes.send(connection, backend)
        prepared.golden.result().send(connection, backend)
        if prepared.counters != space.counters:
            write_counters(connection, prepared.counters)
    return prepared.counters


def _number_entities(space: Workspace) -> None:
    if not space.new_entities:
        return
    space.new_entities.sort(key=attrgetter("age"))
    numbers = range(space.counters.last_entity + 1, space.counters.last_entity + 1 + len(space.new_entities))
    euids = list_euids(np.array(numbers), space.rules.config.euid)
    for entity, number, euid in zip(space.new_entities, numbers, euids, strict=True):
        entity.entity_id, entity.euid, space.entities[number] = number, euid, entity


def _id(entity: Entity | None) -> int | None:
    return entity.entity_id if entity else None


def _add_history(space: Workspace, writes: Writes) -> int:
    # Never before the last, or a clock that was set back would disorder the view as of a time.
    now = max(filter(None, (datetime.now(UTC), space.last_commit)))
    last, events = space.counters.last_event, writes.added[schema.events]
    for change in space.changes:
        first = last + 1
        for last, (kind, entity, record_id, other) in enumerate(change.effects, first):
            events.append((last, change.transaction_id, _id(entity), record_id, kind, _id(other)))
        row = change.transaction_id, change.kind, change.actor, change.reason, now, first, last
        writes.added[schema.transactions].append(row)
    return last


def _add_entities(space: Workspace, writes: Writes) -> None:
    # By age, so that a survivor's row comes before those that name it.
    for entity in [*space.new_entities, *(own for own in space.changed_entities if not own.is_new)]:
        row = entity.entity_id, space.rules.entity_type, entity.euid, entity.status, _id(entity.survivor)
        (writes.added if entity.is_new else writes.replaced)[schema.entities].append(row)
    touched = {entity.entity_id for change in space.changes for entity in change.touched if not entity.is_new}
    writes.old_golden = sorted(touched)


def _add_records(space: Workspace, writes: Writes) -> None:
    rewritten = [record for record in space.changed_records if record.version is not record.stored]
    writes.old_keys, new_keys = key_changes(space, [(record, record.version) for record in rewritten])
    writes.added[schema.record_keys] = sorted(new_keys)
    for record in space.changed_records:
        own = record.version
        row = (
            record.record_id, _id(record.entity), own.transaction_id, own.updated_at, own.received_at,
            space.rules.entity_type, own.system, own.local_id, own.status, own.data, own.survivor_id,
            record.confirmed_at,
        )  # fmt: skip
        (writes.replaced if record.stored else writes.added)[schema.records].append(row)
    for record in rewritten:
        number = record.record_id
        writes.added[schema.record_versions] += [
            (number, own.transaction_id, own.updated_at, own.received_at, own.status, own.data, own.survivor_id)
            for own in record.earlier
        ]
        if space.rules.model.spec.children:
            writes.old_children += [number] * (record.stored is not None)
            writes.added[schema.child_rows] += _child_rows(space, record)


def _child_rows(space: Workspace, record: Record) -> Iterator[tuple[Any, ...]]:
    for name, child in space.rules.model.spec.children.items() if record.version.active else ():
        for position, row in enumerate(record.version.row.get(name) or ()):
            subtype = row.get(child.subtype) if child.subtype else None
            yield record.record_id, name, position, subtype and subtype.replace("\0", ""), to_json(row).decode()
