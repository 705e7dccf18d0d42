"""Puts a backup's rows in the place of a database's, inside transactions that the caller commits."""

from collections.abc import Sequence

import polars as pl

from mdm.admin.backup.existing import ExistingIndex
from mdm.admin.backup.migrating import Tables
from mdm.services.queue.storage import PASSING, QueueState
from mdm.store import schema
from mdm.store.database import Connection, Database, Table
from mdm.store.queue import queue, queue_state, replay_marks
from mdm.store.rows import change_rows, highest

UNWOUND = {
    "mdm_audit", "mdm_audit_subjects", "mdm_tokens", "mdm_users", "mdm_sessions", "mdm_password_links",
    "mdm_sign_in_attempts", "mdm_deliveries", "mdm_sent",
}  # fmt: skip
"""They do not go back with the index if the hub still has them: a revoked token must stay so, and a read recorded."""


def refill(database: Database, connection: Connection, tables: Sequence[Table], rows: Tables) -> None:
    """The rows that writers lock are left in place, since some may be waiting for them."""
    backend, tables = database.backend, [table for table in tables if table not in (schema.counters, queue_state)]
    if connection.dialect.name == "postgresql":
        from mdm.store.staging import lock_tables

        lock_tables(connection, [table.name for table in tables])
    backend.empty(connection, tables)
    with backend.constraints_lifted(connection, tables):
        for table in tables:
            backend.copy_in(connection, table, rows(table))
    for table in tables:
        backend.resume_numbering(connection, table)


def settle_queue(
    database: Database, index: Connection, aside: Connection, rows: Tables, before: ExistingIndex | None
) -> None:
    """No ticket is issued twice. With `before`, its hold stands, and so do the writes that it took since the backup."""
    state = QueueState(**next(iter(rows(queue_state))).row(0, named=True))
    last = max(state.last_ticket, highest(index, replay_marks.c.last_ticket))
    holder = state.held_by
    if before:
        database.backend.copy_in(aside, queue, (part().filter(pl.col("ticket") > last) for part in before.waiting))
        last, holder = max(last, before.queue.last_ticket), "operator" if before.queue.held else holder
    changes = {"last_ticket": last, "held_by": "operator" if holder in PASSING else holder}
    change_rows(aside, queue_state, state.model_dump() | changes)
