"""Copying the tables that are kept with the queue into a hub's next database, which may have rows of its own."""

from collections.abc import Callable
from typing import Any

from sqlalchemy import Connection, Select, Table, func, select

from mdm.store import audit
from mdm.store.accounts import password_links, sessions, users
from mdm.store.deliveries import deliveries, sent, subscriptions
from mdm.store.inbound import inbound_messages
from mdm.store.rows import put_row, read_column, read_rows
from mdm.store.tokens import tokens


def copy_beside_queue(source: Connection, target: Connection) -> None:
    _copy_subscribers(source, target)
    _copy_tokens(source, target)
    _copy_audit_log(source, target)
    for table in (users, password_links, sessions, inbound_messages):
        for row in read_rows(source, table):
            put_row(target, table, dict(row))


def _copy_subscribers(source: Connection, target: Connection) -> None:
    """One whose place the new index does not have is sent `rewound` and a snapshot."""
    target.execute(subscriptions.delete())
    _copy(source, target, subscriptions, select(subscriptions))
    known = set(target.scalars(select(deliveries.c.delivery_id)))
    for table in (deliveries, sent):
        _copy(source, target, table, select(table), lambda row: row["delivery_id"] not in known)


def _copy(
    source: Connection, target: Connection, table: Table, query: Select[Any], wanted: Callable[[Any], bool] = bool
) -> None:
    for rows in source.execute(query, execution_options={"yield_per": 5000}).mappings().partitions():
        if new := [dict(row) for row in rows if wanted(row)]:
            target.execute(table.insert(), new)


def _copy_tokens(source: Connection, target: Connection) -> None:
    """One that either side has revoked stays revoked."""
    known = set(read_column(target, tokens.c.digest))
    for token in read_rows(source, tokens):
        if token["digest"] not in known or token["revoked_at"]:
            put_row(target, tokens, dict(token))


def _copy_audit_log(source: Connection, target: Connection) -> None:
    """The hub's folder notes the last entry, so a log that began afresh would count as tampered with."""
    number = audit.entries.c.entry_id
    low, high = target.execute(select(func.min(number), func.max(number))).one()
    for table in (audit.entries, audit.subjects):
        _copy(source, target, table, select(table).where(~table.c.entry_id.between(low or 0, high or 0)))
