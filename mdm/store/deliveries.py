"""The subscribers' tables, which hold no personal data. They are kept with the queue, out of the writers' way."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import JSON, Boolean, Column, Connection, Table, Text, or_, select, true

from mdm.store.history_queries import Stay
from mdm.store.schema import Id, Instant, Name, metadata
from mdm.store.statements import one_of

# How far each subscriber has acknowledged.
subscriptions = Table(
    "mdm_subscriptions",
    metadata,
    Column("subscriber", Name, primary_key=True),
    Column("feed", Id, nullable=False),  # random, and drawn again at each snapshot or rewind
    Column("last_event", Id, nullable=False),
    Column("last_transaction", Id, nullable=False),
    Column("committed_at", Instant),  # of that transaction, which tells it from a later one with its number
    Column("rewound", Name),  # why, until the subscriber has been told
    Column("snapshot", Name),  # why, until it has all been sent
    Column("snapshot_after", Id),  # the last entity sent; null before the snapshot's first message
    Column("scope", Name, nullable=False),  # digest of the settings that decide what it sees
    Column("unanswered", Id, nullable=False),  # the size of the batch to send again
    Column("last_notice", Id),  # of `mdm_notices`
)

deliveries = Table(
    "mdm_deliveries",
    metadata,
    Column("delivery_id", Id, primary_key=True, autoincrement=False),  # digest of its messages' ids
    Column("subscriber", Name, nullable=False),
    Column("channel", Name, nullable=False),
    Column("view", Name),
    Column("fields", JSON, nullable=False),  # the names of those sent in clear
    Column("masked", JSON, nullable=False),
    Column("tries", Id, nullable=False),
    Column("sent_at", Instant, nullable=False),  # the first try
    Column("acknowledged_at", Instant),
)

# A row is written before its message leaves, so that nothing is ever disclosed without a trace.
sent = Table(
    "mdm_sent",
    metadata,
    Column("entity_id", Id, primary_key=True, autoincrement=False),
    Column("delivery_id", Id, primary_key=True, autoincrement=False),
    Column("position", Id, primary_key=True, autoincrement=False),
    Column("transaction_id", Id, nullable=False),
    Column("kind", Name, nullable=False),
    Column("with_values", Boolean, nullable=False),
    sqlite_with_rowid=False,
)

# How the work of each subscriber and inbound queue is going.
couriers = Table(
    "mdm_couriers",
    metadata,
    Column("courier", Name, primary_key=True),
    Column("seen_at", Instant),  # null once its process has stopped
    Column("messages", Id, nullable=False),
    Column("succeeded_at", Instant),
    Column("failures", Id, nullable=False),  # in a row
    Column("failing_since", Instant),
    Column("problem", Text),
    Column("retry_at", Instant),
)


def sent_of(connection: Connection, stays: Collection[Stay], offset: int, limit: int | None) -> Sequence[Any]:
    """Each message with its delivery, newest first."""
    # Grouped, since SQLite limits the terms of an OR.
    version, entity_ids = sent.c.transaction_id, defaultdict(list)
    for stay in stays:
        entity_ids[stay.since or 0, stay.until].append(stay.entity_id)
    during = (
        one_of(sent.c.entity_id, ids) & (version >= since) & (version < until if until else true())
        for (since, until), ids in entity_ids.items()
    )
    query = (
        select(deliveries, *sent.c["entity_id", "transaction_id", "kind", "with_values"])
        .join_from(sent, deliveries, sent.c.delivery_id == deliveries.c.delivery_id)
        .where(or_(*during))
        .order_by(deliveries.c.sent_at.desc(), deliveries.c.delivery_id, sent.c.position.desc())
    )
    return connection.execute(query.offset(offset).limit(limit)).all()
