"""The rows that cleansing rejected."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from sqlalchemy import ColumnElement, Connection, RowMapping, select

from mdm.store import schema
from mdm.store.backend import Backend
from mdm.store.rows import highest, select_rows
from mdm.store.statements import one_of, upsert

if TYPE_CHECKING:
    import polars as pl

_ID = schema.rejects.c.reject_id
_COUNTED_BY = ("transaction_id", "source", "entity_type")


def rejects_after(connection: Connection, after: int, limit: int | None, **wanted: str) -> Sequence[RowMapping]:
    """Each with the time of its transaction."""
    query = select_rows(schema.rejects, **wanted).add_columns(schema.transactions.c.committed_at)
    query = query.join(schema.transactions).where(after < _ID).order_by(_ID)
    return connection.execute(query.limit(limit)).mappings().all()


def insert_rejects(connection: Connection, backend: Backend, rows: "pl.DataFrame") -> None:
    """Numbers them on from the last."""
    numbered = rows.with_row_index("reject_id", highest(connection, _ID) + 1)
    backend.copy_in(connection, schema.rejects, numbered.iter_slices(100_000))


def delete_rejects(connection: Connection, reject_ids: Collection[int]) -> int:
    return delete_rejects_where(connection, one_of(_ID, reject_ids))


def delete_rejects_of(connection: Connection, sources: Collection[str]) -> int:
    return delete_rejects_where(connection, schema.rejects.c.source.in_(sources))


def delete_rejects_where(connection: Connection, condition: ColumnElement[bool]) -> int:
    """Leaves their number behind, for the reports."""
    deleting = schema.rejects.delete().where(condition).returning(*schema.rejects.c[_COUNTED_BY])
    counts = Counter(map(tuple, connection.execute(deleting)))
    _add_cleared(connection, counts)
    return counts.total()


def discount_last_reject(connection: Connection) -> None:
    """For a row that is listed again: the reports counted it the first time."""
    last = connection.execute(select(*schema.rejects.c[_COUNTED_BY]).order_by(_ID.desc()).limit(1)).one()
    _add_cleared(connection, {tuple(last): -1})


def _add_cleared(connection: Connection, counts: Mapping[tuple[Any, ...], int]) -> None:
    if rows := [dict(zip(_COUNTED_BY, key, strict=True), rows=counts[key]) for key in sorted(counts)]:
        adding = upsert(connection, schema.cleared_rejects)
        summed = {"rows": schema.cleared_rejects.c.rows + adding.excluded.rows}
        connection.execute(adding.on_conflict_do_update(index_elements=_COUNTED_BY[:2], set_=summed), rows)
