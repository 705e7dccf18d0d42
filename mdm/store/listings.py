"""The reports that list changes one by one, newest first. They name records and entities, but give no values."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Select, Table, case, select, text

from mdm.store import schema
from mdm.store.database import Database
from mdm.store.history_ranges import last_before, written
from mdm.store.models import is_empty

_transactions, _events = schema.transactions.c, schema.events.c
_a, _b = schema.entities.alias("a"), schema.entities.alias("b")
_record, _partner = schema.records.alias("record"), schema.records.alias("partner")
_when, _actor = _transactions.committed_at.label("time"), _transactions.actor.label("by")
_note, _transaction = _transactions.reason.label("note"), _transactions.transaction_id.label("transaction")

Row = dict[str, Any]


@dataclass(frozen=True)
class Listing:
    table: Table
    """Whose key orders the rows."""
    query: Callable[[str], Select[Any]]

    @property
    def columns(self) -> list[str]:
        return self.query("").selected_columns.keys()

    def page(
        self, index: Database, entity_type: str, period: tuple[datetime, datetime], before: int | None, limit: int
    ) -> dict[int, Row]:
        """By the key to give as `before`."""
        (key,) = self.table.primary_key
        with index.reading() as connection:
            if is_empty(connection):
                return {}
            within = written(connection, self.table, *(last_before(connection, time) for time in period))
            query = self.query(entity_type).add_columns(key.label("key")).where(within)
            query = query.where(key < before) if before else query
            rows = [dict(row) for row in connection.execute(query.order_by(key.desc()).limit(limit)).mappings()]
        return {row.pop("key"): row for row in rows}

    def whole(self, index: Database, entity_type: str, period: tuple[datetime, datetime]) -> Iterator[Row]:
        rows = self.page(index, entity_type, period, None, 10_000)
        while rows:
            yield from rows.values()
            rows = self.page(index, entity_type, period, min(rows), 10_000)


def _assumed_matches(entity_type: str) -> Select[Any]:
    match = schema.assumed_matches.c
    models = select(schema.models.c.model_id).where(schema.models.c.entity_type == entity_type)
    partner = _partner.c.system.label("partner_system"), _partner.c.local_id.label("partner_local_id")
    return (
        select(
            _when,
            _a.c.euid,
            _record.c.system,
            _record.c.local_id,
            *partner,
            match.probability,
            match.rule,
            match.status,
        )
        .select_from(schema.assumed_matches)
        .join(schema.transactions, _transactions.transaction_id == match.transaction_id)
        .join(_record, _record.c.record_id == match.record_id)
        .join(_partner, _partner.c.record_id == match.partner_id)
        .outerjoin(_a, _a.c.entity_id == _record.c.entity_id)
        .where(match.model_id.in_(models))
    )


def _potential_duplicates(entity_type: str) -> Select[Any]:
    duplicate, ending = schema.potential_duplicates.c, schema.transactions.alias("ending")
    closed = ending.c.committed_at.label("closed"), ending.c.actor.label("by")
    return (
        select(
            _when,
            _a.c.euid,
            _b.c.euid.label("other_euid"),
            duplicate.probability,
            duplicate.reason,
            duplicate.status,
            *closed,
        )
        .select_from(schema.potential_duplicates)
        .join(schema.transactions, _transactions.transaction_id == duplicate.transaction_id)
        .join(_a, _a.c.entity_id == duplicate.entity_a)
        .join(_b, _b.c.entity_id == duplicate.entity_b)
        .outerjoin(ending, ending.c.transaction_id == duplicate.ended_by)
        .where(duplicate.entity_type == entity_type)
    )


def _merges(entity_type: str) -> Select[Any]:
    change = case((_events.kind == "merged", "merged into"), else_="parted from").label("change")
    other, cause = _b.c.euid.label("other_euid"), _transactions.kind.label("cause")
    return (
        select(_when, _a.c.euid, change, other, cause, _actor, _note, _transaction)
        .select_from(schema.events.join(schema.transactions))
        .join(_a, _a.c.entity_id == _events.entity_id)
        .join(_b, _b.c.entity_id == _events.other_id)
        # Spelt as in the partial index, or SQLite would not use it.
        .where(text("mdm_events.kind IN ('merged', 'split')"), _a.c.entity_type == entity_type)
    )


def _deactivations(entity_type: str) -> Select[Any]:
    change, name = _transactions.kind.label("change"), (_record.c.system, _record.c.local_id)
    return (
        select(_when, _a.c.euid, change, *name, _actor, _note, _transaction)
        .select_from(schema.transactions)
        .join(schema.events, _events.event_id == _transactions.first_event)  # The record's own comes first.
        .join(_record, _record.c.record_id == _events.record_id)
        .outerjoin(_a, _a.c.entity_id == _events.entity_id)
        .where(text("mdm_transactions.kind IN ('deactivate', 'reactivate', 'delete')"))
        .where(_record.c.entity_type == entity_type)
    )


LISTINGS = {
    "assumed-matches": Listing(schema.assumed_matches, _assumed_matches),
    "potential-duplicates": Listing(schema.potential_duplicates, _potential_duplicates),
    "merges": Listing(schema.events, _merges),
    "deactivations": Listing(schema.transactions, _deactivations),
}
