"""What tells that a model is behind the code or the data, and what brings its index up to date."""

from collections.abc import Sequence

from sqlalchemy import Connection, select

from mdm.store import schema

_models = schema.models.c


def active_bodies(connection: Connection, entity_types: Sequence[str]) -> dict[str, str]:
    wanted = _models.status == "active", _models.entity_type.in_(entity_types)
    return dict(connection.execute(select(_models.entity_type, _models.body).where(*wanted)).all())


def drop_key_set(connection: Connection, model_id: int) -> None:
    connection.execute(schema.record_keys.delete().where(schema.record_keys.c.model_id == model_id))


def restamp_model(connection: Connection, model_id: int, body: str, edition: str, transaction_id: int) -> None:
    update = schema.models.update().where(_models.model_id == model_id)
    connection.execute(update.values(body=body, edition=edition, transaction_id=transaction_id))
