"""Gives a loaded hub the history, audit log and dead letters of long use, in proportion to its size."""

import random
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import select
from timing_rig import Rig

from mdm.interfaces.subscribers.dispatcher import Dispatcher
from mdm.services.access.audit_log import AuditEntry
from mdm.services.access.audit_writes import copy_writes
from mdm.store import schema

_STEP = 5000


def age(rig: Rig) -> None:
    """For each hundred records: ten writes, two dead letters and a hundred audited reads."""
    records, master = schema.records.c, rig.master
    query = select(records.local_id, schema.entities.c.euid).join(schema.entities).where(records.system == "lab")
    with master.live.database.reading() as connection:
        known = connection.execute(query).all()
    Dispatcher(master, ["files"]).catch_up()  # From here on it is sent the changes.
    master.hold()
    for changes in _steps(list(_changes(rig, [record.local_id for record in known]))):
        master["person"].batch(changes)
    master.replay()
    Dispatcher(master, ["files"]).catch_up()
    log = master.access.log
    copy_writes(master.live.database, log)
    for drawn in _steps(random.choices(known, k=rig.records)):
        now, actor = datetime.now(UTC), f"clerk-{random.randrange(20)}"
        with log.database.writing() as connection:
            head = log.append(
                connection, [AuditEntry(actor, "api", "view", "person", [entity.euid], at=now) for entity in drawn]
            )
        log.witness(head)


def _changes(rig: Rig, local_ids: list[str]) -> Iterator[dict[str, Any]]:
    share = rig.records // 100
    for row in (rig.stranger() for _ in range(8 * share)):
        yield {"system": "lab", "local_id": row["id"], "values": row}
    for local_id in random.sample(local_ids, share):
        yield from ({"kind": kind, "system": "lab", "local_id": local_id} for kind in ("deactivate", "reactivate"))
    for number in range(2 * share):
        yield {"kind": "delete", "system": "lab", "local_id": f"unknown-{number}"}


def _steps(items: list[Any]) -> Iterator[list[Any]]:
    return (items[start : start + _STEP] for start in range(0, len(items), _STEP))
