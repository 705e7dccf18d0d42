"""Copying the index's history into the audit log.

Every writer, be it the API, a steward, a sync or a replay, commits its change and its history together. So following
the history misses no write, and costs the writer nothing.
"""

from collections import defaultdict

from mdm.services.access.audit_log import AuditEntry, AuditLog
from mdm.store import schema
from mdm.store.audit_queries import write_label
from mdm.store.database import Connection, Database
from mdm.store.history_queries import entities_named
from mdm.store.history_ranges import move_mark, read_mark, rewound
from mdm.store.models import is_empty
from mdm.store.rows import rows_after

_FOLLOWER, _STEP = "audit", 2000


def copy_writes(index: Database, log: AuditLog, steps: int | None = None) -> bool:
    """Whether the log has caught up."""
    while steps is None or (steps := steps - 1) >= 0:
        with log.database.glancing() as connection:
            mark = read_mark(connection, _FOLLOWER)
        with index.reading() as connection:
            if rewound(log.database, _FOLLOWER, mark, connection):
                continue
            found = {} if is_empty(connection) else _writes(connection, mark)  # A load locks an empty index.
        if found:
            with log.database.writing() as connection:
                if not move_mark(connection, _FOLLOWER, mark, max(found)):
                    continue
                head = log.append(connection, list(found.values()))
            log.witness(head)
        if len(found) < _STEP:
            return True
    return False


def _writes(connection: Connection, after: int) -> dict[int, AuditEntry]:
    rows = rows_after(connection, schema.transactions, after, _STEP)
    # A load lists no events, since it touched every entity.
    spans: list[list[int]] = []
    for row in rows:
        if spans and spans[-1][1] + 1 == row.first_event:
            spans[-1][1] = row.last_event
        elif row.first_event is not None:
            spans.append([row.first_event, row.last_event])
    euids, types = defaultdict(set), {}
    for first, last in spans:
        for number, euid, types[number] in entities_named(connection, first, last):
            euids[number].add(euid)
    return {
        row.transaction_id: AuditEntry(
            row.actor,
            "index",
            row.kind,
            types.get(row.transaction_id),
            euids[row.transaction_id],
            write_label(row.transaction_id),
            at=row.committed_at,
        )
        for row in rows
    }
