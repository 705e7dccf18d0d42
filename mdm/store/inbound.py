"""The inbound messages that were stored and that may come again. They are kept with the queue."""

from collections import Counter
from collections.abc import Collection, Mapping
from datetime import UTC, datetime, timedelta

from sqlalchemy import Column, Connection, Index, Table, bindparam, select
from sqlalchemy.dialects import postgresql, sqlite

from mdm.store.schema import Id, Instant, Name, metadata
from mdm.store.statements import among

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
_COPIES = select(_c.digest, _c.copies).where(among(_c.digest))
_SPENT = inbound_messages.delete().where(among(_c.digest), _c.copies <= 0)
_OLD = inbound_messages.delete().where(_c.stored_at < bindparam("before"))
_ADDING = {
    name: insert.on_conflict_do_update(index_elements=["digest"], set_={"copies": _c.copies + insert.excluded.copies})
    for name, insert in (
        ("sqlite", sqlite.insert(inbound_messages)),
        ("postgresql", postgresql.insert(inbound_messages)),
    )
}


def stored_copies(connection: Connection, digests: Collection[str]) -> Counter[str]:
    return Counter({row.digest: row.copies for row in connection.execute(_COPIES, {"wanted": digests})})


def count_copies(connection: Connection, changes: Mapping[str, int]) -> None:
    """Adds to each digest's count. Those that reach nought or grow old are forgotten."""
    now = datetime.now(UTC)
    if rows := [{"digest": digest, "copies": copies, "stored_at": now} for digest, copies in changes.items()]:
        connection.execute(_ADDING[connection.dialect.name], rows)
        if min(changes.values()) <= 0:
            connection.execute(_SPENT, {"wanted": [*changes]})
        connection.execute(_OLD, {"before": now - KEPT})
