"""People who sign in. Like the tokens, these tables are kept with the queue, out of a load's way."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import JSON, Boolean, Column, Connection, Index, Table, Text, bindparam, select

from mdm.store.rows import select_rows
from mdm.store.schema import Id, Instant, Name, metadata

# A row is never removed, so that a name in the history always means one person.
users = Table(
    "mdm_users",
    metadata,
    Column("name", Name, primary_key=True),
    Column("label", Text, nullable=False),
    Column("roles", JSON, nullable=False),
    Column("password", Text),  # Argon2id
    Column("subject", Name),  # the provider and its id for the user; null for a local account
    Column("disabled", Boolean, nullable=False),
    Column("created_at", Instant, nullable=False),
    Column("signed_in_at", Instant),
    Index("mdm_users_one_per_subject", "subject", unique=True),
)

# The next two hold the SHA-256 of 256 random bits.
sessions = Table(
    "mdm_sessions",
    metadata,
    Column("digest", Name, primary_key=True),
    Column("name", Name, nullable=False),
    Column("started_at", Instant, nullable=False),
    Column("seen_at", Instant, nullable=False),
    Column("reveal", Name),  # the digest of the one address that will next be shown unmasked
)

password_links = Table(
    "mdm_password_links",
    metadata,
    Column("digest", Name, primary_key=True),
    Column("name", Name),  # null for the link that makes the first administrator
    Column("expires_at", Instant, nullable=False),
)

sign_in_attempts = Table(
    "mdm_sign_in_attempts",
    metadata,
    Column("attempt_id", Id, primary_key=True),
    Column("name", Name, nullable=False),  # a keyed digest, since people type passwords there by mistake
    Column("address", Name, nullable=False),
    Column("at", Instant, nullable=False),
)


_SESSION = (
    select(sessions, users.c.label, users.c.roles, users.c.subject)
    .join(users, users.c.name == sessions.c.name)
    .where(sessions.c.digest == bindparam("digest"), ~users.c.disabled)
)


def find_session(connection: Connection, digest: str) -> Any:
    """With its user, unless that is disabled."""
    return connection.execute(_SESSION, {"digest": digest}).first()


def failures_since(connection: Connection, since: datetime) -> Sequence[Any]:
    """The name's digest, the address and the time of each failure, latest first."""
    attempts = sign_in_attempts.c
    return connection.execute(
        select(*attempts["name", "address", "at"]).where(attempts.at > since).order_by(attempts.at.desc())
    ).all()


def failed_at(connection: Connection, nth_last: int, **wanted: str) -> Any:
    """The time of a recent sign-in that failed, counting from the latest. None if there were fewer."""
    query = select_rows(sign_in_attempts, "at", **wanted).order_by(sign_in_attempts.c.at.desc())
    return connection.scalar(query.offset(nth_last - 1).limit(1))
