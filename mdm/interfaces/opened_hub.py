"""The live services of a hub, for as long as its settings and its database stay the same."""

import os
import shutil
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from mdm.interfaces.following import Followers
from mdm.interfaces.views.serving import Views
from mdm.model.errors import MdmError
from mdm.services.access.guard import Access
from mdm.services.access.tokens import Holders
from mdm.services.erasure_ledger.ledger import ERASURES
from mdm.services.hub import CONFIG_NAME, SECRETS_NAME, Hub
from mdm.services.live.index import LiveIndex
from mdm.services.live.upgrading import open_index
from mdm.services.queue.admission import Admission
from mdm.services.queue.storage import Queue
from mdm.services.relationships.relations import Relations
from mdm.stewardship.search.searcher import Searcher
from mdm.store.database import Database
from mdm.store.models import is_empty
from mdm.store.queue import queue_url

_SQLITE = "sqlite:///"
_LEAST_FREE, _UNWRITABLE_FOR = 4 << 20, 30  # Bytes, and seconds.

Stamp = tuple[object, ...]


class HubChangedError(MdmError):
    """Nothing was stored. Open the hub again, as its queue may have moved."""


class OpenedHub:
    def __init__(self, folder: Path, patience: float | None = None, earlier: Hub | None = None) -> None:
        """`earlier` settings are used in place of those in the folder."""
        settings = _settings(folder)  # Taken first, so that an edit made meanwhile is noticed.
        self.hub = earlier or Hub.open(folder)
        with open_index(self.hub):  # It waits as long as it must for another process's upgrade.
            self.live = LiveIndex(self.hub, Database(self.hub.database_url, patience))
        self.queue = Queue(self.live.database, self.hub.database_url)
        self.admission = Admission(self.live, self.queue, self.must_be_current)
        self.searcher = Searcher(self.hub, self.live.database)
        self.relations = Relations(self.hub.config)
        self.followers = Followers(self.searcher, self.relations)
        self.access = Access(self.hub)
        self.holders = Holders(self.queue.database, self.hub.config.access)
        self.views = Views(self.hub, self.live.database, self.access, self.is_empty)
        self.stamp: Stamp = (settings, *stamp_of(self.hub)[1:])
        self._filled_until = 0.0
        self._databases = [self.live.database, self.queue.database, self.access.database]
        for database in self._databases:  # Whichever finds that the server has restarted tells the others.
            database.on_disconnect(self.disconnect)

    def is_empty(self) -> bool:
        """Readers ask first, since a load locks an empty index. No load gets that far within a second of a reset."""
        if time.monotonic() > self._filled_until:
            with self.live.database.glancing() as connection:
                if is_empty(connection):
                    return True
            self._filled_until = time.monotonic() + 1
        return False

    def disconnect(self) -> None:
        """Connections in use are left to finish, and new ones open on demand."""
        for database in self._databases:
            database.engine.dispose()

    def storage_fault(self) -> str | None:
        """Why a write could not be stored now, if it could not. It waits for no lock."""
        places = str(self.hub.folder), *_sqlite_files(self.hub.database_url)
        if any(shutil.disk_usage(place).free < _LEAST_FREE for place in places):
            return "The disk is full."
        if any(time.monotonic() < database.unwritable_at + _UNWRITABLE_FOR for database in self._databases):
            return "The database has just refused a write: its disk is full, failing or read-only."
        return None

    def must_be_current(self) -> None:
        if stamp_of(self.hub) != self.stamp:
            raise HubChangedError


def stamp_of(hub: Hub) -> Stamp:
    """Changes when `mdm.yaml` or `.env` is edited, an entity is erased, or a SQLite file is deleted or replaced."""
    return _settings(hub.folder), *(_edition(file)[:1] for file in _sqlite_files(hub.database_url))


@cache
def _sqlite_files(database_url: str) -> tuple[str, ...]:
    urls = [database_url, queue_url(database_url)] if database_url.startswith(_SQLITE) else []
    return tuple(url.removeprefix(_SQLITE) for url in urls)


def _settings(folder: Path) -> Stamp:
    return tuple(_edition(f"{folder}/{name}") for name in (CONFIG_NAME, SECRETS_NAME, ERASURES))


def _edition(file: str) -> tuple[int, ...]:
    """Every request asks several times, and making a `Path` would take longer than the answer."""
    with suppress(OSError):
        status = os.stat(file)  # noqa: PTH116
        return status.st_ino, status.st_mtime_ns, status.st_size
    return ()
