"""Decisions that wait for a second approver."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, RowMapping

from mdm.store.rows import select_rows
from mdm.store.schema import proposals
from mdm.store.statements import upsert


def add_proposal(connection: Connection, row: Mapping[str, Any]) -> bool:
    """False if its case already has one."""
    query = upsert(connection, proposals).values(row).on_conflict_do_nothing()
    return connection.scalar(query.returning(proposals.c.proposal_id)) is not None


def read_proposals(
    connection: Connection, offset: int = 0, limit: int | None = None, not_by: str = "", **wanted: Any
) -> Sequence[RowMapping]:
    """Oldest first."""
    query = select_rows(proposals, **wanted).where(proposals.c.proposer != not_by).offset(offset).limit(limit)
    return connection.execute(query.order_by(*proposals.c["proposed_at", "case_id", "proposal_id"])).mappings().all()
