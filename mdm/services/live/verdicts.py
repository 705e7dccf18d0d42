"""Stewards' verdicts on assumed matches, which commit with the decision by whichever way that comes."""

from datetime import UTC, datetime

from mdm.services.live.commands import Command, ConfirmMatch, MatchVerdict, Undo
from mdm.services.live.outcomes import Outcome
from mdm.store import schema
from mdm.store.cases import mark_cases
from mdm.store.database import Connection
from mdm.store.rows import delete_rows, put_row, read_column, read_rows


def keep_verdict(connection: Connection, command: Command, outcome: Outcome) -> None:
    if outcome.refusal:
        return
    if isinstance(command, MatchVerdict):
        verdict = {
            "match_id": command.match_id, "entity_type": command.entity_type, "actor": command.actor,
            "correct": isinstance(command, ConfirmMatch), "sampled": command.sampled,
            "transaction_id": outcome.transaction_id, "reviewed_at": datetime.now(UTC),
        }  # fmt: skip
        put_row(connection, schema.match_reviews, verdict)
    elif isinstance(command, Undo):
        _take_back(connection, command.span)


def _take_back(connection: Connection, transactions: range) -> None:
    """A match that was drawn stays so, though it may come back under a new number. Or wrong ones would drop out."""
    matches = schema.assumed_matches
    drawn = read_column(connection, schema.match_reviews.c.match_id, transaction_id=transactions, sampled=True)
    for ends in read_rows(connection, matches, "record_id", "partner_id", match_id=drawn):
        again = read_column(connection, matches.c.match_id, **ends, status="active")
        mark_cases(connection, "assumed", again, {"sampled": True})
    delete_rows(connection, schema.match_reviews, transaction_id=transactions)
