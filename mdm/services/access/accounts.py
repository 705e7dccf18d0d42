"""Users: their roles, passwords, and the one-time links that set them."""

import re
import secrets
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from itertools import count

from pwdlib import PasswordHash
from pydantic import BaseModel

from mdm.model.access import Permission, Role
from mdm.model.access_settings import AccessSettings
from mdm.model.errors import MdmError
from mdm.model.mistakes import choices
from mdm.services.access.throttle import Throttle
from mdm.services.hub_key import digest
from mdm.store.accounts import password_links, sessions, users
from mdm.store.audit import take_turn
from mdm.store.database import Connection, Database
from mdm.store.rows import add_rows, change_rows, delete_rows, delete_until, read_column, read_rows, read_value
from mdm.store.tokens import tokens

LINK_LIFE = timedelta(hours=24)
SHORTEST_PASSWORD, LONGEST_PASSWORD = 12, 256
NAME = re.compile(r"\w[\w.@+-]{0,99}")

_HASHER = PasswordHash.recommended()
_HASHING = threading.Semaphore(2)  # Each takes 64 MB.


class AccountError(MdmError):
    """A name, password, role or link that cannot be used."""


class User(BaseModel):
    name: str
    label: str
    roles: list[str]
    subject: str | None = None
    disabled: bool = False
    created_at: datetime
    signed_in_at: datetime | None = None


class Accounts:
    def __init__(self, database: Database, settings: AccessSettings, throttle: Throttle) -> None:
        self._database, self._settings, self._throttle = database, settings, throttle

    def users(self) -> list[User]:
        with self._database.reading() as connection:
            return _users(connection)

    def user(self, name: str) -> User:
        with self._database.reading() as connection:
            return _user(connection, name)

    def lock_outs(self) -> dict[str, datetime]:
        """The users and the addresses that have failed to sign in too often, and until when they are refused."""
        return self._throttle.lock_outs(user.name for user in self.users())

    def holding(self, permission: Permission) -> list[User]:
        return [user for user in self.users() if self._holds(user, permission)]

    def create(self, name: str, roles: Sequence[str], password: str | None = None, label: str = "") -> User:
        """Without a password, the account waits for a link."""
        hashed = None if password is None else _hashed(password, name)
        with self._changing() as connection:
            return self._create(connection, name, roles, hashed, label)

    def change(self, name: str, roles: Sequence[str] | None = None, disabled: bool | None = None) -> User:
        """Takes effect on the user's next request."""
        with self._changing() as connection:
            before = _user(connection, name)
            if roles is not None and before.subject:
                raise AccountError(f"The roles of '{name}' come from single sign-on. Change the user's groups there.")
            user = before.model_copy(
                update={
                    "roles": before.roles if roles is None else self._known(roles),
                    "disabled": before.disabled if disabled is None else disabled,
                }
            )
            change_rows(connection, users, {"roles": user.roles, "disabled": user.disabled}, name=user.name)
            if self._holds(before, Permission.ADMINISTER) and not self._has_administrator(connection):
                raise AccountError(f"'{user.name}' is the only administrator. Make another first.")
            if user.disabled:
                _shut_out(connection, user.name)
            return user

    def password_matches(self, name: str, password: str) -> bool:
        """Takes as long for a name that nobody has."""
        stored = None
        if NAME.fullmatch(name):
            with self._database.reading() as connection:
                stored = read_value(connection, users.c.password, name=name, disabled=False)
        typed = password[: LONGEST_PASSWORD + 1].encode(errors="replace")
        with _HASHING:
            return _HASHER.verify(typed, stored) if stored else not _HASHER.hash(typed)

    def set_password(self, name: str, password: str) -> None:
        """Ends all of the user's sessions, and any lock-out."""
        hashed = _hashed(password, name)
        with self._changing() as connection:
            self._set_password(connection, name, hashed)

    def link(self, name: str) -> str:
        """The code of a link that sets this user's password, in place of any earlier link."""
        with self._changing() as connection:
            user = _user(connection, name)
            if user.subject or user.disabled:
                why = "uses single sign-on, and has no password here" if user.subject else "is disabled"
                raise AccountError(f"'{user.name}' {why}.")
            return _new_link(connection, user.name)

    def first_link(self) -> str | None:
        """The code of a link that makes the first administrator, unless there is one."""
        with self._changing() as connection:
            return None if self._has_administrator(connection) else _new_link(connection, None)

    def link_holder(self, code: str) -> str | None:
        """Whose password the link sets. None for the first administrator's."""
        with self._database.reading() as connection:
            return self._link_holder(connection, code)

    def use_link(self, code: str, password: str, name: str = "", label: str = "") -> User:
        """`name` and `label` count only for the first administrator."""
        hashed = _hashed(password, self.link_holder(code) or name)
        with self._changing() as connection:
            holder = self._link_holder(connection, code)
            delete_rows(connection, password_links, digest=digest(code))
            if holder is None:
                return self._create(connection, name, [Role.ADMIN], hashed, label)
            self._set_password(connection, holder, hashed)
            return _user(connection, holder)

    def admit(self, subject: str, name: str, label: str, roles: Sequence[str]) -> User | None:
        """For someone whom the provider vouches for. Never another's account, and none for a newcomer with no role."""
        with self._changing() as connection:
            if not (known := _users(connection, subject=subject)):
                if not roles:
                    return None
                stem = re.sub(r"[^\w.@+-]+", "-", name.lower()).lstrip(".@+-")[:90] or "user"
                names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
                taken = _token_names(connection)
                free = next(name for name in names if name not in taken and not _users(connection, name=name))
                return self._create(connection, free, roles, None, label, subject)
            change_rows(
                connection, users, {"roles": list(roles), "label": _label(label) or known[0].name}, subject=subject
            )
            return _user(connection, known[0].name)

    def start_session(self, name: str) -> str:
        """The session's cookie."""
        secret, now = secrets.token_urlsafe(32), datetime.now(UTC)
        with self._database.writing() as connection:
            delete_until(connection, sessions.c.started_at, now - timedelta(hours=self._settings.session_hours))
            add_rows(connection, sessions, {"digest": digest(secret), "name": name, "started_at": now, "seen_at": now})
            change_rows(connection, users, {"signed_in_at": now}, name=name)
        return secret

    def _create(
        self,
        connection: Connection,
        name: str,
        roles: Sequence[str],
        hashed: str | None,
        label: str,
        subject: str | None = None,
    ) -> User:
        name = name.strip().lower()
        if not NAME.fullmatch(name):
            raise AccountError("A user name takes up to 100 letters, digits and any of . @ + - _, with no spaces.")
        if _users(connection, name=name):
            raise AccountError(f"There is already a user '{name}'. Choose another name.")
        if name in _token_names(connection):
            raise AccountError(f"A token has been named '{name}', and the history must tell them apart.")
        now = datetime.now(UTC)
        user = User(name=name, label=_label(label) or name, roles=self._known(roles), subject=subject, created_at=now)
        add_rows(connection, users, user.model_dump() | {"password": hashed})
        return user

    def _set_password(self, connection: Connection, name: str, hashed: str) -> None:
        change_rows(connection, users, {"password": hashed}, name=name)
        _shut_out(connection, name)
        self._throttle.forget(connection, name)

    def _known(self, roles: Sequence[str]) -> list[str]:
        grants = self._settings.grants
        if not roles:
            raise AccountError("Give the user at least one role.")
        for role in roles:
            if role not in grants:
                raise AccountError(f"There is no role '{role}'. {choices(role, grants)}")
        return [role for role in grants if role in roles]

    def _link_holder(self, connection: Connection, code: str) -> str | None:
        links = read_rows(connection, password_links, digest=digest(code))
        link = next((link for link in links if link["expires_at"] > datetime.now(UTC)), None)
        if link is None or (link["name"] is None and self._has_administrator(connection)):
            raise AccountError("This link has been used, replaced or is over a day old. Ask for a new one.")
        return None if link["name"] is None else str(link["name"])

    def _holds(self, user: User, permission: Permission) -> bool:
        return not user.disabled and self._settings.caller(user.name, user.roles).may(permission)

    def _has_administrator(self, connection: Connection) -> bool:
        return any(self._holds(user, Permission.ADMINISTER) for user in _users(connection))

    @contextmanager
    def _changing(self) -> Iterator[Connection]:
        with self._database.writing() as connection:
            take_turn(connection, "accounts")
            yield connection


