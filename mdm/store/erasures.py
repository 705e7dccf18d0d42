"""What was taken out of this database: by an erasure, or by going back to a backup. Both outlive starting over."""

from collections.abc import Mapping

from sqlalchemy import Column, Connection, Table, Text, func, select

from mdm.store.schema import Id, Instant, Name, metadata

ERASED_ID = "(erased "
"""How the local id of an erased record starts."""

# The entries of the hub's ledger that have been carried out here.
erasures = Table(
    "mdm_erasures",
    metadata,
    Column("erasure_id", Name, primary_key=True),
    Column("transaction_id", Id, nullable=False),  # 0 if there was nothing to remove
)

# The erasures and legal holds, for the other hub folders that use this database.
# On PostgreSQL, a row policy shows them only to roles that may write.
ledger_entries = Table(
    "mdm_ledger",
    metadata,
    Column("entry_id", Name, primary_key=True),
    Column("register", Name, nullable=False),
    Column("changed_at", Instant, nullable=False),
    Column("entry", Text, nullable=False),
)

# One row for each `rewound` event.
rewinds = Table(
    "mdm_rewinds",
    metadata,
    Column("event_id", Id, primary_key=True, autoincrement=False),
    Column("transaction_id", Id, nullable=False),
    Column("entity_type", Name, nullable=False),
    Column("rewound_to", Id, nullable=False),  # the backup's last event
)

_LATEST = select(*(select(func.max(table.c.transaction_id)).scalar_subquery() for table in (erasures, rewinds)))


def add_rewinds(connection: Connection, transaction_id: int, entity_types: Mapping[int, str], to_event: int) -> None:
    """`entity_types` are by the number of their event."""
    same = {"transaction_id": transaction_id, "rewound_to": to_event}
    connection.execute(
        rewinds.insert(), [same | {"event_id": n, "entity_type": name} for n, name in entity_types.items()]
    )


def epoch(connection: Connection) -> int:
    """Rises whenever a copy of the index can no longer be brought up to date by following its events."""
    return max(number or 0 for number in connection.execute(_LATEST).one())


def events_skipped(connection: Connection, since: int) -> int:
    """How many event numbers restores have jumped over."""
    jumps = select(func.min(rewinds.c.event_id) - rewinds.c.rewound_to - 1).where(rewinds.c.rewound_to >= since)
    return sum(connection.scalars(jumps.group_by(rewinds.c.transaction_id, rewinds.c.rewound_to)))
