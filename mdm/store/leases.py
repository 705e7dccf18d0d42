"""Work that only one process may do at a time. The lease ends with the process, however that ends."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path

from sqlalchemy import text
from sqlalchemy.exc import DBAPIError

from mdm.model.file_locks import try_lock
from mdm.store.database import Database, DatabaseUnavailableError

Lease = Callable[[], None]
"""Raises if the lease has been lost."""

_TRY, _TRY_IN_TRANSACTION = (text(f"SELECT pg_try_advisory_{kind}(:key)") for kind in ("lock", "xact_lock"))
# So that the server frees the lease of a machine that has vanished within half a minute, rather than two hours.
_WATCHED = "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3"


@contextmanager
def try_lease(database: Database, folder: Path, name: str) -> Iterator[Lease | None]:
    """None if another has it. On SQLite it is a lock on a file in `folder`."""
    digest = sha256(name.encode()).digest()[:7]
    if database.engine.name == "postgresql":
        with _advisory(database, int.from_bytes(digest)) as lease:
            yield lease
        return
    with (folder / f"lease-{digest.hex()}.lock").open("w") as file:
        yield (lambda: None) if try_lock(file) else None


@contextmanager
def _advisory(database: Database, key: int) -> Iterator[Lease | None]:
    """A pooler lends a session for only one transaction, so behind one the lease is a transaction that stays open."""
    from mdm.store.postgresql import is_pooled, lift_time_limits

    with database.connection() as connection:
        pooled = is_pooled(connection.execution_options(isolation_level="AUTOCOMMIT"))
        if not connection.scalar(_TRY_IN_TRANSACTION if pooled else _TRY, {"key": key}):
            yield None
            return
        if pooled:
            lift_time_limits(connection)
        else:
            connection.exec_driver_sql(_WATCHED)
        connection.detach()  # It is closed at the end, which frees the lock, and takes no place in the pool.

        def check() -> None:
            try:
                connection.exec_driver_sql("SELECT 1")
            except DBAPIError:
                raise DatabaseUnavailableError(f"The connection to {database.name} was lost.") from None

        yield check
