"""Making, checking and revoking the API's tokens. Only a token's digest is stored."""

import re
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime

from pydantic import BaseModel

from mdm.model.access import PARTNER, Caller, Grant, Permission
from mdm.model.access_settings import AccessSettings
from mdm.model.errors import ConfigError
from mdm.model.mistakes import choices
from mdm.services.access.guard import Access, operator
from mdm.services.hub import Hub
from mdm.services.hub_key import digest
from mdm.store.accounts import users
from mdm.store.audit import take_turn
from mdm.store.database import Connection, Database
from mdm.store.queue import queue_url
from mdm.store.rows import add_rows, change_rows, has_rows, read_rows
from mdm.store.tokens import token_holder, tokens

_TRUSTED_SECONDS = 0.5
_HUBS_ACTORS = ("sync:", "amqp:")


class ApiToken(BaseModel):
    name: str
    role: str
    systems: list[str]
    created_at: datetime
    revoked_at: datetime | None = None


def create_token(hub: Hub, name: str, role: str, systems: Sequence[str] = (), by: Caller | None = None) -> str:
    """The token itself, which cannot be read again."""
    if not re.fullmatch(r"\w[\w .@:+-]{0,99}", name):
        raise ConfigError("A token's name takes up to 100 letters, digits, spaces and any of . @ : + - _")
    if name.lower().startswith(_HUBS_ACTORS):
        raise ConfigError(f"The history keeps names that start with {' or '.join(_HUBS_ACTORS)} for the hub itself.")
    grants = hub.config.access.grants
    grants |= {f"{PARTNER}{view}": Grant(frozenset()) for view in hub.config.views}
    role = role if role in grants else role.lower()
    if role not in grants and role.startswith(PARTNER):
        view = role.removeprefix(PARTNER)
        raise ConfigError(f"There is no view '{view}'. {choices(view, hub.config.views)}")
    if role not in grants:
        raise ConfigError(f"There is no role '{role}'. {choices(role, grants)}")
    if systems and grants[role].permissions & {Permission.WRITE, Permission.STEWARD} != {Permission.WRITE}:
        raise ConfigError("Only a writer can be limited to a system.")
    for system in systems:
        if system not in hub.config.systems:
            raise ConfigError(f"There is no system '{system}'. {choices(system, list(hub.config.systems))}")
    secret = f"mdm_{secrets.token_urlsafe(32)}"
    token = ApiToken(name=name, role=role, systems=sorted(set(systems)), created_at=datetime.now(UTC))
    with _changing(hub, by, "add_token", f"{name} as {role}") as connection:
        if has_rows(connection, tokens, name=name, revoked_at=None):
            raise ConfigError(f"A token named '{name}' is in use. Choose another name, or revoke that one first.")
        if _is_a_user(connection, name):
            raise ConfigError(f"A user is named '{name}', and the history must tell them apart. Choose another name.")
        add_rows(connection, tokens, token.model_dump() | {"digest": digest(secret)})
    return secret


def list_tokens(hub: Hub) -> list[ApiToken]:
    with Database(queue_url(hub.database_url)) as database, database.reading() as connection:
        return sorted(map(ApiToken.model_validate, read_rows(connection, tokens)), key=lambda token: token.created_at)


def revoke_token(hub: Hub, name: str, by: Caller | None = None) -> None:
    """Once this returns, running servers refuse it."""
    with _changing(hub, by, "revoke_token", name) as connection:
        if not change_rows(connection, tokens, {"revoked_at": datetime.now(UTC)}, name=name, revoked_at=None):
            raise ConfigError(f"No token named '{name}' is in use. `mdm token list` shows them.")
    time.sleep(_TRUSTED_SECONDS)


class Holders:
    """Whose a token is. A look-up is trusted for half a second, and a revocation waits that out."""

    def __init__(self, database: Database, settings: AccessSettings) -> None:
        self._database, self._settings = database, settings
        self._lately: dict[str, tuple[Caller | None, float]] = {}
        self._renewing: set[str] = set()

    def known(self, secret: str) -> Caller | None:
        """Never waits for the database. One caller is sent there early, so that all who share a token need not go."""
        caller, until = self._lately.get(known_as := digest(secret), (None, 0))
        left = until - time.monotonic()
        if 0 < left < _TRUSTED_SECONDS / 4 and known_as not in self._renewing:
            self._renewing.add(known_as)
            return None
        return caller if left > 0 else None

    def look_up(self, secret: str) -> Caller | None:
        known_as, until = digest(secret), time.monotonic() + _TRUSTED_SECONDS
        with self._database.glancing() as connection:
            if not (row := token_holder(connection, known_as)):
                return None
            # The first release let a token take a user's name.
            name = f"{row.name} (token)" if _is_a_user(connection, row.name) else row.name
        caller = self._settings.caller(name, [row.role], row.systems)
        self._lately[known_as] = caller, until
        self._renewing.discard(known_as)
        return caller


def _is_a_user(connection: Connection, name: str) -> bool:
    return has_rows(connection, users, name=name.strip().lower())


@contextmanager
def _changing(hub: Hub, by: Caller | None, action: str, what: str) -> Iterator[Connection]:
    with Access(hub) as access:
        with access.database.writing() as connection:
            take_turn(connection, "accounts")  # Or two tokens, or a token and a user, could take one name.
            yield connection
        access.audit(by or operator(), action, what=what)
