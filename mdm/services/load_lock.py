"""One load at a time in a hub."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from mdm.model.errors import MdmError
from mdm.services.hub import Hub

_held: ContextVar[Path | None] = ContextVar("load_lock", default=None)


@contextmanager
def load_lock(hub: Hub) -> Iterator[None]:
    """The system frees it when the process dies. A flow may take it again inside the command that holds it."""
    if _held.get() == hub.folder:
        yield
        return
    with (hub.work / "load.lock").open("w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise MdmError(f"Another load is running in {hub.folder}. Wait for it to end.") from None
        token = _held.set(hub.folder)
        try:
            yield
        finally:
            _held.reset(token)
