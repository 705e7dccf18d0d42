"""How a courier is faring, kept in the database so that any process can show it."""

import random
from datetime import UTC, datetime, timedelta
from typing import Any

from mdm.store.database import Connection, Database
from mdm.store.deliveries import couriers
from mdm.store.rows import add_rows, change_rows, read_rows, read_value

FIRST_WAIT, LONGEST_WAIT, LONGEST_ASKED_WAIT = 1, 300, 3600


class CourierHealth:
    def __init__(self, store: Database, courier: str) -> None:
        self._store, self._name = store, courier

    def began(self) -> None:
        """A restart or an edit of the settings may have mended the fault, so the wait ends."""
        with self._store.writing() as connection:
            if not self._set(connection, seen_at=datetime.now(UTC), retry_at=None):
                first = {"courier": self._name, "seen_at": datetime.now(UTC), "messages": 0, "failures": 0}
                add_rows(connection, couriers, first)

    def seen(self, *, running: bool = True) -> None:
        with self._store.writing() as connection:
            self._set(connection, seen_at=datetime.now(UTC) if running else None)

    def succeeded(self, connection: Connection, messages: int) -> None:
        counted = {"messages": couriers.c.messages + messages, "succeeded_at": datetime.now(UTC)} if messages else {}
        self._set(connection, failures=0, failing_since=None, problem=None, retry_at=None, **counted)

    def failed(self, problem: str, asked_wait: float = 0) -> float:
        """Gives the seconds to wait, which double with each failure."""
        now = datetime.now(UTC)
        with self._store.writing() as connection:
            failures, since = read_rows(connection, couriers, "failures", "failing_since", courier=self._name)[
                0
            ].values()
            wait: float = min(FIRST_WAIT * 2 ** min(failures, 20), LONGEST_WAIT) * random.uniform(0.75, 1)
            wait = max(wait, min(asked_wait, LONGEST_ASKED_WAIT))
            times = {"failing_since": since or now, "retry_at": now + timedelta(seconds=wait)}
            self._set(connection, failures=failures + 1, problem=problem.replace("\0", ""), **times)
        return wait

    def is_waiting(self) -> bool:
        with self._store.glancing() as connection:
            retry_at = read_value(connection, couriers.c.retry_at, courier=self._name)
        return bool(retry_at and retry_at > datetime.now(UTC))

    def end_wait(self) -> None:
        with self._store.writing() as connection:
            self._set(connection, retry_at=None)

    def _set(self, connection: Connection, **values: Any) -> bool:
        return bool(change_rows(connection, couriers, values, courier=self._name))
