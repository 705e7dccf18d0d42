"""An older backup's tables in today's schema. They pass through the very migrations that a database would."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl
from sqlalchemy import MetaData, Table, make_url

from mdm.admin.backup.archive import Archive
from mdm.store import schema, sqlite
from mdm.store.database import VERSION_TABLE, Database
from mdm.store.dumping import dump

Tables = Callable[[Table], Iterable[pl.DataFrame]]


@contextmanager
def present_tables(archive: Archive, scratch: Path) -> Iterator[Tables]:
    if archive.manifest.revision == schema.REVISION:
        yield lambda table: archive.rows(table.name)
        return
    from mdm.store.migrations import upgrade

    engine, tables = sqlite.make_engine(make_url(url := f"sqlite:///{scratch / 'older.db'}")), MetaData()
    with engine.connect() as connection, connection.execution_options(writes=True, bulk=True).begin():
        upgrade(connection, None, VERSION_TABLE, archive.manifest.revision)
        tables.reflect(connection)
        for name in archive.manifest.rows:
            connection.execute(tables.tables[name].delete())
            sqlite.copy_in(connection, tables.tables[name], archive.rows(name))
    engine.dispose()
    with Database(url) as database, database.reading() as connection:
        yield lambda table: dump(database, connection, table)
