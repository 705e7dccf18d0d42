"""What history says of records and entities."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from mdm.services.live.reader import Reader
from mdm.services.live.state import Entity, Record, Version
from mdm.services.live.workspace import Workspace
from mdm.store import history_queries as history


def versions_at(reader: Reader, records: Sequence[Record], moment: int) -> dict[Record, Version]:
    """Leaves out the records that did not exist yet."""
    later = [record.record_id for record in records if record.version.transaction_id > moment]
    past, found = history.past_records(reader.connection, later, moment), {}
    for record in records:
        if record.version.transaction_id <= moment:
            found[record] = record.version
        elif row := past.get(record.record_id):
            name = record.version.system, record.version.local_id
            state = row.status, row.updated_at, row.received_at, row.survivor_id, row.transaction_id, row.data
            found[record] = Version(*name, *state)
    return found


def kinds_of(space: Workspace, transaction_ids: Collection[int]) -> dict[int, str]:
    """Whether the transactions are stored or still in the workspace."""
    stored = {row.transaction_id: row.kind for row in history.transactions(space.connection, transaction_ids)}
    last = space.counters.last_transaction
    return {number: stored[number] if number <= last else space.change(number).kind for number in transaction_ids}


class Origin(NamedTuple):
    entity: Entity
    transaction_id: int
    kind: str
    """The transaction that split it, and its kind."""


def origin_of(space: Workspace, entity: Entity) -> Origin | None:
    """None unless the entity began as a part of another."""
    origin, born = entity.origin, entity.born
    if not born:
        first = history.events_of_entities(space.connection, [entity.entity_id])[:2]
        if [event.kind for event in first] == ["created", "split"]:
            origin, born = space.stub(first[1].other_id), first[1].transaction_id
    return Origin(origin, born, kinds_of(space, [born])[born]) if origin else None


@dataclass(frozen=True)
class PastMerge:
    """A retired entity, and where its heir's present records were just before the merge."""

    entity: Entity
    transaction_id: int
    holders: set[int]
    opposite: set[int]
    """Those that were on the other side: in its survivor, or in the heir before this branch joined it."""


def past_merges(reader: Reader, heir: Entity) -> Iterator[PastMerge]:
    """The merges that made an entity, latest first."""
    trails = defaultdict(list)
    for event in history.link_events(reader.connection, [record.record_id for record in heir.active]):
        if event.kind == "linked":
            trails[event.record_id].append(event)
    visited = [reader.stub(number) for number in {event.entity_id for trail in trails.values() for event in trail}]
    reader.complete(visited)
    retired = {entity.entity_id for entity in visited if entity is not heir and entity.heir is heir}
    events = history.events_of_entities(reader.connection, retired)
    merges = {event.entity_id: event for event in events if event.kind == "merged"}
    starts = {number: merge.event_id for number, merge in merges.items()}
    for trail in trails.values():
        for old, new in pairwise(trail):
            if old.entity_id in merges and new.transaction_id == merges[old.entity_id].transaction_id:
                starts[old.entity_id] = min(starts[old.entity_id], new.event_id)

    def held_by(entity: Entity, before: int) -> set[int]:
        places = {n: event.entity_id for n, trail in trails.items() for event in trail if event.event_id < before}
        return {number for number, place in places.items() if place == entity.entity_id}

    for number in sorted(merges, key=starts.__getitem__, reverse=True):
        entity = step = reader.stub(number)
        opposite: set[int] = set()
        while step.survivor:
            opposite |= held_by(step.survivor, starts.get(step.entity_id, starts[number]))
            step = step.survivor
        holders = held_by(entity, starts[number])
        yield PastMerge(entity, merges[number].transaction_id, holders, opposite - holders)
