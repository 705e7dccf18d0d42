"""The inbound messages that were stored and that may come again. They are kept with the queue."""

from collections import Counter
from collections.abc import Collection, Mapping
from datetime import UTC, datetime, timedelta

from sqlalchemy import Column, Connection, Index, Table, select

from mdm.store.schema import Id, Instant, Name, metadata
from mdm.store.statements import one_of, upsert

KEPT = timedelta(days=7)

inbound_messages = Table(
    "mdm_inbound_messages",
    metadata,
    Column("digest", Name, primary_key=True),  # keyed, so that it gives no value away
    Column("copies", Id, nullable=False),
    Column("stored_at", Instant, nullable=False),
    Index("mdm_inbound_messages_by_time", "stored_at"),
)
_c = inbound_messages.c


def stored_copies(connection: Connection, digests: Collection[str]) -> Counter[str]:
    rows = connection.execute(select(inbound_messages).where(one_of(_c.digest, digests)))
    return Counter({row.digest: row.copies for row in rows})


def count_copies(connection: Connection, changes: Mapping[str, int]) -> None:
    """Adds to each digest's count. Those that reach nought or grow old are forgotten."""
    now, insert = datetime.now(UTC), upsert(connection, inbound_messages)
    if rows := [{"digest": digest, "copies": copies, "stored_at": now} for digest, copies in changes.items()]:
        summed = {"copies": _c.copies + insert.excluded.copies}
        connection.execute(insert.on_conflict_do_update(index_elements=["digest"], set_=summed), rows)
        connection.execute(inbound_messages.delete().where(one_of(_c.digest, changes), _c.copies <= 0))
        connection.execute(inbound_messages.delete().where(_c.stored_at < now - KEPT))
