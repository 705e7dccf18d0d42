"""An older backup's tables in today's schema. They pass through the very migrations that a database would."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from mdm.admin.backup.archive import Archive
from mdm.store import schema
from mdm.store.database import Database, Table
from mdm.store.dumping import dump, fill_older

Tables = Callable[[Table], Iterable[pl.DataFrame]]


@contextmanager
def present_tables(archive: Archive, scratch: Path) -> Iterator[Tables]:
    if archive.manifest.revision == schema.REVISION:
        yield lambda table: archive.rows(table.name)
        return
    url = f"sqlite:///{scratch / 'older.db'}"
    fill_older(url, archive.manifest.revision, {name: archive.rows(name) for name in archive.manifest.rows})
    with Database(url) as database, database.reading() as connection:
        yield lambda table: dump(database, connection, table)
