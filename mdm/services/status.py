"""What the index holds."""

from collections import defaultdict

from pydantic import BaseModel, Field
from sqlalchemy import func, select

from mdm.services.hub import Hub
from mdm.services.outgrown import retraining_reasons
from mdm.services.queue.holding import is_empty
from mdm.services.queue.storage import Queue
from mdm.store import schema


class Status(BaseModel):
    records: int = 0
    entities: int = 0
    rejected: int = 0
    potential_duplicates: int = 0
    queued: int = 0
    retraining: str | None = Field(None, exclude_if=lambda reason: reason is None)
    """Why its model should be trained again. Absent if it need not be."""


_COUNTED = {
    "records": (schema.records, "active"),
    "entities": (schema.entities, "active"),
    "rejected": (schema.rejects, None),
    "potential_duplicates": (schema.potential_duplicates, "open"),
}


def index_status(hub: Hub) -> dict[str, Status]:
    with Queue.open(hub) as queue:
        return count_index(hub, queue)


def count_index(hub: Hub, queue: Queue) -> dict[str, Status]:
    counts: dict[str, dict[str, int]] = defaultdict(dict, {name: {} for name in hub.config.entity_types})
    for entity_type, backlog in queue.backlog().items():
        counts[entity_type]["queued"] = backlog.queued
    with queue.index.reading() as connection:
        if not is_empty(connection):  # A running load may have the other tables locked.
            for name, (table, status) in _COUNTED.items():
                query = select(table.c.entity_type, func.count()).group_by(table.c.entity_type)
                for entity_type, count in connection.execute(
                    query.where(table.c.status == status) if status else query
                ):
                    counts[entity_type][name] = count
        reasons = retraining_reasons(connection, {name: each.get("records", 0) for name, each in counts.items()})
    return {
        entity_type: Status(**numbers, retraining=reasons.get(entity_type)) for entity_type, numbers in counts.items()
    }
