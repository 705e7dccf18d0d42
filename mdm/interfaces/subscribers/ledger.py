"""Who was sent what."""

from collections.abc import Sequence
from datetime import UTC, datetime

from pydantic import BaseModel, Field

from mdm.interfaces.subscribers.audience import Audience
from mdm.interfaces.subscribers.messages import MessageBatch, Outgoing
from mdm.services.live.errors import NotFoundError
from mdm.services.live.trails import trail_of
from mdm.store.database import Connection, Database
from mdm.store.deliveries import deliveries, sent, sent_of
from mdm.store.feed_queries import TRANSACTIONS
from mdm.store.live_queries import ENTITIES_BY_EUID, fetch
from mdm.store.models import is_empty
from mdm.store.rows import add_rows, change_rows


class Sent(BaseModel):
    subscriber: str
    channel: str
    view: str | None
    type: str
    euid: str
    version: int = Field(description="The transaction whose state was sent.")
    as_of: datetime | None = Field(description="Read the entity as of this time for the values.")
    fields: list[str] = Field(description="Those that it was sent in clear.")
    masked: list[str]
    sent_at: datetime
    tries: int
    acknowledged_at: datetime | None = Field(description="Without it, the message may or may not have arrived.")


def note_try(
    store: Database, connection: Connection, audience: Audience, batch: MessageBatch, outgoing: Sequence[Outgoing]
) -> None:
    if change_rows(connection, deliveries, {"tries": deliveries.c.tries + 1}, delivery_id=batch.number):
        return
    about = {"subscriber": audience.name, "channel": audience.settings.channel, "view": audience.view_name}
    about_fields = {"fields": audience.clear_fields, "masked": audience.masked_fields}
    first = {"delivery_id": batch.number, "tries": 1, "sent_at": datetime.now(UTC)}
    add_rows(connection, deliveries, {**about, **about_fields, **first})
    rows = [
        (entity_id, batch.number, place, message["version"], message["type"], bool(message.get("golden")))
        for place, (message, entity_id, _) in enumerate(outgoing)
        if entity_id
    ]
    store.backend.write_rows(connection, sent, rows, False)


def note_acknowledged(connection: Connection, batch: MessageBatch) -> None:
    change_rows(connection, deliveries, {"acknowledged_at": datetime.now(UTC)}, delivery_id=batch.number)


def list_sent(
    index: Database, store: Database, entity_type: str | None, euid: str, offset: int = 0, limit: int | None = None
) -> list[Sent]:
    """Newest first, with what was sent under the other EUIDs that its records have had."""
    with index.reading() as connection:
        found = () if is_empty(connection) or not euid.isprintable() else fetch(connection, ENTITIES_BY_EUID, [euid])
        if not found or entity_type not in (None, found[0].entity_type):
            raise NotFoundError(f"No {entity_type or 'entity'} has that EUID.")
        stays = trail_of(connection, found[0]).stays
    euids = {stay.entity_id: stay.euid for stay in stays}
    with store.reading() as connection:
        rows = sent_of(connection, stays, offset, limit)
    with index.reading() as connection:
        transactions = fetch(connection, TRANSACTIONS, {row.transaction_id for row in rows})
    times = {transaction.transaction_id: transaction.committed_at for transaction in transactions}
    return [
        Sent.model_validate(
            row._asdict()
            | {"type": row.kind, "euid": euids[row.entity_id], "version": row.transaction_id}
            | {"as_of": times.get(row.transaction_id)}
            | ({} if row.with_values else {"fields": [], "masked": []})
        )
        for row in rows
    ]
