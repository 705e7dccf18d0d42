"""The list of applies, rollbacks and back-outs."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel
from sqlalchemy import Connection, select

from mdm.model.errors import MdmError
from mdm.store import schema
from mdm.store.rule_changes import rule_changes

Kind = Literal["apply", "rollback", "backout"]
Span = tuple[int, int]
"""A first and a last transaction."""


class Done(BaseModel):
    """What was written. It passes through Prefect: no row values."""

    merges: int = 0
    splits: int = 0
    moved: int = 0
    reviews_opened: int = 0
    reviews_closed: int = 0
    rewritten: int = 0
    """Golden records."""
    updated: int = 0
    deleted: int = 0
    added: int = 0
    """Records."""
    caught_up: int = 0
    """Records that had arrived or changed since, and were matched again."""
    kept: int = 0
    """Records that a back-out left alone, as they have been changed since."""

    @property
    def counts(self) -> dict[str, int]:
        labels = {
            "merges": "Merges", "splits": "Splits", "moved": "Records moved", "reviews_opened": "New reviews",
            "reviews_closed": "Reviews closed", "rewritten": "Golden records written", "updated": "Records updated",
            "deleted": "Records deleted", "added": "Records added", "caught_up": "Later records matched again",
            "kept": "Records left, as changed since",
        }  # fmt: skip
        return {label: count for name, label in labels.items() if (count := getattr(self, name))}


class Details(BaseModel):
    plan_id: str | None = None
    models: dict[str, tuple[int, int]] = {}
    """By entity type, the model before and after."""
    sources: list[str] = []
    systems: list[tuple[str, str]] = []
    """The entity type and name of each that was added or backed out."""
    syncs: list[Span] = []
    """The transactions that added those sources."""
    undoes: Span | None = None
    run_id: int | None = None
    done: Done = Done()


class Entry(BaseModel):
    first_transaction: int
    last_transaction: int
    kind: Kind
    status: Literal["syncing", "done", "undone"]
    details: Details
    committed_at: datetime | None = None

    @property
    def span(self) -> Span:
        return self.first_transaction, self.last_transaction

    @property
    def headline(self) -> str:
        own = self.details
        if self.kind == "backout":
            return f"{f'Run {own.run_id}' if own.run_id else f'The system {own.systems[0][1]}'} is backed out."
        models = (
            f" {name} has model {after}, in the place of {before}." for name, (before, after) in own.models.items()
        )
        return f"Plan {own.plan_id} is {'applied' if self.kind == 'apply' else 'rolled back'}.{''.join(models)}"


def entries(connection: Connection) -> list[Entry]:
    """Newest first. Those of an index that has since been reset have no transaction, and are left out."""
    own, transactions = rule_changes.c, schema.transactions.c
    query = select(*(column for column in own if column is not own.reviews), transactions.committed_at)
    query = query.join(schema.transactions, transactions.transaction_id == own.first_transaction)
    return [
        Entry.model_validate(row) for row in connection.execute(query.order_by(own.first_transaction.desc())).mappings()
    ]


def add_entry(connection: Connection, entry: Entry, reviews: dict[str, Any] | None = None) -> None:
    row = entry.model_dump(mode="json", exclude={"committed_at"})
    connection.execute(rule_changes.insert().values(**row, reviews=reviews))


def update_entry(connection: Connection, entry: Entry) -> None:
    own = rule_changes.update().where(rule_changes.c.first_transaction == entry.first_transaction)
    connection.execute(own.values(status=entry.status, details=entry.details.model_dump(mode="json")))


def reviews_before(connection: Connection, entry: Entry) -> dict[str, Any]:
    own = rule_changes.c
    return connection.scalar(select(own.reviews).where(own.first_transaction == entry.first_transaction)) or {}


def cancelled(connection: Connection, after: int) -> list[Span]:
    """The changes made after a transaction that have been taken back, and the changes that took them back."""
    undoing = [own for own in entries(connection) if own.details.undoes and own.details.undoes[0] > after]
    return [span for own in undoing for span in (own.span, own.details.undoes) if span]


def refuse_if_unfinished(connection: Connection) -> None:
    if any(own.status == "syncing" for own in entries(connection)):
        raise MdmError(
            "The last plan is not wholly applied. Finish it with `mdm apply`, or undo it with `mdm rollback`."
        )
