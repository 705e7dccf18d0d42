"""A new hub's Prefect database. Prefect's migrations take seconds, so their result is kept in the user's cache."""

import asyncio
import os
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import prefect
from prefect.server.database import provide_database_interface

from mdm.services.replacing import whole_file


def create_history(database: Path) -> None:
    """`database` is the SQLite file that Prefect's settings name. Whatever a killed start left of it is replaced."""
    for unfinished in database.parent.glob(f"{database.name}*"):
        unfinished.unlink()
    cache = Path(
        os.environ.get("XDG_CACHE_HOME") or Path(os.environ.get("HOME", database.parent), ".cache"), "open-mdm"
    )
    blank = cache / f"prefect-{prefect.__version__}.db"
    if os.access(blank, os.R_OK):
        shutil.copyfile(blank, database)
        return
    asyncio.run(_migrate())
    with suppress(OSError):  # A service's account may have no home to write in.
        cache.mkdir(mode=0o700, parents=True, exist_ok=True)
        with whole_file(blank) as file, closing(sqlite3.connect(database)) as migrated:
            file.write(migrated.serialize())
            file.flush()
            os.fsync(file.fileno())


async def _migrate() -> None:
    database = provide_database_interface()
    await database.create_db()
    await (await database.engine()).dispose()
