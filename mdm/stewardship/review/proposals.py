"""Decisions that wait for a second approver."""

import secrets
from collections.abc import Sequence
from datetime import datetime

from pydantic import BaseModel
from sqlalchemy import Connection, func, select

from mdm.services.live.commands import Command
from mdm.services.live.errors import NotFoundError
from mdm.stewardship.review.cases import Case, Kind
from mdm.store.schema import proposals
from mdm.store.statements import upsert

_OLDEST_FIRST = (proposals.c.proposed_at, proposals.c.case_id, proposals.c.proposal_id)


class Proposal(BaseModel):
    proposal_id: int
    proposer: str
    proposed_at: datetime
    command: Command
    kind: Kind | None
    case_id: int | None
    probability: float | None


def propose(connection: Connection, command: Command, case: Case | None, at: datetime) -> bool:
    """False if the case already has a proposal."""
    row = {"entity_type": command.entity_type, "proposer": command.actor, "command": command.model_dump(mode="json")}
    about = {"kind": case.kind, "case_id": case.case_id, "probability": case.probability} if case else {}
    query = (
        upsert(connection, proposals)
        .values(proposal_id=1 + secrets.randbits(52), proposed_at=at, **row, **about)
        .on_conflict_do_nothing()
    )
    return connection.scalar(query.returning(proposals.c.proposal_id)) is not None


def list_proposals(
    connection: Connection, entity_type: str, offset: int = 0, limit: int = 50, not_by: str = ""
) -> list[Proposal]:
    query = select(proposals).where(proposals.c.entity_type == entity_type, proposals.c.proposer != not_by)
    rows = connection.execute(query.order_by(*_OLDEST_FIRST).offset(offset).limit(limit))
    return [Proposal.model_validate(row) for row in rows.mappings()]


def count_proposals(connection: Connection, entity_type: str) -> int:
    return connection.scalar(select(func.count()).where(proposals.c.entity_type == entity_type)) or 0


def find_proposals(connection: Connection, entity_type: str, ids: Sequence[int]) -> list[Proposal]:
    query = select(proposals).where(proposals.c.entity_type == entity_type, proposals.c.proposal_id.in_(ids))
    if not (rows := connection.execute(query.order_by(*_OLDEST_FIRST)).mappings().all()):
        raise NotFoundError("That proposal no longer waits: it has been approved, turned down or withdrawn.")
    return [Proposal.model_validate(row) for row in rows]


def remove_proposals(connection: Connection, ids: Sequence[int]) -> None:
    connection.execute(proposals.delete().where(proposals.c.proposal_id.in_(ids)))


def withdraw_proposals(connection: Connection, proposer: str, proposed_at: datetime) -> int:
    mine = (proposals.c.proposer == proposer) & (proposals.c.proposed_at == proposed_at)
    return connection.execute(proposals.delete().where(mine)).rowcount
