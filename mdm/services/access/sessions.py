"""Signed-in browsers."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from sqlalchemy import bindparam, select

from mdm.model.access_settings import AccessSettings
from mdm.services.hub_key import digest
from mdm.store.accounts import sessions, users
from mdm.store.database import Database

_FIND = (
    select(sessions, users.c.label, users.c.roles, users.c.subject)
    .join(users, users.c.name == sessions.c.name)
    .where(sessions.c.digest == bindparam("digest"), ~users.c.disabled)
)
_TOUCH_EVERY = timedelta(minutes=1)


class Session(NamedTuple):
    name: str
    label: str
    roles: list[str]
    local: bool
    revealing: bool


class Sessions:
    def __init__(self, database: Database, settings: AccessSettings) -> None:
        self._database = database
        self._idle, self._longest = timedelta(minutes=settings.idle_minutes), timedelta(hours=settings.session_hours)

    def resume(self, cookie: str, address: str) -> Session | None:
        """None if it has ended. Uses up the reveal that was asked for at this address."""
        now, own = datetime.now(UTC), sessions.update().where(sessions.c.digest == digest(cookie))
        with self._database.glancing() as connection:
            row = connection.execute(_FIND, {"digest": digest(cookie)}).first()
        if row is None or now - row.seen_at > self._idle or now - row.started_at > self._longest:
            return None
        revealing = False
        if row.reveal or now - row.seen_at > _TOUCH_EVERY:
            with self._database.writing() as connection:
                connection.execute(own.values(seen_at=now))
                used = own.where(sessions.c.reveal == digest(address)).values(reveal=None)
                revealing = bool(connection.execute(used).rowcount)
        return Session(row.name, row.label, row.roles, row.subject is None, revealing)

    def reveal_next(self, cookie: str, address: str) -> None:
        with self._database.writing() as connection:
            own = sessions.update().where(sessions.c.digest == digest(cookie))
            connection.execute(own.values(reveal=digest(address)))

    def end(self, cookie: str) -> None:
        with self._database.writing() as connection:
            connection.execute(sessions.delete().where(sessions.c.digest == digest(cookie)))
