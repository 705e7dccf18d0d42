"""The rows that cleansing rejected."""

from collections.abc import Collection, Sequence

from sqlalchemy import Connection, RowMapping

from mdm.store import schema
from mdm.store.rows import select_rows
from mdm.store.statements import one_of

_ID = schema.rejects.c.reject_id


def rejects_after(connection: Connection, after: int, limit: int | None, **wanted: str) -> Sequence[RowMapping]:
    """Each with the time of its transaction."""
    query = select_rows(schema.rejects, **wanted).add_columns(schema.transactions.c.committed_at)
    query = query.join(schema.transactions).where(after < _ID).order_by(_ID)
    return connection.execute(query.limit(limit)).mappings().all()


def delete_rejects(connection: Connection, reject_ids: Collection[int]) -> None:
    connection.execute(schema.rejects.delete().where(one_of(_ID, reject_ids)))
