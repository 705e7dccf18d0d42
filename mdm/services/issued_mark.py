"""The highest numbers that a hub has issued, noted outside its database so that an older copy of that shows.

A note follows its commit, so it is never ahead of a database that has lost nothing. It does not wait for the disk: a
database that is behind it at all skips far beyond it.
"""

import fcntl
import logging
import os

from pydantic import BaseModel, ValidationError

from mdm.services.hub import Hub
from mdm.services.hub_key import access_folder, digest
from mdm.services.load_state import read_state
from mdm.store.counters import Counters

MARK = "access/issued"
_BYTES = 256  # Each note covers the last whole, so a full disk does not stop it.

_log = logging.getLogger(__name__)


class _Note(BaseModel):
    database: str = ""
    """A digest of its address."""
    counters: Counters = Counters()


def issued_anywhere(hub: Hub) -> Counters:
    """In whichever databases the hub has used."""
    return _read(hub).counters.highest(read_state(hub).issued)


def issued_in(hub: Hub, database: str) -> Counters:
    """Zeros if the hub has moved to another database. A process that has yet to follow must not skip past that one."""
    note = _read(hub)
    return note.counters if note.database == digest(database) else Counters()


def note_issued(hub: Hub, database: str, counters: Counters) -> None:
    """Call it once they are committed. It cannot fail, since the commit stands either way."""
    new = _Note(database=digest(database), counters=counters)
    try:
        access_folder(hub)
        with open(os.open(hub.folder / MARK, os.O_RDWR | os.O_CREAT, 0o600), "r+b", buffering=0) as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            if (old := _parse(file.read(_BYTES))) != new and counters.covers(old.counters):
                os.pwrite(file.fileno(), new.model_dump_json().encode().ljust(_BYTES), 0)
            fcntl.flock(file, fcntl.LOCK_UN)  # Closing would not do, if a child process has inherited the file.
    except OSError as error:
        _log.warning("%s cannot be written: %s.", MARK, error.strerror)


def _read(hub: Hub) -> _Note:
    try:
        with (hub.folder / MARK).open("rb", buffering=0) as file:
            fcntl.flock(file, fcntl.LOCK_SH)
            text = file.read(_BYTES)
            fcntl.flock(file, fcntl.LOCK_UN)
    except FileNotFoundError:
        return _Note()
    return _parse(text)


def _parse(text: bytes) -> _Note:
    try:
        return _Note.model_validate_json(text)
    except ValidationError:  # New, or emptied by a loss of power.
        return _Note()
