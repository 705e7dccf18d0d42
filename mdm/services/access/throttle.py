"""Slowing whoever guesses passwords. The counts are in the database, so all server processes share them."""

from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from math import ceil

from mdm.model.errors import MdmError
from mdm.services.hub_key import HubKey
from mdm.store.accounts import failed_at, failures_since
from mdm.store.accounts import sign_in_attempts as attempts
from mdm.store.audit import take_turn
from mdm.store.database import Connection, Database
from mdm.store.rows import add_rows, delete_rows, delete_until

WINDOW = timedelta(minutes=15)
# The first is the lowest, so that one stranger cannot lock a user out of every other machine.
PER_NAME_AND_ADDRESS, PER_NAME, PER_ADDRESS = 5, 20, 50


class ThrottledError(MdmError):
    def __init__(self, wait: timedelta) -> None:
        self.seconds = ceil(wait.total_seconds())
        super().__init__(f"There have been too many failed sign-ins. Try again in {ceil(self.seconds / 60)} min.")


class Throttle:
    def __init__(self, database: Database, key: HubKey) -> None:
        self._database, self._key = database, key

    def attempt(self, name: str, address: str) -> None:
        """Counts as a failure until it is forgiven, so that guesses sent together are all counted."""
        now, hashed = datetime.now(UTC), self._key.sign("sign-in", name)
        same_name, same_address = {"name": hashed}, {"address": address}
        limits = ((same_name | same_address, PER_NAME_AND_ADDRESS), (same_name, PER_NAME), (same_address, PER_ADDRESS))
        with self._database.writing() as connection:
            take_turn(connection, "sign-in")
            delete_until(connection, attempts.c.at, now - WINDOW)
            for alike, limit in limits:
                if at := failed_at(connection, limit, **alike):
                    raise ThrottledError(at + WINDOW - now)
            add_rows(connection, attempts, {"name": hashed, "address": address, "at": now})

    def forgive(self, name: str, address: str) -> None:
        with self._database.writing() as connection:
            delete_rows(connection, attempts, name=self._key.sign("sign-in", name), address=address)

    def lock_outs(self, names: Iterable[str]) -> dict[str, datetime]:
        """Those of the names that are refused from some address, and the addresses that are refused: until when."""
        known = {self._key.sign("sign-in", name): name for name in names}
        with self._database.reading() as connection:
            failures = failures_since(connection, datetime.now(UTC) - WINDOW)
        counts, ends = Counter[tuple[str | None, str | None]](), dict[str, datetime]()
        for hashed, address, at in failures:
            name = known.get(hashed)
            for alike, limit, refused in (
                ((hashed, address), PER_NAME_AND_ADDRESS, name),
                ((hashed, None), PER_NAME, name),
                ((None, address), PER_ADDRESS, address),
            ):
                counts[alike] += 1
                if counts[alike] == limit and refused:
                    ends.setdefault(refused, at + WINDOW)
        return ends

    def unlock(self, name_or_address: str) -> None:
        with self._database.writing() as connection:
            self.forget(connection, name_or_address)
            delete_rows(connection, attempts, address=name_or_address)

    def forget(self, connection: Connection, name: str) -> None:
        """The name's failures from every address."""
        delete_rows(connection, attempts, name=self._key.sign("sign-in", name))
