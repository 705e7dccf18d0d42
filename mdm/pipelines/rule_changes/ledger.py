"""The list of applies, rollbacks and back-outs."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel

from mdm.model.errors import MdmError
from mdm.services.live.outcomes import Done
from mdm.store.database import Connection
from mdm.store.rows import add_rows, change_rows, read_value
from mdm.store.rule_changes import read_rule_changes, rule_changes

Kind = Literal["apply", "rollback", "backout"]
Span = tuple[int, int]
"""A first and a last transaction."""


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
        details = self.details
        if self.kind == "backout":
            return (
                f"{f'Run {details.run_id}' if details.run_id else f'The system {details.systems[0][1]}'} is backed out."
            )
        models = (
            f" {name} has model {after}, in the place of {before}." for name, (before, after) in details.models.items()
        )
        return f"Plan {details.plan_id} is {'applied' if self.kind == 'apply' else 'rolled back'}.{''.join(models)}"


def entries(connection: Connection) -> list[Entry]:
    """Newest first. Those of an index that has since been reset have no transaction, and are left out."""
    return list(map(Entry.model_validate, read_rule_changes(connection)))


def add_entry(connection: Connection, entry: Entry, reviews: dict[str, Any] | None = None) -> None:
    row = entry.model_dump(mode="json", exclude={"committed_at"})
    add_rows(connection, rule_changes, row | {"reviews": reviews})


def update_entry(connection: Connection, entry: Entry) -> None:
    values = {"status": entry.status, "details": entry.details.model_dump(mode="json")}
    change_rows(connection, rule_changes, values, first_transaction=entry.first_transaction)


def reviews_before(connection: Connection, entry: Entry) -> dict[str, Any]:
    return read_value(connection, rule_changes.c.reviews, first_transaction=entry.first_transaction) or {}


def cancelled(connection: Connection, after: int) -> list[Span]:
    """The changes made after a transaction that have been taken back, and the changes that took them back."""
    undoing = [change for change in entries(connection) if change.details.undoes and change.details.undoes[0] > after]
    return [span for change in undoing for span in (change.span, change.details.undoes) if span]


def refuse_if_unfinished(connection: Connection) -> None:
    if any(change.status == "syncing" for change in entries(connection)):
        raise MdmError(
            "The last plan is not wholly applied. Finish it with `mdm apply`, or undo it with `mdm rollback`."
        )
