"""One load, sync or housekeeping run at a time in a hub."""

import fcntl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from pathlib import Path

from mdm.model.errors import MdmError
from mdm.model.file_locks import try_lock
from mdm.services.hub import Hub

_held: ContextVar[tuple[Path, datetime] | None] = ContextVar("load_lock", default=None)


@contextmanager
def load_lock(hub: Hub, *, wait: bool = False, on_wait: Callable[[str], None] = lambda _: None) -> Iterator[datetime]:
    """Gives the time at which it was taken. A flow may take it again inside the command that holds it.

    Without `wait`, it is refused only beside another such holder: it sits out those who wait their turn themselves.
    `on_wait` is told when a wait begins and ends. The system frees the lock when the process dies.
    """
    if (held := _held.get()) and held[0] == hub.folder:
        yield held[1]
        return
    with (hub.work / "load.lock").open("w") as alone, (hub.work / "turn.lock").open("w") as turn:
        if not wait and not try_lock(alone):
            raise MdmError(f"Another load is running in {hub.folder}. Wait for it to end.")
        if not try_lock(turn):
            on_wait("Waiting for its turn: a load, sync, rule change, erasure or housekeeping is running in this hub.")
            fcntl.flock(turn, fcntl.LOCK_EX)
            on_wait("Its turn has come.")
        token = _held.set((hub.folder, since := datetime.now(UTC)))
        try:
            yield since
        finally:
            _held.reset(token)
