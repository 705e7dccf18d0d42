"""The audit log's entries about one entity, and finding that entity when it is no longer in use.

An entry is about a person for as long as its EUID held one of their present records. A write to a record shows for
whoever has that record now. Exports, backups and queries that name no EUIDs count from when the person arrived.
"""

from collections.abc import Collection, Mapping
from typing import Any

from mdm.services.access.masks import Mask
from mdm.services.erasure_ledger.marks import text_in, words
from mdm.services.live.trails import trail_of
from mdm.store import history_queries as history
from mdm.store.audit_queries import Mention, Person, write_label
from mdm.store.database import Connection
from mdm.store.entities import entity_with, euids_of
from mdm.store.models import is_empty
from mdm.store.records import records_not_in_use


def person_with(connection: Connection, euid: str) -> Person | None:
    """None if the index never issued the EUID."""
    if is_empty(connection) or not (entity := entity_with(connection, euid)):
        return None
    trail = trail_of(connection, entity)
    ends = {number for stay in trail.stays for number in (stay.since, stay.until) if number}
    times = {row.transaction_id: row.committed_at for row in history.transactions(connection, ends)}
    found = trail.transactions
    erased_at = max((row.committed_at for row in found if row.kind == "erase"), default=None)
    return Person(
        mentions=[Mention(stay.euid, times.get(stay.since), times.get(stay.until)) for stay in trail.stays],
        foreign_writes=[write_label(number) for number in trail.foreign_writes],
        loads=[write_label(row.transaction_id) for row in found if row.kind == "load"],
        entity_type=trail.entity_type,
        held=(found[-1].committed_at, erased_at) if found else None,
    )


def find_not_in_use(connection: Connection, entity_type: str, text: str, mask: Mask) -> dict[str, Mapping[str, Any]]:
    """The EUID and values of the deactivated and deleted records that have this local id, or all of these words.

    Search holds only active records. The words of a field that the mask hides do not count.
    """
    wanted = set(words(text))

    def is_meant(record: Any) -> bool:
        names = (record.local_id, f"{record.system}/{record.local_id}")
        is_named = text.casefold() in map(str.casefold, names)
        return is_named or wanted <= set(words(text_in(mask.values(record.data))))

    local_ids = {text, text.partition("/")[2] or text}
    records = list(filter(is_meant, records_not_in_use(connection, entity_type, wanted, local_ids))) if wanted else []
    places = _last_places(connection, records)
    euids = euids_of(connection, set(places.values()))
    return {euids[places[record.record_id]]: record.data for record in records if record.record_id in places}


def _last_places(connection: Connection, records: Collection[Any]) -> dict[int, int]:
    deleted = [record.record_id for record in records if not record.entity_id]
    places = {event.record_id: event.entity_id for event in history.link_events(connection, deleted)}
    return places | {record.record_id: record.entity_id for record in records if record.entity_id}
