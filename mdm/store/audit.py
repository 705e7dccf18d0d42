"""The audit log's tables. They are kept with the queue, so that reads are recorded all through a load."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from sqlalchemy import Column, Connection, Index, Table, Text, select, text

from mdm.store.prepared import run
from mdm.store.schema import Id, Instant, Name, metadata
from mdm.store.statements import column_list

entries = Table(
    "mdm_audit",
    metadata,
    Column("entry_id", Id, primary_key=True, autoincrement=False),  # without gaps
    Column("at", Instant, nullable=False),
    Column("actor", Name, nullable=False),
    Column("via", Name, nullable=False),
    Column("action", Name, nullable=False),
    Column("entity_type", Name),
    Column("what", Text),  # never a personal value
    Column("detail", Text),  # salted JSON, which can be erased: the seal covers only its digest
    Column("detail_digest", Name),
    Column("seal", Name, nullable=False),  # keyed digest of the last seal, this row and its EUIDs
    Index("mdm_audit_by_actor", "actor", "at"),
    Index("mdm_audit_by_action", "action", "at"),
    Index("mdm_audit_by_time", "at"),
)

subjects = Table(
    "mdm_audit_subjects",
    metadata,
    Column("entry_id", Id, primary_key=True, autoincrement=False),
    Column("euid", Name, primary_key=True),
    Index("mdm_audit_subjects_by_euid", "euid", "entry_id"),
    sqlite_with_rowid=False,
)

# How far the index's history has been copied into the log, and counted for the reports.
marks = Table(
    "mdm_history_marks",
    metadata,
    Column("follower", Name, primary_key=True),
    Column("last_transaction", Id, nullable=False),
)


def take_turn(connection: Connection, name: str) -> None:
    """Keeps out others who name the same turn, until the transaction ends. SQLite has only one writer anyway."""
    if connection.dialect.name == "postgresql":
        connection.execute(_TURN, {"name": f"mdm {name}"})


def last_entry(connection: Connection) -> Sequence[Any]:
    """Its number and seal. Empty if there is none."""
    return next(iter(run(connection, _LAST)), ())


def add_if_next(connection: Connection, row: Mapping[str, Any], euids: Collection[str]) -> bool:
    """On PostgreSQL, adds an entry in a single statement, unless its number has been taken."""
    return bool(connection.scalar(_ADD_IF_NEXT, {**row, "euids": list(euids)}))


_LAST = select(entries.c.entry_id, entries.c.seal).order_by(entries.c.entry_id.desc()).limit(1)
_TURN = text("SELECT pg_advisory_xact_lock(hashtext(:name))")
_ADD_IF_NEXT = text(f"""
    WITH entry AS (
        INSERT INTO mdm_audit ({column_list(entries)})
        SELECT {", ".join(f":{column.name}" for column in entries.c)} FROM pg_advisory_xact_lock(hashtext('mdm audit'))
        ON CONFLICT DO NOTHING RETURNING entry_id
    ), named AS (INSERT INTO mdm_audit_subjects SELECT entry_id, unnest(CAST(:euids AS text[])) FROM entry)
    SELECT entry_id FROM entry
""")
