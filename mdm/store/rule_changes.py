"""The applies, rollbacks and back-outs that an index has had. It holds numbers and names, never a row's values."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import JSON, Column, Connection, Table, select

from mdm.store.schema import Id, Name, metadata, transactions

# Each commits once, under the counters' lock, so its transactions are all of those from the first to the last.
rule_changes = Table(
    "mdm_rule_changes",
    metadata,
    Column("first_transaction", Id, primary_key=True, autoincrement=False),
    Column("last_transaction", Id, nullable=False),
    Column("kind", Name, nullable=False),  # apply, rollback or backout
    Column("status", Name, nullable=False),  # syncing, until an apply has read its new sources; done; or undone
    Column("details", JSON, nullable=False),
    Column("reviews", JSON),  # by entity type, the open reviews as an apply found them
)


def read_rule_changes(connection: Connection) -> Sequence[Any]:
    """Newest first, each with the time of its first transaction and without its reviews."""
    first = rule_changes.c.first_transaction
    query = select(*(column for column in rule_changes.c if column.name != "reviews"), transactions.c.committed_at)
    query = query.join(transactions, transactions.c.transaction_id == first)
    return connection.execute(query.order_by(first.desc())).mappings().all()
