"""How many records hold a key."""

from collections.abc import Collection

from sqlalchemy import Connection, bindparam, func, select

from mdm.store import schema
from mdm.store.prepared import run
from mdm.store.statements import among

_keys = schema.record_keys.c
_COUNTS = select(_keys.key, func.count().label("holders")).group_by(_keys.key)
_OF_SOME = _COUNTS.where(among(_keys.key), _keys.model_id == bindparam("model_id"))


def holder_counts(connection: Connection, keys: Collection[int], model_id: int) -> dict[int, int]:
    return dict(run(connection, _OF_SOME, wanted=keys, model_id=model_id))


def holder_counts_in(connection: Connection, keys: range, model_id: int) -> dict[int, int]:
    query = _COUNTS.where(_keys.key.between(keys[0], keys[-1]), _keys.model_id == model_id)
    return dict(connection.execute(query).all())
