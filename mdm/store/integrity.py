"""Whether the database still has, and obeys, the schema's constraints."""

from collections.abc import Iterator

from sqlalchemy import Connection, Table, exists, func, inspect, select

from mdm.model.errors import PassingError
from mdm.store import schema
from mdm.store.database import Database, DatabaseError


def missing_tables(connection: Connection) -> list[str]:
    return sorted(set(schema.metadata.tables) - set(inspect(connection).get_table_names()))


def constraint_faults(database: Database, connection: Connection) -> Iterator[str]:
    for table in schema.metadata.sorted_tables:
        yield from _missing(connection, table)
        yield from _dangling(connection, table)
    for name in database.backend.unenforced(connection, schema.metadata.sorted_tables):
        yield f"not valid: {name}"


def _missing(connection: Connection, table: Table) -> Iterator[str]:
    inspector = inspect(connection)
    if inspector.get_pk_constraint(table.name)["constrained_columns"] != table.primary_key.columns.keys():
        yield f"{table.name} has lost its primary key"
    indexes = [(index["column_names"], bool(index["unique"])) for index in inspector.get_indexes(table.name)]
    for index in sorted(table.indexes, key=lambda index: str(index.name)):
        if (index.columns.keys(), index.unique) not in indexes:
            yield f"the index {index.name} is missing"
    references = [(key["constrained_columns"], key["referred_table"]) for key in inspector.get_foreign_keys(table.name)]
    for key in table.foreign_keys:
        if ([key.parent.name], key.column.table.name) not in references:
            yield f"the foreign key on {key.parent} is missing"


def _dangling(connection: Connection, table: Table) -> Iterator[str]:
    for key in table.foreign_keys:
        target = key.column.table.alias()
        lost = ~exists().where(target.c[key.column.name] == key.parent)
        if count := connection.scalar(select(func.count()).select_from(table).where(key.parent.is_not(None), lost)):
            yield f"{count:,} values of {key.parent} refer to no row"


def is_damaged(url: str) -> bool:
    """Of a SQLite file."""
    try:
        with Database(url) as database, database.reading() as connection:
            return bool(connection.exec_driver_sql("PRAGMA quick_check(1)").scalar() != "ok")
    except DatabaseError as error:
        if isinstance(error, PassingError) or not any(
            phrase in str(error) for phrase in ("malformed", "not a database")
        ):
            raise
        return True
