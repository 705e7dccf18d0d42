"""What a database holds before a restore: what would be lost, and which numbers it has issued."""

from dataclasses import dataclass

import polars as pl

from mdm.admin.backup.archive import BackupManifest
from mdm.match.shelf import Kept, Shelf
from mdm.services.queue.storage import Queue, QueueState, last_applied
from mdm.store import schema
from mdm.store.accounts import users
from mdm.store.counters import Counters, read_counters
from mdm.store.dumping import dump
from mdm.store.models import is_empty
from mdm.store.queue import dead_letters
from mdm.store.queue import queue as queue_table
from mdm.store.rows import count_rows, has_rows, read_value
from mdm.store.tokens import tokens


@dataclass(frozen=True)
class ExistingIndex:
    name: str
    counters: Counters
    queue: QueueState
    waiting: list[Kept[pl.DataFrame]]
    """The queued writes, on disk."""
    records: int
    has_data: bool
    has_accounts: bool
    continues: bool
    """It is the database that the backup was taken from, or a later state of it."""
    later: int
    """If so, its transactions since."""

    @classmethod
    def of(cls, queue: Queue, manifest: BackupManifest) -> "ExistingIndex":
        state = queue.state()
        number, time = manifest.last_commit or (0, None)
        with queue.index.reading() as index, queue.database.reading() as aside:
            unapplied, shelf = pl.col("ticket") > last_applied(index, state), Shelf(on_disk=True)
            parts = (rows.filter(unapplied) for rows in dump(queue.database, aside, queue_table))
            stored = read_value(index, schema.transactions.c.committed_at, transaction_id=number)
            return cls(
                name=queue.index.name,
                counters=read_counters(index),
                queue=state,
                waiting=[shelf.put(rows) for rows in parts if rows.height],
                records=count_rows(index, schema.records),
                has_data=not is_empty(index) or has_rows(index, dead_letters),
                has_accounts=has_rows(aside, users) or has_rows(aside, tokens),
                continues=time is not None and stored == time,
                later=count_rows(index, schema.transactions, transaction_id=range(number + 1, 2**63)),
            )
