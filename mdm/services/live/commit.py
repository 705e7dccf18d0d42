"""From a workspace to its change set: records, membership, golden records, history and events together."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import repeat
from operator import attrgetter
from typing import Any

import numpy as np
import polars as pl
from pydantic_core import to_json

from mdm.resolve.euids import list_euids
from mdm.services.live.candidates import keys_of
from mdm.services.live.golden import start_golden
from mdm.services.live.reviewing import follow_reviews
from mdm.services.live.state import Entity, Record
from mdm.services.live.workspace import Workspace
from mdm.store import schema
from mdm.store.change_set import ChangeSet, Rows
from mdm.store.database import Table
from mdm.store.live_rows import DuplicateRow, JudgementRow, LockRow, RelationshipRow

Tables = dict[Table, list[tuple[Any, ...]]]

_KEYS_WORTH_A_FRAME = 2000


def change_set(space: Workspace) -> ChangeSet:
    """Every row that the changes come to. Nothing is written yet."""
    follow_reviews(space)
    _number_entities(space)
    changes = ChangeSet(space.start, pending=[start_golden(space)])
    added: Tables = defaultdict(list)
    replaced: Tables = defaultdict(list)
    _add_history(space, added)
    # By age, so that a survivor's row comes before those that name it.
    for entity in [*space.new_entities, *(entity for entity in space.changed_entities if not entity.born)]:
        row = entity.entity_id, space.rules.entity_type, entity.euid, entity.status, _id(entity.survivor)
        (added if entity.born else replaced)[schema.entities].append(row)
    for record in space.changed_records:
        (replaced if record.stored else added)[schema.records].append(_record_row(space, record))
    rewritten = [record for record in space.changed_records if record.version is not record.stored]
    for record in rewritten:
        added[schema.record_versions] += _version_rows(record)
        added[schema.child_rows] += _child_rows(space, record)
        _add_references(space, record, added)
    for rows, tables in ((space.added, added), (space.replaced, replaced)):
        for each in rows:
            tables[each.table].append(each.values())
    for judgement in (each for each in space.added if isinstance(each, JudgementRow)):
        added[schema.judged_records] += [(judgement.judgement_id, *side) for side in judgement.sides.items()]
    for decision in (each for each in space.added if isinstance(each, RelationshipRow)):
        added[schema.related_records] += [(decision.decision_id, *side) for side in decision.sides.items()]
    changes.old_keys, new_keys = _key_changes(space, rewritten)
    changes.added, changes.replaced = {**added, schema.record_keys: new_keys}, {**replaced}
    changes.old_golden = sorted({e.entity_id for change in space.changes for e in change.touched if not e.born})
    if space.found_generic:
        changes.later_generic[space.rules.model.model_id] = space.rules.model.row()["later_generic"]
    if space.rules.model.spec.children:
        changes.old_children = [record.record_id for record in rewritten if record.stored]
    return changes


def _number_entities(space: Workspace) -> None:
    """In the order of the commands that created them, whichever order those were worked out in."""
    if not space.new_entities:
        return
    space.new_entities.sort(key=attrgetter("entity_id"))
    numbers = {entity.entity_id: n for n, entity in enumerate(space.new_entities, space.counters.last_entity + 1)}
    euids = list_euids(np.array(list(numbers.values())), space.rules.config.euid)
    for entity, euid in zip(space.new_entities, euids, strict=True):
        entity.entity_id, entity.euid = numbers[entity.entity_id], euid
    for row in (*space.added, *space.replaced):
        if isinstance(row, DuplicateRow):
            row.entity_a, row.entity_b = (
                numbers.get(row.entity_a, row.entity_a),
                numbers.get(row.entity_b, row.entity_b),
            )
        elif isinstance(row, LockRow):
            row.entity_id = numbers.get(row.entity_id, row.entity_id)


def _id(entity: Entity | None) -> int | None:
    return entity.entity_id if entity else None


def _add_history(space: Workspace, added: Tables) -> None:
    last = space.counters.last_event
    for change in space.changes:
        first = last + 1
        for last, (kind, entity, record_id, other) in enumerate(change.effects, first):
            added[schema.events].append((last, change.transaction_id, _id(entity), record_id, kind, _id(other)))
        row = change.transaction_id, change.kind, change.actor, change.reason, None, first, last
        added[schema.transactions].append(row)


def _record_row(space: Workspace, record: Record) -> tuple[Any, ...]:
    version = record.version
    return (
        record.record_id, _id(record.entity), version.transaction_id, version.updated_at, version.received_at,
        space.rules.entity_type, version.system, version.local_id, version.status, version.data, version.survivor_id,
        record.confirmed_at,
    )  # fmt: skip


def _version_rows(record: Record) -> Iterator[tuple[Any, ...]]:
    for old in record.earlier:
        yield (
            record.record_id,
            old.transaction_id,
            old.updated_at,
            old.received_at,
            old.status,
            old.data,
            old.survivor_id,
        )


def _child_rows(space: Workspace, record: Record) -> Iterator[tuple[Any, ...]]:
    for name, child in space.rules.model.spec.children.items() if record.version.active else ():
        for position, row in enumerate(record.version.row.get(name) or ()):
            subtype = row.get(child.subtype) if child.subtype else None
            yield record.record_id, name, position, subtype and subtype.replace("\0", ""), to_json(row).decode()


def _add_references(space: Workspace, record: Record, added: Tables) -> None:
    references = space.rules.references
    for version in (*record.earlier, record.version) if references else ():
        if references and version.active and version is not record.stored:
            for table, row in references.of_record(record.record_id, version.transaction_id, version.row):
                added[table].append(row)


def _key_changes(space: Workspace, records: Sequence[Record]) -> tuple[list[tuple[int, int, int]], Rows]:
    """The rows of keys to drop, and those to add. Sorted, they fill their index page by page."""
    versions = (version for record in records for version in (record.stored, record.version))
    space.rules.find_keys([version for version in versions if version and version.active])
    model_id, keys, holders = space.rules.model.keyed_as, list[int](), list[int]()
    dropped: list[tuple[int, int, int]] = []
    for record in records:
        old, new = keys_of(record.stored), keys_of(record.version)
        dropped += [(key, record.record_id, model_id) for key in old - new] if old else ()
        keys += new - old
        holders += [record.record_id] * (len(keys) - len(holders))
    if len(keys) < _KEYS_WORTH_A_FRAME:
        return dropped, sorted(zip(keys, holders, repeat(model_id)))
    return dropped, pl.DataFrame({"key": keys, "record_id": holders}).sort("key").with_columns(model_id=model_id)
