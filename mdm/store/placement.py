"""Every table, and which of a hub's two databases it is used in. On PostgreSQL the two are one.

A new table that is used through the queue's database must be named here.
"""

import pkgutil
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from sqlalchemy import Connection, Table

from mdm import store
from mdm.store.database import Database
from mdm.store.schema import metadata

WITH_THE_QUEUE = {
    "mdm_queue", "mdm_queue_state", "mdm_tokens",
    "mdm_users", "mdm_sessions", "mdm_password_links", "mdm_sign_in_attempts",
    "mdm_audit", "mdm_audit_subjects", "mdm_history_marks",
    "mdm_tallies", "mdm_censuses", "mdm_raised_alerts",
    "mdm_subscriptions", "mdm_deliveries", "mdm_sent", "mdm_couriers", "mdm_inbound_messages",
}  # fmt: skip


def all_tables() -> list[Table]:
    """Referenced tables first."""
    for module in pkgutil.iter_modules(store.__path__, "mdm.store."):
        if not module.name.endswith((".postgresql", ".staging", ".migrations")):  # Slow, and they declare none.
            import_module(module.name)
    return metadata.sorted_tables


@contextmanager
def beside(index: Connection, queue: Database, *, writes: bool) -> Iterator[Connection]:
    """A connection to the queue's tables: where one transaction can cover both, the index's own."""
    if index.dialect.name == "postgresql":
        yield index
        return
    with queue.writing() if writes else queue.reading() as connection:
        yield connection
