"""An entity's past, found through the records that are its own now and the entities that held them at the time.

An EUID alone would mislead: while two people were wrongly merged, all that was done to either names the survivor.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from mdm.services.live.commands import RECORD_CHANGES
from mdm.store import history_queries as history
from mdm.store import schema
from mdm.store.database import Connection
from mdm.store.entities import euids_of, family_of
from mdm.store.history_queries import Stay
from mdm.store.live_queries import fetch_rows
from mdm.store.live_rows import DuplicateRow
from mdm.store.rows import read_column


@dataclass(frozen=True)
class Trail:
    entity_type: str
    stays: list[Stay]
    """Its present EUID comes first."""
    transactions: Sequence[Any]
    """Those that concern it, newest first."""
    foreign_writes: set[int]
    """The transactions that, during a stay, wrote only records that are now another entity's."""

    def euid_at(self, moment: int) -> str | None:
        """An entity outside its family that held one of its records just after that transaction."""
        return next((stay.euid for stay in self.stays if (stay.since or 0) <= moment < (stay.until or 0)), None)


def trail_of(connection: Connection, entity: Any) -> Trail:
    """`entity` is a row of `mdm_entities`. A retired one stands for the entity that it leads to."""
    family = {row.entity_id: row.euid for row in family_of(connection, entity)}
    family_events = history.events_of_entities(connection, family)
    links = _links_by_record(connection, family, family_events)
    visited = {event.entity_id for events in links.values() for event in events} - family.keys()
    events = [*family_events, *history.events_of_entities(connection, visited)]
    stays = _stays(family, family | euids_of(connection, visited), links, events)
    by_entity = defaultdict(list)
    for stay in stays:
        by_entity[stay.entity_id].append(stay)

    def is_during(entity_id: int, number: int) -> bool:
        return any(stay.covers(number) for stay in by_entity[entity_id])

    events = [event for event in events if is_during(event.entity_id, event.transaction_id)]
    numbers = {event.transaction_id for event in events}
    # The decision on a pair is an event of only its first entity.
    for pair in fetch_rows(connection, DuplicateRow, ("entity_b",), set(by_entity), ended=True):
        if pair.ended_by and pair.status != "moot" and is_during(pair.entity_b, pair.ended_by):
            numbers.add(pair.ended_by)
    others = [event for event in events if event.record_id and event.record_id not in links]
    concerning = {event.transaction_id for event in events if event.record_id in links}
    concerning |= _departures(connection, {event.record_id for event in others}, by_entity.keys())
    found = history.transactions(connection, numbers)
    unrelated = {row.transaction_id for row in found if row.kind in RECORD_CHANGES} - concerning
    return Trail(
        entity.entity_type,
        stays,
        [row for row in found if row.transaction_id not in unrelated],
        unrelated & {event.transaction_id for event in others},
    )


def _links_by_record(connection: Connection, family: Collection[int], events: Sequence[Any]) -> dict[int, list[Any]]:
    """The link events of its members, and of the records that were deleted from it."""
    members = set(read_column(connection, schema.records.c.record_id, entity_id=list(family)))
    former = {event.record_id for event in events if event.record_id} - members
    deleted = set(read_column(connection, schema.records.c.record_id, record_id=former, status="deleted"))
    links = defaultdict(list)
    for event in history.link_events(connection, members | deleted):
        links[event.record_id].append(event)
    homes = _homes(connection, {number: found for number, found in links.items() if number not in members})
    return {number: found for number, found in links.items() if number in members or homes[number] in family}


def _homes(connection: Connection, links: dict[int, list[Any]]) -> dict[int, int]:
    """Each deleted record's last entity or, if a merge that was later undone took it there, its entity before."""
    earlier = {event.entity_id for found in links.values() for event in found if event.entity_id != found[-1].entity_id}
    merges, last_split = set(), dict[int, int]()
    for event in history.events_of_entities(connection, earlier):
        if event.kind == "merged":
            merges.add((event.entity_id, event.transaction_id))
        elif event.kind == "split":
            last_split[event.entity_id] = event.transaction_id
    homes = {}
    for number, found in links.items():
        homes[number] = found[-1].entity_id
        for left, came in reversed([*pairwise(found)]):
            if left.entity_id == came.entity_id:
                continue
            if (left.entity_id, came.transaction_id) not in merges:
                break
            if last_split.get(left.entity_id, 0) > found[-1].transaction_id:
                homes[number] = left.entity_id
    return homes


def _stays(
    family: Collection[int], euids: dict[int, str], links: dict[int, list[Any]], events: Sequence[Any]
) -> list[Stay]:
    """The family's come first. They have no end, since a retired EUID still leads to the entity."""
    heir, splits, starts = next(iter(family)), defaultdict(list), dict[int, int]()
    for event in events:
        starts.setdefault(event.entity_id, event.transaction_id)
        if event.kind == "split":
            splits[event.entity_id].append(event.transaction_id)
    spans = {span for record_links in links.values() for span in _spans(record_links, family, heir, splits)}
    joined = [(n, min((since for entity_id, since, _ in spans if entity_id == n), default=0), None) for n in family]
    left = sorted((span for span in spans if span[0] not in family), key=lambda span: span[:2])
    return [
        Stay(entity_id, euids[entity_id], since if since > starts.get(entity_id, since) else None, until)
        for entity_id, since, until in (*joined, *left)
    ]


def _spans(
    links: Sequence[Any], family: Collection[int], heir: int, splits: dict[int, list[int]]
) -> Iterator[tuple[int, int, int | None]]:
    """Each entity that one record was in, with the transactions by which it came and went."""

    def moved_unlinked(last: Any, to: int, latest: int) -> int:
        # An inactive record moves with no event of its own.
        return min((number for number in splits[to] if last.transaction_id <= number <= latest), default=latest)

    last, since = links[0], links[0].transaction_id
    for event in links:
        if event.entity_id != last.entity_id:
            moved = event.transaction_id
            moved = moved_unlinked(last, event.entity_id, moved) if last.kind == "unlinked" else moved
            yield last.entity_id, since, moved
            since = moved
        last = event
    if last.entity_id in family:
        yield last.entity_id, since, None
    else:
        yield last.entity_id, since, moved_unlinked(last, heir, max([last.transaction_id, *splits[heir]]))


def _departures(connection: Connection, record_ids: Collection[int], entity_ids: Collection[int]) -> set[int]:
    """The transactions that moved any of these records out of those entities."""
    places: dict[int, int] = {}
    found = set()
    for event in history.link_events(connection, record_ids):
        if places.get(event.record_id) in entity_ids and event.entity_id not in entity_ids:
            found.add(event.transaction_id)
        places[event.record_id] = event.entity_id
    return found
