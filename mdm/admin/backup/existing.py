"""What a database holds before a restore: what would be lost, and which numbers it has issued."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from mdm.admin.backup.archive import BackupManifest
from mdm.model.euid import EuidFormat
from mdm.services.queue.storage import Queue, QueueState, last_applied
from mdm.store import schema
from mdm.store.accounts import users
from mdm.store.counters import Counters, read_counters
from mdm.store.models import is_empty
from mdm.store.queue import dead_letters
from mdm.store.queue import queue as queue_table
from mdm.store.rows import count_rows, has_rows, read_value, rows_after
from mdm.store.tokens import tokens

LEAST_SKIPPED = 1_000_000
_EVENTS_AN_ENTITY = 1000


@dataclass(frozen=True)
class ExistingIndex:
    name: str
    counters: Counters
    queue: QueueState
    waiting: list[dict[str, Any]]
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
            waiting = rows_after(aside, queue_table, last_applied(index, state), None)
            stored = read_value(index, schema.transactions.c.committed_at, transaction_id=number)
            return cls(
                name=queue.index.name,
                counters=read_counters(index),
                queue=state,
                waiting=[row._asdict() for row in waiting],
                records=count_rows(index, schema.records),
                has_data=not is_empty(index) or has_rows(index, dead_letters),
                has_accounts=has_rows(aside, users) or has_rows(aside, tokens),
                continues=time is not None and stored == time,
                later=count_rows(index, schema.transactions, transaction_id=range(number + 1, 2**63)),
            )


def skipped(known: Counters, manifest: BackupManifest, euid: EuidFormat, wanted: int | None) -> Counters:
    """Numbers beyond any that a database which is gone can be taken to have issued.

    The gap grows with the backup's age, so that two restores of it do not start at the same number.
    """
    room = 10 ** (euid.length - (euid.check_digit != "none")) - known.last_entity
    age = max(int((datetime.now(UTC) - manifest.taken_at).total_seconds()), 0)
    entities = min(max(LEAST_SKIPPED, known.last_record) + age, room // 10) if wanted is None else wanted
    history = _EVENTS_AN_ENTITY * max(entities, LEAST_SKIPPED + age)
    return Counters(
        last_entity=known.last_entity + entities,
        last_record=known.last_record,  # These are never shown outside.
        last_transaction=known.last_transaction + history,
        last_event=known.last_event + history,
    )
