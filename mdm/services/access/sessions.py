"""Signed-in browsers."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from mdm.model.access_settings import AccessSettings
from mdm.services.hub_key import digest
from mdm.store.accounts import find_session, sessions
from mdm.store.database import Database
from mdm.store.rows import change_rows, delete_rows

_TOUCH_EVERY = timedelta(minutes=1)


class BrowserSession(NamedTuple):
    name: str
    label: str
    roles: list[str]
    local: bool
    revealing: bool


class Sessions:
    def __init__(self, database: Database, settings: AccessSettings) -> None:
        self._database = database
        self._idle, self._longest = timedelta(minutes=settings.idle_minutes), timedelta(hours=settings.session_hours)

    def resume(self, cookie: str, address: str) -> BrowserSession | None:
        """None if it has ended. Uses up the reveal that was asked for at this address."""
        now, key = datetime.now(UTC), digest(cookie)
        with self._database.glancing() as connection:
            row = find_session(connection, key)
        if row is None or now - row.seen_at > self._idle or now - row.started_at > self._longest:
            return None
        revealing = False
        if row.reveal or now - row.seen_at > _TOUCH_EVERY:
            with self._database.writing() as connection:
                change_rows(connection, sessions, {"seen_at": now}, digest=key)
                revealing = bool(
                    change_rows(connection, sessions, {"reveal": None}, digest=key, reveal=digest(address))
                )
        return BrowserSession(row.name, row.label, row.roles, row.subject is None, revealing)

    def reveal_next(self, cookie: str, address: str) -> None:
        with self._database.writing() as connection:
            change_rows(connection, sessions, {"reveal": digest(address)}, digest=digest(cookie))

    def end(self, cookie: str) -> None:
        with self._database.writing() as connection:
            delete_rows(connection, sessions, digest=digest(cookie))
