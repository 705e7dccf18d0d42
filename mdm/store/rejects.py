"""The rows that cleansing rejected."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from sqlalchemy import Connection, RowMapping

from mdm.store import schema
from mdm.store.backend import Backend
from mdm.store.rows import highest, select_rows
from mdm.store.statements import one_of, upsert

if TYPE_CHECKING:
    import polars as pl

_ID = schema.rejects.c.reject_id


def rejects_after(connection: Connection, after: int, limit: int | None, **wanted: str) -> Sequence[RowMapping]:
    """Each with the time of its transaction."""
    query = select_rows(schema.rejects, **wanted).add_columns(schema.transactions.c.committed_at)
    query = query.join(schema.transactions).where(after < _ID).order_by(_ID)
    return connection.execute(query.limit(limit)).mappings().all()


def insert_rejects(connection: Connection, backend: Backend, rows: "pl.DataFrame") -> None:
    """Numbers them on from the last."""
    numbered = rows.with_row_index("reject_id", highest(connection, _ID) + 1)
    backend.copy_in(connection, schema.rejects, numbered.iter_slices(100_000))


def delete_rejects(connection: Connection, reject_ids: Collection[int]) -> None:
    """Leaves their number behind, for the reports."""
    cleared, names = schema.cleared_rejects, ("transaction_id", "source", "entity_type")
    deleting = schema.rejects.delete().where(one_of(_ID, reject_ids)).returning(*schema.rejects.c[names])
    if counts := Counter(map(tuple, connection.execute(deleting))):
        adding = upsert(connection, cleared)
        summed = {"rows": cleared.c.rows + adding.excluded.rows}
        rows = [dict(zip(names, key, strict=True), rows=counts[key]) for key in sorted(counts)]
        connection.execute(adding.on_conflict_do_update(index_elements=names[:2], set_=summed), rows)