def _users(connection: Connection, **wanted: str) -> list[User]:
    return [User.model_validate(row) for row in read_rows(connection, users, **wanted)]


def _user(connection: Connection, name: str) -> User:
    if NAME.fullmatch(name) and (found := _users(connection, name=name.lower())):
        return found[0]
    raise AccountError(f"There is no user '{name}'. `mdm user list` shows them.")


def _label(label: str) -> str:
    return "".join(filter(str.isprintable, label)).strip()[:100]


def _hashed(password: str, name: str) -> str:
    if not SHORTEST_PASSWORD <= len(password) <= LONGEST_PASSWORD:
        raise AccountError(
            f"A password takes {SHORTEST_PASSWORD} to {LONGEST_PASSWORD} characters. A few words do well."
        )
    if len(set(password.lower().replace(name.strip().lower(), "").replace("password", ""))) < 6:
        raise AccountError("That password is too easy to guess. Try a few unrelated words.")
    with _HASHING:
        return _HASHER.hash(password.encode(errors="replace"))


def _token_names(connection: Connection) -> set[str]:
    """Of revoked tokens too, since the history still names them."""
    return {name.lower() for name in read_column(connection, tokens.c.name)}


def _shut_out(connection: Connection, name: str) -> None:
    delete_rows(connection, sessions, name=name)
    delete_rows(connection, password_links, name=name)


def _new_link(connection: Connection, name: str | None) -> str:
    code, expiry = secrets.token_urlsafe(32), datetime.now(UTC) + LINK_LIFE
    delete_rows(connection, password_links, name=name)
    add_rows(connection, password_links, {"digest": digest(code), "name": name, "expires_at": expiry})
    return code
