"""Reading transactions and the event feed."""

from datetime import datetime

from mdm.services.live.entities import record_view, view_at
from mdm.services.live.errors import NotFoundError
from mdm.services.live.evidence import duplicate_views, match_views
from mdm.services.live.past import versions_at
from mdm.services.live.reader import Reader
from mdm.services.live.state import Record
from mdm.services.live.trails import Trail, trail_of
from mdm.services.live.views import Event, RecordView, Transaction, TransactionDetail
from mdm.store import history_queries as history
from mdm.store.database import Connection
from mdm.store.entities import entity_with
from mdm.store.live_queries import MODELS, fetch_rows
from mdm.store.live_rows import DuplicateRow, MatchRow


def read_events(connection: Connection, entity_type: str | None, after: int, limit: int) -> tuple[list[Event], int]:
    """Reads a range of numbers at a time, so that a page costs the same however long the feed is."""
    if limit < 1 or connection.execute(MODELS).first() is None:  # A running load may have the events locked.
        return [], after
    events: list[Event] = []
    cursor, last, width = max(after, 0), history.last_event(connection), limit
    while len(events) < limit and cursor < last:
        start, cursor = cursor, min(cursor + width, last)
        events += [Event(**row._mapping) for row in history.feed(connection, entity_type, start, cursor, limit)]
        width *= 2
    return (events[:limit], events[limit - 1].event_id) if len(events) >= limit else (events, cursor)


def transactions_of(reader: Reader, euid: str, before: int | None, limit: int) -> list[Transaction]:
    """Those of its trail, whichever EUIDs its records had at the time."""
    rows = [row for row in _trail(reader, euid).transactions if before is None or row.transaction_id < before]
    decisions = history.decisions_in(reader.connection, rows[:limit])
    return [Transaction(**row._mapping, decision=decisions.get(row.transaction_id)) for row in rows[:limit]]


def former_euid(reader: Reader, euid: str, time: datetime) -> str | None:
    """The entity that held its records at that time, as before a split. None if there was no other."""
    return _trail(reader, euid).euid_at(history.moment_at(reader.connection, time))


def _trail(reader: Reader, euid: str) -> Trail:
    return trail_of(reader.connection, entity_with(reader.connection, reader.entity(euid).euid))


def transaction_detail(reader: Reader, number: int) -> TransactionDetail:
    connection = reader.connection
    found = history.transactions(connection, [number] if reader.rules.model.model_id else [])
    row = found[0] if found else None
    span = (row.first_event - 1, row.last_event) if row and row.first_event else None
    feed = history.feed(connection, reader.rules.entity_type, *span) if span else ()
    if row is None or (span and not feed):
        raise NotFoundError("There is no transaction with that number.")
    events = history.events_of_transactions(connection, [row])
    entities = [reader.stub(n) for n in sorted({n for event in events for n in (event.entity_id, event.other_id) if n})]
    reader.complete(entities)
    named = reader.numbered(sorted({event.record_id for event in events if event.record_id}))
    written = [
        record for record, version in versions_at(reader, named, number).items() if version.transaction_id == number
    ]
    members = {n for entity in entities for n in history.members_at(connection, entity.entity_id, number)}
    matches = fetch_rows(connection, MatchRow, ("record_id",), members, ended=True)
    pairs = fetch_rows(connection, DuplicateRow, ("record_a", "record_b"), members, ended=True)
    return TransactionDetail(
        **row._mapping,
        decision=history.decisions_in(connection, [row]).get(number),
        before=[view for entity in entities if (view := view_at(reader, entity, number - 1))],
        after=[view for entity in entities if (view := view_at(reader, entity, number))],
        records_before=_records_at(reader, written, number - 1),
        records_after=_records_at(reader, written, number),
        events=[Event(**row._mapping) for row in feed],
        matches=match_views(reader, [match for match in matches if number in (match.transaction_id, match.ended_by)]),
        potential_duplicates=duplicate_views(reader, [p for p in pairs if number in (p.transaction_id, p.ended_by)]),
    )


def _records_at(reader: Reader, records: list[Record], moment: int) -> list[RecordView]:
    links = history.link_events(reader.connection, [record.record_id for record in records])
    places = {event.record_id: reader.stub(event.entity_id) for event in links if event.transaction_id <= moment}
    return [
        record_view(reader, version, None if version.status == "deleted" else places.get(record.record_id))
        for record, version in versions_at(reader, records, moment).items()
    ]
