"""What the index holds."""

from collections import defaultdict

from pydantic import BaseModel, Field

from mdm.services.hub import Hub
from mdm.services.outgrown import retraining_reasons
from mdm.services.queue.storage import Queue
from mdm.store import schema
from mdm.store.database import Table
from mdm.store.models import is_empty
from mdm.store.rows import count_by


class Status(BaseModel):
    records: int = 0
    entities: int = 0
    rejected: int = 0
    potential_duplicates: int = 0
    queued: int = 0
    retraining: str | None = Field(None, exclude_if=lambda reason: reason is None)
    """Why its model should be trained again. Absent if it need not be."""


_COUNTED: dict[str, tuple[Table, dict[str, str]]] = {
    "records": (schema.records, {"status": "active"}),
    "entities": (schema.entities, {"status": "active"}),
    "rejected": (schema.rejects, {}),
    "potential_duplicates": (schema.potential_duplicates, {"status": "open"}),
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
            for name, (table, wanted) in _COUNTED.items():
                for entity_type, count in count_by(connection, table, "entity_type", **wanted):
                    counts[entity_type][name] = count
        reasons = retraining_reasons(connection, {name: each.get("records", 0) for name, each in counts.items()})
    return {
        entity_type: Status(**numbers, retraining=reasons.get(entity_type)) for entity_type, numbers in counts.items()
    }
