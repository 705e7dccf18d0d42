"""The live services of a hub, for as long as its settings and its database stay the same."""

import time
from contextlib import suppress
from pathlib import Path

from mdm.interfaces.views.serving import Views
from mdm.model.errors import MdmError
from mdm.services.access.guard import Access
from mdm.services.access.tokens import Holders
from mdm.services.erasure_ledger.ledger import ERASURES
from mdm.services.hub import CONFIG_NAME, Hub
from mdm.services.live.index import LiveIndex
from mdm.services.queue.admission import Admission
from mdm.services.queue.storage import Queue
from mdm.stewardship.search.searcher import Searcher
from mdm.store.models import is_empty
from mdm.store.queue import queue_url

_SQLITE = "sqlite:///"

Stamp = tuple[object, ...]


class HubChangedError(MdmError):
    """Nothing was stored. Open the hub again, as its queue may have moved."""


class OpenedHub:
    def __init__(self, folder: Path) -> None:
        settings = _settings(folder)  # Taken first, so that an edit made meanwhile is noticed.
        self.hub = Hub.open(folder)
        self.live = LiveIndex(self.hub)
        self.queue = Queue(self.live.database, self.hub.database_url)
        self.admission = Admission(self.live, self.queue, self.must_be_current)
        self.searcher = Searcher(self.hub, self.live.database)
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

    def must_be_current(self) -> None:
        if stamp_of(self.hub) != self.stamp:
            raise HubChangedError


def stamp_of(hub: Hub) -> Stamp:
    """Changes when `mdm.yaml` is edited, an entity is erased, or a SQLite file is deleted or replaced."""
    files = [hub.database_url, queue_url(hub.database_url)] if hub.database_url.startswith(_SQLITE) else []
    return _settings(hub.folder), *(_edition(Path(url.removeprefix(_SQLITE)))[:1] for url in files)


def _settings(folder: Path) -> Stamp:
    return _edition(folder / CONFIG_NAME), _edition(folder / ERASURES)


def _edition(file: Path) -> tuple[int, ...]:
    with suppress(OSError):
        status = file.stat()
        return status.st_ino, status.st_mtime_ns, status.st_size
    return ()
