"""What became of a command, and of a batch."""

from collections.abc import Iterable
from typing import Literal, Self

from pydantic import BaseModel

from mdm.services.live.errors import ERRORS, RefusalCode, RefusedError

Result = Literal[
    "created",  # A new record started an entity, or a deleted one came back to an EUID that had no other.
    "flagged",  # The same, and it is a potential duplicate of the entities in `potential_duplicates`.
    "matched",  # A new record joined an entity. Any others that it fits are in `potential_duplicates`.
    "merged",  # Entities or records became one. `retired` lists the EUIDs that now lead to the survivor.
    "updated",  # The record has its new values. `euid` says where it is now.
    "unchanged",  # The index had these values already. No transaction or event is written.
    "outdated",  # The index holds something newer.
    "held",  # It looks like another person or thing, and waits for a steward.
    "deleted",  # The record is deleted. `euid` says where it was.
    "deactivated",  # The record is out of matching and of the golden record.
    "reactivated",  # The record has been matched again.
    "split",  # Records were parted from an entity.
    "decided",  # A steward's decision was carried out.
    "undone",  # A decision was taken back.
    "refused",  # Nothing changed. `refusal` and `reasons` say why.
]


class Outcome(BaseModel, frozen=True):
    outcome: Result
    euid: str | None = None
    """The entity that the record, or the records split off, were in just after the command."""
    transaction_id: int | None = None
    """None if nothing was written."""
    retired: list[str] = []
    """The EUIDs that the command merged into others."""
    potential_duplicates: list[str] = []
    """The EUIDs that a steward is asked to compare with this one."""
    warnings: list[str] = []
    refusal: RefusalCode | None = None
    reasons: list[str] = []

    @classmethod
    def refused(cls, error: RefusedError) -> Self:
        return cls(outcome="refused", refusal=error.code, reasons=error.reasons)

    def or_raise(self) -> Self:
        if self.refusal:
            raise ERRORS[self.refusal](*self.reasons)
        return self


class Impact(BaseModel):
    """What a batch did, or would do."""

    outcomes: dict[Result, int] = {}
    deletes: int = 0
    merges: int = 0
    """Entities merged into others. A new record that joins an entity is not one."""

    def add(self, outcomes: Iterable[Outcome]) -> Self:
        for outcome in outcomes:
            self.outcomes[outcome.outcome] = self.outcomes.get(outcome.outcome, 0) + 1
            self.deletes += outcome.outcome == "deleted"
            self.merges += len(outcome.retired)
        return self


class Done(BaseModel):
    """What a rule change or a back-out wrote. It passes through Prefect: no row values."""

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
