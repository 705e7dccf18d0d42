"""Takes an erased entity's ids out of the references of other records, and out of their history."""

from collections.abc import Mapping
from typing import Any

from pydantic_core import to_json

from mdm.admin.erasure.holds import records_on_hold
from mdm.admin.erasure.subject import Subject
from mdm.model.relations import all_references
from mdm.services.erasure_ledger.erased_names import without_names
from mdm.services.live.commands import BaseCommand
from mdm.services.live.index import LiveIndex
from mdm.services.live.revision import Revision
from mdm.services.live.turn import Turn
from mdm.store import history_queries as history
from mdm.store import schema, subject_rows
from mdm.store.database import Table
from mdm.store.live_queries import fetch
from mdm.store.records import WHOLE_RECORDS
from mdm.store.rows import change_rows, delete_rows, stream_rows

_AT_ONCE = 5000


def forget_mentions(subject: Subject, live: LiveIndex, asked: BaseCommand) -> int:
    """Gives the number of records that named it. Those under a legal hold stay as they are."""
    connection = subject.connection
    links = subject_rows.references_naming(connection, subject.entity_type, subject.names)
    records = fetch(connection, WHOLE_RECORDS, {link.record_id for link in links})
    left = {*records_on_hold(subject.hub, connection, records), *subject.record_ids}
    records = [record for record in records if record.record_id not in left]
    for entity_type in dict.fromkeys(record.entity_type for record in records):
        naming = [record for record in records if record.entity_type == entity_type]
        for start in range(0, len(naming), _AT_ONCE):
            _Mentions(subject, live, entity_type, naming[start : start + _AT_ONCE]).forget(asked)
    cleared = {record.record_id for record in records}
    for link in (link for link in links if link.record_id in cleared):
        delete_rows(connection, schema.references, **link._asdict())
    return len(records)


class _Mentions:
    def __init__(self, subject: Subject, live: LiveIndex, entity_type: str, records: list[Any]) -> None:
        self._subject, self._live, self._records, self._connection = subject, live, records, subject.connection
        self._rules = live.rules(entity_type, self._connection)
        references = all_references(entity_type, self._rules.model.spec)
        self._references = [reference for reference in references if reference.to_type == subject.entity_type]

    def forget(self, asked: BaseCommand) -> None:
        systems = {record.record_id: record.system for record in self._records}
        turn = Turn(self._subject.hub, self._live.database, self._connection)
        revision = Revision(
            turn, self._rules, "erase", asked.model_copy(update={"entity_type": self._rules.entity_type})
        )
        changed = [
            (r, new) for r in self._records if r.entity_id and (new := self._without(r.data, r.system)) != r.data
        ]
        revision.new_values = {record.record_id: to_json(new).decode() for record, new in changed}
        revision.refresh({record.entity_id for record, _ in changed})
        for table in (schema.records, schema.record_versions, schema.held_updates):
            for row in list(stream_rows(self._connection, table, record_id=list(systems))):
                self._rewrite(table, row, self._without(row.data, systems[row.record_id]))
        homes: dict[int, set[str]] = {}
        for event in history.link_events(self._connection, list(systems)):
            homes.setdefault(event.entity_id, set()).add(systems[event.record_id])
        for table in (schema.golden_versions, schema.locks):
            for row in list(stream_rows(self._connection, table, entity_id=list(homes))):
                self._rewrite(table, row, self._without(row.data, *homes[row.entity_id]))

    def _without(self, data: Mapping[str, Any], *systems: str) -> Mapping[str, Any]:
        for system in systems:
            data = without_names(data, system, self._references, lambda _, *name: name in self._subject.names)
        return data

    def _rewrite(self, table: Table, row: Any, data: Mapping[str, Any]) -> None:
        if data != row.data:
            key = {column.name: getattr(row, column.name) for column in table.primary_key}
            change_rows(self._connection, table, {"data": data}, **key)
