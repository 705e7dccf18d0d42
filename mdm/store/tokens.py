"""The API's tokens. They are kept with the queue, so that they work, and can be revoked, all through a load."""

from typing import Any

from sqlalchemy import JSON, Column, Connection, Index, Table, bindparam

from mdm.store.rows import select_rows
from mdm.store.schema import Instant, Name, metadata

tokens = Table(
    "mdm_tokens",
    metadata,
    Column("digest", Name, primary_key=True),  # SHA-256: the token is 256 random bits, so it needs no salt
    Column("name", Name, nullable=False),
    Column("role", Name, nullable=False),
    Column("systems", JSON, nullable=False),  # those that it may write; empty for all
    Column("created_at", Instant, nullable=False),
    Column("revoked_at", Instant),
    Index("mdm_tokens_by_name", "name"),
)


_HOLDER = select_rows(tokens, "name", "role", "systems", digest=bindparam("digest"), revoked_at=None)


def token_holder(connection: Connection, digest: str) -> Any:
    return connection.execute(_HOLDER, {"digest": digest}).first()
