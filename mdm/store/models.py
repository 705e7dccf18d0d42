"""The frozen models, and what they tell of the index as a whole. A running load does not lock their table."""

from sqlalchemy import Connection, exists, select

from mdm.store import schema
from mdm.store.erasures import epoch
from mdm.store.rows import read_rows, read_value

_IN_USE = select(exists().select_from(schema.models) | exists().select_from(schema.loads))


def is_empty(index: Connection) -> bool:
    return not index.scalar(_IN_USE)


def generation_of(connection: Connection, entity_type: str) -> str | None:
    """Differs after a load, a new model, an erasure or a restore. None while the index is empty."""
    columns = "model_id", "transaction_id"
    if not (models := read_rows(connection, schema.models, *columns, entity_type=entity_type, status="active")):
        return None
    model_id, transaction_id = models[0].values()
    made = read_value(connection, schema.transactions.c.committed_at, transaction_id=transaction_id)
    return f"{epoch(connection)} {model_id} {transaction_id} {made}"
