"""Many entities as they were at any transaction of a span, so that a message is the same whenever it is made."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

from pydantic_core import from_json

from mdm.store import feed_queries as queries
from mdm.store.database import Connection, Query
from mdm.store.live_queries import ENTITIES_BY_ID

Name = tuple[str, str]
"""A system and a local id."""

_MOMENT = itemgetter(0)


class State(NamedTuple):
    records: list[Name]
    golden: dict[str, Any]
    whole: bool = True
    """False if an erasure has since taken part of it."""


class Past:
    def __init__(self, connection: Connection, entity_type: str, ids: Collection[int], first: int, last: int) -> None:
        def fetch(query: Query, wanted: Collection[int]) -> Sequence[Any]:
            return connection.execute(query, {"wanted": wanted, "first": first, "last": last}).all() if wanted else ()

        self.euids: dict[int, str] = {row[0]: row[2] for row in fetch(ENTITIES_BY_ID, ids) if row[1] == entity_type}
        """Only those of the entity type."""
        events = fetch(queries.LINKED_OR_ERASED, self.euids)
        self.erased = {entity_id for entity_id, _, kind in events if kind == "erased"}
        """At any time, later ones too: nothing more is said of them."""
        kept = self.euids.keys() - self.erased

        self._ever: dict[int, set[int]] = defaultdict(set)
        for entity_id, record_id, _ in events:
            if entity_id in kept:
                self._ever[entity_id].add(record_id)
        records = set[int]().union(*self._ever.values())
        self._places: dict[int, list[tuple[int, int | None]]] = defaultdict(list)
        for _, record_id, moment, entity_id, kind in sorted(map(tuple, fetch(queries.LINKS, records))):
            self._places[record_id].append((moment, entity_id if kind == "linked" else None))
        self.names: dict[int, Name] = {row[0]: (row[1], row[2]) for row in fetch(queries.NAMES, records)}

        self._golden: dict[int, list[tuple[int, str]]] = defaultdict(list)
        present = {row[0]: (row[1], row[2]) for row in fetch(queries.GOLDEN, kept)}
        changed = [number for number in kept if number not in present or present[number][0] > first]
        for entity_id, moment, data in sorted(map(tuple, fetch(queries.PAST_GOLDEN, changed))):
            self._golden[entity_id].append((moment, data))
        for entity_id, version in present.items():
            self._golden[entity_id].append(version)

    def place(self, record_id: int, moment: int) -> int | None:
        """The entity that the record was in."""
        places = self._places.get(record_id, [])
        found = bisect_right(places, moment, key=_MOMENT)
        return places[found - 1][1] if found else None

    def is_new(self, record_id: int, moment: int) -> bool:
        return record_id in self._places and self._places[record_id][0][0] == moment

    def state(self, entity_id: int, moment: int) -> State:
        """With no records if it was not active."""
        members = [
            record_id for record_id in self._ever.get(entity_id, ()) if self.place(record_id, moment) == entity_id
        ]
        if not members:
            return State([], {})
        records = sorted(self.names[member] for member in members if member in self.names)
        versions = self._golden.get(entity_id, [])
        found = bisect_right(versions, moment, key=_MOMENT)
        if found and (golden := from_json(versions[found - 1][1])):
            return State(records, golden, len(records) == len(members))
        # That version has been erased, and the newest stands in for it.
        return State(records, (versions and from_json(versions[-1][1])) or {}, False)
