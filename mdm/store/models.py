"""The frozen models, and what they tell of the index as a whole. A running load does not lock their table."""

import json
from collections.abc import Mapping
from typing import Any

from sqlalchemy import Connection, exists, select

from mdm.store import schema
from mdm.store.erasures import epoch
from mdm.store.rows import add_rows, change_rows, highest, read_rows, read_value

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


def read_model(connection: Connection, model_id: int) -> Mapping[str, Any]:
    return dict(read_rows(connection, schema.models, model_id=model_id)[0])


def calibration_of(connection: Connection, model_id: int) -> float:
    body = read_value(connection, schema.models.c.body, model_id=model_id)
    return float(json.loads(body or "{}").get("calibration", 0))


def highest_model_id(connection: Connection) -> int:
    return highest(connection, schema.models.c.model_id)


def activate_model(connection: Connection, row: Mapping[str, Any], transaction_id: int) -> None:
    """It takes the place of its entity type's active model, and of any that has its number. `config` is JSON text."""
    change_rows(connection, schema.models, {"status": "retired"}, entity_type=row["entity_type"], status="active")
    connection.execute(schema.models.delete().filter_by(model_id=row["model_id"]))
    state = {"config": json.loads(row["config"]), "status": "active", "transaction_id": transaction_id}
    add_rows(connection, schema.models, {**row, **state})
