"""The applies, rollbacks and back-outs that an index has had. It holds numbers and names, never a row's values."""

from sqlalchemy import JSON, Column, Table

from mdm.store.schema import Id, Name, metadata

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
