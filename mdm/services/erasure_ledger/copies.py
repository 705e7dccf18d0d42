"""Copies of the data outside the database: the hub's exports, and what is not the hub's to change."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from mdm.connectors.stores import open_store
from mdm.model.errors import MdmError
from mdm.services.erasure_ledger.ledger import Copy, Ledger, Receipt, Remaining
from mdm.services.hub import CONFIG_NAME, Hub

OWN_FOLDERS = ("work", "reports", "prefect", "access", "view-exports")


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
            if not (name.startswith((".", "__")) or (here == hub.folder and name in OWN_FOLDERS))
            and not any((here / name / mark).exists() for mark in ("pyvenv.cfg", CONFIG_NAME))
        ]
        yield from (here / name for name in sorted(names) if (here / name).is_file())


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
    if not hub.database_url.startswith("sqlite"):
        where = "PostgreSQL's free space, write-ahead log, replicas and own backups"
        found.append(Remaining(kind="server", where=where))
    return found
