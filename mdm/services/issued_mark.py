"""The highest numbers that a hub has issued, noted outside its database so that an older copy of that shows.

A note follows its commit, so it is never ahead of a database that has lost nothing. It does not wait for the disk: a
database that is behind it at all skips far beyond it.
"""

import fcntl
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel, ValidationError

from mdm.services.hub import Hub
from mdm.services.hub_key import access_folder, digest
from mdm.services.load_state import read_state
from mdm.store.counters import Counters

_NAME = "issued"
MARK = f"access/{_NAME}"
_BYTES = 256  # Each note covers the last whole, so a full disk does not stop it.

_log = logging.getLogger(__name__)


class _Note(BaseModel, frozen=True):
    database: str
    """A digest of its address."""
    counters: Counters


_NOTHING = _Note(database="", counters=Counters())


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
        with _locked(access_folder(hub) / _NAME, os.O_RDWR | os.O_CREAT, fcntl.LOCK_EX) as file:
            if (old := _note_in(file)) != new and counters.covers(old.counters):
                os.pwrite(file, new.model_dump_json().encode().ljust(_BYTES), 0)
    except OSError as error:
        _log.warning("%s cannot be written: %s.", MARK, error.strerror)


def _read(hub: Hub) -> _Note:
    try:
        with _locked(hub.folder / MARK, os.O_RDONLY, fcntl.LOCK_SH) as file:
            return _note_in(file)
    except FileNotFoundError:
        return _NOTHING


@contextmanager
def _locked(path: Path, flags: int, lock: int) -> Iterator[int]:
    file = os.open(path, flags, 0o600)
    try:
        fcntl.flock(file, lock)
        yield file
    finally:
        fcntl.flock(file, fcntl.LOCK_UN)  # Closing would not do, if a child process has inherited the file.
        os.close(file)


def _note_in(file: int) -> _Note:
    try:
        return _Note.model_validate_json(os.pread(file, _BYTES, 0))
    except ValidationError:  # New, or emptied by a loss of power.
        return _NOTHING
