"""Decisions that wait for a second approver."""

import secrets
from collections.abc import Sequence
from datetime import datetime

from pydantic import BaseModel

from mdm.services.live.commands import Command, Undo
from mdm.services.live.errors import NotFoundError
from mdm.services.live.index import LiveIndex
from mdm.stewardship.review.briefs import Brief
from mdm.stewardship.review.versions import entities_of
from mdm.store.cases import Case, Cases, Kind
from mdm.store.database import Connection
from mdm.store.entities import euids_of
from mdm.store.history_queries import entities_named, transactions
from mdm.store.proposals import add_proposal, read_proposals
from mdm.store.rows import count_rows, delete_rows
from mdm.store.schema import proposals


class ProposedDecision(BaseModel):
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
    return add_proposal(connection, {"proposal_id": 1 + secrets.randbits(52), "proposed_at": at, **row, **about})


def list_proposals(
    connection: Connection, entity_type: str, offset: int = 0, limit: int = 50, not_by: str = ""
) -> list[ProposedDecision]:
    rows = read_proposals(connection, offset, limit, not_by, entity_type=entity_type)
    return [ProposedDecision.model_validate(row) for row in rows]


def concerned(live: LiveIndex, cases: Cases, connection: Connection, proposal: ProposedDecision) -> list[Brief]:
    """The entities that it is about, as they are now."""
    command, euids = proposal.command, list(proposal.command.seen)
    if proposal.kind and proposal.case_id:
        found = cases.numbered(proposal.kind, [proposal.case_id])
        euids = list(euids_of(connection, entities_of(connection, found).get(proposal.case_id, [])).values())
    elif isinstance(command, Undo):
        (first,) = transactions(connection, [command.transaction_id]) or [None]
        named = entities_named(connection, first.first_event, first.last_event) if first and first.first_event else ()
        euids = [row.euid for row in named]
    euids += [euid for name, euid in command if name in ("euid", "other")]
    entities = {entity.euid: entity for entity in live.entities(command.entity_type, euids).values()}
    return [Brief(euid=euid, values=entities[euid].golden) for euid in sorted(entities)]


def count_proposals(connection: Connection, entity_type: str) -> int:
    return count_rows(connection, proposals, entity_type=entity_type)


def find_proposals(connection: Connection, entity_type: str, ids: Sequence[int]) -> list[ProposedDecision]:
    if not (rows := read_proposals(connection, entity_type=entity_type, proposal_id=ids)):
        raise NotFoundError("That proposal no longer waits: it has been approved, turned down or withdrawn.")
    return [ProposedDecision.model_validate(row) for row in rows]


def remove_proposals(connection: Connection, ids: Sequence[int]) -> None:
    delete_rows(connection, proposals, proposal_id=ids)


def withdraw_proposals(connection: Connection, proposer: str, proposed_at: datetime) -> int:
    return delete_rows(connection, proposals, proposer=proposer, proposed_at=proposed_at)
