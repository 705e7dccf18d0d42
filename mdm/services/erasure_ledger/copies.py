"""Copies of the data outside the database: the hub's exports, and what is not the hub's to change."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

from mdm.connectors.stores import open_store
from mdm.model.errors import MdmError
from mdm.services.erasure_ledger.ledger import Copy, Ledger, Receipt, Remaining
from mdm.services.hub import CONFIG_NAME, Hub
from mdm.store.queue import queue_url

HUB_FOLDERS = ("work", "reports", "prefect", "access", "view-exports")
_SQLITE_SUFFIXES, _SQLITE_LOGS = (".db", ".sqlite", ".sqlite3"), ("-wal", "-shm", "-journal")


def note_copy(hub: Hub, path: Path, kind: Literal["backup", "export", "dossier", "database"]) -> None:
    """So that a later erasure can clear the file, or name it in its receipt."""
    Ledger.of(hub).copies.put(Copy(id=str(path.resolve()), kind=kind))


def source_files(hub: Hub) -> set[Path]:
    found = set()
    for place in (table for source in hub.config.sources.values() for table in (source, *source.joins.values())):
        if place.kind == "files" and "://" not in place.path:
            found.add((hub.folder / place.path).resolve())
            try:
                with open_store(place, hub.folder) as store:
                    found |= {(hub.folder / file.name).resolve() for file in store.files()}
            except (MdmError, OSError):
                continue  # It names no file just now.
    return found


def user_files(hub: Hub) -> Iterator[Path]:
    """All in the hub's folder but the hub's own folders, hidden ones, virtual environments and other hubs."""
    for top, folders, names in os.walk(hub.folder):
        here = Path(top)
        folders[:] = [
            name
            for name in sorted(folders)
            if not (name.startswith((".", "__")) or (here == hub.folder and name in HUB_FOLDERS))
            and not any((here / name / mark).exists() for mark in ("pyvenv.cfg", CONFIG_NAME))
        ]
        yield from (here / name for name in sorted(names) if (here / name).is_file())


def without_databases(hub: Hub, files: Iterable[Path]) -> list[Path]:
    """Those that are safe to open. Closing a SQLite file, under any name, cancels this process's locks on it.

    Since its content cannot be asked, a database is known by being the hub's, by its suffix, or by a log beside it.
    """
    files = [file for file in files if file.is_file()]
    databases = {file for file in map(Path.resolve, files) if file.suffix in _SQLITE_SUFFIXES or _logs(file)}
    databases |= {Path(url.removeprefix("sqlite:///")) for url in (hub.database_url, queue_url(hub.database_url))}
    unsafe = {_inode(file) for database in databases for file in (database, *_logs(database))}
    return [file for file in files if _inode(file) not in unsafe]


def _logs(database: Path) -> list[Path]:
    return [Path(name) for ending in _SQLITE_LOGS if os.path.exists(name := f"{database}{ending}")]  # noqa: PTH110


def _inode(file: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = file.stat()
        return status.st_dev, status.st_ino
    return None


def elsewhere(hub: Hub, receipt: Receipt) -> list[Remaining]:
    """Every source is named, since it may hold rows that the index never linked."""
    sources = hub.config.sources_of(receipt.entity_type).values()
    places = dict.fromkeys(table.where for source in sources for table in (source, *source.joins.values()))
    found = [Remaining(kind="source", where=where) for where in places]
    for copy in Ledger.of(hub).copies.read():
        # A backup is named even if it has been moved away.
        if copy.kind == "backup":
            found.append(Remaining(kind="backup", where=copy.id, at=copy.changed_at))
        elif not Path(copy.id).is_relative_to(hub.folder) and Path(copy.id).exists():
            found.append(Remaining(kind="export", where=copy.id, at=copy.changed_at))
    return found


def on_the_server(hub: Hub, *, is_rewritten: bool = False) -> list[Remaining]:
    """What PostgreSQL may still hold. SQLite leaves nothing."""
    if hub.database_url.startswith("sqlite"):
        return []
    places = ["PostgreSQL's write-ahead log, replicas and own backups"]
    if not is_rewritten:
        until = "housekeeping has" if hub.config.housekeeping.rewrite_after_erasure else "VACUUM FULL has"
        places.insert(0, f"PostgreSQL's data files, until {until} rewritten them")
    return [Remaining(kind="server", where=where) for where in places]
